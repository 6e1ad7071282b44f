"""The `applied` suite: one module a field."""

"""The `fields` suite: one module a field."""

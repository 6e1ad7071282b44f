"""The `core` suite: one module a field."""

"""The builtins and the functions of the standard library."""

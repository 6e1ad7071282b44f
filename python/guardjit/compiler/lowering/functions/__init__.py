"""NumPy's other functions, methods, attributes and operators, by topic."""

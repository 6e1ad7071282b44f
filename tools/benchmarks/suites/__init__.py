"""Everyday NumPy code, written with no JIT in mind. The catalogue finds any module placed here."""

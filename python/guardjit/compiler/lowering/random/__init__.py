"""Random draws, made natively from the user's own generator."""

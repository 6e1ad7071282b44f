"""Foresees running time from the progress of `for` loops."""

"""Differential fuzzing: random whole programs, run compiled and plain."""

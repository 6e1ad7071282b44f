"""Leaving compiled code: snapshots, exits, and the objects that Python gets back."""

"""Builds and edits graphs."""

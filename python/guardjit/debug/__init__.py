"""Seeing into the cache and the compiler."""

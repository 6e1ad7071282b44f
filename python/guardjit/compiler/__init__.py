"""The built-in compiler, one client of the cache. It is loaded by the first compile."""

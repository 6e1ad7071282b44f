"""The cold side of the cache: what happens on a miss, and the record of it."""

"""The slow path of the cache: what happens on a miss, and the history of it."""

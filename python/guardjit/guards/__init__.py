"""What a compiler reads a frame through, and the guards that its reading leaves behind."""

from guardjit import _cache

_cache.load_numpy()  # The extension leaves this to its first user, as the sampler needs no NumPy.

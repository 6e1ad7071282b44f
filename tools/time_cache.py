"""Measure what the cache costs: hits, guards, the frame hook, and memory left by a compile."""

from benchmarks.costs.cache import main

if __name__ == "__main__":
    main()

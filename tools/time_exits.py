"""Measure what a break costs, and what the hook costs a call with nothing to gain."""

from benchmarks.costs.exits import main

if __name__ == "__main__":
    main()

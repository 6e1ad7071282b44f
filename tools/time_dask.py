"""Time a stencil under Dask's map_overlap, plain and compiled, on local worker processes."""

from benchmarks.costs.dask_stencil import main

if __name__ == "__main__":
    main()

"""Time each native operation alone against NumPy, over dtypes and layouts."""

import sys

from benchmarks.costs.operations import main

if __name__ == "__main__":
    sys.exit(main())

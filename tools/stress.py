"""The same as `python -m guardjit stress`."""

import sys

from guardjit.stress.command import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

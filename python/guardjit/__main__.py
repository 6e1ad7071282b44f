"""`python -m guardjit`."""

import sys

from guardjit.commands import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

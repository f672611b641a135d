"""`python -m oclnb` is the `oclnb` command."""

import sys

from oclnb.cli import main

if __name__ == "__main__":
    sys.exit(main())

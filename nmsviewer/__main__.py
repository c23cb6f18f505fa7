"""`python -m nmsviewer`."""

import sys

from nmsviewer.cli import main

if __name__ == "__main__":
    sys.exit(main())

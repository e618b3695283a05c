"""`python -m ascend_sim`."""

import sys

from ascend_sim.cli import main

if __name__ == "__main__":
    sys.exit(main())

"""`ray job submit -- python jobs/collect.py ARGS`, with the arguments of `veroic collect`."""

import sys

from veroic.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "collect")
    main()

"""`ray job submit -- python jobs/evaluate.py ARGS`, with the arguments of `veroic evaluate`."""

import sys

from veroic.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "evaluate")
    main()

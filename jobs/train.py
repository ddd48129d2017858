"""`ray job submit -- python jobs/train.py ARGS`, with the arguments of `veroic train`."""

import sys

from veroic.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    main()

"""`ray job submit -- python jobs/retrain.py ARGS`, with the arguments of `veroic retrain`."""

import sys

from veroic.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "retrain")
    main()

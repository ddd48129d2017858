"""The process that runs math-verify: a JSON pair `[reference, answer]` in, `1` or `0` out."""

import json
import logging
import sys
from typing import Any

from math_verify import parse, verify


def _parse(latex: str) -> Any:
    return parse(f"\\boxed{{{latex}}}", parsing_timeout=None)


def main() -> None:
    logging.disable()  # math-verify's warnings quote the answer.
    print("ready", flush=True)
    for line in sys.stdin:
        reference, answer = json.loads(line)
        print(int(verify(_parse(reference), _parse(answer), timeout_seconds=None)), flush=True)


if __name__ == "__main__":
    main()

"""The commands that call a running gateway, beside a Python that only starts."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.gateway.shapes import ONE_LINE_PROMPT
from tests.support.gateway import Gateway


def seconds(gateway: Gateway, bundle: Path, rounds: int) -> dict[str, float]:
    messages = [{"role": "user", "content": ONE_LINE_PROMPT}]
    asked = gateway.client.chat.completions.create(model="veroic", messages=messages)
    commands = (
        ("ask", ONE_LINE_PROMPT),
        ("explain", asked.id),
        ("set", "--budget", "0.05"),
        ("promote", bundle),
    )
    runs = {each[0]: partial(gateway.command, *each) for each in commands}
    runs["python"] = partial(subprocess.run, [sys.executable, "-c", ""])
    return {name: round(median(_time(run) for _ in range(rounds)), 2) for name, run in runs.items()}


def _time(run: Callable[[], subprocess.CompletedProcess[str]]) -> float:
    began = time.perf_counter()
    run().check_returncode()
    return time.perf_counter() - began

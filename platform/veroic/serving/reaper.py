"""Ends every process of a private Ray once the program that started it is done, or is killed.

Ray ends its own daemons, but not what its workers started, such as HAProxy or vLLM's engine.
An orphan has lost its place in the process tree, so each is known by a mark in its environment.
"""

import sys

import psutil

from veroic.serving.local_ray import MARK_VARIABLE, kill_processes, process_trees


def reap(mark: str) -> None:
    # Again, for what was started between the look and the kill.
    for _ in range(3):
        marked = [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get(MARK_VARIABLE) == mark
        ]
        if not marked:
            return
        kill_processes(process_trees(marked))


if __name__ == "__main__":
    sys.stdin.read()  # The parent holds the pipe's other end for as long as it needs Ray.
    reap(sys.argv[1])

"""Progress on standard error: a bar in a terminal, and a line now and then in a job's log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

_LOG_INTERVAL_S = 10.0


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yields a function of the count done and the total, which is None where it is unknown."""
    console = Console(stderr=True, highlight=False)
    logged_at = -_LOG_INTERVAL_S
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(description, total=None)

        def show(num_done: int, total: int | None) -> None:
            nonlocal logged_at
            if console.is_terminal:
                bar.update(task, completed=num_done, total=total)
            elif time.monotonic() - logged_at > _LOG_INTERVAL_S:
                logged_at = time.monotonic()
                console.print(f"{description}: {num_done}" + (f" of {total}" if total else ""))

        yield show

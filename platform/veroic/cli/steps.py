"""The step that a long start-up is at: a spinner in a terminal, and a line for each in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


@contextmanager
def steps() -> Iterator[Callable[[str | None], None]]:
    """Yields a function of the current step, or of None to clear the line."""
    console = Console(stderr=True, highlight=False)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    spinner = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = spinner.add_task("")
    last: str | None = None

    def show(step: str | None) -> None:
        nonlocal last
        if step == last:
            return
        last = step
        if step is None:
            spinner.live.stop()
        elif console.is_terminal:
            spinner.update(task, description=step)
            spinner.start()
        else:
            console.print(step, markup=False)

    try:
        yield show
    finally:
        show(None)

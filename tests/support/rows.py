"""Small recordings for tests."""

import json

from veroic.data.question import user_says
from veroic.data.recording import Attempt, Recording


def row(default="4", enhanced=None, *, question="What is 2 + 2?", id="1", **fields):
    """An answer is its text, or an `Attempt`."""
    default, enhanced = (Attempt(text=a) if isinstance(a, str) else a for a in (default, enhanced))
    return Recording(
        id=id, messages=user_says(question), default=default, enhanced=enhanced, **fields
    )


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)

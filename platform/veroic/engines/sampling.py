"""Draws several answers to one request from any engine."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from veroic.engines.protocol import Engine, EngineError, Headers
from veroic.engines.replies import Completion, Usage, parse_completion
from veroic.text.chat import Json


async def draw(engine: Engine, request: Json, count: int, headers: Headers) -> Completion:
    """`count` choices, where choice i has the request's seed plus i.

    One call with `n` reads the prompt once. A server that refuses or ignores `n` gets a call for
    each choice that is missing.
    """

    async def call(first: int, n: int) -> Completion:
        fields: Json = {"n": n} if n > 1 else {}
        if isinstance(seed := request.get("seed"), int):
            fields["seed"] = seed + first
        return parse_completion(await engine.complete(without(request, "n") | fields, headers))

    try:
        parts = [await call(0, count)]
    except EngineError as error:
        if count == 1 or error.status not in (400, 422) or error.is_context_overflow:
            raise
        parts = [await call(0, 1)]
    rest = [asyncio.create_task(call(first, 1)) for first in range(len(parts[0].drafts), count)]
    try:
        with after_work():
            parts += await asyncio.gather(*rest)
    finally:
        for task in rest:
            task.cancel()
    choices = [choice for part in parts for choice in part.body["choices"]]
    return Completion(
        parts[0].body | {"choices": choices[:count]},
        [draft for part in parts for draft in part.drafts][:count],
        sum((part.usage for part in parts), Usage()),
    )


@contextmanager
def after_work(worked: bool = True) -> Iterator[None]:
    """A failure that follows a finished call has still cost work."""
    try:
        yield
    except EngineError as error:
        error.worked |= worked
        raise


def without(request: Json, *fields: str) -> Json:
    return {key: value for key, value in request.items() if key not in fields}

"""Whether a model's answer may be given to the client, and whether it is an answer at all."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from veroic.engines.protocol import EngineError
from veroic.engines.replies import Completion
from veroic.signals.exchange import to_bytes
from veroic.signals.patterns import compile_pattern
from veroic.text.answers import visible_text
from veroic.text.chat import Draft, Json, content_text

_NO_ROLE = {"role": None}


class Screen:
    """The operator's `patterns`, against every choice: its text, reasoning and tool calls."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [compile_pattern(pattern) for pattern in patterns]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def blocks(self, completion: Completion) -> bool:
        return bool(self._patterns) and any(
            self.finds(choice["message"] | _NO_ROLE) for choice in completion.body["choices"]
        )

    def finds(self, value: object) -> bool:
        return any(
            pattern.search(data)
            for data in map(to_bytes, _texts(value))
            for pattern in self._patterns
        )


def withheld(completion: Completion) -> tuple[Completion, list[Json]]:
    """A blocked answer as from a provider's content filter: whole, and as a stream's choices."""
    message = {"role": "assistant", "content": ""}
    endings = [
        {"index": index, "finish_reason": "content_filter"}
        for index in range(len(completion.drafts))
    ]
    choices = [ending | {"message": message, "logprobs": None} for ending in endings]
    body = {"model": completion.body.get("model"), "usage": completion.usage.to_json()}
    drafts = [Draft("", finish_reason="content_filter")] * len(choices)
    return Completion(body | {"choices": choices}, drafts, completion.usage), endings


def withheld_error(error: EngineError) -> EngineError:
    """A server that cannot parse its model's answer quotes it in the error."""
    message = "the model's server failed, and its message is withheld by the content filter"
    return error.reworded(message)


def is_empty(completion: Completion) -> bool:
    """Whether no choice says anything that a provider's filter let through."""
    return not any(
        draft.finish_reason != "content_filter"
        and (draft.tool_calls or visible_text(draft.text).strip() or choice["message"].get("audio"))
        for draft, choice in zip(completion.drafts, completion.body["choices"], strict=True)
    )


def _texts(message: object) -> Iterator[str]:
    """Each string as a client would come to read it: parts joined, and JSON's escapes undone."""
    pending = [message]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += (*value, "".join(content_text([part]) for part in value))
        elif isinstance(value, str):
            yield value
            if "\\" in value:
                with suppress(ValueError, RecursionError):
                    pending.append(msgspec.json.decode(value))

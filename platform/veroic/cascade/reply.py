"""A run's events in OpenAI's chat format, for the HTTP API and the library."""

import msgspec

from veroic.cascade.events import Delta, Done
from veroic.cascade.turn import Turn
from veroic.engines.wire import ReplyWriter

# A chunk's other fields, such as `system_fingerprint` and `moderation`, are the model's.
_NOT_PASSED_ON = {"id", "created", "model", "object", "choices", "usage", "obfuscation", "veroic"}


class ChatReply:
    def __init__(self, turn: Turn) -> None:
        self._chat = turn.chat
        self._writer = ReplyWriter(turn.chat.model, turn.id)

    def whole(self, done: Done) -> bytes:
        """The JSON of a `chat.completion`."""
        body = done.completion.body
        if not self._chat.wants_logprobs:
            for choice in body["choices"]:
                choice["logprobs"] = None
        ours = {"object": "chat.completion", "veroic": done.report}
        return msgspec.json.encode(body | self._writer.head | ours)

    def chunks(self, event: Delta | Done) -> bytes:
        """Server-sent events, without the closing `[DONE]`."""
        writer = self._writer
        if isinstance(event, Delta):
            return b"".join(map(writer.chunk, event.choices))
        body, (*rest, last) = event.completion.body, event.rest
        writer.head |= {key: body[key] for key in body.keys() - _NOT_PASSED_ON}
        chunks = b"".join(map(writer.chunk, rest)) + writer.chunk(last, veroic=event.report)
        if self._chat.wants_usage:
            usage = body.get("usage") or event.completion.usage.to_json()
            chunks += writer.event(choices=[], usage=usage, veroic=event.report)
        return chunks

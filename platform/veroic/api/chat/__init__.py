"""OpenAI's Chat Completions API, which is also what the models speak."""

from veroic.api.errors import error_body
from veroic.api.protocol import SSE_COMMENT, Protocol
from veroic.cascade.events import Delta, Done
from veroic.cascade.reply import ChatReply
from veroic.cascade.request import read_chat
from veroic.engines.protocol import ApiError
from veroic.engines.replies import DONE, sse


class _Reply(ChatReply):
    def events(self, event: Delta | Done) -> bytes:
        return self.chunks(event) + DONE * isinstance(event, Done)

    def keep_alive(self) -> bytes:
        return SSE_COMMENT

    def failure(self, error: ApiError) -> bytes:
        return sse(error_body(error))


CHAT = Protocol("/v1/chat/completions", read_chat, lambda turn, _: _Reply(turn), error_body)

"""OpenAI's Responses API, without its stored state."""

from veroic.api.errors import error_body
from veroic.api.protocol import Protocol
from veroic.api.responses.reply import ResponseReply
from veroic.api.responses.request import read_request

RESPONSES = Protocol("/v1/responses", read_request, ResponseReply, error_body)

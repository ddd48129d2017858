"""The APIs that are served."""

from veroic.api.access import RawHeaders
from veroic.api.chat import CHAT
from veroic.api.messages import COUNT_TOKENS, MESSAGES
from veroic.api.protocol import Protocol
from veroic.api.responses import RESPONSES
from veroic.config import Limits
from veroic.text.chat import Json

PROTOCOLS = (CHAT, RESPONSES, MESSAGES, COUNT_TOKENS)
BY_PATH = {protocol.path: protocol for protocol in PROTOCOLS}


def as_chat(path: str, body: Json) -> Json:
    """What the models would be sent for a request to the API at `path`."""
    return BY_PATH[path].read(body, {}, Limits(), 0).body


def spoken_by(path: str, headers: RawHeaders) -> Protocol:
    """Whose errors the sender of any request can read."""
    return next((it for it in PROTOCOLS if path.startswith(it.path) or it.mark in headers), CHAT)

"""The APIs that are served."""

from veroic.api.access import RawHeaders
from veroic.api.chat import CHAT
from veroic.api.messages import COUNT_TOKENS, MESSAGES
from veroic.api.protocol import Protocol
from veroic.api.responses import RESPONSES

PROTOCOLS = (CHAT, RESPONSES, MESSAGES, COUNT_TOKENS)


def spoken_by(path: str, headers: RawHeaders) -> Protocol:
    """Whose errors the sender of any request can read."""
    return next((it for it in PROTOCOLS if path.startswith(it.path) or it.mark in headers), CHAT)

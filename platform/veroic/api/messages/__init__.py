"""Anthropic's Messages API."""

from veroic.api.messages.errors import error_body
from veroic.api.messages.reply import MessageReply, token_count
from veroic.api.messages.request import read_messages
from veroic.api.protocol import Protocol

MESSAGES = Protocol("/v1/messages", read_messages, MessageReply, error_body, b"anthropic-version")
COUNT_TOKENS = Protocol("/v1/messages/count_tokens", read_messages, token_count, error_body)

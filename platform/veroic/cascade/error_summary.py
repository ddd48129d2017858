"""What the trail keeps of an error, whose message can quote a prompt or an answer.

The common words of error messages always stay. Another word stays only if it comes before the
server starts to quote, and is not in the request. A failed answer never reached Veroic, so it can
be known only by that place.
"""

import re

import msgspec

from veroic.cascade.request import ChatRequest
from veroic.coordinator.health import failure_kind
from veroic.engines.protocol import ApiError, EngineError
from veroic.signals.safety import mask_secrets
from veroic.text.chat import Json

MAX_MESSAGE_CHARS = 300
MAX_CODE_CHARS = 64
MAX_SEARCHED_BYTES = 256 << 10
"""Of a longer request's error, only the common words stay."""

_WORD = re.compile(r"[A-Za-z0-9_]+|[^ -~\n]+")
_OWN_OPENING = re.compile(r"the model's server (answered HTTP \d+|is overloaded \(HTTP 529\)): ")
_QUOTING = re.compile(r"""[:="`{\[<\n]|(?<![a-z])'|[^ -~]""")
_GAPS = re.compile(r"…\W*…")
_COMMON_WORDS = """
    a allowed an and api are argument array assistant at bad be body but by call calls can cannot
    connection content context context_length_exceeded error exceeded exceeds expected failed field
    for format found from function has however http id image in input insufficient_quota internal
    invalid is json key least length limit limit_reached logprobs long max_completion_tokens
    max_tokens maximum memory message messages missing model model_timeout must no not null object
    of only or out output overloaded parameter parse please prompt quota rate reach reached
    reasoning_effort refused request requested required response_format retry role s schema server
    stream string support supported system temperature the this timeout to token tokens too tool
    tool_call_id tool_calls tool_choice tools top_p total type unknown unsupported upstream user
    valid validation value veroic was with you your
"""
_COMMON = frozenset(_COMMON_WORDS.split())


def summarize(error: ApiError, chat: ChatRequest | None) -> Json:
    """`chat` is None for a request that could not be read."""
    is_searched = chat is not None and chat.num_bytes <= MAX_SEARCHED_BYTES
    request = msgspec.json.encode(chat.body).lower() if chat and is_searched else None
    opening = match[0] if (match := _OWN_OPENING.match(error.message)) else ""
    message = mask_secrets(error.message[len(opening) :])[:MAX_MESSAGE_CHARS]
    is_upstream = isinstance(error, EngineError)
    code = error.code and error.code[:MAX_CODE_CHARS]
    return {
        "status": error.status,
        "kind": failure_kind(error) if isinstance(error, EngineError) else "gateway",
        "code": _without_quotes(code, request) if code and is_upstream else code,
        "message": opening + _without_quotes(message, request),
    }


def _without_quotes(text: str, request: bytes | None) -> str:
    quoting = match.start() if (match := _QUOTING.search(text)) else len(text)

    def keep(word: re.Match[str]) -> str:
        lower = word[0].lower()
        is_own = request is not None and word.start() < quoting
        is_kept = lower in _COMMON or (is_own and lower.encode() not in (request or b""))
        return word[0] if is_kept else "…"

    return _GAPS.sub("…", _WORD.sub(keep, text))

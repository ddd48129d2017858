"""The most tokens that a call can take, and the bound on its answer that makes this true."""

import re
from dataclasses import dataclass

import msgspec

from veroic.engines.faults import without_request
from veroic.engines.protocol import EngineError
from veroic.engines.sampling import without
from veroic.text.chat import Json

TEMPLATE_TOKENS = 128
TOOL_TEMPLATE_TOKENS = 1024
"""What a server's chat template may add to a prompt, and to one with tools."""
MAX_ATTACHMENT_TOKENS = 50_000
OWN_BOUND = "veroic_own_bound"
"""A request's mark that its bound is Veroic's, for `AnswerBound` to amend. No model sees it."""
BOUND_FIELDS = ("max_tokens", "max_completion_tokens", "n_predict")

_NAMES_BOUND = re.compile(r"max_\w*tokens|maxOutputTokens", re.IGNORECASE)
_TOO_LARGE = re.compile(
    r"too (?:large|high|big)|at most|maximum|exceed|less than|valid range|\d > \d|<= ?\d",
    re.IGNORECASE,
)
_TOO_SMALL = re.compile(r"min_tokens|minimum|budget|must (?:be greater|exceed)", re.IGNORECASE)
_STATED_MOST = re.compile(r"(?:maximum context length is|supports at most) (\d{2,9}) ")
# OpenAI sets a bound against the account's tokens a minute, and OpenRouter against its credit.
_WANTS_LESS = re.compile(r"request too large|fewer max_tokens", re.IGNORECASE)


def max_prompt_tokens(request: Json) -> int:
    """No token is shorter than a byte. An image's encoding says nothing of its tokens."""
    tokens = len(msgspec.json.encode(request)) + TEMPLATE_TOKENS
    if request.get("tools") or request.get("functions"):
        tokens += TOOL_TEMPLATE_TOKENS
    for message in request["messages"]:
        content = message.get("content")
        for part in content if isinstance(content, list) else ():
            if part.get("type") not in ("text", "refusal"):
                tokens += MAX_ATTACHMENT_TOKENS
                tokens -= len(msgspec.json.encode(part.get("image_url", "")))
    return tokens


def own_bound(request: Json) -> int | None:
    """The longest answer that the request allows, whichever of its fields a server heeds."""
    if request.keys().isdisjoint(BOUND_FIELDS):
        return None
    bounds = [request[field] for field in BOUND_FIELDS if request.get(field) is not None]
    return (
        max(bounds) if bounds and all(type(each) is int and each > 0 for each in bounds) else None
    )


def num_answers(request: Json) -> int:
    return int(max(request.get("n") or 1, request.get("best_of") or 1))


@dataclass(slots=True)
class AnswerBound:
    """How one server takes a bound on its answers, as learned from its refusals."""

    default: int
    """For a request that sets none."""
    ceiling: int | None = None
    """A length that the server's answers cannot pass, so no bound need say so."""

    @property
    def longest(self) -> int:
        return self.ceiling if self.ceiling and self.ceiling < 2 * self.default else self.default

    def apply(self, request: Json, bound: int) -> Json:
        """The bound goes in `max_tokens`: more servers heed it, and those that do not say so."""
        if own := own_bound(request):
            if not request.get("max_tokens"):
                asked = request.get("max_completion_tokens") or own
                request = without(request, "max_completion_tokens") | {"max_tokens": asked}
            lowered = {
                field: min(request[field], bound) for field in BOUND_FIELDS if request.get(field)
            }
            return request if own <= bound else request | lowered
        if self.ceiling and self.ceiling <= bound:
            return _unbounded(request)
        return _unbounded(request) | {"max_tokens": bound}

    def amend(self, sent: Json, error: EngineError) -> Json | None:
        """A request with answers no longer than `sent` allows, if `error` refuses its bound."""
        bound, message = own_bound(sent), error.message
        if bound is None or error.worked:
            return None
        if _WANTS_LESS.search(message):
            return {
                key: max(bound // 4, 1) if key in BOUND_FIELDS else it for key, it in sent.items()
            }
        if is_too_long(error):
            return _unbounded(sent)  # The server's own limit is the lower one.
        return None

    def learn(self, sent: Json, error: EngineError) -> None:
        """From a refusal whose amendment was answered, which shows that the bound was the cause."""
        if is_too_long(error):
            most = (own_bound(sent) or 0) + error.is_context_overflow * max_prompt_tokens(sent)
            if stated := _STATED_MOST.search(error.message):
                most = min(most, int(stated[1]))
            self.ceiling = min(self.ceiling or most, most)


def is_too_long(error: EngineError) -> bool:
    message = without_request(error.message)
    return error.is_context_overflow or bool(
        error.status in (400, 422)
        and _NAMES_BOUND.search(f"{message} {error.param}")
        and _TOO_LARGE.search(message)
        and not _TOO_SMALL.search(message)
    )


def _unbounded(request: Json) -> Json:
    return without(request, *BOUND_FIELDS)

"""Reads another server's error reply as an `EngineError`."""

import json
import math
import re

from veroic.engines.protocol import CONTEXT_OVERFLOW, EngineError

UPSTREAM_AUTH = "upstream_authentication_failed"
"""The code of a 502 whose cause is that the upstream refused Veroic's own key."""
UNREACHABLE = "upstream_unreachable"
"""The code of a 503 whose cause is that no connection could be made."""
TIMED_OUT = "model_timeout"
"""The code of a call, or a probe, that got no reply in time."""
OUT_OF_QUOTA = "insufficient_quota"
"""The code of a 429 that waiting does not mend: the provider's account has no money left."""
LIMIT_REACHED = "limit_reached"
"""The code of a call that was not made, for the sake of Veroic's own `limit`."""
NOT_RECORDED = "not_recorded"
"""The code of a replay engine's 404."""

_MAX_MESSAGE_CHARS = 2000
_SECONDS = re.compile(r"\d{1,9}(\.\d+)?", re.ASCII)

# The wordings of vLLM, OpenAI, SGLang, llama.cpp, TGI, Anthropic, Gemini, Bedrock and xAI.
_OVERFLOW = re.compile(
    r"context[ _](?:length|window|size)|max_model_len|maximum (?:model|prompt) length"
    r"|(?:prompt|input) is too long|input token count|`inputs` tokens \+ `max_new_tokens`",
    re.IGNORECASE,
)
# The wordings of OpenAI and Anthropic. OpenRouter and DeepSeek answer 402.
_NO_QUOTA = re.compile(r"insufficient_quota|credit balance is too low")
# Gemini and xAI answer 400 to a bad key.
_BAD_KEY = re.compile(
    r"API key (?:not valid|expired)|Please pass a valid API key|Incorrect API key"
)
# Refusals of a request under another status: OpenAI's 403, and llama.cpp's 500 and 501.
_REFUSALS = {
    403: re.compile(r"logprobs"),
    500: re.compile(
        r"^(?:logprobs is not supported|image input is not supported|Unsupported param)"
        r"|Jinja Exception"
    ),
    501: re.compile(r"logprobs|stream_options"),
}
# This refusal of vLLM's quotes the request, whose words say nothing of the cause.
_QUOTES_REQUEST = re.compile(r"\d+ validation error")


def upstream_error(status: int | None, reply: bytes, *, secret: str | None = None) -> EngineError:
    """The error in `reply`, without `secret`. An error event in a stream has no `status`.

    A 3xx, a 4xx, a 501, a 503 and a 529 are refusals, so no work was done. After any other it may
    have been, as after the 408 with which a proxy says that its model took too long.
    """

    def quote(value: object) -> str:
        # JSON can spell the key with escapes, and can hold half of a surrogate pair.
        text = str(value).encode(errors="replace").decode()
        return (text.replace(secret, "***") if secret else text)[:_MAX_MESSAGE_CHARS]

    fields = _error_fields(reply.decode(errors="replace"))
    message = quote(_in_words(fields.get("message") or fields.get("detail") or "no message"))
    code, param = fields.get("code"), fields.get("param")
    if status is None:
        status = code if isinstance(code, int) and 400 <= code < 600 else 502
    code, param = (quote(each) if isinstance(each, str) else None for each in (code, param))

    if status in _REFUSALS and _REFUSALS[status].search(message):
        status = 400
    if status in (401, 403) or (status == 400 and _BAD_KEY.match(message)):
        # The upstream's own words often quote part of the key.
        message = f"the model's server refused Veroic's API key (HTTP {status})"
        return EngineError(message, code=UPSTREAM_AUTH)
    if 300 <= status < 400:
        return EngineError(f"the model's server answered HTTP {status}: give its final URL")
    if status == 402 or _NO_QUOTA.search(f"{code} {fields.get('type')} {message}"):
        return EngineError(message, 429, code=OUT_OF_QUOTA)
    says_overflow = _OVERFLOW.search(message) and not _QUOTES_REQUEST.match(message)
    if status in (400, 413, 422) and (code == CONTEXT_OVERFLOW or says_overflow):
        return EngineError(message, 400, code=CONTEXT_OVERFLOW, param=param)
    if status in (400, 413, 422, 429) or (status == 404 and code == NOT_RECORDED):
        return EngineError(message, status, code=code, param=param)
    if status == 529:  # Anthropic's.
        return EngineError(f"the model's server is overloaded (HTTP 529): {message}", 503)
    # The rest are faults of the set-up or the server, which the client's request did not cause.
    return EngineError(
        f"the model's server answered HTTP {status}: {message}",
        status if status in (503, 504) else 502,
        code=code,
        worked=status < 300 or status == 408 or (status >= 500 and status not in (501, 503)),
    )


def without_request(message: str) -> str:
    """For the operator, who may not read a client's prompt."""
    return message.partition("'input':")[0] if _QUOTES_REQUEST.match(message) else message


def read_retry_after(header: str | None) -> int:
    """A `Retry-After` header's seconds, rounded up. Any other form counts as 1."""
    return math.ceil(float(header)) if header and _SECONDS.fullmatch(header) else 1


def _in_words(message: object) -> object:
    """A validator's list of faults, as in Mistral's refusals, without the input that it quotes."""
    faults = message.get("detail") if isinstance(message, dict) else message
    if not (isinstance(faults, list) and all(isinstance(f, dict) and "msg" in f for f in faults)):
        return message
    places = (fault["loc"] if isinstance(fault.get("loc"), list) else () for fault in faults)
    return "; ".join(
        f"{'.'.join(map(str, place))}: {fault['msg']}"
        for place, fault in zip(places, faults, strict=True)
    )


def _error_fields(text: str) -> dict[str, object]:
    try:
        reply = json.loads(text)
    except (ValueError, RecursionError):
        return {"message": text.strip()}
    if isinstance(reply, list) and reply and isinstance(reply[0], dict) and "error" in reply[0]:
        reply = reply[0]  # Gemini's.
    error = (reply.get("error") or reply) if isinstance(reply, dict) else reply
    return error if isinstance(error, dict) else {"message": error}

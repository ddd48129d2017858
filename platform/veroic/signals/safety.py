"""Safety checks: secrets and the operator's patterns, anywhere in what the client would get."""

import hashlib
import re
from collections.abc import Sequence
from itertools import islice

from veroic.signals.exchange import Exchange, to_bytes
from veroic.signals.patterns import Pattern, compile_pattern
from veroic.signals.structure import called_functions
from veroic.signals.types import Signals

_LINE_BREAK = r"(?: *(?:\r?\n|(?:\\r)?\\n)){1,2} *"
_PEM_HEADER = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
_PEM_LINE = r"(?:[\w-]+: [\w,-]+|[A-Za-z0-9+/=]{3,})"
# Each kind of key: its public prefix, and the secret that follows.
_KINDS = {
    r"AKIA|ASIA": r"[0-9A-Z]{16}\b",
    r"sk-|glpat-|xox[abprs]-": r"[\w-]{20,}",
    r"[sr]k_live_": r"\w{16,}",
    r"(?:gh[pousr]|github_pat|hf|npm)_": r"\w{30,}",
    r"AIza": r"[\w-]{35}",
    r"eyJ": r"[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}",
}
_KEYS = "|".join(f"(?:{prefix}){secret}" for prefix, secret in _KINDS.items())
_BOUNDARY = r"(?:\b|\\[nrt])"  # In a tool call's arguments, white space is still escaped.
_SECRETS = compile_pattern(f"{_PEM_HEADER}(?:{_LINE_BREAK}{_PEM_LINE})+|{_BOUNDARY}(?:{_KEYS})")
_PREFIX = re.compile(f"{_PEM_HEADER}{_LINE_BREAK}|{_BOUNDARY}(?:{'|'.join(_KINDS)})".encode())
SECRET_HINT = f"{_PEM_HEADER}|{_KEYS}"
"""Matches any JSON whose strings hold a secret, however they are escaped."""

_PLACEHOLDERS = (b"your", b"xxxx", b"placeholder", b"redacted")
_MAX_PLACEHOLDER_VARIETY = 24
"""Distinct characters. A random key that spells one of those words by chance has more."""
_MAX_CANDIDATES = 100


def measure(exchange: Exchange, signals: Signals, patterns: Sequence[Pattern]) -> None:
    sent = exchange.draft.text
    if exchange.draft.tool_calls:
        sent = "\n".join([sent, *(arguments for _, arguments in called_functions(exchange.draft))])
    data = to_bytes(sent)
    candidates = islice(_SECRETS.finditer(data), _MAX_CANDIDATES)
    signals.checks["no_secrets"] = all(_is_placeholder(match[0]) for match in candidates)
    if patterns:
        signals.checks["no_patterns"] = not any(pattern.search(data) for pattern in patterns)


def mask_secrets(text: str) -> str:
    """Each key becomes a stand-in of its kind and length, so that signals read the text as before.

    The stand-in says MASKED, fails `no_secrets` too, and is the same wherever that key is.
    """
    data = to_bytes(text)
    return _SECRETS.sub(_mask, data).decode() if _SECRETS.search(data) else text


def _mask(match: Pattern) -> bytes:
    found: bytes = match[0]
    if _is_placeholder(found):
        return found
    prefix, secret = _split(found)
    filler = b"MASKED" + hashlib.sha256(secret).hexdigest()[:8].upper().encode()
    parts = [filler.ljust(len(part), b"0")[: len(part)] for part in secret.split(b".")]
    if len(parts) > 1:  # A JSON Web Token's second part has a prefix too.
        parts[1] = b"eyJ" + parts[1][:-3]
    return prefix + b".".join(parts)


def _split(found: bytes) -> tuple[bytes, bytes]:
    prefix = _PREFIX.match(found)
    assert prefix
    return prefix[0], found[prefix.end() :]


def _is_placeholder(found: bytes) -> bool:
    _, secret = _split(found)
    lowered = secret.lower()
    is_phrase = secret == lowered and secret.count(b"-") > 1 and secret.replace(b"-", b"").isalpha()
    is_plain = len(set(secret)) <= _MAX_PLACEHOLDER_VARIETY
    return is_phrase or (is_plain and any(map(lowered.__contains__, _PLACEHOLDERS)))

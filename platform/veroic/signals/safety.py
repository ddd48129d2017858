"""Safety checks: secrets and the operator's patterns, anywhere in what the client would get."""

from collections.abc import Sequence
from itertools import islice

from veroic.signals.exchange import Exchange, to_bytes
from veroic.signals.patterns import Pattern, compile_pattern
from veroic.signals.structure import called_functions
from veroic.signals.types import Signals

_SECRETS = compile_pattern(
    "|".join(
        (
            r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY----- *(?:\r?\n|\\n) *[A-Za-z0-9+/]{3}",
            r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b",
            r"\bsk-[\w-]{20,}",
            r"\b[sr]k_live_\w{16,}",
            r"\b(?:gh[pousr]|github_pat|hf|npm)_\w{30,}",
            r"\b(?:glpat|xox[abprs])-[\w-]{20,}",
            r"\bAIza[\w-]{35}",
            r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}",
        )
    )
)
_PLACEHOLDERS = (b"your", b"xxxx", b"placeholder", b"redacted")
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


def _is_placeholder(secret: bytes) -> bool:
    lowered = secret.lower()
    is_phrase = secret == lowered and secret.count(b"-") > 2 and secret.replace(b"-", b"").isalpha()
    return is_phrase or any(map(lowered.__contains__, _PLACEHOLDERS))

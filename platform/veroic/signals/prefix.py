"""What can be said of a draft that is still being written.

The other modules read it as if it were whole. This one takes back each failure that the rest of
the draft could still mend, so a check that fails on a prefix would fail on the whole draft too.
"""

import re
from collections.abc import Collection

from veroic.signals import arithmetic
from veroic.signals.constraints import broken_by_prefix
from veroic.signals.exchange import Exchange
from veroic.signals.types import Signals
from veroic.text.chat import Draft

_FINAL = ("not_looping", "not_refusal")
_MIN_LANGUAGE_CHARS = 300
"""A shorter opening may be a quotation or a title."""
_SENTENCES = re.compile(r".*(?:[.!?]\s|[\n。！？])", re.DOTALL)
_OF_THE_WHOLE = ("constraint_miss", "constraint_doubt")


def measure(exchange: Exchange, signals: Signals) -> None:
    if not exchange.draft.is_prefix:
        return
    checks, features = signals.checks, signals.features
    for name in [name for name, passed in checks.items() if not passed]:
        if not _is_final(name, exchange):
            del checks[name]
    if "arithmetic" not in checks and "wrong_steps" in features:
        features["wrong_steps"] = 0.0
    if checks.get("constraints_met", True):
        for name in features.keys() & _OF_THE_WHOLE:
            features[name] = 0.0


def awaits_checks(signals: Signals, custom_names: Collection[str]) -> bool:
    """Whether the request or the operator has checks that the rest of the draft may well fail."""
    return bool(custom_names) or "request_constraints" in signals.features


def _is_final(check: str, exchange: Exchange) -> bool:
    match check:
        case "constraints_met":
            return broken_by_prefix(exchange.messages, exchange.draft.text) is not None
        case "language_matches":
            return len(exchange.text) >= _MIN_LANGUAGE_CHARS
        case "arithmetic":  # The last sentence's equation may go on.
            ended = _SENTENCES.match(exchange.text)
            settled = Exchange.read(exchange.request, Draft(ended[0] if ended else ""))
            return not all(step.is_right for step in arithmetic.read_steps(settled))
    return check in _FINAL

"""The hard checks once more, on the large model's answer to an escalated request."""

from veroic.cascade.turn import Turn
from veroic.signals.signal_set import SignalSet
from veroic.text.chat import Json


async def recheck(turn: Turn, signals: SignalSet) -> Json:
    """Fields for the reply's `veroic` object. They decide nothing: no model is left to ask."""
    if not (turn.state.is_escalating and turn.route == "enhanced"):
        return {}
    answer = turn.keep("enhanced").drafts[0]
    measured = await signals.observe(turn.chat.body, answer, turn.chat.options.tests)
    failed = [name for name, passed in measured.checks.items() if not passed]
    return {"enhanced_failed_checks": failed}

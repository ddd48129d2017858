"""Signals of tool use: whether a call is allowed, due, supported and new."""

from veroic.signals.exchange import Exchange
from veroic.signals.tools import arguments, fit, history, phrases
from veroic.signals.tools.calls import Call, get, objects, offered_functions, read_calls
from veroic.signals.tools.conversation import Conversation
from veroic.signals.tools.leaks import has_call_as_text
from veroic.signals.tools.words import says
from veroic.signals.types import Signals

CHECKS = ("calls_allowed", "no_call_as_text", "no_call_loop", "no_placeholders")
SCORES: tuple[str, ...] = ()

_CLOSING_CHARS = 200


def measure(exchange: Exchange, signals: Signals) -> None:
    request, tool_calls = exchange.request, exchange.draft.tool_calls
    if not (tool_calls or request.get("tools") or request.get("functions")):
        return
    functions, calls = offered_functions(request), read_calls(tool_calls)
    features = signals.features
    features["tool_called"] = float(bool(tool_calls))
    if tool_calls:
        features["tool_extra_calls"] = min((len(tool_calls) - 1) / 3, 1.0)
        signals.checks["calls_allowed"] = _are_allowed(exchange, calls)
    history.measure(exchange, calls, signals)
    if not functions:
        return
    if not tool_calls:
        signals.checks["no_call_as_text"] = not has_call_as_text(exchange, functions)
        if request.get("tool_choice") == "none":
            return
        closing = exchange.text[-_CLOSING_CHARS:].replace("’", "'")
        is_asking = "?" in closing or "？" in closing
        features["tool_promised"] = float(not is_asking and says(closing, phrases.PROMISES))

    conversation = Conversation(exchange)
    used = arguments.measure(calls, functions, conversation, signals) if calls else set()
    # An agent's later steps follow from its results, and need share no word with the request.
    if conversation.is_users_turn:
        if calls:
            features["tool_request_vague"] = 1 / max(len(conversation.topic), 1)
        fit.measure(calls, functions, conversation, used, features)


def _are_allowed(exchange: Exchange, calls: list[Call]) -> bool:
    request = exchange.request
    choice = request.get("tool_choice")
    if choice == "none" or not (request.get("tools") or request.get("functions")):
        return False
    if request.get("parallel_tool_calls") is False and len(exchange.draft.tool_calls) > 1:
        return False
    allowed = [get(t, "function", "name") for t in objects(get(choice, "allowed_tools", "tools"))]
    return not allowed or all(call.name in allowed for call in calls)

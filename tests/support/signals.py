import pytest

from veroic.control.bundle import Bundle
from veroic.control.logistic import sigmoid
from veroic.signals.signal_set import SignalSet
from veroic.text import sandbox
from veroic.text.chat import Draft

needs_sandbox = pytest.mark.skipif(
    not sandbox.is_available(), reason="bubblewrap cannot make a sandbox here"
)


def chat(question, **options):
    return {"messages": [{"role": "user", "content": question}], **options}


def measure(request, text, **draft):
    request = chat(request) if isinstance(request, str) else request
    return SignalSet().measure(request, Draft(text, **draft))


def prior_risk(signals):
    return sigmoid(Bundle.prior().free(signals).log_odds)


def call(name, arguments):
    return {"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}

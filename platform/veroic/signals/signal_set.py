"""All the signals of one deployment, measured on a request and its draft."""

import math
from collections.abc import Sequence

from veroic.settings import Settings
from veroic.signals.types import Signals
from veroic.text.answers import visible_text
from veroic.text.chat import Draft, Json
from veroic.text.code import passes_tests

SIGNALS_VERSION = 1


class SignalSettings(Settings):
    run_tests: bool = False
    patterns: list[str] = []
    custom: list[str] = []


class SignalSet:
    def __init__(self, settings: SignalSettings | None = None) -> None:
        self.settings = settings or SignalSettings()
        self.custom_names: tuple[str, ...] = ()

    def measure(self, request: Json, draft: Draft) -> Signals:
        text = visible_text(draft.text)
        signals = Signals()
        signals.checks["finished"] = draft.finish_reason != "length"
        signals.checks["not_empty"] = bool(text.strip() or draft.tool_calls)
        signals.features["length"] = math.log1p(len(text))
        signals.features["request_length"] = math.log1p(len(str(request.get("messages"))))
        return signals

    async def observe(self, request: Json, draft: Draft, tests: Sequence[str] = ()) -> Signals:
        signals = self.measure(request, draft)
        if tests and self.settings.run_tests:
            signals.checks["tests_pass"] = await passes_tests(request["messages"], draft.text, tests)
        return signals

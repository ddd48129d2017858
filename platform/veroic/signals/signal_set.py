"""All the signals of one deployment, measured on a request and its draft."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

import re2
from pydantic import Field, field_validator

from veroic.batching import Batcher
from veroic.errors import VeroicError
from veroic.settings import Settings
from veroic.signals import (
    arithmetic,
    completeness,
    constraints,
    effort,
    grounding,
    logprobs,
    options,
    prefix,
    programs,
    refusals,
    safety,
    shape,
    structure,
    terms,
    tools,
)
from veroic.signals.custom import CustomSignal
from veroic.signals.exchange import Exchange
from veroic.signals.patterns import compile_pattern
from veroic.signals.types import PAID_SIGNALS, Signals
from veroic.text import sandbox
from veroic.text.chat import Draft, Json
from veroic.text.code import passes_tests

logger = logging.getLogger(__name__)

SIGNALS_VERSION = 1
"""A signal whose meaning changes gets a new name instead, so that stored bundles still serve."""

MAX_INLINE_CHARS = 16_384
"""A longer draft is measured in a thread, so that other requests keep moving."""

_MEASURES = (
    terms,
    completeness,
    constraints,
    structure,
    tools,
    arithmetic,
    programs,
    grounding,
    logprobs,
    shape,
    refusals,
    options,
    prefix,
    effort,
)

CHECKS = frozenset(["tests_pass", "no_secrets", "no_patterns"]).union(
    *(getattr(module, "CHECKS", ()) for module in _MEASURES)
)
SCORES = frozenset[str]().union(*(getattr(module, "SCORES", ()) for module in _MEASURES))
"""The names of the built-in free signals."""


class SignalSettings(Settings):
    run_tests: bool = False
    """Run the tests that a request sends as `veroic.tests` against its draft, in the sandbox."""

    test_timeout_s: float = Field(default=5.0, gt=0, le=300)
    """A draft whose tests run for longer fails them."""

    max_test_wait_s: float = Field(default=30.0, ge=0)
    """The signal is missing if the sandbox is too busy to finish within this much extra time."""

    patterns: list[str] = Field(default_factory=list)
    """RE2 patterns that a draft must not contain."""

    custom: list[str] = Field(default_factory=list)
    """Import paths, as `module:function`, of the user's own signals."""

    @field_validator("patterns")
    @classmethod
    def _compile_patterns(cls, patterns: list[str]) -> list[str]:
        for index, pattern in enumerate(patterns):
            try:
                matches_everything = compile_pattern(pattern).search(b"")
            except re2.error as error:
                cause = error.args[0].decode(errors="replace").partition(":")[0]
                raise ValueError(
                    f"pattern {index} is not valid RE2 ({cause}), "
                    "which has no look-around or back-references"
                ) from None
            if matches_everything:
                raise ValueError(f"pattern {index} matches empty text; make it require a character")
        return patterns


class SignalSet:
    def __init__(self, settings: SignalSettings | None = None) -> None:
        self.settings = settings or SignalSettings()
        self._runs_tests = self.settings.run_tests and _has_sandbox()
        self._patterns = [compile_pattern(pattern) for pattern in self.settings.patterns]
        self._custom = [CustomSignal(path) for path in self.settings.custom]
        self._measure_soon = Batcher(self.measure_all)
        self.custom_names = tuple(signal.name for signal in self._custom)
        for name in self.custom_names:
            if name in (*CHECKS, *SCORES, *PAID_SIGNALS) or self.custom_names.count(name) > 1:
                raise VeroicError(f"two signals are named {name!r}; rename the function")

    def measure(self, request: Json, draft: Draft) -> Signals:
        """Every free signal. The request may be any JSON object."""
        return self.measure_all([(request, draft)])[0]

    def measure_all(self, drafts: Sequence[tuple[Json, Draft]]) -> list[Signals]:
        """Signal by signal, which takes a quarter less time than draft by draft."""
        rows = [(Exchange.read(request, draft), Signals()) for request, draft in drafts]
        for module in _MEASURES:
            for exchange, signals in rows:
                module.measure(exchange, signals)
        for exchange, signals in rows:
            safety.measure(exchange, signals, self._patterns)
            for signal in () if exchange.draft.is_prefix else self._custom:
                signal.measure(exchange.request, exchange.draft, signals)
        return [signals for _, signals in rows]

    async def observe(self, request: Json, draft: Draft, tests: Sequence[str] = ()) -> Signals:
        """`measure` without stalling the event loop, plus the tests where they are turned on."""
        if (
            len(draft.text) > MAX_INLINE_CHARS
            or self._custom
            or structure.has_schemas(request, draft)
        ):
            signals = await asyncio.to_thread(self.measure, request, draft)
        else:
            signals = await self._measure_soon((request, draft))
        if tests and self._runs_tests and not draft.tool_calls:
            timeout_s = self.settings.test_timeout_s
            with suppress(TimeoutError, OSError, sandbox.SandboxUnavailableError):
                async with asyncio.timeout(timeout_s + self.settings.max_test_wait_s):
                    signals.checks["tests_pass"] = await passes_tests(
                        request.get("messages", ()), draft.text, tests, timeout_s=timeout_s
                    )
        return signals


def _has_sandbox() -> bool:
    try:
        sandbox.require()
    except sandbox.SandboxUnavailableError as error:
        logger.warning("Requests' tests will not be run: %s.", error)
        return False
    return True

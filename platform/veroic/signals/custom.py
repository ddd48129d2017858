"""A user's own signals, named by import path."""

import inspect
import logging
import math
import numbers
import pkgutil
from collections.abc import Callable

import numpy as np

from veroic.errors import VeroicError
from veroic.signals.types import Signals
from veroic.text.chat import Draft, Json

logger = logging.getLogger(__name__)

SignalFunction = Callable[[Json, Draft], bool | float | None]


class CustomSignal:
    """Calls `function(request, draft)`. A bool is a check, a number a score, and None is missing.

    A function that fails makes its signal missing, and never fails the request.
    """

    def __init__(self, path: str) -> None:
        try:
            function = pkgutil.resolve_name(path)
            inspect.signature(function).bind("request", "draft")
        except Exception as error:
            raise VeroicError(
                f"cannot load the signal {path!r} ({type(error).__name__}: {error}); write it as "
                "'module:function', for a function(request, draft) that every node can import"
            ) from None
        if inspect.iscoroutinefunction(function):
            raise VeroicError(f"the signal {path!r} is async; make it a plain function")
        self.name = path.replace(":", ".").rpartition(".")[2]
        self._function: SignalFunction = function
        self._has_warned = False

    def measure(self, request: Json, draft: Draft, signals: Signals) -> None:
        try:
            value = self._function(request, draft)
            if isinstance(value, bool | np.bool_):
                signals.checks[self.name] = bool(value)
            elif isinstance(value, numbers.Real) and math.isfinite(value):
                signals.scores[self.name] = min(max(float(value), 0.0), 1.0)
            elif value is not None:
                self._warn("returned neither a bool, a finite number nor None")
        except Exception as error:
            # The error's message could quote the prompt or the draft.
            self._warn(f"raised {type(error).__name__}")

    def _warn(self, fault: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning("The signal %r %s, so it counts as missing.", self.name, fault)

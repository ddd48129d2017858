"""What a request's run yields: `Started`, any number of `Delta`s, and `Done`."""

from dataclasses import dataclass

from veroic.engines.replies import Completion
from veroic.text.chat import Json


@dataclass(slots=True)
class Started:
    """The route is fixed. Until now a failure could be mended, or be an HTTP status."""


@dataclass(slots=True)
class Delta:
    choices: list[Json]
    """As in a chat chunk, with all that has come since the last `Delta`."""


@dataclass(slots=True)
class Done:
    completion: Completion
    report: Json
    """The reply's `veroic` object."""
    rest: list[Json]
    """Of a stream: the choices that no `Delta` held, and last those with the finish reasons."""


Event = Started | Delta | Done

"""Every decision that a request meets, as one function with no I/O.

A driver tells `Policy.step` what has happened, carries out the action that it returns, and tells
it the result, until the action is an `Answer`. The usual run is:

    Arrived -> Draft    Finished -> Reserve    Granted -> Answer(enhanced)
                        Finished -> Answer(default)

The gateway and the library drive it in `cascade/run.py`. `decide`, `evaluate` and the RLlib
environment drive it in `replay.py`.
"""

import math
from dataclasses import dataclass
from typing import Literal

from veroic.control.allowance import Allowance
from veroic.control.belief import Stream
from veroic.control.decider import Assessment, Decider
from veroic.control.observation import Evidence
from veroic.control.reasons import Reason
from veroic.text.chat import Route

Routing = Literal["auto", "default", "enhanced"]


@dataclass(slots=True)
class Outlook:
    """What the driver knows, at one moment, of this request's chance to escalate."""

    price: float
    """Of a call."""
    ban: Reason | None = None
    """Why it may not, whatever its draft. Such a request is no demand for credits."""
    obstacle: Reason | None = None
    """Why the large model would not be called."""
    shortage: Reason | None = None
    """Why a reservation would probably be refused. Only the ledger knows for sure."""
    is_refused: bool = False
    """Whether the large model has been refusing this kind of request."""
    money_price: float = 0.0
    money: float = math.inf
    """What `spend` probably has at hand. Paid signals are bought only out of it."""

    @property
    def hindrance(self) -> Reason | None:
        return self.ban or self.obstacle or self.shortage


@dataclass(slots=True)
class Arrived:
    outlook: Outlook | None = None
    """Of a streamed request, whose draft is held only if it could be replaced."""
    forced: Routing = "auto"
    alias: Routing = "auto"
    shadow: Route | None = None
    """In a shadow trial, whose answer the client gets."""


@dataclass(slots=True)
class Prefix:
    """The hold is over, and the draft is still being written."""


@dataclass(slots=True)
class Finished:
    outlook: Outlook
    evidence: Evidence
    can_buy: bool = False
    """Whether the paid signals could say anything of this draft."""
    is_blocked: bool = False
    """Whether the client may not have this draft."""
    cost: float = 0.0
    """The estimate of what the large model would charge."""
    paid_cost: float = 0.0
    """The estimate of what the paid signals would cost."""


@dataclass(slots=True)
class Scored:
    outlook: Outlook
    evidence: Evidence
    """With the paid signals, if they came."""


@dataclass(slots=True)
class Failed:
    """The draft failed or, after a grant, the escalation."""

    outlook: Outlook
    reason: Reason
    cost: float = 0.0
    """Of an escalation, where the draft failed."""


@dataclass(slots=True)
class Granted:
    pass


@dataclass(slots=True)
class Refused:
    reason: Reason


Event = Arrived | Prefix | Finished | Scored | Failed | Granted | Refused


@dataclass(slots=True)
class Draft:
    is_held: bool
    """Whether a streamed draft is kept from the client until the decision."""


@dataclass(slots=True)
class Continue:
    """Send the draft as it is written. It can no longer be replaced."""

    reason: Reason


@dataclass(slots=True)
class Buy:
    signals: tuple[str, ...]


@dataclass(slots=True)
class Reserve:
    cost: float = 0.0


@dataclass(slots=True)
class Answer:
    route: Route
    reason: Reason


Action = Draft | Continue | Buy | Reserve | Answer


@dataclass(slots=True)
class State:
    """One request's. The driver gives the first four fields, and reads the others."""

    stream: Stream
    paid_allowance: Allowance
    explore: float = 0.0
    """The chance that an accepted draft escalates all the same, for the recording's sake."""
    dice: float = 1.0
    """A uniform draw, for that chance."""

    is_trial: bool = False
    """Whether the answer only says what would have been done."""
    assessment: Assessment | None = None
    demand: float | None = None
    """The worth with which the request earns its share of a credit. The driver takes it."""
    cost: float = 0.0
    """The estimate with which it earns its share of money, and which it reserves."""
    is_turned_away: bool = False
    """Whether it was worth the price, but the large model could not be called."""
    propensity: float = 0.0
    """The chance that it had of a large-model answer."""

    is_blocked: bool = False
    is_granted: bool = False
    released_for: Reason | None = None
    reserved_for: Reason = Reason.RISKY

    def take_demand(self) -> float | None:
        demand, self.demand = self.demand, None
        return demand


@dataclass(slots=True, frozen=True)
class Policy:
    decider: Decider

    def step(self, state: State, event: Event) -> Action:
        """Changes `state`, with the stream and the allowance that it holds, and nothing else."""
        match event:
            case Arrived():
                return _route(state, event)
            case Finished(outlook, evidence):
                state.is_blocked, state.cost = event.is_blocked, event.cost
                assessment = self.decider.judge(state.stream, evidence)
                state.paid_allowance.earn()
                if (
                    event.can_buy
                    and not (state.released_for or outlook.hindrance or outlook.is_refused)
                    and event.paid_cost <= outlook.money
                    and self.decider.wants_paid(
                        assessment, outlook.price, outlook.money_price * state.cost
                    )
                    and state.paid_allowance.take()
                ):
                    return Buy(self.decider.bundle.paid_signals)
                return self._decide(state, assessment, outlook)
            case Scored(outlook, evidence):
                return self._decide(state, self.decider.judge(state.stream, evidence), outlook)
            case Prefix():
                if state.is_trial:
                    return Continue(Reason.SHADOW)
                state.released_for = state.released_for or Reason.HELD_TOO_LONG
                return Continue(state.released_for)
            case Granted():
                state.is_granted = True
                if state.reserved_for is not Reason.EXPLORE:
                    state.propensity = 1.0
                if state.assessment is None:
                    state.demand = 0.0  # A request with no draft earns only if it is answered.
                return Answer("enhanced", state.reserved_for)
            case Refused(reason):
                was_wanted = state.reserved_for is not Reason.EXPLORE
                return Answer("default", reason if was_wanted else Reason.ACCEPTED)
            case Failed(outlook, reason):
                if state.is_granted:
                    state.propensity, state.demand = 0.0, None
                    return Answer("default", reason)
                state.cost = event.cost
                return _reserve(state, outlook, reason)

    def _decide(self, state: State, assessment: Assessment, outlook: Outlook) -> Action:
        """Escalate where the worth reaches the price of a call and of its money (Eq. 9)."""
        self.decider.commit(state.stream, assessment)
        state.assessment = assessment
        if outlook.ban or state.released_for is Reason.HELD_TOO_LONG:
            state.demand = 0.0
            return Answer("default", outlook.ban or Reason.HELD_TOO_LONG)
        # What can take no credit must not raise their price.
        state.demand = 0.0 if outlook.is_refused else assessment.worth
        price = self.decider.price(outlook.price) + outlook.money_price * state.cost
        if assessment.worth >= price or state.is_blocked:
            state.is_turned_away = outlook.obstacle is not None
            return _reserve(state, outlook, Reason.RISKY)
        if not (state.released_for or outlook.hindrance or outlook.is_refused):
            state.propensity = state.explore
            if state.dice < state.explore:
                return _reserve(state, outlook, Reason.EXPLORE)
        return Answer("default", Reason.ACCEPTED)


def _route(state: State, request: Arrived) -> Action:
    if request.forced == "enhanced":
        return Answer("enhanced", Reason.FORCED)
    if request.forced == "auto":
        if request.alias != "auto":
            return Answer(request.alias, Reason.PASSTHROUGH)
        if request.shadow == "enhanced":
            return Answer("enhanced", Reason.SHADOW)
        state.is_trial = request.shadow is not None
    if request.outlook and not state.is_trial:
        state.released_for = request.outlook.hindrance
    return Draft(is_held=not (state.is_trial or state.released_for))


def _reserve(state: State, outlook: Outlook, reason: Reason) -> Action:
    """A draft that has gone out cannot be replaced, but one that failed was never sent."""
    refusal = outlook.ban or (state.assessment and state.released_for) or outlook.obstacle
    if refusal or outlook.is_refused:
        return Answer("default", refusal or Reason.ENHANCED_DOWN)
    state.reserved_for = reason
    return Reserve(state.cost)

"""Every decision that a request meets, as one function with no I/O.

A driver tells `Policy.step` what has happened, carries out the action that it returns, and tells
it the result, until the action is an `Answer`. The usual run is:

    Arrived -> Draft    Finished -> Reserve    Granted -> Answer(enhanced)
                        Finished -> Answer(default)
                        Finished -> Buy        Scored -> Buy, Reserve or Answer(default)

A held stream is looked at as it grows. `Draft` holds on, and `Continue` releases it:

    Prefix -> Draft, Continue or Reserve    Refused -> Continue    Finished -> Answer(default)

A request that asks for the large model, or whose draft is known to fail, goes from `Arrived`
straight to `Reserve`. It is drafted after all if that is refused, or if the large model fails.

The gateway and the library drive it in `cascade/run.py`. `decide`, `evaluate` and the RLlib
environment drive it in `replay.py`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from veroic.control.allowance import Allowance
from veroic.control.belief import Stream
from veroic.control.decider import Assessment, Decider
from veroic.control.network import Array
from veroic.control.observation import Evidence
from veroic.control.reasons import Reason
from veroic.text.chat import Route

Routing = Literal["auto", "default", "enhanced"]

SAFE_RISK = 0.1
SAFE_SHARE = 0.5
"""A prefix is clearly safe below that risk, if it is worth less than this share of the price."""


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
    """Of a streamed request, whose draft is held only if it could be replaced, and of one that
    might go without a draft."""
    forced: Routing = "auto"
    alias: Routing = "auto"
    shadow: Route | None = None
    """In a shadow trial, whose answer the client gets."""
    is_asked: bool = False
    """Whether the client asks for the large model."""
    foreseen: Reason | None = None
    """Why its draft is known to fail."""
    cost: float = 0.0
    """The estimate for the large model, where it might go without a draft."""


@dataclass(slots=True)
class Prefix:
    """The draft is still being written."""

    outlook: Outlook | None = None
    evidence: Evidence | None = None
    """Missing where the draft is not held, or cannot be judged in part."""
    cost: float = 0.0
    is_last: bool = True
    """Whether the hold is over."""
    awaits_checks: bool = False
    """Whether the request has checks of its own that the draft may yet fail."""


@dataclass(slots=True)
class Finished:
    outlook: Outlook
    evidence: Evidence
    is_blocked: bool = False
    """Whether the client may not have this draft."""
    cost: float = 0.0
    """The estimate of what the large model would charge."""
    paid_costs: Mapping[str, float] | None = None
    """From `Decider.paid_costs`."""


@dataclass(slots=True)
class Scored:
    outlook: Outlook
    evidence: Evidence
    """With all that has been bought. If a purchase added nothing, it was the last."""


@dataclass(slots=True)
class Chosen:
    """A learner's reply to `Choose`."""

    options: "Choose"
    purchase: str | None
    escalates: bool


@dataclass(slots=True)
class Failed:
    """The draft failed or, after a grant, the escalation."""

    outlook: Outlook
    reason: Reason
    cost: float = 0.0
    """Of an escalation, where the draft failed."""
    is_overflow: bool = False
    """Whether the prompt is too long for the large model."""


@dataclass(slots=True)
class Granted:
    pass


@dataclass(slots=True)
class Refused:
    reason: Reason


Event = Arrived | Prefix | Finished | Scored | Chosen | Failed | Granted | Refused


@dataclass(slots=True)
class Draft:
    """Go on with the draft that is under way, or else begin one."""

    is_held: bool
    """Whether a streamed draft is kept from the client until the decision."""


@dataclass(slots=True)
class Continue:
    """Send the draft as it is written. It can no longer be replaced."""

    reason: Reason


@dataclass(slots=True)
class Buy:
    signals: tuple[str, ...]
    samples: range
    """Which of the draft's samples to draw, where self-consistency is among `signals`."""
    cost: float


@dataclass(slots=True)
class Choose:
    """Only in training, where a learner stands in for the bundle's rule."""

    outlook: Outlook
    assessment: Assessment
    price: float
    """Of escalating, with its money."""
    offers: Mapping[str, Array]


@dataclass(slots=True)
class Reserve:
    cost: float = 0.0


@dataclass(slots=True)
class Answer:
    route: Route
    reason: Reason


Action = Draft | Continue | Buy | Choose | Reserve | Answer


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
    prices: tuple[float, float] | None = None
    """Of a call and of money, as they stood against its worth."""
    demand: float | None = None
    """The worth with which the request earns its share of a credit. The driver takes it."""
    cost: float = 0.0
    """The estimate with which it earns its share of money, and which it reserves."""
    max_price: float = math.inf
    """The highest price of a call at which it wants its reservation. `Outlook.price` may be old."""
    is_turned_away: bool = False
    """Whether it was worth the price, but the large model could not be called."""
    propensity: float = 0.0
    """The chance that it had of a large-model answer."""

    is_learning: bool = False
    """Whether the driver answers `Choose`."""
    paid_costs: Mapping[str, float] | None = None
    """Of what may still be bought."""
    num_scores: int = 0
    """How many the purchases have brought."""
    is_blocked: bool = False
    is_asked: bool = False
    is_granted: bool = False
    is_escalating: bool = False
    """Whether the last `Answer` stands only if the large model delivers. If not, say `Failed`."""
    default_failure: Reason | None = None
    enhanced_failure: Failed | None = None
    is_early: bool = False
    """Whether it was decided on a prefix."""
    is_skipping: bool = False
    """Whether the large model is tried before any draft."""
    error_of: Route = "default"
    """Whose error the client gets where neither model answers."""
    released_for: Reason | None = None
    reserved_for: Reason = Reason.RISKY

    def take_demand(self) -> float | None:
        demand, self.demand = self.demand, None
        return demand


@dataclass(slots=True, frozen=True)
class Policy:
    decider: Decider
    fails_over: bool = False
    """Whether the large model stands in for a failed draft outside `budget` and `spend`."""

    def step(self, state: State, event: Event) -> Action:
        """Changes `state`, with the stream and the allowance that it holds, and nothing else."""
        match event:
            case Arrived():
                return self._route(state, event)
            case Finished(outlook, evidence):
                state.is_blocked, state.cost = event.is_blocked, event.cost
                state.paid_costs = event.paid_costs
                state.paid_allowance.earn()
                if state.is_early:
                    return self._conclude(state, evidence)
                return self._weigh(state, evidence, outlook)
            case Scored(outlook, evidence):
                num_scores = sum(map(len, evidence.bought.values()))
                if num_scores <= state.num_scores:
                    state.paid_costs = None
                state.num_scores = num_scores
                return self._weigh(state, evidence, outlook)
            case Chosen(options, purchase, escalates):
                if purchase:
                    return self._buy(state, (purchase,), options.assessment.evidence)
                return self._decide(state, options.assessment, options.outlook, escalates)
            case Prefix():
                if state.is_trial:
                    return Continue(Reason.SHADOW)
                if event.outlook and event.evidence:
                    return self._look(state, event, event.outlook, event.evidence)
                state.released_for = state.released_for or Reason.HELD_TOO_LONG
                return Continue(state.released_for)
            case Granted():
                state.is_granted, state.is_escalating = True, not state.is_trial
                if state.reserved_for is not Reason.EXPLORE:
                    state.propensity = 1.0
                if state.assessment is None:
                    state.demand = 0.0  # A request with no draft earns only if it is answered.
                elif state.is_early:
                    self.decider.commit(state.stream, state.assessment)
                return Answer("enhanced", state.reserved_for)
            case Refused(reason):
                if state.is_skipping:
                    state.is_skipping, state.released_for = False, reason
                    return Draft(is_held=False)
                was_wanted = state.reserved_for is not Reason.EXPLORE
                return _keep_draft(state, reason if was_wanted else Reason.ACCEPTED)
            case Failed(outlook, reason):
                if not state.is_escalating:
                    state.default_failure, state.cost = reason, event.cost
                    return self._fall_back(state, outlook, reason)
                state.is_escalating, state.enhanced_failure = False, event
                state.propensity, state.demand = 0.0, None
                if state.is_skipping or state.is_early:
                    state.is_skipping, state.released_for = False, reason
                    return Draft(is_held=False)
                return _give_up(state, event)

    def _route(self, state: State, request: Arrived) -> Action:
        if request.forced == "enhanced":
            return Answer("enhanced", Reason.FORCED)
        if request.forced == "auto":
            if request.alias != "auto":
                return Answer(request.alias, Reason.PASSTHROUGH)
            if request.shadow == "enhanced":
                return Answer("enhanced", Reason.SHADOW)
            state.is_trial = request.shadow is not None
        state.is_asked = request.is_asked
        if request.outlook and not state.is_trial:
            if (request.foreseen or request.is_asked) and (skip := self._skip(state, request)):
                return skip
            state.released_for = request.outlook.hindrance
        return Draft(is_held=not (state.is_trial or state.released_for))

    def _skip(self, state: State, request: Arrived) -> Action | None:
        """Go without a draft only where the large model can probably be had."""
        assert request.outlook
        if request.outlook.obstacle:
            return None
        state.cost = request.cost
        if request.foreseen:
            action = self._fall_back(state, request.outlook, request.foreseen)
        else:
            action = _reserve(state, request.outlook, Reason.REQUESTED)
        is_affordable = isinstance(action, Reserve) and not request.outlook.shortage
        state.is_skipping = is_affordable or state.is_escalating
        return action if state.is_skipping else None

    def _fall_back(self, state: State, outlook: Outlook, reason: Reason) -> Action:
        if state.enhanced_failure:
            return _give_up(state, state.enhanced_failure)
        if not self.fails_over:
            return _reserve(state, outlook, reason)
        # A call to a cold pool fails at once, and is the demand that starts it.
        if (refusal := _refusal(state, outlook)) and refusal is not Reason.ENHANCED_COLD:
            return Answer("default", refusal)
        state.is_escalating, state.propensity = not state.is_trial, 1.0
        return Answer("enhanced", Reason.FAILOVER)

    def _look(self, state: State, prefix: Prefix, outlook: Outlook, evidence: Evidence) -> Action:
        """Decide now if the draft is clearly bad or clearly safe, or the hold is over."""
        assessment = self.decider.judge(state.stream, evidence)
        state.cost = prefix.cost
        price = self._price(state, outlook)
        escalates = assessment.worth >= price
        if all(evidence.checks.values()):
            is_safe = assessment.risk < SAFE_RISK and assessment.worth < SAFE_SHARE * price
            is_clear = is_safe and not prefix.awaits_checks
        else:
            is_clear = escalates and not outlook.hindrance
        if not (is_clear or prefix.is_last):
            return Draft(is_held=True)
        state.is_early = True
        action = self._decide(state, assessment, outlook, escalates)
        return _keep_draft(state, action.reason) if isinstance(action, Answer) else action

    def _conclude(self, state: State, evidence: Evidence) -> Answer:
        """The whole draft's risk is reported and remembered. The decision and its worth stand."""
        assert state.released_for
        state.assessment = self.decider.judge(state.stream, evidence)
        if not state.is_granted:  # Or the grant has remembered the prefix's.
            self.decider.commit(state.stream, state.assessment)
        return Answer("default", state.released_for)

    def _weigh(self, state: State, evidence: Evidence, outlook: Outlook) -> Action:
        """Buy what is worth its charge. Then escalate where the worth reaches the price (Eq. 9)."""
        decider = self.decider
        assessment = decider.judge(state.stream, evidence)
        price = self._price(state, outlook)
        offers = {}
        if state.paid_costs and _may_buy(state, outlook):
            # A purchase is of no use unless it leaves the money to escalate.
            charges = {
                name: outlook.money_price * cost
                for name, cost in state.paid_costs.items()
                if cost + state.cost <= outlook.money
            }
            if decider.bundle.inquiry:
                offers = decider.offers(assessment, price, charges)
            elif lot := decider.next_lot(assessment, price, charges):
                return self._buy(state, lot, evidence)
        if state.is_learning:
            return Choose(outlook, assessment, price, offers)
        if offers and (purchase := decider.best_offer(offers)):
            return self._buy(state, (purchase,), evidence)
        return self._decide(state, assessment, outlook, assessment.worth >= price)

    def _price(self, state: State, outlook: Outlook) -> float:
        """Of escalating, with its money."""
        call_price = self.decider.price(outlook.price)
        state.prices = call_price, outlook.money_price
        return call_price + outlook.money_price * state.cost

    def _buy(self, state: State, signals: tuple[str, ...], evidence: Evidence) -> Buy:
        assert state.paid_costs
        if not state.num_scores:
            state.paid_allowance.take()
        samples = self.decider.next_samples(evidence)
        return Buy(signals, samples, sum(state.paid_costs[name] for name in signals))

    def _decide(
        self, state: State, assessment: Assessment, outlook: Outlook, escalates: bool
    ) -> Action:
        if not state.is_early:
            self.decider.commit(state.stream, assessment)
        state.assessment = assessment
        if outlook.ban or state.released_for is Reason.HELD_TOO_LONG:
            state.demand = 0.0
            return Answer("default", outlook.ban or Reason.HELD_TOO_LONG)
        # What can take no credit must not raise their price.
        state.demand = 0.0 if outlook.is_refused else assessment.worth
        if escalates or state.is_blocked or state.is_asked:
            state.is_turned_away = outlook.obstacle is not None
            if not state.is_blocked:
                state.max_price = assessment.worth - outlook.money_price * state.cost
            return _reserve(state, outlook, Reason.REQUESTED if state.is_asked else Reason.RISKY)
        if not (state.released_for or outlook.hindrance or outlook.is_refused):
            state.propensity = state.explore
            if state.dice < state.explore:
                return _reserve(state, outlook, Reason.EXPLORE)
        return Answer("default", Reason.ACCEPTED)


def _keep_draft(state: State, reason: Reason) -> Answer | Continue:
    if not state.is_early:
        return Answer("default", reason)
    state.released_for = reason
    return Continue(reason)


def _may_buy(state: State, outlook: Outlook) -> bool:
    """Not where the route is settled whatever a purchase might show."""
    is_wanted = state.is_blocked or state.is_asked
    if is_wanted or state.released_for or outlook.hindrance or outlook.is_refused:
        return False
    return bool(state.num_scores) or state.paid_allowance.credits >= 1


def _refusal(state: State, outlook: Outlook) -> Reason | None:
    """A draft that has gone out cannot be replaced, but one that failed was never sent."""
    released_for = state.released_for if state.assessment else None
    rested = Reason.ENHANCED_DOWN if outlook.is_refused else None
    return outlook.ban or released_for or outlook.obstacle or rested


def _reserve(state: State, outlook: Outlook, reason: Reason) -> Action:
    if refusal := _refusal(state, outlook):
        return Answer("default", refusal)
    state.reserved_for = reason
    return Reserve(state.cost)


def _give_up(state: State, enhanced: Failed) -> Answer:
    """With no draft either, the client gets the error that it can act on.

    The small model's lets it shorten its history, or retry. The large model's names the real limit,
    or the fault that is left once the small model's lacks are set aside.
    """
    is_refused = enhanced.reason is Reason.ENHANCED_REJECTED
    if enhanced.is_overflow or (is_refused and state.default_failure is Reason.DEFAULT_REJECTED):
        state.error_of = "enhanced"
    return Answer("default", enhanced.reason)

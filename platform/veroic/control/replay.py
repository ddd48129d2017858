"""Drives the policy over recorded rows, against a ledger in this process."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from veroic.control.decider import Decider, Stream
from veroic.control.estimate import CostEstimator
from veroic.control.ledger import ONE_CREDIT, Allowance, Ledger
from veroic.control.observation import Evidence
from veroic.control.policy import (
    Action,
    Answer,
    Buy,
    Failed,
    Finished,
    Granted,
    Outlook,
    Policy,
    Refused,
    Reserve,
    Scored,
    State,
)
from veroic.control.reasons import Reason
from veroic.control.tariff import LARGE, SMALL, Tariff, Tokens
from veroic.signals.types import Signals


@dataclass(slots=True, frozen=True)
class Metered:
    """A row's tokens. A replay of rows without them counts calls alone."""

    draft: Tokens
    enhanced: Tokens | None = None
    """Read only once the row has escalated. Without it, the call is settled at its estimate."""
    paid: Mapping[str, Tokens] = field(default_factory=dict)
    """What each paid signal takes of the small model."""


@dataclass(slots=True, frozen=True)
class Observed:
    """A row as one decider sees it. It can be replayed in any order and at any budget."""

    decider: Decider
    free: Evidence
    paid: Evidence | None = None
    """What buying the paid signals would show, where the row has them."""
    stream: Hashable = None
    tokens: Metered | None = None

    @classmethod
    def of(
        cls,
        decider: Decider,
        signals: Signals,
        paid: Mapping[str, float],
        stream: Hashable = None,
        tokens: Metered | None = None,
    ) -> "Observed":
        bought = decider.observe(signals.with_scores(dict(paid))) if paid else None
        free = decider.observe(signals)
        return cls(decider, free, bought if bought and bought.paid else None, stream, tokens)


@dataclass(slots=True, frozen=True)
class Outcome:
    risk: float
    worth: float
    escalated: bool
    bought: bool
    """Whether the paid signals were bought."""


class Replay:
    """One ledger and its streams. Rows may come from different deciders, such as folds."""

    def __init__(self, ledger: Ledger, small: Tariff = SMALL, large: Tariff = LARGE) -> None:
        self.ledger = ledger
        self.estimator = CostEstimator(large)
        self._small = small
        self._paid_allowance: Allowance | None = None
        self._streams: dict[Hashable, Stream] = defaultdict(Stream)

    def step(self, row: Observed) -> Outcome:
        """Decide one row as the gateway would."""
        state, action = self.consider(row, self._outlook())
        assessment = state.assessment
        assert assessment
        if assessment.evidence.paid:
            self.ledger.charge(self._paid_cost(row))
        escalated = self._settle(Policy(row.decider), state, action, row.tokens)
        return Outcome(assessment.risk, assessment.worth, escalated, assessment.evidence.paid)

    def step_without_draft(self, decider: Decider, tokens: Metered | None = None) -> Outcome:
        """Decide a row that the small model did not answer."""
        policy, state = Policy(decider), self._new_state(decider, None)
        failed = Failed(self._outlook(), Reason.DEFAULT_FAILED, self.cost(tokens))
        escalated = self._settle(policy, state, policy.step(state, failed), tokens)
        return Outcome(1.0, 0.0, escalated, bought=False)

    def offer(self, worth: float, tokens: Metered | None = None) -> bool:
        """Whether a baseline's row escalates at its worth, under the same caps and price rules."""
        (price, money_price), cost = self.ledger.prices(), self.cost(tokens)
        self.ledger.earn(1, (worth,), (cost,) if cost else ())
        return worth >= price + money_price * cost and self._call(cost, tokens)

    def cost(self, tokens: Metered | None) -> float:
        """The estimate for an escalation."""
        return self.estimator.cost(tokens.draft) if tokens else 0.0

    def consider(self, row: Observed, outlook: Outlook) -> tuple[State, Action]:
        """The policy's steps up to where it would ask the ledger."""
        policy, state = Policy(row.decider), self._new_state(row.decider, row.stream)
        finished = Finished(
            outlook,
            row.free,
            can_buy=row.paid is not None,
            cost=self.cost(row.tokens),
            paid_cost=self._paid_cost(row),
        )
        action = policy.step(state, finished)
        if isinstance(action, Buy):
            action = policy.step(state, Scored(outlook, row.paid or row.free))
        return state, action

    def _paid_cost(self, row: Observed) -> float:
        if not (row.paid and row.tokens):
            return 0.0
        paid, names = row.tokens.paid, row.decider.bundle.paid_signals
        return sum(self._small.cost(paid[name]) for name in names if name in paid)

    def _settle(self, policy: Policy, state: State, action: Action, tokens: Metered | None) -> bool:
        self._earn(state)
        if isinstance(action, Reserve):
            is_granted = self._call(action.cost, tokens)
            action = policy.step(state, Granted() if is_granted else Refused(self.ledger.shortage))
            self._earn(state)
        assert isinstance(action, Answer)
        return action.route == "enhanced"

    def _call(self, cost: float, tokens: Metered | None) -> bool:
        if not self.ledger.reserve(cost):
            return False
        if tokens and tokens.enhanced:
            self.ledger.settle(cost, self.estimator.tariff.cost(tokens.enhanced))
            self.estimator.learn(tokens.draft, tokens.enhanced)
        return True

    def _earn(self, state: State) -> None:
        if (worth := state.take_demand()) is not None:
            self.ledger.earn(1, (worth,), (state.cost,) if state.cost else ())

    def _outlook(self) -> Outlook:
        ledger = self.ledger
        price, money_price = ledger.prices()
        shortage = None if ledger.credits + ledger.budget >= ONE_CREDIT else Reason.NO_CREDIT
        return Outlook(price, shortage=shortage, money_price=money_price, money=ledger.money)

    def _new_state(self, decider: Decider, stream: Hashable) -> State:
        if self._paid_allowance is None:
            self._paid_allowance = decider.new_paid_allowance(self.ledger.budget)
        return State(self._streams[stream], self._paid_allowance)

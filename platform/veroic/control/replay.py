"""Drives the policy over recorded rows, against a ledger in this process."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from veroic.control.decider import Decider, Stream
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
from veroic.signals.types import Signals


@dataclass(slots=True, frozen=True)
class Observed:
    """A row as one decider sees it. It can be replayed in any order and at any budget."""

    decider: Decider
    free: Evidence
    paid: Evidence | None = None
    """What buying the paid signals would show, where the row has them."""
    stream: Hashable = None

    @classmethod
    def of(
        cls, decider: Decider, signals: Signals, paid: Mapping[str, float], stream: Hashable = None
    ) -> "Observed":
        bought = decider.observe(signals.with_scores(dict(paid))) if paid else None
        return cls(
            decider, decider.observe(signals), bought if bought and bought.paid else None, stream
        )


@dataclass(slots=True, frozen=True)
class Outcome:
    risk: float
    worth: float
    escalated: bool
    bought: bool
    """Whether the paid signals were bought."""


class Replay:
    """One ledger and its streams. Rows may come from different deciders, such as folds."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._paid_allowance: Allowance | None = None
        self._streams: dict[Hashable, Stream] = defaultdict(Stream)

    def step(self, row: Observed) -> Outcome:
        """Decide one row as the gateway would."""
        state, action = self.consider(row, self._outlook())
        escalated = self._settle(Policy(row.decider), state, action)
        assessment = state.assessment
        assert assessment
        return Outcome(assessment.risk, assessment.worth, escalated, assessment.evidence.paid)

    def step_without_draft(self, decider: Decider) -> Outcome:
        """Decide a row that the small model did not answer."""
        policy, state = Policy(decider), self._new_state(decider, None)
        action = policy.step(state, Failed(self._outlook(), Reason.DEFAULT_FAILED))
        return Outcome(1.0, 0.0, self._settle(policy, state, action), bought=False)

    def offer(self, worth: float) -> bool:
        """Whether a baseline's row escalates at its worth, under the same cap and price rule."""
        is_wanted = worth >= self.ledger.price
        self.ledger.earn(1, (worth,))
        return is_wanted and self.ledger.reserve()

    def consider(self, row: Observed, outlook: Outlook) -> tuple[State, Action]:
        """The policy's steps up to where it would ask the ledger."""
        policy, state = Policy(row.decider), self._new_state(row.decider, row.stream)
        action = policy.step(state, Finished(outlook, row.free, can_buy=row.paid is not None))
        if isinstance(action, Buy):
            action = policy.step(state, Scored(outlook, row.paid or row.free))
        return state, action

    def _settle(self, policy: Policy, state: State, action: Action) -> bool:
        self._earn(state)
        if isinstance(action, Reserve):
            is_granted = self.ledger.reserve()
            action = policy.step(state, Granted() if is_granted else Refused(Reason.NO_CREDIT))
            self._earn(state)
        assert isinstance(action, Answer)
        return action.route == "enhanced"

    def _earn(self, state: State) -> None:
        if (worth := state.take_demand()) is not None:
            self.ledger.earn(1, (worth,))

    def _outlook(self) -> Outlook:
        has_credit = self.ledger.credits + self.ledger.budget >= ONE_CREDIT
        return Outlook(self.ledger.price, shortage=None if has_credit else Reason.NO_CREDIT)

    def _new_state(self, decider: Decider, stream: Hashable) -> State:
        if self._paid_allowance is None:
            self._paid_allowance = decider.new_paid_allowance(self.ledger.budget)
        return State(self._streams[stream], self._paid_allowance)

"""Drives the policy over recorded rows, against a ledger in this process."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from msgspec import structs

from veroic.control.decider import Decider, Stream
from veroic.control.estimate import CostEstimator
from veroic.control.ledger import ONE_CREDIT, Allowance, Ledger
from veroic.control.observation import Evidence
from veroic.control.policy import (
    Action,
    Answer,
    Buy,
    Continue,
    Draft,
    Failed,
    Finished,
    Granted,
    Outlook,
    Policy,
    Prefix,
    Refused,
    Reserve,
    Scored,
    State,
)
from veroic.control.prefix import expected_length
from veroic.control.reasons import Reason
from veroic.control.tariff import LARGE, SMALL, Tariff, Tokens
from veroic.signals.types import SELF_CONSISTENCY, Purchases, Signals


@dataclass(slots=True, frozen=True)
class Metered:
    """A row's tokens. A replay of rows without them counts calls alone."""

    draft: Tokens
    enhanced: Tokens | None = None
    """Read only once the row has escalated. Without it, the call is settled by its estimate."""
    paid: Mapping[str, Tokens] = field(default_factory=dict)
    """What each paid signal takes of the small model."""


def with_forecast(tokens: Metered | None, decider: Decider, evidence: Evidence) -> Metered | None:
    return tokens and replace(tokens, draft=decider.forecast(tokens.draft, evidence))


@dataclass(slots=True, frozen=True)
class Look:
    """At a recorded draft, cut as if it were being streamed."""

    num_tokens: int
    evidence: Evidence
    awaits_checks: bool


@dataclass(slots=True, frozen=True)
class Observed:
    """A row as one decider sees it. It can be replayed in any order and at any budget."""

    decider: Decider
    free: Evidence
    paid: Evidence | None = None
    """What a `PaidFit` would show of all the purchases, where training has it out of fold."""
    stream: Hashable = None
    tokens: Metered | None = None
    purchases: Purchases = field(default_factory=dict)
    """All that the row has for sale."""
    signals: Signals | None = None
    """Kept only for a `PaidFit`, which reads them again."""
    looks: Sequence[Look] = ()
    hold: float = math.inf
    """The length at which the hold of a streamed row is over."""

    @classmethod
    def of(
        cls,
        decider: Decider,
        signals: Signals,
        purchases: Purchases,
        stream: Hashable = None,
        tokens: Metered | None = None,
    ) -> "Observed":
        kept = signals if decider.bundle.paid else None
        free = decider.observe(signals)
        return cls(
            decider, free, None, stream, with_forecast(tokens, decider, free), purchases, kept
        )

    def finished(self, outlook: Outlook, cost: float, small: Tariff) -> Finished:
        """The event of its draft, with the estimate `cost` for an escalation."""
        paid_costs = None
        if self.purchases:
            draft, tariff = (self.tokens.draft, small) if self.tokens else (Tokens(), Tariff(0, 0))
            costs = self.decider.paid_costs(draft, tariff, tariff)
            paid_costs = {name: costs[name] for name in costs if name in self.purchases}
        return Finished(outlook, self.free, cost=cost, paid_costs=paid_costs)

    def buy(self, order: Buy, before: Evidence) -> Evidence:
        """The evidence after this purchase. It adds nothing once the row's samples run out."""
        bought = dict(before.bought)
        for name in order.signals:
            count = order.samples.stop if name == SELF_CONSISTENCY else 1
            bought[name] = self.purchases[name][:count]
        if inquiry := self.decider.bundle.inquiry:
            return inquiry.update(self.free, bought)
        return self.decider.observe(self.signals, bought) if self.signals else self.paid or before

    def paid_tokens(self, evidence: Evidence) -> dict[str, Tokens]:
        """What its purchases took. Each purchase of samples reads the prompt again."""
        if not (self.tokens and evidence.bought):
            return {}
        names = evidence.bought.keys() & self.decider.bundle.paid_signals
        paid = {name: tokens for name, tokens in self.tokens.paid.items() if name in names}
        if SELF_CONSISTENCY in paid:
            count = len(evidence.bought[SELF_CONSISTENCY])
            num_lots = math.ceil(count / self.decider.bundle.num_samples)
            each = math.ceil(paid[SELF_CONSISTENCY].answer / len(self.purchases[SELF_CONSISTENCY]))
            paid[SELF_CONSISTENCY] = Tokens(num_lots * self.tokens.draft.prompt, count * each)
        return paid


@dataclass(slots=True, frozen=True)
class Outcome:
    risk: float
    worth: float
    escalated: bool
    bought: Purchases = field(default_factory=dict)
    paid: Mapping[str, Tokens] = field(default_factory=dict)
    """What the purchases of each signal took."""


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
        policy, state = Policy(row.decider), self.new_state(row.decider, row.stream)
        cost = self.cost(row.tokens)
        finished = row.finished(self._outlook(cost, row.tokens), cost, self._small)
        action, tokens = self._look(policy, state, row, finished.outlook)
        if not isinstance(action, Reserve):
            action, tokens = policy.step(state, finished), row.tokens
        evidence, charged = row.free, 0.0
        while isinstance(action, Buy):
            evidence = row.buy(action, evidence)
            total = sum(map(self._small.cost, row.paid_tokens(evidence).values()))
            self.ledger.charge(total - charged)
            # As in a gateway, which hears of new prices only between requests.
            finished.outlook.money -= total - charged
            action, charged = policy.step(state, Scored(finished.outlook, evidence)), total
        escalated = self._settle(policy, state, action, tokens)
        if state.is_early and isinstance(action, Reserve) and not escalated:
            policy.step(state, finished)
        assert state.assessment
        risk, worth = state.assessment.risk, state.assessment.worth
        return Outcome(risk, worth, escalated, evidence.bought, row.paid_tokens(evidence))

    def step_without_draft(self, decider: Decider, tokens: Metered | None = None) -> Outcome:
        """Decide a row that the small model did not answer."""
        policy, state = Policy(decider), self.new_state(decider, None)
        failed = Failed(self._outlook(), Reason.DEFAULT_FAILED, self.cost(tokens))
        escalated = self._settle(policy, state, policy.step(state, failed), tokens)
        return Outcome(1.0, 0.0, escalated)

    def offer(self, worth: float, tokens: Metered | None = None) -> bool:
        """Whether a baseline's row escalates at its worth, under the same caps and price rules."""
        cost = self.cost(tokens)
        outlook = self._outlook(cost, tokens)
        self._earn(worth, cost, tokens)
        return worth >= outlook.price + outlook.money_price * cost and self._call(cost, tokens)

    def cost(self, tokens: Metered | None) -> float:
        """The estimate for an escalation."""
        return self.estimator.cost(tokens.draft) if tokens else 0.0

    def _look(
        self, policy: Policy, state: State, row: Observed, outlook: Outlook
    ) -> tuple[Action | None, Metered | None]:
        """The decision on a prefix, if there is one, and the row's tokens as they seemed then."""
        for look in row.looks:
            if tokens := row.tokens:
                draft = structs.replace(tokens.draft, answer=expected_length(look.num_tokens))
                draft = row.decider.forecast(draft, look.evidence, is_prefix=True)
                tokens = replace(tokens, draft=draft)
            is_last = look.num_tokens >= row.hold
            prefix = Prefix(outlook, look.evidence, self.cost(tokens), is_last, look.awaits_checks)
            if not isinstance(action := policy.step(state, prefix), Draft):
                return action, tokens
        return None, None

    def _settle(self, policy: Policy, state: State, action: Action, tokens: Metered | None) -> bool:
        self._earn(state.take_demand(), state.cost, tokens)
        if isinstance(action, Reserve):
            is_granted = self._call(action.cost, tokens)
            action = policy.step(state, Granted() if is_granted else Refused(self.ledger.shortage))
            self._earn(state.take_demand(), state.cost, tokens)
        assert isinstance(action, Answer | Continue)
        return isinstance(action, Answer) and action.route == "enhanced"

    def _call(self, cost: float, tokens: Metered | None) -> bool:
        if not self.ledger.reserve(cost):
            return False
        if not tokens:
            return True
        self.estimator.survey.count_call(tokens.draft)
        if tokens.enhanced:
            self.ledger.settle(cost, self.estimator.tariff.cost(tokens.enhanced))
            self.estimator.learn(tokens.draft, tokens.enhanced)
        else:
            self.ledger.settle(cost, cost + self.estimator.unseen_excess(tokens.draft))
        return True

    def _earn(self, worth: float | None, cost: float, tokens: Metered | None) -> None:
        if worth is not None:
            spend = self.ledger.spend * self.ledger.pace
            bill = self.estimator.bill(tokens.draft, spend) if tokens else None
            self.ledger.earn(1, (worth,), (cost,) if cost else (), bill)

    def _outlook(self, cost: float = 0.0, tokens: Metered | None = None) -> Outlook:
        ledger = self.ledger
        price, money_price = ledger.prices()
        if tokens:
            money_price = self.estimator.money_price(money_price, tokens.draft, cost, ledger.money)
        shortage = None if ledger.credits + ledger.budget >= ONE_CREDIT else Reason.NO_CREDIT
        return Outlook(price, shortage=shortage, money_price=money_price, money=ledger.money)

    def new_state(self, decider: Decider, stream: Hashable) -> State:
        if self._paid_allowance is None:
            self._paid_allowance = decider.new_paid_allowance(self.ledger.budget)
        return State(self._streams[stream], self._paid_allowance)

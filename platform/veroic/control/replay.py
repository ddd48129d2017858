"""The served controller over recorded rows, in the order of the gateway's own steps."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from veroic.control.decider import Assessment, Decider, Stream
from veroic.control.ledger import ONE_CREDIT, Allowance, Ledger
from veroic.control.observation import Evidence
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
        price = self.ledger.price
        assessment = self.assess(
            row, price, may_buy=self.ledger.credits + self.ledger.budget >= ONE_CREDIT
        )
        escalated = self._settle(assessment.worth, row.decider.is_candidate(assessment, price))
        self.commit(row, assessment, escalated)
        return Outcome(assessment.risk, assessment.worth, escalated, assessment.evidence.paid)

    def offer(self, worth: float) -> bool:
        """Whether a row escalates at a worth from elsewhere, under the same cap and price rule."""
        return self._settle(worth, worth >= self.ledger.price)

    def assess(self, row: Observed, price: float, *, may_buy: bool = True) -> Assessment:
        """The row's assessment, after any paid signals that the served rule buys at this price."""
        decider, stream = row.decider, self._streams[row.stream]
        assessment = decider.judge(stream, row.free)
        if self._paid_allowance is None:
            self._paid_allowance = decider.new_paid_allowance(self.ledger.budget)
        self._paid_allowance.earn()
        if (
            may_buy
            and row.paid
            and decider.wants_paid(assessment, price)
            and self._paid_allowance.take()
        ):
            return decider.judge(stream, row.paid)
        return assessment

    def commit(self, row: Observed, assessment: Assessment, escalated: bool) -> None:
        row.decider.commit(self._streams[row.stream], assessment, escalated)

    def _settle(self, worth: float, is_candidate: bool) -> bool:
        self.ledger.earn(1, (worth,))
        return is_candidate and self.ledger.reserve()

"""Steps 3 and 4 of a request: signals to belief, belief to the worth of escalating."""

from dataclasses import dataclass

from msgspec.structs import replace

from veroic.control.actor import actor_inputs, count_request_features
from veroic.control.allowance import Allowance
from veroic.control.belief import Stream
from veroic.control.bundle import Bundle
from veroic.control.ledger import Ledger
from veroic.control.network import Array
from veroic.control.observation import Evidence
from veroic.control.tariff import LARGE, Tariff
from veroic.signals.types import Signals

__all__ = ["PAID_BUDGET", "Assessment", "Decider", "Stream"]

PAID_BUDGET = 3.0
"""The share of requests that may buy paid signals, as a multiple of the budget."""
PAID_BURST = 10.0


@dataclass(slots=True)
class Assessment:
    risk: float
    """The belief that the draft is wrong."""
    worth: float
    """What the policy would pay for an escalation, in accuracy."""
    evidence: Evidence


class Decider:
    """A bundle, ready to decide. It has no state of its own, so tenants can share it."""

    def __init__(self, bundle: Bundle, *, min_gain: float | None = None) -> None:
        self.bundle = bundle
        self.pricing = bundle.pricing
        if min_gain is not None:
            self.pricing = replace(bundle.pricing, min_gain=min_gain)
        assert bundle.free is not None
        self._free = bundle.free
        self._num_request_features = count_request_features(bundle.free.encoder)
        for paid in ({}, dict.fromkeys(bundle.paid_signals, 0.5)):
            self.observe(Signals(scores=paid))  # Builds the look-up tables ahead of any request.

    def new_stream(self) -> Stream:
        return Stream()

    def new_ledger(
        self,
        *,
        budget: float,
        burst: float,
        credits: float,
        spend: float | None = None,
        tariff: Tariff = LARGE,
    ) -> Ledger:
        return Ledger(
            self.pricing, budget=budget, burst=burst, credits=credits, spend=spend, tariff=tariff
        )

    def new_paid_allowance(self, budget: float) -> Allowance:
        always = self.bundle.paid is not None and self.bundle.paid.always
        return Allowance(1.0 if always else min(1.0, PAID_BUDGET * budget), PAID_BURST, PAID_BURST)

    def observe(self, signals: Signals) -> Evidence:
        """The paid fit answers only when every paid score that it was fitted with is there."""
        paid = self.bundle.paid
        if paid is not None and all(name in signals.scores for name in paid.signals):
            return paid.model(signals, paid=True)
        return self._free(signals)

    def actor_inputs(self, evidence: Evidence, risk: float) -> Array:
        return actor_inputs(evidence, risk, self._num_request_features)

    def judge(self, stream: Stream, evidence: Evidence) -> Assessment:
        risk = self.bundle.memory.update(stream, evidence.log_odds, evidence.checks)
        actor = self.bundle.actor
        worth = actor(self.actor_inputs(evidence, risk)) if actor else evidence.gain(risk)
        return Assessment(risk, worth, evidence)

    def assess(self, stream: Stream, signals: Signals) -> Assessment:
        """Changes nothing, so it can run again once paid scores have been added."""
        return self.judge(stream, self.observe(signals))

    def price(self, of_ledger: float) -> float:
        """A frozen price belongs to the bundle that learned it, even where folds share a ledger."""
        return of_ledger if self.pricing.frozen is None else self.pricing.frozen

    def wants_paid(self, assessment: Assessment, price: float, of_money: float = 0.0) -> bool:
        """Whether the paid signals could plausibly carry the worth across the price."""
        paid = self.bundle.paid
        if paid is None or assessment.evidence.paid:
            return False
        gap = self.price(price) + of_money - assessment.worth
        return paid.always or -paid.fall < gap <= paid.rise

    def commit(self, stream: Stream, assessment: Assessment) -> None:
        """Remember a decided request. Escalating changes no later draft, so it is not kept."""
        stream.push(assessment.risk, assessment.evidence.checks, self.bundle.memory.window)

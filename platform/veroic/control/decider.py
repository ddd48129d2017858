"""Steps 3 and 4 of a request: signals to belief, belief to the worth of escalating."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from veroic.control.actor import actor_inputs, count_request_features
from veroic.control.allowance import Allowance
from veroic.control.belief import Stream
from veroic.control.bundle import Bundle
from veroic.control.ledger import Ledger
from veroic.control.network import Array
from veroic.control.observation import Evidence
from veroic.control.tariff import LARGE, Tariff, Tokens
from veroic.signals.types import SELF_CONSISTENCY, VERIFIER, Purchases, Signals, mean_scores

__all__ = ["PAID_BUDGET", "Assessment", "Decider", "Stream"]

PAID_BUDGET = 3.0
"""The share of requests that may buy paid signals, as a multiple of the budget."""
PAID_BURST = 10.0
WAIT_CHARGE = 0.002
"""In accuracy, for the time that a purchase takes. It holds even while money has no price."""
NO_VALUE = 1e-9
_NORMAL = NormalDist()
REACH_DEVIATIONS = _NORMAL.inv_cdf(0.95)
"""The reach of a `PaidFit` is this quantile of its moves, each way."""
MAX_VERIFIED_TOKENS = 600
"""The verifier reads about this much of the conversation, and as much of the draft."""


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
        self._prefix = bundle.prefix_model
        self._num_request_features = count_request_features(bundle.free.encoder)
        for bought in ({}, dict.fromkeys(bundle.paid_signals, (0.5,))):
            self.observe(Signals(), bought)  # Builds the look-up tables ahead of any request.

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

    def observe(self, signals: Signals, bought: Purchases | None = None) -> Evidence:
        """A `PaidFit` answers only when every paid score that it was fitted with is there."""
        inquiry, paid = self.bundle.inquiry, self.bundle.paid
        if bought and inquiry:
            return inquiry.update(self._free(signals), bought)
        if bought and paid and bought.keys() >= set(paid.signals):
            scores = mean_scores({name: bought[name] for name in paid.signals})
            evidence = paid.model(signals.with_scores(scores), paid=True)
            evidence.bought = bought
            return evidence
        return self._free(signals)

    def observe_prefix(self, signals: Signals, num_tokens: float) -> Evidence:
        return self._prefix(self._free(signals), num_tokens)

    def forecast(self, draft: Tokens, evidence: Evidence, *, is_prefix: bool = False) -> Tokens:
        """The draft's tokens, with the length of the large model's answer if training can tell."""
        lengths = self.bundle.lengths
        if lengths is UNSET or evidence.nearness is None:
            return draft
        model = lengths.prefix if is_prefix else lengths.whole
        length = model(draft, evidence.nearness) if model else None
        return Tokens(draft.prompt, draft.answer, draft.cached, draft.visit, length)

    def actor_inputs(self, evidence: Evidence, risk: float) -> Array:
        return actor_inputs(evidence, risk, self._num_request_features)

    def judge(self, stream: Stream, evidence: Evidence) -> Assessment:
        """Changes nothing, so it can run again after each purchase."""
        risk = self.bundle.memory.update(stream, evidence.log_odds, evidence.checks)
        actor, worth = self.bundle.actor, evidence.gain(risk)
        # A correction reorders drafts. Its noise must not lift one that has nothing to gain.
        if actor and (worth > 0 or not actor.residual):
            worth = actor(self.actor_inputs(evidence, risk))
        return Assessment(risk, worth, evidence)

    def price(self, of_ledger: float) -> float:
        """A frozen price belongs to the bundle that learned it, even where folds share a ledger."""
        return of_ledger if self.pricing.frozen is None else self.pricing.frozen

    def paid_costs(
        self, draft: Tokens, small: Tariff, verifier: Tariff, *, is_text: bool = True
    ) -> dict[str, float]:
        """The estimate for one purchase of each paid signal that could score this draft."""
        bundle = self.bundle
        read = min(draft.prompt, MAX_VERIFIED_TOKENS) + min(draft.answer, MAX_VERIFIED_TOKENS)
        costs = {VERIFIER: verifier.cost(Tokens(read, 1))}
        if is_text:
            samples = Tokens(draft.prompt, draft.answer * bundle.num_samples)
            costs[SELF_CONSISTENCY] = small.cost(samples)
        return {name: costs[name] for name in bundle.paid_signals if name in costs}

    def offers(
        self, assessment: Assessment, price: float, charges: Mapping[str, float]
    ) -> dict[str, Array]:
        """The `OFFER_INPUTS` of each purchase that could change the route.

        `price` is the whole of escalating, and `charges` are for the purchases' money.
        """
        inquiry, evidence, risk = self.bundle.inquiry, assessment.evidence, assessment.risk
        assert inquiry
        charges = {name: charge + WAIT_CHARGE for name, charge in charges.items()}
        margin, offers = evidence.gain(risk) - price, {}
        for name, value in inquiry.values(evidence, risk, price, charges).items():
            if value + charges[name] > NO_VALUE:
                count = len(evidence.bought.get(name, ()))
                offers[name] = np.array(
                    [value, charges[name], margin, risk, count, name == VERIFIER]
                )
        return offers

    def best_offer(self, offers: Mapping[str, Array]) -> str | None:
        """The purchase of most value, if any is worth its charge."""
        actor = self.bundle.actor
        values = {name: actor.value(it) if actor else it.item(0) for name, it in offers.items()}
        best = max(values, key=values.__getitem__)
        return best if values[best] > 0 else None

    def next_samples(self, evidence: Evidence) -> range:
        first, paid = len(evidence.bought.get(SELF_CONSISTENCY, ())), self.bundle.paid
        return range(paid.num_samples if paid else first + 1)[first:][: self.bundle.num_samples]

    def next_lot(
        self, assessment: Assessment, price: float, charges: Mapping[str, float]
    ) -> tuple[str, ...]:
        """The signals to buy for a `PaidFit`, where they could carry the worth across the price."""
        paid, bought = self.bundle.paid, assessment.evidence.bought
        assert paid
        count = len(bought.get(SELF_CONSISTENCY, ()))
        names = (SELF_CONSISTENCY,) if bought else paid.signals
        if not charges.keys() >= set(names) or (bought and count >= paid.num_samples):
            return ()
        charge, gap = sum(charges[name] for name in names), price - assessment.worth
        if paid.always or (bought and not charge):
            return () if charge else names  # Money that has no price buys all that was fitted.
        # It stores only its reach, so its move of the worth is taken to be normal.
        reach = paid.rise if gap > 0 else paid.fall
        if bought:
            reach *= 1 - count / paid.num_samples
        if not abs(gap) < reach:
            return ()
        deviation = reach / REACH_DEVIATIONS
        distance = abs(gap) / deviation
        value = deviation * (_NORMAL.pdf(distance) - distance * _NORMAL.cdf(-distance))
        return names if value > charge else ()

    def commit(self, stream: Stream, assessment: Assessment) -> None:
        """Remember a decided request. Escalating changes no later draft, so it is not kept."""
        stream.push(assessment.risk, assessment.evidence.checks, self.bundle.memory.window)

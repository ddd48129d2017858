"""Train the actor under both caps, and put the best checkpoint in the bundle."""

import contextlib
import importlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Self

import numpy as np
from msgspec.structs import replace

from veroic.control.bundle import Bundle
from veroic.control.decider import Stream
from veroic.control.ledger import resolve_caps
from veroic.control.network import Array
from veroic.control.price import SHARES, Pricing
from veroic.serving.local_ray import ray_session
from veroic.training.config import TrainingConfig
from veroic.training.fit import Fit
from veroic.training.rllib import validation
from veroic.training.rllib.episodes import split_rows
from veroic.training.rllib.layout import Layout
from veroic.training.rllib.multiplier import Caps, Multiplier, Prices

if TYPE_CHECKING:
    from veroic.training.rllib.algorithm import Session

MIN_SPREAD = 0.01
"""Of the fitted gain, where it is all but constant."""


class ActorTrainer:
    """Holds Ray and one Algorithm for any number of trainings, each as if it were the first."""

    def __init__(self, config: TrainingConfig) -> None:
        self._config = config
        self._stack = contextlib.ExitStack()
        self._session: Session | None = None

    def __enter__(self) -> Self:
        # Ray's start is mostly waiting, and torch's optimisers need this slow import.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(importlib.import_module, "torch._dynamo")
            self._stack.enter_context(ray_session())
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            self._close_session()

    def train(
        self,
        fit: Fit,
        *,
        budget: float | None = None,
        spend: float | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Bundle:
        """`budget` and `spend` are the caps under which checkpoints are compared."""
        policy, num_iterations = self._config.policy, self._config.rllib.num_iterations
        rows, held_out = split_rows(fit, policy)
        decider = rows.observed[0].decider
        assessments = [decider.judge(Stream(), row.free) for row in rows.observed]
        inputs = np.array([decider.actor_inputs(a.evidence, a.risk) for a in assessments])
        worths = np.array([assessment.worth for assessment in assessments])
        spread = max(float(worths.std()), MIN_SPREAD)
        target = Caps(*resolve_caps(budget, spend))
        others = [resolve_caps(share, None) for share in policy.budgets]
        others += [resolve_caps(None, share) for share in policy.spends]
        step = policy.multiplier_rate * spread
        # A frozen price is served alone, so it must carry the whole constraint.
        money_step = 0.0 if policy.frozen_price else step
        multipliers = {
            caps: (Multiplier(caps.budget, step), Multiplier(caps.spend, money_step))
            for caps in sorted({target, *(Caps(*pair) for pair in others)})
        }
        for caps, (of_calls, of_money) in multipliers.items() if policy.residual else ():
            of_calls.value = max(0.0, fit.bundle.pricing.at(caps.budget) - policy.cost)
            if money_step:
                margins = worths - policy.cost - of_calls.value
                of_money.value = _money_price(margins, rows.costs, caps.spend)

        session = self._open_session(Layout.of(fit.bundle, joint_encoder=policy.joint_encoder))
        unit = policy.output_scale * spread
        session.restart(rows, list(multipliers), inputs, unit, policy.temperature * spread)
        best = None
        for iteration in range(1, num_iterations + 1):
            prices = {
                caps: Prices(policy.cost + of_calls.value, of_money.value)
                for caps, (of_calls, of_money) in multipliers.items()
            }
            for caps, use in session.iterate(prices).items():
                for multiplier, rate in zip(multipliers[caps], use, strict=True):
                    multiplier.update(rate)
            checkpoint = self._priced(session.module.export(fit.bundle), prices, target)
            earned = validation.earnings(checkpoint, held_out, target, policy.cost_ratio)
            if best is None or validation.beats(earned, best[0]):
                report = target._asdict() | {
                    "checkpoint": iteration,
                    "num_iterations": num_iterations,
                    "multipliers": {
                        f"budget {caps.budget:g}, spend {caps.spend:g}": {
                            name: round(price, 4) for name, price in pair._asdict().items()
                        }
                        for caps, pair in prices.items()
                    },
                }
                best = earned, replace(checkpoint, training=checkpoint.training | report)
            if progress:
                progress(iteration, num_iterations)
        assert best is not None
        return best[1]

    def _priced(self, bundle: Bundle, prices: dict[Caps, Prices], target: Caps) -> Bundle:
        """The multipliers of calls seed the served price: they shift the fitted gain's curve."""
        pricing = bundle.pricing
        if self._config.policy.frozen_price:
            return replace(bundle, pricing=replace(pricing, frozen=prices[target].call))
        # Where money has a price too, that of a call says nothing of the worths' ranks.
        alone = {c.budget: p.call for c, p in prices.items() if c.budget < 1 and not p.money}
        if not alone:
            return bundle
        shifts = [price - pricing.at(share) for share, price in alone.items()]
        curve = np.minimum.accumulate(pricing.curve + np.interp(SHARES, list(alone), shifts))
        return replace(bundle, pricing=Pricing(tuple(curve.tolist()), pricing.min_gain))

    def _open_session(self, layout: Layout) -> "Session":
        # Ray reads its environment on import, which `ray_session` has to set first.
        from veroic.training.rllib.algorithm import Session

        if self._session is None or self._session.layout != layout:
            self._close_session()
            self._session = Session(self._config, layout)
        return self._session

    def _close_session(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close()


def _money_price(margins: Array, costs: Array, spend: float) -> float:
    """The margin for its cost of the first request that `spend` could not pay for, best first."""
    ranks = np.divide(margins, costs, out=np.zeros(len(costs)), where=costs > 0)
    order = np.argsort(-ranks)
    unpaid = order[costs[order].cumsum() > spend * costs.sum()]
    return max(0.0, ranks.item(unpaid[0])) if len(unpaid) else 0.0

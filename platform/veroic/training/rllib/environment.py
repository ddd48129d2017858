"""Recorded traffic as a Gymnasium environment, which drives the served `Policy.step`.

The caps are held in expectation here, by the multipliers in the reward (Eq. 9). The hard caps
apply when a checkpoint is validated, and when it is served.
"""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from veroic.control.actor import OFFER_INPUTS
from veroic.control.network import Array
from veroic.control.observation import Evidence
from veroic.control.policy import Buy, Choose, Chosen, Event, Outlook, Policy, Reserve, Scored
from veroic.control.replay import Observed, Replay
from veroic.control.tariff import Tariff
from veroic.signals.types import PAID_SIGNALS
from veroic.training.rllib.layout import (
    ESCALATE,
    FIRST_PURCHASE,
    LABEL_WEIGHT,
    NUM_ACTIONS,
    OFFER_SIZE,
    OFFERS,
    PRICE,
    WRONG,
    Layout,
)
from veroic.training.rllib.multiplier import Caps, Prices

Observation = NDArray[np.float32]
VALUE, CHARGE = OFFER_INPUTS.index("value"), OFFER_INPUTS.index("charge")


@dataclass(slots=True, frozen=True)
class Rows:
    observed: list[Observed]
    rewards: Array
    """Eq. 8 for escalating less Eq. 8 for accepting, before the cost, in accuracy units."""
    wrong: Array
    label_weights: Array
    costs: Array
    """The estimate for each escalation, in a currency where their mean is 1."""
    small: Tariff
    """In that currency."""


class EscalationEnv(gymnasium.Env[Observation, np.int64]):
    """An episode is a run of consecutive rows under one pair of caps.

    A step accepts, escalates or buys. After a purchase the same request is seen again. Rewards
    are shaped by the fitted rule's value of the request (Ng, Harada and Russell, 1999). That
    leaves the best policy as it is, and pays a purchase before the critic has learned anything.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        self._layout: Layout = config["layout"]
        self._length: int = config["episode_length"]
        self._gamma: float = config["gamma"]
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (self._layout.size,))
        self.action_space = gymnasium.spaces.Discrete(NUM_ACTIONS)

    def load(self, rows: Rows, caps: Caps, seed: int) -> None:
        self._rows, self.caps = rows, caps
        self._policy = Policy(rows.observed[0].decider)
        # Apart from `np_random`, which RLlib seeds again for every batch.
        self._random = np.random.default_rng(seed)

    def set_prices(self, prices: Prices) -> None:
        self._outlook = Outlook(prices.call, money_price=prices.money)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        ledger = self._policy.decider.new_ledger(budget=self.caps.budget, burst=0, credits=0)
        self._replay = Replay(ledger)
        self._start = int(self._random.integers(len(self._rows.observed)))
        self._time = self._num_decided = 0
        self._calls = self._requests = self._paid = self._bill = 0.0
        self._next_request()
        return self._observe(), {}

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        options, state = self._options, self._state
        name = PAID_SIGNALS[action - FIRST_PURCHASE] if action >= FIRST_PURCHASE else None
        chosen = Chosen(options, name if name in options.offers else None, action == ESCALATE)
        result = self._policy.step(state, chosen)
        reward, discount = -self._fitted_value(), self._gamma**self._num_decided
        if isinstance(result, Buy):
            self._paid += discount * result.cost
            self._advance(self._score(result, options.assessment.evidence))
            reward += self._fitted_value() - options.offers[result.signals[0]][CHARGE]
        else:
            if isinstance(result, Reserve):
                reward += self._rows.rewards[self._index] - options.price
                self._calls += discount
                self._paid += discount * result.cost
            self._requests += discount
            self._bill += discount * state.cost
            self._num_decided += 1
            self._next_request()
        self._time += 1
        return self._observe(), float(reward), False, self._time >= self._length, {}

    @property
    def discounted_use(self) -> Caps:
        """The episode's side of each constraint, scaled so that it compares with the cap."""
        return Caps(self._calls / (self._requests or 1.0), self._paid / (self._bill or 1.0))

    def _next_request(self) -> None:
        rows = self._rows
        self._index = index = (self._start + self._num_decided) % len(rows.observed)
        row = rows.observed[index]
        self._state = self._replay.new_state(row.decider, row.stream)
        self._state.is_learning = True
        self._advance(row.finished(self._outlook, rows.costs.item(index), rows.small))

    def _advance(self, event: Event) -> None:
        action = self._policy.step(self._state, event)
        while isinstance(action, Buy):  # The paper buys every signal, and leaves no choice.
            row = self._rows.observed[self._index]
            action = self._policy.step(self._state, self._score(action, row.free))
        assert isinstance(action, Choose)
        self._options = action

    def _score(self, order: Buy, before: Evidence) -> Scored:
        return Scored(self._outlook, self._rows.observed[self._index].buy(order, before))

    def _fitted_value(self) -> float:
        options = self._options
        if self._policy.decider.bundle.inquiry is None:
            return 0.0
        of_buying = max((offer.item(VALUE) for offer in options.offers.values()), default=0.0)
        return max(0.0, options.assessment.worth - options.price) + max(0.0, of_buying)

    def _observe(self) -> Observation:
        rows, layout, options, index = self._rows, self._layout, self._options, self._index
        evidence = options.assessment.evidence
        observation = np.zeros(layout.size, np.float32)
        observation[PRICE] = options.price
        observation[WRONG] = rows.wrong[index]
        observation[LABEL_WEIGHT] = rows.label_weights[index]
        for name, offer in options.offers.items():
            observation[OFFERS].reshape(-1, OFFER_SIZE)[PAID_SIGNALS.index(name)] = (1, *offer)
        inputs = self._policy.decider.actor_inputs(evidence, options.assessment.risk)
        observation[layout.actor][: len(inputs)] = inputs
        if layout.num_encoder_inputs:
            start = layout.encoder_start(evidence.paid)
            observation[start : start + len(evidence.inputs)] = evidence.inputs
        return observation

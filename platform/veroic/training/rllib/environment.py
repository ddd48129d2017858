"""Recorded traffic as a Gymnasium environment. Beliefs come from the served core.

The budget is held in expectation here, by the multiplier in the reward (Eq. 9). The hard cap
applies when a checkpoint is validated, and when it is served.
"""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from veroic.control.network import Array
from veroic.control.policy import Outlook
from veroic.control.replay import Observed, Replay
from veroic.training.rllib.layout import LABEL_WEIGHT, PRICE, WRONG, Layout

Observation = NDArray[np.float32]


@dataclass(slots=True, frozen=True)
class Rows:
    observed: list[Observed]
    rewards: Array
    """Eq. 8 for escalating less Eq. 8 for accepting, before the cost, in accuracy units."""
    wrong: Array
    label_weights: Array


class EscalationEnv(gymnasium.Env[Observation, np.int64]):
    """An episode is a run of consecutive rows at one budget. Action 1 escalates."""

    def __init__(self, config: dict[str, Any]) -> None:
        self._layout: Layout = config["layout"]
        self._length: int = config["episode_length"]
        self._gamma: float = config["gamma"]
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (self._layout.size,))
        self.action_space = gymnasium.spaces.Discrete(2)

    def load(self, rows: Rows, budget: float, seed: int) -> None:
        self._rows, self.budget = rows, budget
        # Apart from `np_random`, which RLlib seeds again for every batch.
        self._random = np.random.default_rng(seed)

    def set_price(self, price: float) -> None:
        self._price = price

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        decider = self._rows.observed[0].decider
        self._replay = Replay(decider.new_ledger(budget=self.budget, burst=0, credits=0))
        self._start = int(self._random.integers(len(self._rows.observed)))
        self._time = 0
        self._spent = 0.0
        return self._observe(), {}

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        escalated = bool(action)
        reward = float(self._rows.rewards[self._index]) - self._price if escalated else 0.0
        self._spent += escalated * self._gamma**self._time
        self._time += 1
        return self._observe(), reward, False, self._time >= self._length, {}

    @property
    def discounted_rate(self) -> float:
        """The episode's side of the constraint, scaled so that it compares with the budget."""
        return self._spent * (1 - self._gamma) / (1 - self._gamma**self._time)

    def _observe(self) -> Observation:
        rows, layout = self._rows, self._layout
        self._index = index = (self._start + self._time) % len(rows.observed)
        row = rows.observed[index]
        state, _ = self._replay.consider(row, Outlook(self._price))
        assert state.assessment  # The learner's action stands in for the policy's last one.
        evidence = state.assessment.evidence
        observation = np.zeros(layout.size, np.float32)
        observation[PRICE] = self._price
        observation[WRONG] = rows.wrong[index]
        observation[LABEL_WEIGHT] = rows.label_weights[index]
        inputs = row.decider.actor_inputs(evidence, state.assessment.risk)
        observation[layout.actor][: len(inputs)] = inputs
        if layout.num_encoder_inputs:
            start = layout.encoder_start(evidence.paid)
            observation[start : start + len(evidence.inputs)] = evidence.inputs
        return observation

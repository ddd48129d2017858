"""One PPO Algorithm and its env runners, which can learn one problem after another."""

import contextlib
import logging
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from veroic.control.network import Array
from veroic.serving.ray_private import rllib_logs_in
from veroic.training.config import TrainingConfig
from veroic.training.rllib.environment import EscalationEnv, Rows
from veroic.training.rllib.layout import Layout
from veroic.training.rllib.learner import EscalationLearner
from veroic.training.rllib.module import EscalationModule
from veroic.training.rllib.multiplier import Caps, Prices

SAMPLE_TIMEOUT_S = 600
TOKEN_SHARE = 0.001


def ppo_config(config: TrainingConfig, layout: Layout) -> Any:
    rllib, policy = config.rllib, config.policy
    batch_size = rllib.num_envs * rllib.episode_length
    env = {"layout": layout, "episode_length": rllib.episode_length, "gamma": rllib.gamma}
    model = {"layout": layout, "residual": policy.residual, "hidden_size": policy.hidden_size}
    ppo: Any = PPOConfig()
    ppo.framework("torch")
    ppo.environment(
        EscalationEnv, env_config=env, disable_env_checking=True, normalize_actions=False
    )
    ppo.env_runners(
        num_env_runners=rllib.num_env_runners,
        num_envs_per_env_runner=rllib.num_envs_per_runner,
        batch_mode="complete_episodes",
        rollout_fragment_length=rllib.episode_length,
        sample_timeout_s=SAMPLE_TIMEOUT_S,
        **_runner_resources(rllib.num_env_runners),
    )
    # A runner that came back empty would break the seeded run without a word.
    ppo.fault_tolerance(restart_failed_env_runners=False)
    ppo.learners(num_learners=0, learner_class=EscalationLearner)
    ppo.rl_module(rl_module_spec=RLModuleSpec(EscalationModule, model_config=model))
    ppo.training(
        train_batch_size_per_learner=batch_size,
        minibatch_size=min(rllib.minibatch_size, batch_size),
        num_epochs=rllib.num_epochs,
        lr=rllib.learning_rate,
        gamma=rllib.gamma,
        lambda_=rllib.gae_lambda,
        entropy_coeff=rllib.entropy_weight,
        use_kl_loss=False,
    )
    return ppo.debugging(log_level="ERROR", log_sys_usage=False)


def _runner_resources(num_runners: int) -> dict[str, Any]:
    """Keeps runners off serving nodes, which declare no CPU. With none free, they join the job."""
    if ray.available_resources().get("CPU", 0) >= num_runners * TOKEN_SHARE:
        return {"num_cpus_per_env_runner": TOKEN_SHARE}
    this_node = {f"node:{ray.util.get_node_ip_address()}": TOKEN_SHARE}
    return {"num_cpus_per_env_runner": 0, "custom_resources_per_env_runner": this_node}


def _seed_process(seed: int) -> None:
    """RLlib's own seeding has each runner import torch's compiler, which takes seconds."""
    np.random.seed(seed)
    torch.manual_seed(seed)


def _envs(runner: Any) -> list[EscalationEnv]:
    return [env.unwrapped for env in runner.env.unwrapped.envs]


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """RLlib warns of its own deprecated calls, and prints to standard output."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        logging.disable(disabled)


class Session:
    def __init__(self, config: TrainingConfig, layout: Layout) -> None:
        self.layout = layout
        self._seed = config.seed
        # The networks are so small that torch's threads would only wait for one another.
        self._num_threads = torch.get_num_threads()
        torch.set_num_threads(1)
        self._logs = tempfile.TemporaryDirectory(prefix="veroic-rllib-")
        with _quietly(), rllib_logs_in(self._logs.name):
            self._algorithm = ppo_config(config, layout).build_algo()
        learners = self._algorithm.learner_group.foreach_learner(lambda learner: learner)
        self._learner = next(iter(learners)).get()
        self.module: EscalationModule = self._learner.module[DEFAULT_MODULE_ID]

    def restart(
        self, rows: Rows, caps: Sequence[Caps], inputs: Array, unit: float, temperature: float
    ) -> None:
        """Forget the last problem, so that the result is that of a new Algorithm."""
        seed = self._seed
        _seed_process(seed)
        self.module.restart(inputs, unit=unit, temperature=temperature)
        self._learner.get_optimizer().state.clear()
        # `sync_weights` would skip these weights, as no update has given them a new number.
        reference, weights = ray.put(rows), self.module.get_state()

        def load(runner: Any) -> None:
            own_rows, envs = ray.get(reference), _envs(runner)
            runner.module.set_state(weights)
            first = max(runner.worker_index - 1, 0) * len(envs)
            _seed_process(seed + first)
            for index, env in enumerate(envs, first):
                env.load(own_rows, caps[index % len(caps)], seed * 1_000_003 + index)

        self._on_runners(load)

    def iterate(self, prices: Mapping[Caps, Prices]) -> dict[Caps, Caps]:
        """One round of sampling and learning at these prices. Gives the use of each cap."""

        def set_prices(runner: Any) -> None:
            for env in _envs(runner):
                env.set_prices(prices[env.caps])

        self._on_runners(set_prices)
        with _quietly():
            self._algorithm.train()
        rates = defaultdict(list)
        for episodes in self._on_runners(
            lambda runner: [(env.caps, env.discounted_use) for env in _envs(runner)]
        ):
            for caps, use in episodes:
                rates[caps].append(use)
        return {caps: Caps(*np.mean(found, axis=0).tolist()) for caps, found in rates.items()}

    def _on_runners(self, function: Any) -> list[Any]:
        group = self._algorithm.env_runner_group
        is_local = group.num_remote_env_runners() == 0
        results: list[Any] = group.foreach_env_runner(function, local_env_runner=is_local)
        return results

    def close(self) -> None:
        with _quietly():
            self._algorithm.stop()
        self._logs.cleanup()
        torch.set_num_threads(self._num_threads)

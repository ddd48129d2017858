"""The settings of `veroic train`. The defaults here are the `default` preset."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from veroic.control.inquiry import MAX_LOOKAHEAD
from veroic.control.tariff import SIZE_RATIO
from veroic.presets import RLLIB_CONFIGS
from veroic.settings import Settings, find_file, read_yaml
from veroic.signals.signal_set import SignalSettings


class FitSettings(Settings):
    """The observation model, the memory and the expected gain."""

    encoder: Literal["full", "paper"] = "full"
    """`paper` is linear, has no terms, and sees hard checks only through the window."""
    paid_signals: bool = True
    """Learn from the samples and verifier scores that the recordings have, and so buy them."""
    lookahead: int = Field(3, ge=1, le=MAX_LOOKAHEAD)
    """How many purchases ahead the value of one more is planned."""
    num_folds: int = Field(5, ge=2, le=20)
    window: int = Field(20, ge=1, le=1000)
    """W of Eq. 3."""
    max_weight: float = Field(10.0, ge=1)
    """Where the inverse of a row's propensity is clipped."""
    min_gain: float = Field(0.01, gt=0, lt=1)
    """The floor of the price."""


class PolicySettings(Settings):
    """The constrained objective (Eq. 8, 9) and the actor."""

    residual: bool = True
    """The actor corrects the fitted gain. Otherwise it sees only the belief and the request."""
    hidden_size: int = Field(32, ge=1, le=512)
    """Of the actor and the critic."""
    joint_encoder: bool = False
    """Train the observation model's linear weights along with the policy."""
    frozen_price: bool = False
    """Serve the learned multiplier unchanged."""
    budgets: list[Annotated[float, Field(gt=0, lt=1)]] = [0.01, 0.02, 0.05, 0.1, 0.2]
    spends: list[Annotated[float, Field(gt=0, lt=1)]] = [0.05, 0.2]
    """An episode runs under one of these as its only setting, or under the command's own caps."""
    cost_ratio: float = Field(SIZE_RATIO, gt=0, le=1e6)
    """How many of the small model's tokens cost as much as one of the large model's."""
    cost: float = Field(0.0, ge=0)
    """C of Eq. 8."""
    risk_weight: float = Field(1.0, ge=0)
    """Kappa of Eq. 8."""
    risk_of: Literal["returned", "draft"] = "returned"
    """Whose risk is charged. The draft's is the same for both actions."""
    output_scale: float = Field(0.5, gt=0)
    """Of the actor's network, in standard deviations of the fitted gain."""
    temperature: float = Field(0.25, gt=0)
    """Of the actor's logit, in the same unit."""
    multiplier_rate: float = Field(0.1, ge=0)
    """The step of dual ascent, in the same unit, when spending is twice the budget."""


class RllibSettings(Settings):
    """PPO, on RLlib's new API stack."""

    num_env_runners: int = Field(2, ge=0, le=256)
    """0 samples in the driver."""
    num_envs_per_runner: int = Field(10, ge=1, le=256)
    """Each runs one episode an iteration."""
    episode_length: int = Field(100, ge=2)
    num_iterations: int = Field(6, ge=1)
    num_epochs: int = Field(2, ge=1)
    minibatch_size: int = Field(250, ge=2)
    learning_rate: float = Field(0.001, gt=0)
    gamma: float = Field(0.99, gt=0, lt=1)
    gae_lambda: float = Field(0.0, ge=0, le=1)
    entropy_weight: float = Field(0.01, ge=0)
    """Rho of Eq. 9."""

    @property
    def num_envs(self) -> int:
        return max(1, self.num_env_runners) * self.num_envs_per_runner


class TrainingConfig(Settings):
    seed: int = Field(0, ge=0, lt=2**31)
    signals: SignalSettings = SignalSettings(run_tests=True)
    fit: FitSettings = FitSettings()
    policy: PolicySettings = PolicySettings()
    rllib: RllibSettings = RllibSettings()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.policy.joint_encoder and self.policy.residual:
            raise ValueError("policy.joint_encoder needs `residual: false`")
        if self.rllib.num_envs <= len(self.policy.budgets) + len(self.policy.spends):
            raise ValueError(
                f"{self.rllib.num_envs} environments cannot run an episode for each budget and "
                "spend; raise rllib.num_envs_per_runner, or shorten policy.budgets or policy.spends"
            )
        return self


def load_config(name_or_file: str = "default") -> TrainingConfig:
    """A preset by name, or a YAML file, whose missing keys take the default preset's values."""
    uri = find_file(name_or_file, RLLIB_CONFIGS)
    return TrainingConfig.parse(read_yaml(uri) or {}, origin=uri)

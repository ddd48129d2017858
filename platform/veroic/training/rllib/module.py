"""The actor and the critic: two-layer MLPs over the belief and the request's features (A.4)."""

from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import nn

from veroic.control.actor import ESTIMATES, Actor, count_request_features
from veroic.control.bundle import Bundle
from veroic.control.network import Array, Layer, Network
from veroic.control.observation import HEADS, ObservationModel
from veroic.training.rllib.layout import PRICE, Layout

GAIN, RISK = ESTIMATES.index("gain"), ESTIMATES.index("risk")


def _mlp(num_inputs: int, hidden_size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(num_inputs, hidden_size), nn.Tanh(), nn.Linear(hidden_size, 1))


def _to_numpy(tensor: torch.Tensor) -> Array:
    return tensor.detach().numpy().astype(float)


class EscalationModule(TorchRLModule, ValueFunctionAPI):
    center: torch.Tensor
    scale: torch.Tensor
    unit: torch.Tensor
    temperature: torch.Tensor

    def setup(self) -> None:
        config: Any = self.model_config
        self.layout: Layout = config["layout"]
        self.residual: bool = config["residual"]
        width = self.layout.num_actor_inputs
        self.actor = _mlp(width, config["hidden_size"])
        self.critic = _mlp(width + 1, config["hidden_size"])
        self.encoder = nn.Parameter(torch.zeros(2 * self.layout.num_encoder_inputs))
        """What joint training adds to the free and paid fits' weights on the belief's log-odds."""
        for name, size in (("center", width), ("scale", width), ("unit", 1), ("temperature", 1)):
            self.register_buffer(name, torch.ones(size))

    @torch.no_grad()
    def restart(self, inputs: Array, *, unit: float, temperature: float) -> None:
        """Fresh weights, for actor inputs like these. `unit` is the scale of the output."""
        for layer in (*self.actor, *self.critic):
            if isinstance(layer, nn.Linear):
                layer.reset_parameters()
        for tensor in (*self.actor[2].parameters(), *self.critic[2].parameters(), self.encoder):
            tensor.zero_()
        deviations = inputs.std(axis=0)
        scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 1e-3)
        scales[len(ESTIMATES) :] = 1  # The encoder has standardised and bounded these.
        if not self.residual:
            scales[[i for i in range(len(ESTIMATES)) if i != RISK]] = 0
        self.center.zero_()[: len(scales)] = torch.from_numpy(inputs.mean(axis=0))
        self.scale.zero_()[: len(scales)] = torch.from_numpy(scales)
        self.unit.fill_(unit)
        self.temperature.fill_(temperature)

    def belief_log_odds(self, observations: torch.Tensor) -> torch.Tensor:
        risk = observations[:, self.layout.actor][:, RISK]
        return torch.logit(risk, eps=1e-6) + observations[:, self.layout.encoders] @ self.encoder

    def _inputs(self, observations: torch.Tensor) -> torch.Tensor:
        inputs = observations[:, self.layout.actor]
        if self.layout.num_encoder_inputs:
            inputs = inputs.clone()
            inputs[:, RISK] = torch.sigmoid(self.belief_log_odds(observations))
        return (inputs - self.center) * self.scale

    def worth(self, observations: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.unit * self.actor(self._inputs(observations))[:, 0]
        return output + observations[:, self.layout.actor][:, GAIN] if self.residual else output

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        observations = batch[Columns.OBS]
        logit = (self.worth(observations) - observations[:, PRICE]) / self.temperature
        return {Columns.ACTION_DIST_INPUTS: torch.stack([torch.zeros_like(logit), logit], dim=1)}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        observations = batch[Columns.OBS]
        inputs = torch.cat([self._inputs(observations).detach(), observations[:, [PRICE]]], dim=1)
        values: torch.Tensor = self.critic(inputs)[:, 0]
        return values

    def export(self, bundle: Bundle) -> Bundle:
        """`bundle` with these weights in NumPy, the scaling folded in and the padding dropped."""
        assert bundle.free is not None
        first_weights, first_bias, last_weights, last_bias = map(_to_numpy, self.actor.parameters())
        weights = first_weights.T * _to_numpy(self.scale)[:, None]
        num_inputs = len(ESTIMATES) + count_request_features(bundle.free.encoder)
        layers = (
            Layer(weights[:num_inputs], first_bias - _to_numpy(self.center) @ weights),
            Layer(last_weights.T * self.unit.item(), last_bias * self.unit.item()),
        )
        bundle = replace(bundle, actor=Actor(Network(layers), self.residual))
        if not self.layout.num_encoder_inputs:
            return bundle
        assert bundle.free is not None
        free, paid = _to_numpy(self.encoder).reshape(2, -1) / bundle.memory.evidence_scale
        paid_fit = bundle.paid and replace(bundle.paid, model=_shifted(bundle.paid.model, paid))
        return replace(bundle, free=_shifted(bundle.free, free), paid=paid_fit)


def _shifted(model: ObservationModel, shift: Array) -> ObservationModel:
    weights = model.linear.weights.copy()
    weights[:, HEADS.index("wrong")] += shift[: len(weights)]
    return replace(model, linear=Layer(weights, model.linear.bias))

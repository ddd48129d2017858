"""The actor, its buyer and the critic: two-layer MLPs over the belief and the request (A.4).

The logit of escalating is `(worth - price) / temperature`, and that of a purchase follows its value
less its charge.
"""

from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import nn

from veroic.control.actor import ESTIMATES, OFFER_INPUTS, Actor, count_request_features
from veroic.control.bundle import Bundle
from veroic.control.network import Array, Layer, Network
from veroic.control.observation import HEADS, ObservationModel
from veroic.training.rllib.layout import OFFER_SIZE, OFFERS, PRICE, Layout

GAIN, RISK = ESTIMATES.index("gain"), ESTIMATES.index("risk")
PURCHASE_SCALE = 0.1
"""A purchase is worth about this share of an escalation, so its logit is that much sharper."""
OFFER_SCALES = {"value": 50, "charge": 50, "margin": 5, "risk": 2, "count": 0.5, "is_verdict": 1}
"""They bring each input near 1."""
NOT_OFFERED = -1e4


def _mlp(num_inputs: int, hidden_size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(num_inputs, hidden_size), nn.Tanh(), nn.Linear(hidden_size, 1))


def _to_numpy(tensor: torch.Tensor) -> Array:
    return tensor.detach().numpy().astype(float)


class EscalationModule(TorchRLModule, ValueFunctionAPI):
    center: torch.Tensor
    scale: torch.Tensor
    unit: torch.Tensor
    temperature: torch.Tensor
    offer_scale: torch.Tensor

    def setup(self) -> None:
        config: Any = self.model_config
        self.layout: Layout = config["layout"]
        self.residual: bool = config["residual"]
        width = self.layout.num_actor_inputs
        self.actor = _mlp(width, config["hidden_size"])
        self.buyer = _mlp(len(OFFER_INPUTS), config["hidden_size"])
        self.critic = _mlp(width + 1 + OFFERS.stop - OFFERS.start, config["hidden_size"])
        self.register_buffer("offer_scale", torch.tensor([OFFER_SCALES[n] for n in OFFER_INPUTS]))
        self.encoder = nn.Parameter(torch.zeros(2 * self.layout.num_encoder_inputs))
        """What joint training adds to the free and paid fits' weights on the belief's log-odds."""
        for name, size in (("center", width), ("scale", width), ("unit", 1), ("temperature", 1)):
            self.register_buffer(name, torch.ones(size))

    @torch.no_grad()
    def restart(self, inputs: Array, *, unit: float, temperature: float) -> None:
        """Fresh weights, for actor inputs like these. `unit` is the scale of the output."""
        for layer in (*self.actor, *self.buyer, *self.critic):
            if isinstance(layer, nn.Linear):
                layer.reset_parameters()
        for network in (self.actor, self.buyer, self.critic):
            for tensor in network[2].parameters():
                tensor.zero_()
        self.encoder.zero_()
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
        routes = torch.stack([torch.zeros_like(logit), logit], dim=1)
        is_offered, offers = self._offers(observations)
        correction = self.unit * self.buyer(offers * self.offer_scale)[..., 0]
        values = offers[..., 0] / PURCHASE_SCALE + correction
        # Both routes together stand at 0, so a purchase is likelier than not where it has value.
        purchases = torch.where(is_offered > 0, values / self.temperature, NOT_OFFERED)
        return {Columns.ACTION_DIST_INPUTS: torch.cat([routes.log_softmax(dim=1), purchases], 1)}

    def _offers(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        offers = observations[:, OFFERS].reshape(len(observations), -1, OFFER_SIZE)
        return offers[..., 0], offers[..., 1:]

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        observations = batch[Columns.OBS]
        is_offered, offers = self._offers(observations)
        of_offers = (is_offered, (offers * self.offer_scale).flatten(1))
        inputs = torch.cat(
            [self._inputs(observations).detach(), observations[:, [PRICE]], *of_offers], dim=1
        )
        values: torch.Tensor = self.critic(inputs)[:, 0]
        return values

    def export(self, bundle: Bundle) -> Bundle:
        """`bundle` with these weights in NumPy, the scaling folded in and the padding dropped."""
        assert bundle.free is not None
        num_inputs = len(ESTIMATES) + count_request_features(bundle.free.encoder)
        scale, center = _to_numpy(self.scale)[:num_inputs], _to_numpy(self.center)[:num_inputs]
        unit, buyer = self.unit.item(), None
        if bundle.inquiry:
            offer_scale = _to_numpy(self.offer_scale)
            buyer = _served(self.buyer, 0 * offer_scale, offer_scale, unit * PURCHASE_SCALE)
        actor = Actor(_served(self.actor, center, scale, unit), self.residual, buyer)
        bundle = replace(bundle, actor=actor)
        if not self.layout.num_encoder_inputs:
            return bundle
        assert bundle.free is not None
        free, paid = _to_numpy(self.encoder).reshape(2, -1) / bundle.memory.evidence_scale
        paid_fit = bundle.paid and replace(bundle.paid, model=_shifted(bundle.paid.model, paid))
        return replace(bundle, free=_shifted(bundle.free, free), paid=paid_fit)


def _served(mlp: nn.Sequential, center: Array, scale: Array, unit: float) -> Network:
    first_weights, first_bias, last_weights, last_bias = map(_to_numpy, mlp.parameters())
    weights = first_weights.T[: len(scale)] * scale[:, None]
    first = Layer(weights, first_bias - center @ weights)
    return Network((first, Layer(last_weights.T * unit, last_bias * unit)))


def _shifted(model: ObservationModel, shift: Array) -> ObservationModel:
    weights = model.linear.weights.copy()
    weights[:, HEADS.index("wrong")] += shift[: len(weights)]
    return replace(model, linear=Layer(weights, model.linear.bias))

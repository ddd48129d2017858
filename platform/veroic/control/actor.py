"""The served forward pass of the actor that RLlib trains."""

import numpy as np
from msgspec import Struct

from veroic.control.encoder import Encoder
from veroic.control.network import Array, Network
from veroic.control.observation import Evidence

ESTIMATES = ("gain", "risk", "rescue", "spoil")
OFFER_INPUTS = ("value", "charge", "margin", "risk", "count", "is_verdict")
"""Of one more purchase: its fitted value and its charge, the gain less the price of escalating,
the risk, and how many of its kind have been bought."""


def count_request_features(encoder: Encoder) -> int:
    """How many features are of the request alone. They end the encoder's vector."""
    return sum(column.name.startswith("request_") for column in encoder.features)


def actor_inputs(evidence: Evidence, risk: float, num_request_features: int) -> Array:
    """`ESTIMATES`, then the request's features: the `(b_t, x_t)` of the policy."""
    estimates = (evidence.gain(risk), risk, evidence.rescue, evidence.spoil)
    request = evidence.inputs[len(evidence.inputs) - num_request_features :]
    return np.concatenate((estimates, request))


class Actor(Struct, frozen=True):
    """Gives the worth of escalating, in accuracy. Its logit is `(worth - price) / temperature`."""

    network: Network
    residual: bool
    """Whether the network's output corrects the fitted gain or stands alone."""
    buyer: Network | None = None
    """From `OFFER_INPUTS`, its correction to the fitted value of a purchase."""

    def __post_init__(self) -> None:
        if self.buyer:
            self.buyer.require_shape(len(OFFER_INPUTS), 1)

    def value(self, offer: Array) -> float:
        return offer.item(0) + (self.buyer(offer).item() if self.buyer else 0.0)

    def __call__(self, inputs: Array) -> float:
        output: float = self.network(inputs).item()
        return output + inputs.item(0) if self.residual else output

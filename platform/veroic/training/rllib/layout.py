"""Where each part of an observation lies, for the environment and the module alike."""

import math
from dataclasses import dataclass

from veroic.control.actor import ESTIMATES, OFFER_INPUTS, count_request_features
from veroic.control.bundle import Bundle
from veroic.signals.types import PAID_SIGNALS

PADDING = 32
"""Widths round up to this, so that one Algorithm serves fits whose signals differ a little."""

PRICE, WRONG, LABEL_WEIGHT = range(3)
"""The label and its weight are for the encoder's loss. Neither network sees them."""
OFFER_SIZE = 1 + len(OFFER_INPUTS)
OFFERS = slice(3, 3 + len(PAID_SIGNALS) * OFFER_SIZE)
"""For each of `PAID_SIGNALS`, a 1 and its `OFFER_INPUTS`, or zeros where it is not on offer."""
NUM_EXTRAS = OFFERS.stop

ACCEPT, ESCALATE, FIRST_PURCHASE = range(3)
NUM_ACTIONS = FIRST_PURCHASE + len(PAID_SIGNALS)


@dataclass(frozen=True)
class Layout:
    num_actor_inputs: int
    num_encoder_inputs: int
    """For each of the free and the paid fit. Zero unless the encoder is trained jointly."""

    @classmethod
    def of(cls, bundle: Bundle, *, joint_encoder: bool) -> "Layout":
        assert bundle.free is not None
        encoder = (bundle.paid.model if bundle.paid else bundle.free).encoder
        sizes = (
            len(ESTIMATES) + count_request_features(bundle.free.encoder),
            len(encoder.columns) if joint_encoder else 0,
        )
        return cls(*(math.ceil(size / PADDING) * PADDING for size in sizes))

    @property
    def actor(self) -> slice:
        return slice(NUM_EXTRAS, NUM_EXTRAS + self.num_actor_inputs)

    @property
    def encoders(self) -> slice:
        return slice(self.actor.stop, self.size)

    def encoder_start(self, paid: bool) -> int:
        return NUM_EXTRAS + self.num_actor_inputs + paid * self.num_encoder_inputs

    @property
    def size(self) -> int:
        return NUM_EXTRAS + self.num_actor_inputs + 2 * self.num_encoder_inputs

"""The observation model (Eq. 5, 6): what one draft's signals say, before any memory."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from veroic.control.encoder import Encoder
from veroic.control.logistic import sigmoid
from veroic.control.network import Array, Network
from veroic.signals.types import NUM_TERM_BUCKETS, Signals

HEADS = ("wrong", "rescue", "spoil", "offset")


@dataclass(slots=True)
class Evidence:
    """It depends on the signals alone, so a replay can compute it once a row."""

    log_odds: float
    """That the draft is wrong, with no memory. Less the base log-odds, `l(0) - l(1)` of Eq. 5."""
    rescue: float
    """The chance that the enhanced answer is right if the draft is wrong."""
    spoil: float
    """The chance that the enhanced answer is wrong if the draft is right."""
    offset: float
    inputs: Array
    """The encoder's vector."""
    checks: dict[str, bool]
    paid: bool = False

    @classmethod
    def from_heads(cls, heads: Array, inputs: Array, checks: dict[str, bool], paid: bool) -> Self:
        wrong, rescue, spoil, offset = heads.tolist()
        return cls(wrong, sigmoid(rescue), sigmoid(spoil), offset, inputs, checks, paid)

    def gain(self, risk: float) -> float:
        """The accuracy that escalating is expected to add."""
        return risk * self.rescue - (1.0 - risk) * self.spoil + self.offset


class Terms(Struct, frozen=True, dict=True):
    """Linear weights on the hashed terms, as a TF-IDF vector of unit length."""

    buckets: np.ndarray
    idf: np.ndarray
    weights: np.ndarray
    """Buckets by heads."""
    unseen_idf: float
    """What a term with no weights adds to the length, so unfamiliar text says little."""

    def __post_init__(self) -> None:
        size = self.buckets.size
        shapes = (self.buckets.shape, self.idf.shape, self.weights.shape)
        if shapes != ((size,), (size,), (size, len(HEADS))) or self.buckets.dtype.kind != "i":
            raise ValueError(f"term buckets, idf and weights do not fit together: {shapes}")
        if size and not 0 <= self.buckets.min() <= self.buckets.max() < NUM_TERM_BUCKETS:
            raise ValueError(f"term buckets must be below {NUM_TERM_BUCKETS}")

    @cached_property
    def _table(self) -> tuple[NDArray[np.int32], Array]:
        """Each bucket's row, and rows of weighted heads then squared IDF. Row 0 is for unseen."""
        row_of = np.zeros(NUM_TERM_BUCKETS, np.int32)
        row_of[self.buckets] = np.arange(1, len(self.buckets) + 1)
        idf = self.idf.astype(float)[:, None]
        unseen = [0.0] * len(HEADS) + [self.unseen_idf**2]
        return row_of, np.vstack([unseen, np.hstack([self.weights * idf, idf**2])])

    def __call__(self, terms: NDArray[np.int32]) -> Array:
        row_of, rows = self._table
        sums: Array = np.ones(len(terms)).dot(rows.take(row_of.take(terms), axis=0))
        return sums[:-1] / (math.sqrt(sums[-1]) or 1.0)


class ObservationModel(Struct, frozen=True):
    """Each of `HEADS` is the sum of the networks' outputs and the terms' weights."""

    encoder: Encoder
    networks: tuple[Network, ...]
    terms: Terms | None = None

    def __post_init__(self) -> None:
        if not self.networks:
            raise ValueError("an observation model needs a network")
        for network in self.networks:
            network.require_shape(len(self.encoder.columns), len(HEADS))

    def __call__(self, signals: Signals, *, paid: bool = False) -> Evidence:
        inputs = self.encoder(signals)
        heads = self.networks[0](inputs)
        for network in self.networks[1:]:
            heads += network(inputs)
        if self.terms is not None:
            heads += self.terms(signals.terms)
        return Evidence.from_heads(heads, inputs, signals.checks, paid)

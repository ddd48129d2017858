"""The observation model (Eq. 5, 6): what one draft's signals say, before any memory."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from veroic.control.encoder import Encoder
from veroic.control.logistic import sigmoid
from veroic.control.network import Array, Layer
from veroic.control.prior import add_presumed
from veroic.signals.types import NUM_TERM_BUCKETS, Purchases, Signals

HEADS = ("wrong", "rescue", "spoil")


@dataclass(slots=True)
class Evidence:
    """It depends on the signals alone, so a replay can compute it once a row."""

    log_odds: float
    """That the draft is wrong, with no memory. Less the base log-odds, `l(0) - l(1)` of Eq. 5."""
    rescue: float
    """The chance that the enhanced answer is right if the draft is wrong."""
    spoil: float
    """The chance that the enhanced answer is wrong if the draft is right."""
    inputs: Array
    """The encoder's vector."""
    checks: dict[str, bool]
    paid: bool = False
    """Whether it is from a second fit, with the paid signals."""
    bought: Purchases = field(default_factory=dict)
    free: "Evidence | None" = None
    """What it was before `bought`."""
    nearness: Array | None = None
    """To each of the kernel's landmarks."""

    @classmethod
    def from_heads(cls, heads: Array, inputs: Array, checks: dict[str, bool], paid: bool) -> Self:
        wrong, rescue, spoil = heads.tolist()
        return cls(wrong, sigmoid(rescue), sigmoid(spoil), inputs, checks, paid)

    def gain(self, risk: float) -> float:
        """The accuracy that escalating is expected to add."""
        return risk * self.rescue - (1.0 - risk) * self.spoil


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


class Kernel(Struct, frozen=True, dict=True):
    """Weights on `exp(-sharpness * squared distance)` to landmarks: the signals' interactions."""

    landmarks: np.ndarray
    sharpness: Annotated[float, Meta(gt=0, le=1e6)]
    weights: np.ndarray
    """Landmarks by heads."""

    def __post_init__(self) -> None:
        if self.landmarks.ndim != 2 or self.weights.shape != (len(self.landmarks), len(HEADS)):
            raise ValueError("the kernel's landmarks and weights do not fit together")

    @cached_property
    def _expansion(self) -> tuple[Array, Array]:
        landmarks = self.landmarks.astype(float)
        return 2 * self.sharpness * landmarks, self.sharpness * (landmarks**2).sum(axis=1)

    def nearness(self, inputs: Array) -> Array:
        slopes, offsets = self._expansion
        nearness: Array = np.exp(slopes.dot(inputs) - offsets - self.sharpness * inputs.dot(inputs))
        return nearness


class Base(Struct, frozen=True):
    """The general model that a fit started from. It is copied, so a release cannot change it."""

    model: "ObservationModel"
    trust: tuple[float, float, float]
    """The weight of each of its heads."""


class ObservationModel(Struct, frozen=True, dict=True):
    """The log-odds of each of `HEADS` is the sum of its parts."""

    encoder: Encoder
    linear: Layer
    kernel: Kernel | None = None
    terms: Terms | None = None
    base: Base | None = None
    presumes: bool = False
    """Whether checks and scores that it was not fitted with count, as `control.prior` says."""

    def __post_init__(self) -> None:
        num_inputs = len(self.encoder.columns)
        if self.linear.weights.shape != (num_inputs, len(HEADS)) or (
            self.kernel and self.kernel.landmarks.shape[1] != num_inputs
        ):
            raise ValueError(f"the weights are not for the encoder's {num_inputs} signals")
        if self.base and self.base.model.base:
            raise ValueError("a base model cannot have a base of its own")

    @cached_property
    def signal_names(self) -> frozenset[str]:
        names = frozenset(column.name for column in self.encoder.columns)
        return names | self.base.model.signal_names if self.base else names

    def fitted_heads(self, signals: Signals, inputs: Array, nearness: Array | None = None) -> Array:
        heads, kernel = self.linear(inputs), self.kernel
        if kernel is not None:
            heads += (kernel.nearness(inputs) if nearness is None else nearness).dot(kernel.weights)
        if self.terms is not None:
            heads += self.terms(signals.terms)
        if self.base is not None:
            general = self.base.model
            heads += general.fitted_heads(signals, general.encoder(signals)) * self.base.trust
        return heads

    def __call__(self, signals: Signals, *, paid: bool = False) -> Evidence:
        inputs = self.encoder(signals)
        nearness = self.kernel.nearness(inputs) if self.kernel else None
        heads = self.fitted_heads(signals, inputs, nearness)
        if self.presumes:
            add_presumed(heads, signals, self.signal_names)
        evidence = Evidence.from_heads(heads, inputs, signals.checks, paid)
        evidence.nearness = nearness
        return evidence

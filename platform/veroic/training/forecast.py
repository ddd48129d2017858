"""Fit the length models: Gamma regressions, which give the mean and weigh errors by their ratio.

The large model's token count is the target, and nothing of its answer is an input.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.linalg import block_diag, cho_factor, cho_solve

from veroic.control.forecast import LengthModel, LengthModels, Span
from veroic.control.lengths import PADDING
from veroic.control.network import Array, Layer
from veroic.control.observation import Evidence, Kernel, ObservationModel
from veroic.control.prefix import expected_length
from veroic.control.tariff import Tokens
from veroic.training.example import Example
from veroic.training.targets import normalised

MIN_PROMPTS, MAX_ROWS = 20, 10_000
KERNEL_PENALTIES = (0.4, 6.0)
"""The one that foretells held-out rows best holds. A mix of kinds needs the smaller."""
SLOPE_PENALTY = 2.0
JITTER = 1e-6
MAX_STEPS, TOLERANCE = 40, 0.01
ERRORS = 1.0
"""Standard errors by which the sum of the lengths errs low, as `spend` is a share of it."""
UNFAMILIAR_SHARE = 0.005
"""Of the training rows, the farthest from any landmark."""
REACH = 2.0
"""The factor by which a length may lie outside those of training."""


class _Row(NamedTuple):
    inputs: Array
    draft: Tokens
    """Both are of the whole draft, or both of a cut."""
    answer: float
    weight: float
    group: int


def fit_lengths(
    model: ObservationModel, examples: Sequence[Example], evidence: Sequence[Evidence]
) -> LengthModels | None:
    """None where too few rows have the large model's answer."""
    if model.kernel is None:
        return None
    whole, cuts = list[_Row](), list[_Row]()
    for example, seen in zip(examples, evidence, strict=True):
        if (tokens := example.tokens) and tokens.enhanced:
            known = tokens.enhanced.answer, example.enhanced_weight, example.group
            whole.append(_Row(seen.inputs, tokens.draft, *known))
            if prefixes := example.prefixes:
                # A draft's cuts tell hardly more than one of them.
                size = list(prefixes)[len(cuts) % len(prefixes)]
                draft = replace(tokens.draft, answer=expected_length(size))
                cuts.append(_Row(model.encoder(prefixes[size]), draft, *known))
    of_whole, of_cuts = (_fit(model.kernel, rows[-MAX_ROWS:]) for rows in (whole, cuts))
    return LengthModels(of_whole, of_cuts) if of_whole else None


def _fit(kernel: Kernel, rows: Sequence[_Row]) -> LengthModel | None:
    prompts, groups = np.unique([row.group for row in rows], return_inverse=True)
    if len(prompts) < MIN_PROMPTS:
        return None
    answers = np.array([row.answer for row in rows]) + PADDING
    weights = normalised(np.array([row.weight for row in rows]))
    lengths = np.array([(row.draft.prompt, row.draft.answer) for row in rows]) + PADDING
    nearness = np.array([kernel.nearness(row.inputs) for row in rows])
    centre = np.log(lengths).mean(axis=0)
    factors = np.column_stack([np.ones(len(rows)), np.log(lengths) - centre])
    basis = np.column_stack([nearness, np.ones(len(rows))])
    design = (factors[:, :, None] * basis[:, None, :]).reshape(len(rows), -1)
    among = np.array([kernel.nearness(landmark) for landmark in kernel.landmarks.astype(float)])

    def fit(seen: np.ndarray, strength: float) -> Array:
        blocks = (it for own in (0, SLOPE_PENALTY, SLOPE_PENALTY) for it in (strength * among, own))
        return _fit_gamma(design[seen], answers[seen], weights[seen], block_diag(*blocks))

    def cross_validate(strength: float) -> tuple[float, float, Array]:
        held_out = np.empty(len(rows))
        for half in (groups % 2 == 0, groups % 2 == 1):
            held_out[half] = np.exp(design[half] @ fit(~half, strength))
        return float(weights @ (answers / held_out + np.log(held_out))), strength, held_out

    _, strength, held_out = min(map(cross_validate, KERNEL_PENALTIES))
    fitted, total = fit(np.ones(len(rows), bool), strength), weights @ answers
    misses = weights * (answers / total - held_out / (weights @ held_out))
    error = np.linalg.norm(np.bincount(groups, misses))
    shift = math.log(total / (weights @ np.exp(design @ fitted))) - ERRORS * error

    lines = fitted.reshape(3, -1).T.copy()
    lines[:, 0] -= lines[:, 1:] @ centre
    lines[-1, 0] += shift
    # A landmark is one of these rows, and says nothing of how near a new row would come.
    nearest = np.where(nearness > 1 - JITTER, 0, nearness).max(axis=1)
    return LengthModel(
        line=Layer(lines[:-1], lines[-1]),
        prompts=_span(lengths[:, 0]),
        drafts=_span(lengths[:, 1]),
        min_nearness=float(np.quantile(nearest, UNFAMILIAR_SHARE)),
    )


def _fit_gamma(design: Array, targets: Array, weights: Array, penalty: Array) -> Array:
    """By Fisher scoring, whose curvature is the same at every step under a log link."""
    scaled = design * np.sqrt(weights)[:, None]
    curvature = cho_factor(scaled.T @ scaled + penalty + JITTER * np.eye(len(penalty)))
    fitted: Array = cho_solve(curvature, (weights * np.log(targets)) @ design)
    logs = design @ fitted
    for _ in range(MAX_STEPS):
        slope = (weights * (targets / np.exp(logs) - 1)) @ design - penalty @ fitted
        step = cho_solve(curvature, slope, check_finite=False)
        moves = design @ step
        size = np.abs(moves).max()
        share = 0.7 / max(size, 1.0)  # A whole step would swing about a runaway answer.
        fitted, logs = fitted + share * step, logs + share * moves
        if size < TOLERANCE:
            break
    return fitted


def _span(lengths: Array) -> Span:
    return float(lengths.min() / REACH), float(lengths.max() * REACH)

"""Fit the transition and the window's weights, on rows in the order of their arrival.

Memory has to earn its place twice. Neighbouring drafts must resemble each other, which shuffled
rows do not, and it must lower the log loss on labels that its fit did not see.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import logit

from veroic.control.belief import Memory, Stream, WindowedCheck
from veroic.control.network import Array
from veroic.training.config import FitSettings
from veroic.training.design import values_by_name
from veroic.training.example import Example
from veroic.training.regression import fit_logistic, log_loss
from veroic.training.targets import Target, Targets

MAX_ROWS = 20_000
PERSISTENCES = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95)
MIN_CORRELATION_Z = 3.5
SCALE_PENALTY = 20.0
WINDOW_PENALTY = 1.0
MIN_SCALE = 0.05
MIN_RATE = 1e-3


def fit_memory(
    examples: Sequence[Example],
    log_odds: Array,
    folds: np.ndarray,
    settings: FitSettings,
    *,
    ordered: bool,
) -> Memory:
    """`log_odds` are out of fold."""
    wrong = Targets.of(examples).wrong
    as_written = settings.encoder == "paper"
    base_risk = float(np.average(wrong.values, weights=wrong.weights))
    none = Memory(base_risk, window=settings.window, divides_by_window=as_written)
    last = int(np.flatnonzero(wrong.weights)[-1]) + 1
    latest = slice(max(0, last - MAX_ROWS), last)
    examples, log_odds, folds = examples[latest], log_odds[latest], folds[latest]
    wrong = Target(wrong.values[latest], wrong.weights[latest])
    has_runs = ordered and _correlation_z(examples, log_odds) > MIN_CORRELATION_Z
    if not (has_runs or as_written):
        return none

    rates = values_by_name(example.signals.checks for example in examples)
    checks = tuple(
        WindowedCheck(name, float(values.mean()))
        for name, values in rates.items()
        if MIN_RATE < values.mean() < 1 - MIN_RATE
    )
    start = replace(none, checks=checks)
    design = np.column_stack([log_odds - logit(base_risk), _deviations(start, examples)])
    fits = []
    for persistence in PERSISTENCES if has_runs else (0.0,):
        memory = replace(start, persistence=persistence)
        # The predictions depend on the weights, and the best weights on the predictions.
        for _ in range(2):
            predicted = _predicted(memory, examples, design)
            memory = _weighted(memory, _fit_weights(design, predicted, wrong))
        predicted = _predicted(memory, examples, design)
        fits.append((_held_out_loss(design, predicted, wrong, folds), memory))
    loss, memory = min(fits, key=lambda fit: fit[0])
    return memory if as_written or loss < wrong.weights @ log_loss(log_odds, wrong.values) else none


def filter_risks(
    memory: Memory, examples: Sequence[Example], log_odds: Sequence[float]
) -> list[float]:
    risks = []
    for (stream, checks), evidence in zip(_walk(examples), log_odds, strict=True):
        risks.append(memory.update(stream, evidence, checks))
        stream.push(risks[-1], checks, memory.window)
    return risks


def _walk(examples: Sequence[Example]) -> Iterator[tuple[Stream, dict[str, bool]]]:
    streams: dict[Hashable, Stream] = defaultdict(Stream)
    return ((streams[example.stream], example.signals.checks) for example in examples)


def _correlation_z(examples: Sequence[Example], log_odds: Array) -> float:
    """Of each draft's evidence with the last in its stream, in standard errors."""
    latest: dict[Hashable, float] = {}
    products = []
    for example, value in zip(examples, log_odds - log_odds.mean(), strict=True):
        if example.stream in latest:
            products.append(latest[example.stream] * value)
        latest[example.stream] = value
    return float(np.sum(products) / (np.linalg.norm(products) + 1e-9))


def _deviations(memory: Memory, examples: Sequence[Example]) -> Array:
    matrix = np.zeros((len(examples), len(memory.checks)))
    for row, (stream, checks) in zip(matrix, _walk(examples), strict=True):
        for index, check in enumerate(memory.checks):
            if check.name in checks:
                row[index] = memory.deviation(stream, check, checks[check.name])
        stream.push(memory.base_risk, checks, memory.window)
    return matrix


def _predicted(memory: Memory, examples: Sequence[Example], design: Array) -> Array:
    """The served filter's log-odds before each draft, given the window's terms in `design`."""
    weights = [memory.evidence_scale, *(check.weight for check in memory.checks)]
    plain = Memory(memory.base_risk, memory.persistence)
    evidence = design @ weights + logit(memory.base_risk)
    predicted = []
    for (stream, _), log_odds in zip(_walk(examples), evidence.tolist(), strict=True):
        predicted.append(plain.predict(stream))
        stream.risk = plain.update(stream, log_odds, {})
    return np.asarray(logit(predicted))


def _fit_weights(design: Array, predicted: Array, wrong: Target) -> Array:
    num_checks = design.shape[1] - 1
    return fit_logistic(
        design,
        wrong.values,
        wrong.weights,
        offset=predicted,
        penalty=[SCALE_PENALTY] + [WINDOW_PENALTY] * num_checks,
        prior=[1.0] + [0.0] * num_checks,
        least=[MIN_SCALE] + [-np.inf] * num_checks,
    )


def _weighted(memory: Memory, weights: Array) -> Memory:
    scale, *others = weights.tolist()
    checks = tuple(replace(c, weight=w) for c, w in zip(memory.checks, others, strict=True))
    return replace(memory, evidence_scale=scale, checks=checks)


def _held_out_loss(design: Array, predicted: Array, wrong: Target, folds: np.ndarray) -> float:
    loss = 0.0
    for fold in np.unique(folds):
        held_out = folds == fold
        weights = _fit_weights(design, predicted, Target(wrong.values, wrong.weights * ~held_out))
        loss += (wrong.weights * held_out) @ log_loss(design @ weights + predicted, wrong.values)
    return float(loss)

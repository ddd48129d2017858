"""Everything in a bundle but the actor. It needs no Ray."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import UNSET, structs
from threadpoolctl import threadpool_limits

from veroic.control.bundle import MAX_SAMPLES, Bundle, PaidFit
from veroic.control.decider import Decider
from veroic.control.encoder import Encoder
from veroic.control.inquiry import Inquiry
from veroic.control.logistic import sigmoid
from veroic.control.observation import Evidence, ObservationModel
from veroic.control.prefix import PrefixModel
from veroic.control.price import Pricing
from veroic.control.replay import Observed, with_forecast
from veroic.signals.types import PAID_SIGNALS, SELF_CONSISTENCY
from veroic.training import calibration, summary
from veroic.training.config import FitSettings, TrainingConfig
from veroic.training.dataset import Dataset
from veroic.training.design import encode, fit_encoder
from veroic.training.example import Example
from veroic.training.forecast import fit_lengths
from veroic.training.inquiry import fit_source
from veroic.training.memory import filter_risks, fit_memory
from veroic.training.observation import fit_observation
from veroic.training.prefix import fit_prefix
from veroic.training.sufficiency import require_enough, shortfall
from veroic.training.targets import Targets

NUM_PROMPT_HASHES = 128


@dataclass(slots=True, frozen=True)
class Fit:
    bundle: Bundle
    """It has no actor, so it ranks by the fitted gain."""
    rows: list[Observed]
    """Each example's evidence, from models that never saw its label."""
    targets: Targets
    folds: np.ndarray


def fit(dataset: Dataset, config: TrainingConfig, general: Bundle | None = None) -> Fit:
    """`general` is the general model to start from, where it is not the package's."""
    require_enough(dataset.examples)
    general = general or Bundle.prior()
    base = general.free if config.fit.encoder == "full" else None
    # The matrices are small: BLAS threads only slow them, and make sums vary with the machine.
    with threadpool_limits(1):
        return _fit(dataset, config.fit, config.seed, base, general.prefix_model)


def _fit(
    dataset: Dataset,
    settings: FitSettings,
    seed: int,
    base: ObservationModel | None,
    prefix: PrefixModel,
) -> Fit:
    examples = dataset.examples
    folds = assign_folds(examples, settings.num_folds, seed)
    free_model, free = _observe(examples, folds, base)
    names = [name for name in PAID_SIGNALS if settings.paid_signals and _mostly_has(examples, name)]
    inquiry, paid_fit, paid = None, None, dict[int, Evidence]()
    if settings.encoder == "paper":
        paid_fit, paid = _fit_paid(examples, folds, free_model.encoder, names)
    else:
        inquiry = _fit_inquiry(examples, free, names, settings.lookahead)
    memory = fit_memory(
        examples,
        np.array([evidence.log_odds for evidence in free]),
        folds,
        settings,
        ordered=dataset.ordered,
    )
    risks = filter_risks(memory, examples, [evidence.log_odds for evidence in free])
    gains = [evidence.gain(risk) for evidence, risk in zip(free, risks, strict=True)]
    targets = Targets.of(examples)
    objection = calibration.objection(examples, targets.wrong, np.array(risks))
    notes = {"seed": seed} | ({"not_calibrated": objection} if objection else {})
    bundle = Bundle(
        models=dataset.models,
        labels=summary.label_sources(examples),
        calibrated=objection is None,
        custom_signals=dataset.custom_signals,
        trained_until=max((e.time for e in examples if e.time is not None), default=None),
        prompt_hashes=tuple(sorted({e.group for e in examples})[:NUM_PROMPT_HASHES]),
        training=summary.describe(examples, targets, np.array(risks)) | notes,
        signal_stats=summary.signal_stats(examples, np.array(risks)),
        pricing=Pricing.from_worths(gains, min_gain=settings.min_gain),
        memory=memory,
        free=free_model,
        prefix=fit_prefix(free_model, examples, prefix, free),
        lengths=fit_lengths(free_model, examples, free) or UNSET,
        inquiry=inquiry,
        paid=paid_fit,
    )
    decider = Decider(bundle)
    rows = [
        Observed(
            decider,
            free[i],
            paid.get(i),
            e.stream,
            with_forecast(e.tokens, decider, free[i]),
            e.paid,
        )
        for i, e in enumerate(examples)
    ]
    return Fit(bundle, rows, targets, folds)


def assign_folds(examples: Sequence[Example], num_folds: int, seed: int) -> np.ndarray:
    """Random folds that keep equal prompts together, and share out the labelled ones evenly."""
    groups, group_of = np.unique([example.group for example in examples], return_inverse=True)
    is_labelled = np.zeros(len(groups), bool)
    is_labelled[group_of[[example.label.default is not None for example in examples]]] = True
    order = np.lexsort((np.random.default_rng(seed).random(len(groups)), is_labelled))
    folds: np.ndarray = np.argsort(order)[group_of] % num_folds
    return folds


def _observe(
    examples: Sequence[Example],
    folds: np.ndarray,
    base: ObservationModel | None,
    free_encoder: Encoder | None = None,
) -> tuple[ObservationModel, list[Evidence]]:
    """The free fit or, given its encoder, the paid one."""
    full, paid = base is not None, free_encoder is not None
    held_out = [example for example, fold in zip(examples, folds, strict=True) if fold == 0]
    encoder = fit_encoder(examples, paid=paid, held_out=held_out, checks=full)
    if free_encoder is not None:
        # One actor reads the request's features from either fit.
        encoder = structs.replace(encoder, features=free_encoder.features)
    inputs = encode(encoder, examples, paid=paid)
    model, heads = fit_observation(encoder, inputs, examples, folds, base)
    evidence = [
        Evidence.from_heads(row, vector, example.signals.checks, paid)
        for example, row, vector in zip(examples, heads, inputs, strict=True)
    ]
    if model.kernel:
        for each in evidence:
            each.nearness = model.kernel.nearness(each.inputs)
    return model, evidence


def _fit_inquiry(
    examples: Sequence[Example], free: Sequence[Evidence], names: Sequence[str], lookahead: int
) -> Inquiry | None:
    sources = []
    for name in names:
        having = [
            i for i, e in enumerate(examples) if name in e.paid and e.label.default is not None
        ]
        subset = [examples[i] for i in having]
        if not shortfall(subset) and (it := fit_source(name, subset, [free[i] for i in having])):
            sources.append(it)
    return Inquiry(tuple(sources), lookahead) if sources else None


def _fit_paid(
    examples: Sequence[Example], folds: np.ndarray, free_encoder: Encoder, names: Sequence[str]
) -> tuple[PaidFit | None, dict[int, Evidence]]:
    """The paper's second fit, on the rows that have the paid signals, and their evidence by row."""
    having = [i for i, example in enumerate(examples) if example.paid.keys() >= set(names)]
    subset = [
        replace(examples[i], paid={name: examples[i].paid[name] for name in names}) for i in having
    ]
    if not names or shortfall(subset):
        return None, {}
    model, evidence = _observe(subset, folds[having], None, free_encoder)
    for example, each in zip(subset, evidence, strict=True):
        each.bought = example.paid
    counts = [len(example.default.samples) for example in subset]
    num_samples = min(int(np.median(counts)), MAX_SAMPLES) if SELF_CONSISTENCY in names else 0
    paid_fit = PaidFit(model, tuple(names), num_samples, rise=1.0, fall=1.0, always=True)
    return paid_fit, dict(zip(having, evidence, strict=True))


def _mostly_has(examples: Sequence[Example], name: str) -> bool:
    has = [name in example.paid for example in examples if example.label.default is not None]
    return sum(has) > len(has) / 2


def plain_gain(evidence: Evidence) -> float:
    """The expected gain of one draft, with no memory."""
    return evidence.gain(sigmoid(evidence.log_odds))

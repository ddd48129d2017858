"""Cut recorded drafts as a held stream would be cut, and fit the prefix model on them."""

import random
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from veroic.control.network import Array, Layer
from veroic.control.observation import HEADS, Evidence, ObservationModel
from veroic.control.prefix import CUTS, PrefixModel, head_inputs, heads_of
from veroic.control.tariff import BYTES_PER_TOKEN
from veroic.data.recording import Recording
from veroic.signals.exchange import to_bytes
from veroic.signals.signal_set import SignalSet
from veroic.signals.types import Signals
from veroic.text.answers import visible_text
from veroic.text.chat import Draft, is_structured
from veroic.training.example import Example
from veroic.training.regression import fit_logistic
from veroic.training.targets import Targets

NUM_ROWS_ALL_CUT = 3000
"""Later rows are cut ever more rarely, as so few weights need no more."""
LINE_PENALTY = (10.0, 10.0, 3.0)
INPUT_PENALTY = {"wrong": 20.0, "rescue": 60.0, "spoil": 60.0}
WHOLE_SHARE = 0.8
"""Of a target, the part that is the whole draft's held-out estimate, as a label is noisy."""


def cut(draft: Draft, num_tokens: int) -> Draft | None:
    """The draft after that much of its answer, or None if it has ended by then."""
    answer, size = to_bytes(visible_text(draft.text).strip()), num_tokens * BYTES_PER_TOKEN
    if len(answer) <= size:
        return None
    rest = len(answer[size:].decode(errors="ignore"))
    text = draft.text.rstrip()[: -rest or None]
    logprobs = draft.logprobs[: len(draft.logprobs) * len(text) // len(draft.text)]
    return Draft(text, logprobs=logprobs, is_refusal=draft.is_refusal, is_prefix=True)


def observe_cuts(signal_set: SignalSet, row: Recording, place: int) -> dict[int, Signals] | None:
    """The signals at each of `CUTS` that the draft passes. None for a row that is left out."""
    if place > NUM_ROWS_ALL_CUT and random.Random(place).random() * place > NUM_ROWS_ALL_CUT:
        return None
    request, draft = row.to_request(), row.default.to_draft()
    if is_structured(request) or draft.tool_calls:
        return {}
    prefixes = {size: prefix for size in CUTS if (prefix := cut(draft, size))}
    measured = signal_set.measure_all([(request, prefix) for prefix in prefixes.values()])
    return dict(zip(prefixes, measured, strict=True))


def fit_prefix(
    model: ObservationModel,
    examples: Sequence[Example],
    prior: PrefixModel,
    held_out: Sequence[Evidence] | None = None,
) -> PrefixModel:
    """`held_out` is each whole draft's evidence from a fit that never saw its label.

    What `model` has learned by heart of a row is taken off that row's prefixes. Without
    `held_out`, as for the general model, only the lines are fitted.
    """
    rows, lines, inputs = [], [], []
    for index, example in enumerate(examples):
        if not example.prefixes:
            continue
        learned: Array = np.zeros(len(HEADS))
        if held_out:
            learned = np.subtract(heads_of(model(example.signals)), heads_of(held_out[index]))
        for size, signals in example.prefixes.items():
            if all(signals.checks.values()):
                rows.append(index)
                evidence = model(signals)
                lines.append([head_inputs(it, size) for it in heads_of(evidence) - learned])
                inputs.append(evidence.inputs if held_out else np.empty(0))
    if not rows:
        return prior
    targets, size = Targets.of(examples), len(inputs[0])
    values = np.column_stack([getattr(targets, head).values for head in HEADS])
    if held_out:
        values += WHOLE_SHARE * (expit([heads_of(whole) for whole in held_out]) - values)
    shares = 1 / np.bincount(rows)[rows]  # A draft counts once, however often it is cut.
    weights = np.array(
        [
            fit_logistic(
                np.hstack([np.array(lines)[:, place], inputs]),
                values[rows, place],
                getattr(targets, head).weights[rows] * shares,
                penalty=LINE_PENALTY + (INPUT_PENALTY[head],) * size,
                prior=prior.lines[place] + (0.0,) * size,
                least=[0.0] + [-np.inf] * (len(LINE_PENALTY) - 1 + size),
            )
            for place, head in enumerate(HEADS)
        ]
    )
    of_lines, of_inputs = np.hsplit(weights, [len(LINE_PENALTY)])
    wrong, rescue, spoil = map(tuple, of_lines.tolist())
    linear = Layer(of_inputs.T.copy(), np.zeros(len(HEADS))) if size else None
    return PrefixModel((wrong, rescue, spoil), linear)

"""Synthetic traffic whose truth is known, as training examples."""

import numpy as np

from veroic.control.replay import Metered
from veroic.control.tariff import Tokens
from veroic.data.labels import Label
from veroic.data.recording import Attempt
from veroic.signals.types import Signals
from veroic.training.dataset import Dataset
from veroic.training.example import Example


def synthetic(num_rows, *, seed=0, persistence=0.0, strength=1.5, paid=False):
    """Four drafts in ten are wrong, which `clue` hints at. Only `request_fixable` ones gain.

    With chance `persistence` a draft is as right or wrong as the one before.
    """
    rng = np.random.default_rng(seed)
    examples, wrong, tokens = [], False, Tokens(100, 50)
    for index in range(num_rows):
        if rng.random() >= persistence:
            wrong = bool(rng.random() < 0.4)
        fixable = bool(rng.random() < 0.5)
        signals = Signals(
            checks={"finished": True, "has_answer": not (wrong and rng.random() < 0.1)},
            scores={"certainty": rng.random()},
            features={"clue": rng.normal(strength * wrong), "request_fixable": float(fixable)},
            terms=np.unique(rng.integers(500, size=8)).astype(np.int32),
        )
        enhanced = rng.random() < ((0.9 if fixable else 0.05) if wrong else 0.95)
        scores = (
            {"self_consistency": rng.binomial(1, 0.3 if wrong else 0.9, 4).tolist()} if paid else {}
        )
        examples.append(
            Example(
                id=str(index),
                task=None,
                signals=signals,
                paid=scores,
                label=Label(float(not wrong), float(enhanced), "verdict"),
                weight=1.0,
                enhanced_weight=1.0,
                group=index,
                tokens=Metered(tokens, tokens, {"self_consistency": Tokens(100, 200)})
                if paid
                else None,
                stream=(None, None),
                time=None,
                default=Attempt(model="small", text="", samples=[""] * 4 * paid),
                enhanced=Attempt(model="large", text=""),
            )
        )
    return Dataset(examples)

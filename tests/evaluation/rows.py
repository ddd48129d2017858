"""Seeded rows whose drafts are less sure when they are wrong."""

import msgspec
import numpy as np
from msgspec.structs import replace

from veroic.data.recording import Attempt, Decision, Recording
from veroic.evaluation.outcomes import Sample
from veroic.training.config import TrainingConfig

CONFIG = TrainingConfig.parse({"signals": {"run_tests": False}}, origin="test")


def make_rows(count, *, seed=0, task="rooms", wrong_share=0.3, tell=1.0, first=0, samples=False):
    """`tell` is how far a wrong draft's log-probabilities lie below a right one's."""
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(first, first + count):
        is_wrong, is_missed = rng.random() < wrong_share, rng.random() < 0.05
        doubt = float(np.exp(rng.normal(-1 + tell * is_wrong, 0.5)))
        right, *wrong = (f"The answer is {room}." for room in 100 + rng.permutation(900)[:6])
        draft, others = (wrong[0], wrong[1:4]) if is_wrong else (right, [right] * 3)
        default = Attempt(
            model="small",
            text=draft,
            logprobs=[-doubt] * 5,
            correct=not is_wrong,
            prompt_tokens=10,
            completion_tokens=5,
            samples=others if samples else [],
        )
        enhanced = Attempt(
            model="large",
            text=wrong[4] if is_missed else right,
            correct=not is_missed,
            prompt_tokens=10,
            completion_tokens=5,
        )
        messages = [{"role": "user", "content": f"Which room is guest {number} in?"}]
        rows.append(
            Recording(
                id=str(number), task=task, messages=messages, default=default, enhanced=enhanced
            )
        )
    return rows


def as_live(rows, *, propensity=lambda row: 1.0, shadow=None, seed=0):
    """The rows as a gateway records them: in time order, with no verdicts."""
    rng, live = np.random.default_rng(seed), []
    for row in rows:
        chance = propensity(row)
        enhanced = replace(row.enhanced, correct=None) if rng.random() < chance else None
        route = "enhanced" if enhanced else "default"
        live.append(
            replace(
                row,
                task=None,
                default=replace(row.default, correct=None),
                enhanced=enhanced,
                time=1000.0 + int(row.id),
                propensity=chance,
                decision=Decision(route=route, returned=route, reason="risky", shadow=shadow),
            )
        )
    return live


def without_draft(row, prompt_tokens=5000):
    """The row as it is recorded when its prompt overflows the small model."""
    return replace(
        row,
        default=Attempt(model="small", text="", error="overflow"),
        enhanced=row.enhanced and replace(row.enhanced, prompt_tokens=prompt_tokens),
    )


def sample_of(rows):
    return Sample.of(rows, CONFIG)


def write_rows(path, rows):
    path.write_bytes(msgspec.json.Encoder().encode_lines(rows))
    return str(path)

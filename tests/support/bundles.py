"""Small bundles, fitted by `train`'s own code on made-up rows."""

import random

import msgspec

from tests.support.rows import row
from veroic.control.bundle import save_bundle
from veroic.data.recording import Attempt
from veroic.training.config import load_config
from veroic.training.dataset import from_rows
from veroic.training.fit import fit


def assess(decider, stream, signals, bought=None):
    return decider.judge(stream, decider.observe(signals, bought))


def sums(num_rows=300, *, seed=0, paid=False):
    """Wrong drafts tend to be less sure. With `paid`, samples and the verifier give them away."""
    chance = random.Random(seed)
    rows = []
    for number in range(num_rows):
        is_right = chance.random() < 0.7
        answer = 2 * number + (not is_right)
        draft = Attempt(
            model="small",
            text=f"The answer is {answer}.",
            logprobs=[-chance.random() * (1 if is_right else 1.6) for _ in range(4)],
            correct=is_right,
        )
        if paid:
            draft.samples = [f"The answer is {answer + k * (not is_right)}." for k in (1, 2)]
            draft.verifier = 0.9 if is_right else 0.2
        enhanced = Attempt(model="large", text=f"It is {2 * number}.", correct=True)
        rows.append(row(draft, enhanced, question=f"What is twice {number}?", id=str(number)))
    return rows


def write_rows(path, rows):
    path.write_bytes(msgspec.json.Encoder().encode_lines(rows))
    return str(path)


def write_bundle(folder, rows, **changes):
    config = load_config("default")
    bundle = msgspec.structs.replace(fit(from_rows(rows, config), config).bundle, **changes)
    save_bundle(bundle, str(folder))
    return bundle

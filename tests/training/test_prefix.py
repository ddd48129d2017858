"""Recorded drafts are cut as a stream would be, and the prefix model learns from the cuts."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from veroic.control.bundle import Bundle
from veroic.control.decider import Decider
from veroic.control.logistic import sigmoid
from veroic.data.recording import Attempt, Recording
from veroic.evaluation.folds import observe
from veroic.evaluation.holds import score_holds
from veroic.evaluation.methods import DEFAULT_MONEY, Served
from veroic.evaluation.outcomes import Sample
from veroic.text.chat import Draft
from veroic.training.config import load_config
from veroic.training.fit import fit
from veroic.training.prefix import cut

WORDS = ["river", "hill", "stone", "cloud", "field", "road", "tree", "lake", "wind", "bird", "town"]


def test_a_cut_counts_the_answer_alone_and_keeps_whole_characters():
    draft = Draft("<think>hmm</think>\n" + "水" * 81, finish_reason="length", logprobs=[-1.0] * 100)
    prefix = cut(draft, 25)
    assert prefix.text == "<think>hmm</think>\n" + "水" * 34
    assert (len(prefix.logprobs), prefix.is_cut_off, prefix.is_prefix) == (53, False, True)
    assert cut(draft, 100) is None


def test_a_fault_at_the_end_is_no_gain_of_a_short_hold_and_no_comfort_to_a_prefix():
    rng = np.random.default_rng(0)

    def row(index):
        is_right = index % 2 == 0
        text = " ".join(rng.choice(WORDS, 55)) + "."
        return Recording(
            id=str(index),
            messages=[{"role": "user", "content": f"Describe valley {index}."}],
            default=Attempt(
                text=text, correct=is_right, finish_reason="stop" if is_right else "length"
            ),
            enhanced=Attempt(text="A valley.", correct=True),
        )

    config = load_config()
    sample = Sample.of(map(row, range(200)), config)
    dataset = sample.dataset
    bundle = Bundle.from_files(fit(dataset, config).bundle.to_files())
    decider, sound = Decider(bundle), dataset.examples[::2]
    whole = [sigmoid(decider.observe(it.signals).log_odds) for it in sound]
    early = [sigmoid(decider.observe_prefix(it.prefixes[50], 50).log_odds) for it in sound]
    assert np.mean(whole) < 0.2 < 0.35 < np.mean(early) < 0.65

    unseen = Sample.of(map(row, range(200, 600)), config)
    examples = unseen.dataset.examples
    examples[0] = replace(examples[0], prefixes=None)
    served = Served.of(observe(unseen.dataset, [np.arange(400)], [bundle]))
    caps = {"budget": 0.2, "burst": 10, "money": DEFAULT_MONEY, "seed": 0}
    holds = score_holds(served, unseen.dataset, unseen.outcomes(), [rng.permutation(400)], **caps)
    gains = {it.tokens: it.gain.value for it in holds}
    assert gains[50] < 0.75 * gains[None]
    assert gains[100] == gains[None]


def test_a_bundle_without_a_prefix_model_has_the_general_one():
    general = Bundle.prior()
    assert general.prefix.linear is None
    assert structs.replace(general, prefix=None).prefix_model == general.prefix

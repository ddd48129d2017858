from collections import Counter

import pytest
import torch
from transformers import GenerationConfig

from tests.engines.calls import ask
from veroic.engines.embedded.request import parse_request
from veroic.engines.embedded.sampler import Sampler

LOGITS = torch.tensor([0.15, 0.5, 0.05, 0.3]).log()


def picks(count, *, config=None, prompt=(), allowed=None, **fields):
    request = parse_request(ask(seed=0, **fields))
    sampler = Sampler(request, config or GenerationConfig(), prompt, index=0, count=1)
    return [sampler.pick(LOGITS, allowed) for _ in range(count)]


@pytest.mark.parametrize(
    ("fields", "weights"),
    [
        ({}, [0, 1, 0, 0]),
        ({"temperature": 1}, [0.15, 0.5, 0.05, 0.3]),
        ({"temperature": 0.5}, [0.15**2, 0.5**2, 0.05**2, 0.3**2]),
        ({"top_k": 2}, [0, 0.5, 0, 0.3]),
        ({"top_p": 0.9}, [0.15, 0.5, 0, 0.3]),
        ({"top_p": 0}, [0, 1, 0, 0]),
        ({"min_p": 0.5}, [0, 0.5, 0, 0.3]),
        ({"temperature": 1, "logit_bias": {"1": -100}}, [0.15, 0, 0.05, 0.3]),
        ({"temperature": 1, "allowed": torch.tensor([True, False, True, False])}, [3, 0, 1, 0]),
        ({"config": GenerationConfig(do_sample=True, top_k=3)}, [0.15, 0.5, 0, 0.3]),
        ({"config": GenerationConfig(do_sample=True), "temperature": 0}, [0, 1, 0, 0]),
    ],
)
def test_tokens_come_at_their_chances(fields, weights):
    counts = Counter(picks(1500, **fields))
    for token, weight in enumerate(weights):
        assert counts[token] / 1500 == pytest.approx(
            weight / sum(weights), abs=0.04 if weight else 0
        )


def test_penalties_follow_their_definitions():
    assert picks(4, presence_penalty=1) == [1, 3, 1, 1]
    assert picks(4, frequency_penalty=1) == [1, 3, 1, 0]
    assert picks(1, repetition_penalty=2, prompt=[1]) == [3]

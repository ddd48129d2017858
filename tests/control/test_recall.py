"""What a conversation's earlier turns say of the next one's cost."""

import pytest

from veroic.control.estimate import CACHE_SECONDS, CostEstimator
from veroic.control.recall import Visit
from veroic.control.tariff import Tariff, Tokens
from veroic.text.conversation import history


def draft(topic, num_turns, time=0):
    exchange = [{"role": "assistant", "content": "And?"}, {"role": "user", "content": "More."}]
    messages = [{"role": "user", "content": topic}, *exchange * (num_turns - 1)]
    return Tokens(10_000 + 100 * num_turns, 50, visit=Visit(history(messages), time))


def test_staying_with_the_large_model_costs_less_while_its_cache_is_warm():
    estimator = CostEstimator(Tariff(1, 0, cached_input=0.1))
    estimator.learn(draft("maps", 1), Tokens(10_100, 50))
    cold = estimator.cost(draft("ships", 3))
    assert cold == pytest.approx(10_300e-6)
    assert estimator.cost(draft("maps", 3)) == pytest.approx((200 + 1010) * 1e-6)
    assert estimator.cost(draft("maps", 3, time=CACHE_SECONDS + 1)) == cold


def test_a_server_that_gives_no_discount_is_found_out():
    estimator = CostEstimator(Tariff(1, 0, cached_input=0.1))
    for num_turns in range(1, 30):
        estimator.learn(turn := draft("maps", num_turns), Tokens(turn.prompt, 50))
    assert estimator.cost(draft("maps", 30)) > 0.85 * 13_000e-6

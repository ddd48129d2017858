"""The environment and the torch module, with no Ray cluster."""

import numpy as np
import pytest
import torch

from tests.support.bundles import assess
from tests.support.examples import synthetic
from veroic.control.bundle import Bundle
from veroic.control.decider import WAIT_CHARGE, Decider, Stream
from veroic.control.replay import Observed, Replay
from veroic.control.tariff import SMALL
from veroic.training.config import load_config
from veroic.training.fit import fit
from veroic.training.rllib.environment import EscalationEnv, Rows
from veroic.training.rllib.episodes import split_rows
from veroic.training.rllib.layout import (
    ACCEPT,
    ESCALATE,
    FIRST_PURCHASE,
    LABEL_WEIGHT,
    OFFERS,
    WRONG,
    Layout,
)
from veroic.training.rllib.module import EscalationModule
from veroic.training.rllib.multiplier import Caps, Multiplier, Prices


def new_env(layout, rows, *, price, length, money=0.0):
    env = EscalationEnv({"layout": layout, "episode_length": length, "gamma": 0.99})
    env.load(rows, Caps(0.2, 0.4), seed=0)
    env.set_prices(Prices(price, money))
    return env


@pytest.mark.parametrize("paid", [False, True])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_served_actor_equals_the_torch_module(preset, paid):
    config, dataset = load_config(preset), synthetic(200, paid=paid)
    bundle = fit(dataset, config).bundle
    layout = Layout.of(bundle, joint_encoder=config.policy.joint_encoder)
    module = EscalationModule(
        model_config={"layout": layout, "residual": config.policy.residual, "hidden_size": 8}
    )
    module.restart(np.random.default_rng(0).random((50, 5)), unit=0.1, temperature=0.05)
    torch.manual_seed(0)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    before, served = Decider(bundle), Decider(Bundle.from_files(module.export(bundle).to_files()))
    for example in dataset.examples[:30]:
        row = Observed.of(before, example.signals, example.paid)
        price = before.judge(Stream(), row.free).worth
        env = new_env(layout, Rows([row], *np.ones((4, 1)), SMALL), price=price, length=2)
        observation = torch.from_numpy(env.reset()[0][None])
        seen = assess(served, Stream(), example.signals, bundle.paid and example.paid)
        if config.policy.residual and (gain := seen.evidence.gain(seen.risk)) <= 0:
            assert seen.worth == gain
            continue
        logits = module.forward_inference({"obs": observation})["action_dist_inputs"]
        accept, escalate, sample, verdict = logits[0].tolist()
        assert escalate - accept == pytest.approx((seen.worth - price) / 0.05, abs=1e-4)
        if bundle.inquiry:
            (offer,) = served.offers(seen, price, {"self_consistency": 0.0}).values()
            assert sample == pytest.approx(served.bundle.actor.value(offer) / 0.005, abs=1e-3)
        assert verdict < -1000 and (bundle.inquiry or sample < -1000)
        observation[0, [WRONG, LABEL_WEIGHT]] = 0
        assert module.forward_inference({"obs": observation})["action_dist_inputs"].equal(logits)


def test_an_episode_has_the_served_beliefs_and_pays_the_gain_less_the_price():
    config = load_config("default")
    fitted = fit(synthetic(400, persistence=0.9), config)
    assert fitted.bundle.memory.persistence
    rows, held_out = split_rows(fitted, config.policy)
    assert not set(map(id, rows.observed)) & set(map(id, held_out.observed))
    layout = Layout.of(fitted.bundle, joint_encoder=False)
    env = new_env(layout, rows, price=0.3, length=50)
    replay = Replay(Decider(fitted.bundle).new_ledger(budget=0.2, burst=10, credits=0))
    start = np.random.default_rng(0).integers(len(rows.observed))
    observation, _ = env.reset()
    for time in range(50):
        index = (start + time) % len(rows.observed)
        outcome = replay.step(rows.observed[index])
        assert observation[layout.actor][:2] == pytest.approx([outcome.worth, outcome.risk])
        observation, reward, _, is_over, _ = env.step(time % 2)
        assert reward == pytest.approx(time % 2 * (rows.rewards[index] - 0.3))
        assert is_over == (time == 49)
    assert env.discounted_use.budget == pytest.approx(0.5, abs=0.01)


def test_a_request_pays_its_gain_less_all_that_it_bought_whatever_the_shaping():
    config = load_config("default")
    fitted = fit(synthetic(400, paid=True), config)
    rows, _ = split_rows(fitted, config.policy)
    layout, num_bought = Layout.of(fitted.bundle, joint_encoder=False), []
    for row, gain in zip(rows.observed[:40], rows.rewards, strict=False):
        one = Rows([row], np.array([gain]), *np.ones((3, 1)), rows.small)
        env = new_env(layout, one, price=0.1, money=0.2, length=50)
        env.reset()
        accepting = env.step(ACCEPT)[1]
        observation, total, count = env.reset()[0], 0.0, 0
        while observation[OFFERS][0]:
            observation, reward, *_ = env.step(FIRST_PURCHASE)
            total, count = total + reward, count + 1
        total += env.step(ESCALATE)[1]
        charge = 0.2 * rows.small.cost(row.tokens.draft) + WAIT_CHARGE
        assert total - accepting == pytest.approx(gain - 0.3 - count * charge)
        assert env.discounted_use == pytest.approx((1, 1 + count * 0.1))
        num_bought.append(count)
    assert 1 < max(num_bought) <= 4


def test_the_multiplier_finds_the_price_that_meets_the_budget_or_rests_at_zero():
    tight, slack = Multiplier(cap=0.2, step=0.05), Multiplier(cap=0.2, step=0.05, value=0.1)
    for _ in range(100):
        tight.update(1 - tight.value)
        slack.update(0.1)
    assert (tight.value, slack.value) == pytest.approx((0.8, 0))

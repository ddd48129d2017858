import json

import numpy as np
import pytest
import ray
from msgspec.structs import replace
from typer.testing import CliRunner

from tests.support.bundles import sums, write_rows
from tests.support.examples import synthetic
from veroic.cli.main import app
from veroic.control.bundle import load_bundle
from veroic.control.decider import Decider
from veroic.control.replay import Observed, Replay
from veroic.serving.local_ray import ray_session
from veroic.training.config import TrainingConfig, load_config
from veroic.training.fit import fit
from veroic.training.rllib.trainer import ActorTrainer

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module", autouse=True)
def cluster_with_no_free_cpu():
    with ray_session(num_cpus=0):
        yield


def gain(bundle, budget):
    """Accuracy added on new rows, as a share of what escalating at random adds."""
    decider, examples = Decider(bundle), synthetic(3000, seed=9).examples
    replay = Replay(decider.new_ledger(budget=budget, burst=10, credits=0))
    escalated = [replay.step(Observed.of(decider, e.signals, e.paid)).escalated for e in examples]
    gains = np.array([example.label.enhanced - example.label.default for example in examples])
    return gains[escalated].sum() / (budget * gains.sum())


def test_remote_runners_train_a_repeatable_actor_that_keeps_the_fitted_gain():
    config = TrainingConfig.parse({"rllib": {"num_iterations": 3}}, origin="test")
    fitted = fit(synthetic(800), config)
    with ActorTrainer(config) as trainer:
        bundle = trainer.train(fitted)
        assert trainer.train(fit(synthetic(200, seed=1, paid=True), config)).id != bundle.id
        assert trainer.train(fitted).id == bundle.id
        # With no CPU to ask for, the runners hold a share of this node, which keeps them on it.
        assert ray.available_resources()[f"node:{ray.util.get_node_ip_address()}"] < 1
    assert bundle.actor.network.layers[-1].weights.any()
    for budget in (0.05, 0.2):
        assert gain(bundle, budget) > 0.95 * gain(replace(bundle, actor=None), budget) > 2.5


def test_the_actor_learns_its_purchases_under_spend_with_a_multiplier_for_each_cap():
    config = TrainingConfig.parse({"rllib": {"num_env_runners": 0, "num_iterations": 2}}, origin="")
    with ActorTrainer(config) as trainer:
        bundle = trainer.train(fit(synthetic(600, paid=True), config), spend=0.15)
    assert bundle.actor.buyer.layers[-1].weights.any()
    prices = bundle.training["multipliers"]
    assert prices["budget 1, spend 0.15"]["money"] > 0.1 > prices["budget 1, spend 0.15"]["call"]
    assert prices["budget 0.2, spend 0.4"]["call"] > 0.1 > prices["budget 0.2, spend 0.4"]["money"]


def test_the_paper_preset_learns_to_select_from_nothing():
    values = load_config("paper").model_dump()
    values["rllib"] |= {"num_env_runners": 0, "num_iterations": 8, "episode_length": 200}
    config = TrainingConfig.parse(values, origin="test")
    fitted = fit(synthetic(800), config)
    with ActorTrainer(config) as trainer:
        bundle = trainer.train(fitted, budget=0.2)
    assert not bundle.actor.residual
    assert bundle.pricing.frozen >= config.policy.cost
    assert not np.allclose(bundle.free.linear.weights, fitted.bundle.free.linear.weights)
    assert gain(bundle, 0.2) > 2


def test_the_command_writes_a_bundle_and_prints_its_summary(tmp_path):
    (tmp_path / "quick.yaml").write_text("rllib: {num_env_runners: 0, num_iterations: 2}")
    rows, out = write_rows(tmp_path / "rows.jsonl", sums(200)), str(tmp_path / "bundle")
    options = ["--out", out, "--config", str(tmp_path / "quick.yaml"), "--seed", "3"]
    result = CliRunner().invoke(app, ["train", rows, *options], catch_exceptions=False)
    summary, bundle = json.loads(result.stdout), load_bundle(out)
    assert (summary["id"], summary["labels"], summary["seed"]) == (bundle.id, "verdict", 3)
    assert summary["auroc"] > 0.65
    assert bundle.actor and bundle.calibrated
    assert bundle.models == {"default": "small", "enhanced": "large"}

import json
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.evaluation.rows import CONFIG, as_live, make_rows, sample_of, write_rows
from tests.support.in_process import in_process
from veroic.api.client import Client
from veroic.control.bundle import Bundle, load_bundle, save_bundle
from veroic.evaluation.retrain import (
    RetrainSettings,
    challenge,
    keep,
    promote_winner,
    split_by_time,
)
from veroic.training.fit import fit

JOB = Path(__file__).parents[2] / "jobs" / "retrain.py"
SETTINGS = RetrainSettings(budget=0.2, holdout=0.5)


def train(dataset):
    return fit(dataset, CONFIG).bundle


def never(dataset):
    pytest.fail("it trained although nothing could judge the result")


@pytest.fixture(scope="module")
def rows():
    return as_live(make_rows(600, seed=1, first=1000))


@pytest.fixture(scope="module")
def sample(rows):
    return sample_of(rows)


@pytest.fixture(scope="module")
def good():
    return train(sample_of(as_live(make_rows(300))).dataset)


@pytest.fixture(scope="module")
def stale():
    """Fitted where wrong drafts were the surer ones."""
    return train(sample_of(as_live(make_rows(300, tell=-1))).dataset)


def test_later_rows_are_new_to_both_bundles(rows):
    repeat = replace(rows[0], time=rows[80].time)
    sample = sample_of([*rows[:100][::-1], repeat])

    def later_ids(live):
        earlier, later = split_by_time(sample, live, holdout=0.3)
        assert sample.times()[earlier].max() < sample.times()[later].min()
        return [example.id for example in sample.take(later).dataset.examples]

    assert later_ids(Bundle.prior()) == [row.id for row in rows[71:100]]
    seen_until = replace(Bundle.prior(), trained_until=rows[89].time)
    assert later_ids(seen_until) == [row.id for row in rows[90:100]]


def test_a_better_candidate_wins_and_a_worse_one_loses(sample, good, stale):
    won, candidate = challenge(sample, stale, train, SETTINGS)
    assert won.wins
    assert won.lead.value == pytest.approx(won.candidate.gain.value - won.live.gain.value)
    assert (won.measure, won.num_training_rows, won.num_later_rows) == ("agreement", 300, 300)
    assert candidate.trained_until == sample.times()[299]
    lost, _ = challenge(sample, good, lambda dataset: stale, SETTINGS)
    assert not lost.wins
    assert "worse" in lost.reason


def test_an_equal_candidate_does_not_win(sample, good):
    for candidate in (train, lambda dataset: good):
        verdict, _ = challenge(sample, good, candidate, SETTINGS)
        assert not verdict.wins
        assert "no clear difference" in verdict.reason


def test_a_few_lucky_explored_rows_do_not_make_a_win(good, stale):
    def has_answer(row):
        is_lucky = not row.default.correct and int(row.id) % 10 == 0
        return float(row.default.logprobs[0] > -0.35 or is_lucky)

    rows = as_live(make_rows(600, seed=1, first=1000), propensity=has_answer)
    verdict, _ = challenge(sample_of(rows), stale, lambda dataset: good, SETTINGS)
    assert verdict.lead.low > 0
    assert not verdict.wins
    assert "raise `explore`" in verdict.reason


def test_nothing_is_trained_without_rows_to_learn_from_and_to_judge_by(sample, good):
    up_to_date = replace(good, trained_until=float(sample.times()[-1]))
    assert "too few later rows: 0" in challenge(sample, up_to_date, never, SETTINGS)[0].reason
    tiny = RetrainSettings(budget=0.2, holdout=0.95)
    assert "too little data" in challenge(sample, good, never, tiny)[0].reason


@pytest.mark.parametrize(
    ("held", "wins", "promoted", "is_saved"),
    [
        ("live", False, False, False),
        ("other", False, False, False),
        ("live", True, False, False),
        ("live", True, True, True),
        ("other", True, False, True),
        (None, False, False, True),
    ],
)
def test_a_loser_replaces_no_bundle(tmp_path, sample, good, stale, held, wins, promoted, is_saved):
    bundles, folder = {"live": good, "other": Bundle.prior()}, str(tmp_path)
    if held:
        save_bundle(bundles[held], folder)
    verdict, _ = challenge(sample, good, lambda dataset: stale, SETTINGS)
    verdict = keep(replace(verdict, wins=wins, promoted=promoted), stale, folder)
    assert load_bundle(folder).id == (stale if is_saved else bundles[held]).id
    assert verdict.saved_to == (folder if is_saved else None)
    assert any("is not saved" in warning for warning in verdict.warnings) != is_saved


@pytest.mark.ray
def test_the_job_promotes_a_winner_once(tmp_path, rows, sample, stale):
    recorded = write_rows(tmp_path / "rows.jsonl", rows)
    save_bundle(stale, str(tmp_path / "stale"))
    config = tmp_path / "config.yaml"
    config.write_text("signals: {run_tests: false}\nrllib: {num_env_runners: 0, num_iterations: 1}")
    engine = f"replay:{recorded}"
    with in_process(engine, engine, bundle=str(tmp_path / "stale"), budget=0.2) as gateway:
        options = ["--url", gateway.url, "--config", config, "--out", tmp_path / "new"]
        run = subprocess.run(
            [sys.executable, JOB, recorded, *options], capture_output=True, text=True
        )
        assert run.returncode == 0, run.stderr
        verdict, new = json.loads(run.stdout), load_bundle(str(tmp_path / "new"))
        assert (verdict["promoted"], verdict["budget"]) == (True, 0.2)
        assert gateway.status()["bundle"]["id"] == verdict["candidate"]["id"] == new.id
        assert new.actor is not None

        late = promote_winner(Client(gateway.url), *challenge(sample, stale, train, SETTINGS))
        assert (late.wins, late.promoted) == (True, False)
        assert gateway.status()["bundle"]["id"] == new.id

import re
from itertools import islice

import msgspec
import pytest
from msgspec.structs import replace

from tests.evaluation.rows import CONFIG, as_live, make_rows, sample_of, without_draft
from veroic.control.bundle import Bundle
from veroic.data.recordings import read_recordings
from veroic.errors import VeroicError
from veroic.evaluation import folds
from veroic.evaluation.config import EvaluationSettings
from veroic.evaluation.description import describe, metric_of
from veroic.evaluation.lineup import TITLES
from veroic.evaluation.report import to_html
from veroic.evaluation.run import evaluate

QUICK = EvaluationSettings(folds=2, orders=1, episodes=2, rllib=False)


def on_prior(rows):
    return evaluate(sample_of(rows), CONFIG, QUICK, bundle=Bundle.prior())


def test_the_same_seed_gives_the_same_report():
    sample = sample_of(make_rows(120))
    first, second = (msgspec.json.encode(evaluate(sample, CONFIG, QUICK)) for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    ("orders", "num_rows", "count"),
    [(None, 3000, 5), (None, 10_000, 2), (None, 10**6, 1), (7, 9, 7)],
)
def test_many_rows_are_played_in_fewer_orders(orders, num_rows, count):
    assert EvaluationSettings(orders=orders).count_orders(num_rows) == count


def test_a_given_bundle_is_scored_without_training(monkeypatch):
    monkeypatch.delattr(folds, "fit")
    report = on_prior(make_rows(30))
    assert report.bundle == Bundle.prior().id
    assert report.headline.at(0.2)["veroic"].gain.value > 0


def test_a_bundle_for_other_models_or_from_these_very_rows_is_flagged():
    bundle = replace(Bundle.prior(), models={"default": "tiny"}, trained_until=1009.0)
    report = evaluate(sample_of(as_live(make_rows(30))), CONFIG, QUICK, bundle=bundle)
    assert "other models than these: tiny" in report.warnings[-2]
    assert report.warnings[-1].startswith("10 rows are no later")


def test_a_bundle_for_only_some_of_the_models_is_flagged():
    rows = make_rows(30)
    bundle = replace(Bundle.prior(), models={"default": rows[0].default.model})
    rows[-1].default.model = "another"
    assert "other models" in evaluate(sample_of(rows), CONFIG, QUICK, bundle=bundle).warnings[-1]


def test_a_bundle_on_its_own_training_rows_is_flagged():
    sample = sample_of(make_rows(60))
    report = evaluate(sample, CONFIG, QUICK, bundle=folds.fit(sample.dataset, CONFIG).bundle)
    assert "trained on some of these prompts" in report.warnings[-1]


def test_a_shadow_trial_reports_agreement_and_savings_and_never_accuracy():
    report = evaluate(sample_of(as_live(make_rows(200), shadow="enhanced")), CONFIG, QUICK)
    assert list(report.traffic) == ["recorded"]
    assert (report.data.measure, report.data.shadow) == ("agreement", "enhanced")
    veroic = report.headline.at(0.2)["veroic"]
    assert veroic.kept.value == pytest.approx(veroic.quality.value)
    assert veroic.cost.enhanced_tokens_saved == pytest.approx(1 - veroic.cost.rate, abs=0.02)
    page = to_html(report).casefold()
    assert page.count("accuracy") == page.count("no figure here is an accuracy") == 1


def test_sparse_live_rows_report_their_effective_size_and_no_episodes():
    rows = as_live(make_rows(300), propensity=lambda row: 1.0 if int(row.id) % 3 else 0.2)
    report = on_prior(rows)
    weights = [1 / row.propensity for row in rows if row.enhanced]
    assert report.data.num_pairs == len(weights)
    assert report.data.effective_sample_size == pytest.approx(
        sum(weights) ** 2 / sum(weight**2 for weight in weights)
    )
    assert report.episodes is None
    assert "oracle" not in report.headline.at(0.05)


def test_a_log_without_exploration_is_flagged():
    report = on_prior(as_live(make_rows(200), propensity=lambda row: float(int(row.id) < 40)))
    assert any("only 20% of the traffic" in warning for warning in report.warnings)
    assert report.episodes is None


def test_feedback_on_drafts_alone_scores_the_risk_and_claims_no_gain():
    truth = make_rows(80)
    rows = [
        replace(row, default=replace(row.default, score=float(known.default.correct)))
        for row, known in zip(as_live(truth, propensity=lambda row: 0.0), truth, strict=True)
    ]
    report = on_prior(rows)
    assert report.data.labels == {"feedback": 80}
    assert report.headline.risk["veroic"].metrics["auroc"].value > 0.8
    assert report.headline.at(0.2)["veroic"].gain is None
    assert "what escalating gains is unknown" in to_html(report)


def test_feedback_that_agreement_completes_is_not_called_accuracy():
    rows = [replace(row, enhanced=replace(row.enhanced, score=1)) for row in as_live(make_rows(9))]
    assert metric_of(sample_of(rows)) == "mixed score"


def test_rows_without_labels_or_too_few_are_refused_with_the_fix():
    with pytest.raises(VeroicError, match="no row has a label"):
        on_prior(as_live(make_rows(20), propensity=lambda row: 0.0))
    with pytest.raises(VeroicError, match="too little data"):
        evaluate(sample_of(make_rows(20)), CONFIG, QUICK)
    with pytest.raises(VeroicError, match="leave none to test on"):
        evaluate(sample_of(make_rows(50)), CONFIG, QUICK)
    with pytest.raises(VeroicError, match="answered none of the requests"):
        sample_of(map(without_draft, make_rows(3)))


def test_few_rows_get_folds_that_fit_and_the_count_that_would_settle_a_budget():
    report = evaluate(sample_of(make_rows(60, tell=0)), CONFIG, QUICK)
    assert report.settings["folds"] == 6
    assert [at.rows_to_settle for at in report.unsettled] == [10_000, 5000, 2000, 1000, 500]
    page = to_html(report)
    assert "in 6 folds" in page and "2,000 for 5%" in page and "not clearly above 0.5" in page


def test_requests_with_no_draft_count_against_the_savings_and_nowhere_else():
    rows = as_live(make_rows(200), shadow="enhanced")
    report = on_prior(without_draft(row) if int(row.id) % 20 == 0 else row for row in rows)
    drafted = on_prior(row for row in rows if int(row.id) % 20)
    assert (report.data.num_rows, report.data.num_undrafted) == (190, 10)
    veroic, alone = (each.headline.at(0.05)["veroic"] for each in (report, drafted))
    assert (veroic.quality, veroic.cost.rate) == (alone.quality, alone.cost.rate)
    num_saved = 190 * (1 - veroic.cost.rate)
    assert veroic.cost.enhanced_calls_saved == pytest.approx(num_saved / 200)
    assert veroic.cost.enhanced_tokens_saved == pytest.approx(15 * num_saved / (2850 + 50_050))
    assert "no answer to 10 requests (5.0%)" in to_html(report)


@pytest.mark.parametrize(("num_uncounted", "has_cost"), [(1, True), (10, False), (40, False)])
def test_there_is_no_cost_without_token_counts(num_uncounted, has_cost):
    rows = make_rows(40)
    for row in rows[:num_uncounted]:
        row.enhanced.prompt_tokens = row.enhanced.completion_tokens = None
    report = on_prior(rows)
    cost, page = report.headline.at(0.05)["veroic"].cost, to_html(report)
    assert (cost.relative is not None) == (cost.enhanced_tokens_saved is not None) == has_cost
    assert ("Relative cost" in page) == ("Large tokens" in page) == has_cost
    assert cost.enhanced_calls_saved == pytest.approx(1 - cost.rate)


def test_the_page_explains_its_metrics_and_every_method():
    report = on_prior(make_rows(30))
    explained = re.findall(r"<dt>(.+?)</dt><dd>.{15}", to_html(report))
    methods = {TITLES[name] for name in report.headline.at(0.05)}
    assert {"APGR", "AUROC", "AUPRC", "Brier", "NLL", "ECE", *methods} <= set(explained)


@pytest.mark.parametrize(
    ("enhanced", "setting", "ratio"),
    [("large", "CMIS", 10), ("small", "IMIS", 1), ("small (retrieval)", "IMIS", 1)],
)
def test_the_setting_and_the_cost_ratio_follow_the_models(enhanced, setting, ratio):
    sample = sample_of(
        replace(r, enhanced=replace(r.enhanced, model=enhanced)) for r in make_rows(3)
    )
    data = describe(sample, sample.outcomes())
    assert (data.setting, data.cost_ratio) == (setting, ratio)


def test_public_answers_get_their_benchmarks_metrics(shared_data):
    files = [next(shared_data.glob(f"recordings/{name}-*")) for name in ("hotpotqa", "mbpp")]
    report = on_prior(row for file in files for row in islice(read_recordings(str(file)), 60))
    tasks = report.headline.tasks
    assert {name: task.metric for name, task in tasks.items()} == {
        "hotpotqa": "EM",
        "mbpp": "Pass@1",
    }
    small = tasks["hotpotqa"].methods["small_only"]
    assert small.f1.value > small.quality.value
    assert tasks["mbpp"].methods["small_only"].f1 is None
    assert report.data.setting == "mixed"

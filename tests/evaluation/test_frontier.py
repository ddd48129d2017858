from msgspec.structs import replace

from tests.evaluation.rows import as_live, make_rows, sample_of
from tests.evaluation.test_run import CONFIG, QUICK, on_prior
from veroic.control.bundle import Bundle
from veroic.evaluation.formatting import least_cost
from veroic.evaluation.report import to_html
from veroic.evaluation.run import evaluate


def test_the_report_leads_with_the_least_spend_that_keeps_the_quality():
    settings = QUICK.model_copy(update={"spend": 0.15})
    report = evaluate(sample_of(make_rows(200)), CONFIG, settings, bundle=Bundle.prior())
    least, sweep = report.frontier.least, report.frontier.spends
    assert least.methods["veroic"].kept.value >= 0.95
    assert all(at.methods["veroic"].kept.value < 0.95 for at in sweep if at.spend < least.spend)
    assert 0.15 in [at.spend for at in sweep]
    for at in sweep:
        for score in at.methods.values():
            assert score.cost.spent <= at.spend + 1e-6
            assert abs(score.cost.relative - score.cost.spent - 0.1) < 1e-6
    page = to_html(report)
    assert page.index(f"--spend {least.spend:g}") < page.index("By budget")
    assert "lengths" not in page


def test_a_small_model_that_is_good_enough_needs_no_spend():
    rows = [replace(row, default=replace(row.default, correct=True)) for row in make_rows(30)]
    for row in rows:
        row.enhanced.completion_tokens = None
    report = on_prior(rows)
    assert "the small model alone" in least_cost(report)
    assert "guessed from the texts" in to_html(report)


def test_rows_with_one_label_claim_no_least_spend():
    rows = as_live(make_rows(40), propensity=lambda row: 0.0)
    rated = [replace(row, default=replace(row.default, score=int(row.id) % 2)) for row in rows]
    assert "cannot tell" in least_cost(on_prior(rated))

import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from tests.evaluation.rows import make_rows, write_rows
from veroic.cli.main import app
from veroic.errors import VeroicError
from veroic.evaluation.lineup import TITLES
from veroic.evaluation.results import Report

JOB = Path(__file__).parents[2] / "jobs" / "evaluate.py"
MARKUP = "<script>document.title = 'ran'</script><img src=x> $\\frac$ [/bold] {{ 7 * 7 }}"


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """The job's script, with RLlib, on two tasks. Its standard output and its folder."""
    folder = tmp_path_factory.mktemp("evaluate")
    easy = write_rows(folder / "easy.jsonl", make_rows(100, task=MARKUP, wrong_share=0.15))
    hard = write_rows(folder / "hard.jsonl", make_rows(100, seed=1, wrong_share=0.6, first=100))
    config = folder / "config.yaml"
    config.write_text(
        "signals: {run_tests: false}\nrllib: {num_env_runners: 0, num_iterations: 1}\n"
    )
    options = ["--out", folder / "out", "--config", config, "--folds", "2", "--orders", "2"]
    run = subprocess.run(
        [sys.executable, JOB, easy, hard, *options], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout, folder / "out"


@pytest.mark.ray
def test_the_report_covers_every_method_budget_and_traffic(evaluated):
    stdout, out = evaluated
    report = msgspec.json.decode((out / "report.json").read_bytes(), type=Report)
    assert list(report.traffic) == ["shuffled", "bursty"]
    by_budget = [name for name in TITLES if name != "cheapest_first"]  # That one goes by spend.
    for result in report.traffic.values():
        assert [at.budget for at in result.budgets] == [0.01, 0.02, 0.05, 0.1, 0.2]
        assert list(result.at(0.05)) == list(report.episodes.methods) == by_budget
        assert result.at(0.2)["random"].lead.low > 0
        assert all(at.methods["veroic"].cost.rate <= at.budget for at in result.budgets)
    assert f"{100 * report.headline.at(0.2)['veroic'].gain.value:+.1f}" in stdout


@pytest.mark.ray
def test_the_page_stands_alone_and_shows_markup_as_text(evaluated):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    address, fetched = (evaluated[1] / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(address)
        assert page.title() == "Veroic evaluation"
        assert page.get_by_role("rowheader", name=MARKUP, exact=True).count() == 2
        widths = page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")
        assert len(widths) == 9
        assert min(widths) > 0
        assert page.eval_on_selector_all(
            ".scroll", "all => all.every(e => e.scrollWidth <= e.clientWidth)"
        )
    assert [url for url in fetched if not url.startswith("data:")] == [address]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--folds", "1"], "folds: Input should be greater than or equal to 2"),
        (["--budget", "5"], "budget: Input should be less than"),
        (["--bundle", "nowhere"], "nowhere"),
        (["--config", "papr"], "neither a file nor a preset"),
        (["--out", "rows.jsonl/report"], "cannot write the report"),
    ],
)
def test_bad_options_are_refused_before_any_work(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "rows.jsonl", make_rows(1))
    error = CliRunner().invoke(app, ["evaluate", "rows.jsonl", "--out", "out", *options]).exception
    assert isinstance(error, VeroicError)
    assert message in str(error)
    assert not (tmp_path / "out").exists()

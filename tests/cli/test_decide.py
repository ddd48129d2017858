import json

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from tests.support.bundles import sums, write_bundle, write_rows
from veroic.cli.main import app
from veroic.data.recording import Attempt
from veroic.errors import VeroicError


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    write_bundle(folder, sums())
    return str(folder)


def decide(*arguments):
    result = CliRunner().invoke(app, ["decide", *arguments], catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_it_spends_the_budget_on_wrong_drafts_and_reads_no_label(bundle, tmp_path):
    rows = sums(500, seed=1)
    bare = [
        {"id": r.id, "messages": r.messages, "default": replace(r.default, correct=None)}
        for r in rows
    ]
    decisions = decide(bundle, write_rows(tmp_path / "bare.jsonl", bare), "--budget", "0.1")
    assert decisions == decide(bundle, write_rows(tmp_path / "all.jsonl", rows), "--budget", "0.1")
    assert [decision["id"] for decision in decisions] == [row.id for row in rows]
    chosen = [row for row, d in zip(rows, decisions, strict=True) if d["route"] == "enhanced"]
    assert 40 <= len(chosen) <= 50
    assert sum(not row.default.correct for row in chosen) > 30


@pytest.mark.parametrize(("options", "expected"), [([], 0), (["--credits", "2"], 4)])
def test_each_tenant_has_its_own_credits(bundle, tmp_path, options, expected):
    rows = [replace(row, tenant="ab"[index % 2]) for index, row in enumerate(sums(400, seed=1))]
    decisions = decide(bundle, write_rows(tmp_path / "rows.jsonl", rows), "--budget", "0", *options)
    assert sum(decision["route"] == "enhanced" for decision in decisions) == expected


def test_a_row_with_no_draft_takes_a_credit_while_there_is_one(bundle, tmp_path):
    rows = [replace(row, default=Attempt(text="", error="overflow")) for row in sums(2)]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    assert decide(bundle, path, "--budget", "0", "--credits", "1") == [
        {"id": "0", "risk": 1, "route": "enhanced", "error": "overflow"},
        {"id": "1", "risk": 1, "route": "default", "error": "overflow"},
    ]


@pytest.mark.parametrize("budget", ["5", "-0.1", "nan"])
def test_a_budget_that_is_no_share_is_refused(bundle, budget):
    for command in (["decide", bundle, "rows"], ["train", "rows", "--out", bundle]):
        with pytest.raises(VeroicError, match=r"--budget is a share"):
            CliRunner().invoke(app, [*command, "--budget", budget], catch_exceptions=False)


def test_none_is_the_untrained_gateway_and_signals_can_be_shown(tmp_path):
    wrong = replace(sums(1)[0], default=Attempt(text="I'm sorry, but I can't help with that."))
    path = write_rows(tmp_path / "rows.jsonl", [wrong])
    (plain,), (full,) = (decide("none", path, "--credits", "5", *it) for it in ([], ["--signals"]))
    assert plain == {"id": wrong.id, "risk": full["risk"], "route": "enhanced"}
    assert full["signals"]["checks"]["not_refusal"] is False
    assert full["worth"] > 0.3 and "length" in full["signals"]["features"]

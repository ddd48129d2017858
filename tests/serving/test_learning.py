"""Recording, shadow trials, paid signals, and changing the bundle."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs
from typer.testing import CliRunner

from tests.support.bundles import assess, sums, write_bundle, write_rows
from tests.support.drafts import BAD, GOOD, LARGE, ask, at_once, stream, text_of, verdict
from tests.support.gateway import wait_until
from tests.support.in_process import in_process
from tests.support.upstream import PROMPT_TOKENS, Reply
from veroic.cli.main import app
from veroic.control.bundle import Bundle, save_bundle
from veroic.control.decider import Decider, Stream
from veroic.control.inquiry import Inquiry, Source
from veroic.control.network import Layer
from veroic.data.recordings import read_recordings
from veroic.engines.evidence import SAMPLE_SEED
from veroic.signals.signal_set import SignalSet, SignalSettings
from veroic.text.chat import Draft
from veroic.training.config import load_config
from veroic.training.dataset import from_rows
from veroic.training.fit import fit


def test_recordings_hold_the_decision_and_the_feedback(tmp_path, small, large):
    with in_process(small, large, record=str(tmp_path), explore=0) as gateway:
        kept = stream(gateway.client, "good", temperature=0, extra_headers={"x-veroic-stream": "s"})
        escalated = ask(gateway.client, "bad")
        reply = gateway.request("POST", "/v1/feedback", json={"id": escalated.id, "score": True})
        assert reply.json()["recorded"]
    first, second = read_recordings(str(tmp_path))
    assert (first.id, first.stream, first.options) == (kept[0].id, "s", {"temperature": 0})
    assert (first.default.text, first.default.model, first.enhanced) == (GOOD.text, "small", None)
    assert first.default.logprobs
    assert (first.propensity, second.propensity) == (0, 1)
    assert (second.default.text, second.enhanced.text) == (BAD.text, LARGE.text)
    assert (second.decision.risk, second.enhanced.score) == (escalated.veroic["risk"], 1)


def test_exploration_spends_its_share_of_the_credits(tmp_path, small, large):
    with in_process(small, large, record=str(tmp_path), budget=0.5, explore=0.5) as gateway:
        replies = at_once(lambda _: ask(gateway.client, "good"), range(200), 4)
    assert 20 < [verdict(reply) for reply in replies].count(("enhanced", "explore")) < 80
    assert {row.propensity for row in read_recordings(str(tmp_path))} == {0.25}


@pytest.mark.parametrize("records", [False, True])
def test_a_default_shadow_changes_no_answer(tmp_path, small, large, records):
    large.reply = replace(LARGE, delay=0.2)
    record = str(tmp_path) if records else None
    with in_process(small, large, shadow="default", record=record, budget=0, burst=2) as gateway:
        whole, chunks, third = [send(gateway.client, "bad") for send in (ask, stream, ask)]
        assert whole.choices[0].message.content == text_of(chunks) == BAD.text
        assert verdict(whole) == verdict(chunks) == ("default", "shadow")
        assert chunks[-1].veroic["shadow"] == {"route": "enhanced", "reason": "risky"}
        assert third.veroic["shadow"] == {"route": "default", "reason": "no_credit"}
        assert gateway.status()["shadow_escalations"] == 2
    assert len(large.calls) == 2 * records
    if records:
        rows = list(read_recordings(record))
        assert [row.enhanced is not None for row in rows] == [True, True, False]
        assert {row.decision.returned for row in rows} == {"default"}


def test_an_enhanced_shadow_drafts_in_the_background(tmp_path, small, large):
    small.script(replace(GOOD, delay=0.5))
    with in_process(small, large, shadow="enhanced", record=str(tmp_path), burst=1) as gateway:
        assert text_of(stream(gateway.client, "good")) == LARGE.text
        assert not any(call.done for call in small.calls)
        wait_until(lambda: small.calls)
        assert {verdict(ask(gateway.client, "bad")) for _ in range(3)} == {("enhanced", "shadow")}
    rows = list(read_recordings(str(tmp_path)))
    assert [row.decision.route for row in rows] == ["default", "enhanced", "default", "default"]
    assert {(row.propensity, row.enhanced.text) for row in rows} == {(1, LARGE.text)}
    assert len(large.calls) == 4


def test_the_same_rows_get_the_same_risks_over_http_and_from_decide(tmp_path):
    write_bundle(tmp_path / "bundle", sums())
    rows = sums(100, seed=1)
    replay = "replay:" + write_rows(tmp_path / "rows.jsonl", rows)
    with in_process(replay, replay, bundle=str(tmp_path / "bundle")) as gateway:
        reports = [ask(gateway.client, messages=row.messages).veroic for row in rows]
    arguments = ["decide", str(tmp_path / "bundle"), str(tmp_path / "rows.jsonl")]
    decided = [json.loads(line) for line in CliRunner().invoke(app, arguments).stdout.splitlines()]
    assert [report["risk"] for report in reports] == [line["risk"] for line in decided]
    assert all(report["calibrated"] for report in reports)


def test_paid_signals_are_bought_within_their_cap_and_reported(tmp_path):
    bundle = write_bundle(tmp_path / "bundle", sums(600, paid=True))
    rows = sums(200, seed=1, paid=True)
    replay = "replay:" + write_rows(tmp_path / "rows.jsonl", rows)
    with in_process(replay, replay, verifier=replay, bundle=str(tmp_path / "bundle")) as gateway:
        reports = [ask(gateway.client, messages=row.messages).veroic for row in rows]
        tokens = gateway.status()["tokens"]
    bought = [report for report in reports if len(report["tokens"].keys() - {"enhanced"}) > 1]
    assert 0 < len(bought) <= 0.15 * len(rows) + 10
    assert bundle.paid_signals
    for name in bundle.paid_signals:
        assert all((name in it["signals"]) == (name in it["tokens"]) for it in bought)
        used = (it["tokens"].get(name, {}).values() for it in bought)
        assert tokens.get(name, 0) == sum(map(sum, used))


def test_samples_are_drawn_one_at_a_time_and_a_failure_ends_them(tmp_path, small, large):
    # Each sample says little, and the price is close, so that more than one is wanted.
    urns = Layer(np.zeros((1, 8)), np.log([60, 60, 40, 40, 40, 40, 60, 60]))
    inquiry = Inquiry((Source("self_consistency", 4, (0.5,), urns),), 3)
    bundle = structs.replace(Bundle.prior(), inquiry=inquiry)
    request, draft = {"messages": [{"role": "user", "content": "Who?"}]}, Draft("Ada Lovelace.")
    worth = assess(
        Decider(bundle), Stream(), SignalSet(SignalSettings()).measure(request, draft)
    ).worth
    pricing = structs.replace(bundle.pricing, frozen=worth)
    save_bundle(structs.replace(bundle, pricing=pricing), str(tmp_path / "bundle"))
    texts = (draft.text, draft.text, "Nobody knows.")
    small.script(*(Reply(text, logprobs=None) for text in texts), Reply(status=500))
    with in_process(small, large, bundle=str(tmp_path / "bundle"), spend=1) as gateway:
        report = ask(gateway.client, **request).veroic
    assert [call.body["seed"] - SAMPLE_SEED for call in small.calls[1:]] == [0, 1, 2]
    assert report["signals"]["self_consistency"] == 0.5
    assert report["tokens"]["self_consistency"]["prompt_tokens"] == 2 * PROMPT_TOKENS


def test_no_samples_are_bought_for_a_draft_without_text(tmp_path, small, large):
    config = load_config("paper")
    save_bundle(fit(from_rows(sums(paid=True), config), config).bundle, str(tmp_path / "all"))
    with in_process(small, large, verifier=large.url, bundle=str(tmp_path / "all")) as gateway:
        assert "self_consistency" in ask(gateway.client, "good").veroic["tokens"]
        small.script(Reply(""))
        assert ask(gateway.client, "good").veroic["tokens"].keys() <= {"default", "enhanced"}


def test_promote_and_rollback_survive_a_restart_and_make_no_credit(tmp_path, small, large):
    good = write_bundle(tmp_path / "good", sums())
    write_bundle(tmp_path / "other", sums(), models={"default": "another-model"})
    state = str(tmp_path / "state")

    def served():
        return ask(gateway.client, "good", extra_body={"veroic": {"escalate": False}}).veroic

    with in_process(small, large, state=state, budget=0) as gateway:
        prior = ask(gateway.client, "bad").veroic["bundle"]
        assert gateway.command("promote", tmp_path / "good").returncode == 0
        assert "another-model" in gateway.command("promote", tmp_path / "other").stderr
        files = {"files": dict.fromkeys(good.to_files(), "AAAA")}
        assert gateway.request("POST", "/v1/admin/promote", json=files).status_code == 400
        assert (served()["bundle"], gateway.status()["credits"]) == (good.id, 9)
    shutil.rmtree(tmp_path / "good")
    with in_process(small, large, state=state, budget=0) as gateway:
        assert (served()["bundle"], gateway.status()["credits"]) == (good.id, 9)
        assert gateway.command("rollback").returncode == 0
        assert (served()["bundle"], served()["calibrated"]) == (prior, False)
        assert "no earlier bundle" in gateway.command("rollback").stderr


def test_a_set_budget_stands_until_the_configured_one_changes(tmp_path, small, large):
    shutil.copytree(
        Path(__file__).parents[1] / "coordinator/stored/v1", tmp_path, dirs_exist_ok=True
    )
    for configured, served in ((0.05, 0.2), (0.1, 0.1)):
        with in_process(small, large, state=str(tmp_path), budget=configured) as gateway:
            assert (gateway.status()["budget"], gateway.status()["route"]) == (served, "default")


def test_drift_from_the_bundle_is_reported(tmp_path, small, large):
    write_bundle(tmp_path, sums())
    with in_process(small, large, bundle=str(tmp_path)) as gateway:

        def drifted():
            at_once(lambda _: ask(gateway.client, "bad"), range(16))
            return [each["signal"] for each in gateway.status()["drift"]]

        assert not drifted()
        assert "finished" in wait_until(drifted)

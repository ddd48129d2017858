"""`spend` and `limit`, measured at a large model that bills what it reads and writes."""

import asyncio
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from tests.support.bundles import sums
from tests.support.drafts import BAD, GOOD
from tests.support.gateway import ADMIN_KEY
from tests.support.in_process import in_process
from tests.support.upstream import Reply
from veroic import ApiError, Veroic
from veroic.cascade import models
from veroic.control.bundle import save_bundle
from veroic.coordinator import health
from veroic.coordinator.sync_protocol import Bid, new_hold_key
from veroic.errors import VeroicError
from veroic.training.config import load_config
from veroic.training.dataset import from_rows
from veroic.training.fit import fit

PRICE = {"input": 2, "output": 10, "cached_input": 0.5}
TESTS = Path(__file__).parents[1]


class Billing:
    """An upstream's replies, with a token for every four characters of the prompt."""

    def __init__(self, answer_tokens=20, delay=0):
        self.answer_tokens, self.delay, self.bills = answer_tokens, delay, []

    def __call__(self, body):
        prompt = max(sum(len(each["content"]) for each in body["messages"]) // 4, 1)
        bound = body.get("max_tokens") or body.get("max_completion_tokens") or self.answer_tokens
        answer = min(self.answer_tokens, bound)
        self.bills.append(cost(prompt, answer))
        usage = {"prompt_tokens": prompt, "completion_tokens": answer}
        ending = "length" if answer < self.answer_tokens else "stop"
        return whole(self.text(body), usage, ending, delay=self.delay)

    def text(self, body):
        return "The answer is 4."


class Drafting(Billing):
    def text(self, body):
        return "" if body["messages"][-1]["content"].startswith("bad") else GOOD.text


def whole(text, usage, finish_reason="stop", **options):
    choice = {"index": 0, "message": {"content": text}, "finish_reason": finish_reason}
    return Reply(raw=[json.dumps({"choices": [choice], "usage": usage}).encode()], **options)


def cost(prompt, answer):
    return (prompt * PRICE["input"] + answer * PRICE["output"]) / 1e6


def ask(text, num_tokens=1, **fields):
    return {"messages": [{"role": "user", "content": text.ljust(4 * num_tokens)}], **fields}


@pytest.fixture
def settings(small, large, tmp_path):
    small.reply = Drafting()
    return {
        "default": small.url,
        "enhanced": {"source": large.url, "price": PRICE},
        "aliases": {"big": "enhanced"},
        "state": str(tmp_path / "state"),
    }


async def answers(veroic, requests, **options):
    async def one(request):
        with suppress(ApiError):
            return await veroic.chat(request, **options)

    return await asyncio.gather(*map(one, requests))


@pytest.mark.parametrize(
    "traffic",
    [
        [("bad", 20_000) if at % 20 == 19 else ("good", 50) for at in range(200)],
        [("good", 1)] * 400 + [("bad", 100_000)] * 20,
    ],
    ids=["every 20th prompt is long", "tiny requests come first"],
)
def test_long_prompts_cannot_take_the_bill(small, large, traffic):
    small.reply, large.reply = Drafting(), Billing()
    with in_process(small, {"source": large.url, "price": PRICE}, budget=0.05) as gateway:
        for text, num_tokens in traffic:
            gateway.http.post("/v1/chat/completions", json=ask(text, num_tokens)).raise_for_status()
    all_large = sum(cost(num_tokens, 20) for _, num_tokens in traffic)
    assert 0 < sum(large.reply.bills) <= 0.1 * all_large + 10 * cost(1000, 250)


async def test_a_reply_counts_cached_input_and_reasoning(settings, large):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 145}
    large.reply = whole("4", usage | {"prompt_tokens_details": {"cached_tokens": 80}})
    async with Veroic(**settings) as veroic:
        costs = (await veroic.chat(ask("bad", 100)))["veroic"]["cost"]
    assert costs["enhanced"] == pytest.approx((20 * 2 + 80 * 0.5 + 45 * 10) / 1e6)
    assert costs["total"] == pytest.approx(costs["enhanced"] + cost(100, 20) / 10)


@pytest.mark.parametrize("route", ["escalation", "alias", "shadow"])
async def test_processes_that_share_a_folder_never_pass_the_limit(settings, large, route):
    large.reply = Billing(answer_tokens=30_000, delay=0.02)
    settings |= {"limit": "2/month", "budget": 1, "shadow": route == "shadow" and "enhanced"}
    model = "big" if route == "alias" else "veroic"
    requests = [ask("bad", size, model=model) for size in (200, 100_000, 200, 5000) * 3]
    for _ in range(2):
        async with Veroic(**settings) as first, Veroic(**settings) as second:
            replies = await asyncio.gather(answers(first, requests), answers(second, requests))
        (Path(settings["state"]) / "ledger.json").write_text("{")
    assert 0.2 < sum(large.reply.bills) <= 2
    assert route == "alias" or all(replies[0])


async def test_past_a_tenants_limit_drafts_are_served_and_others_go_on(settings, large, tmp_path):
    large.reply, keys = Billing(answer_tokens=500), tmp_path / "keys.yaml"
    keys.write_text("tenants: {a: {key: key-a, limit: 0.02/day}, b: key-b}")
    async with Veroic(**settings, keys_file=str(keys)) as veroic:
        with pytest.raises(ApiError, match="day's spending limit") as refusal:
            for _ in range(10):
                await veroic.chat(ask("hi", model="big"), tenant="a")
        assert (refusal.value.status, refusal.value.code) == (429, "limit_reached")
        assert 0.018 < sum(large.reply.bills) <= 0.02
        assert (await veroic.chat(ask("bad"), tenant="a"))["veroic"]["route"] == "default"
        assert (await veroic.chat(ask("bad"), tenant="b"))["veroic"]["route"] == "enhanced"


@pytest.mark.parametrize(
    "refusal",
    [
        "This model's maximum context length is 32768 tokens. However, you requested 65536.",
        "max_tokens is too large: 65536. This model supports at most 32768 completion tokens.",
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    ],
)
async def test_ample_money_cuts_no_answer_and_a_refused_bound_is_learned(settings, large, refusal):
    billing = Billing(answer_tokens=30_000)
    large.reply = lambda body: (
        Reply(status=400, error=refusal) if "max_tokens" in body else billing(body)
    )
    async with Veroic(**settings, limit="500/month") as veroic:
        for _ in range(3):
            reply = await veroic.chat(ask("hi", model="big"))
            assert reply["choices"][0]["finish_reason"] == "stop"
    assert len(large.calls) == 4


async def test_a_call_with_no_end_or_no_usage_is_not_free(settings, large):
    large.script(whole("The answer is 4.", None), Reply(delay=30))
    async with Veroic(**settings, limit="1/month") as veroic:
        reply = await veroic.chat(ask("hi", 100, model="big"))
        assert reply["veroic"]["cost"]["enhanced"] > cost(100, 0)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(veroic.chat(ask("hi", model="big")), 0.5)
        await asyncio.to_thread(large.wait_until, lambda: large.cancelled)
        used = (await veroic.status())["limit"]["used"]
    assert used >= cost(101, large.calls[1].body["max_tokens"])


async def test_every_call_of_an_effort_engine_is_within_the_limit(settings, small):
    small.reply = Billing(answer_tokens=3000)
    settings |= {"default": settings["enhanced"] | {"source": small.url}}
    async with Veroic(**settings | {"enhanced": "effort:refine"}, limit="0.2/day") as veroic:
        for _ in range(6):
            await answers(veroic, [ask("hi", model="big")])
    assert 0.15 < sum(small.reply.bills) <= 0.2


async def test_paid_signals_are_within_the_limit(settings, small, large, tmp_path):
    config, bundle = load_config("paper"), str(tmp_path / "bundle")
    save_bundle(fit(from_rows(sums(paid=True), config), config).bundle, bundle)
    settings |= {"default": {"source": small.url, "price": PRICE}, "bundle": bundle}
    settings["verifier"] = settings["enhanced"]
    large.reply, request = Billing(), ask("good", 200)
    async with Veroic(**settings, budget=1, limit="0.02/day") as veroic:
        reports = [(await veroic.chat(request))["veroic"] for _ in range(40)]
    signals = sum(small.reply.bills) - len(reports) * cost(200, 20)
    assert "self_consistency" in reports[0]["tokens"]
    assert not {"self_consistency", "verifier"} & reports[-1]["tokens"].keys()
    assert signals > cost(200, 20)
    assert signals + sum(large.reply.bills) <= 0.02


def test_what_is_earned_follows_the_large_models_answers_and_not_the_drafts(small, large):
    small.reply, large.reply = Drafting(answer_tokens=1000), Billing(answer_tokens=10)
    with in_process(small, {"source": large.url, "price": PRICE}, spend=0.2, burst=1) as gateway:
        for _ in range(200):
            gateway.http.post("/v1/chat/completions", json=ask("bad", 500)).raise_for_status()
    allowed = 0.2 * 200 * cost(500, 10)
    assert 0.9 * allowed <= sum(large.reply.bills) <= allowed + cost(1000, 250)


def test_set_is_stored_and_binds_forced_routes_and_the_pool(small, large, tmp_path):
    engines, state = (small, {"source": large.url, "price": PRICE}), str(tmp_path)
    admin = {"authorization": f"Bearer {ADMIN_KEY}"}
    change = {"spend": 0.3, "limit": "0/Day", "route": "enhanced"}
    with in_process(*engines, state=state) as gateway:
        assert gateway.http.post("/v1/admin/set", json={"limit": "5"}, headers=admin).is_error
        gateway.http.post("/v1/admin/set", json=change, headers=admin).raise_for_status()
    with in_process(*engines, state=state) as gateway:
        status = gateway.status()
        reply = gateway.http.post("/v1/chat/completions", json=ask("hi")).json()
        pool = gateway.http.post(
            "/pools/enhanced/v1/chat/completions", json=ask("hi"), headers=admin
        )
    assert (status["budget"], status["spend"]) == (1, 0.3)
    assert (reply["veroic"]["route"], reply["veroic"]["reason"]) == ("default", "limit_reached")
    assert (pool.status_code, large.calls) == (429, [])


def test_a_limit_needs_a_price(small, large):
    with pytest.raises(VeroicError, match="needs its price"):
        Veroic(default=small.url, enhanced=large.url, limit="5/day")


def test_the_first_released_folder_and_bundle_serve_under_spend(settings, small, large):
    shutil.copytree(TESTS / "coordinator" / "stored" / "v1", settings["state"])
    small.reply, large.reply = BAD, Billing()
    bundle = TESTS / "control" / "bundle-v1"
    models = json.loads((bundle / "bundle.json").read_text())["models"]
    settings["default"] = {"source": small.url, "model": models["default"]}
    settings["enhanced"]["model"] = models["enhanced"]
    with in_process(**settings, bundle=str(bundle), spend=0.1) as gateway:
        before = gateway.status()["requests"]
        admin = {"authorization": f"Bearer {ADMIN_KEY}"}
        gateway.http.post("/v1/admin/set", json={"route": "auto"}, headers=admin)
        for _ in range(40):
            gateway.http.post("/v1/chat/completions", json=ask("bad", 37))
    assert before > 0
    assert 0 < sum(large.reply.bills) <= 0.1 * 40 * cost(37, 20) + 10 * cost(1000, 250)


@pytest.mark.parametrize(
    "refusal",
    [
        "min_tokens must be less than or equal to max_tokens=900, got 5000.",
        "`max_tokens` must be greater than `thinking.budget_tokens`.",
    ],
)
async def test_a_bound_that_is_too_short_for_the_request_is_never_dropped(settings, large, refusal):
    large.reply = Reply(status=400, error=refusal)
    async with Veroic(**settings, limit="0.01/day") as veroic:
        assert await answers(veroic, [ask("hi", model="big")]) == [None]
    assert len(large.calls) == 1


@pytest.mark.parametrize("field", ["max_completion_tokens", "n_predict"])
async def test_a_bound_that_the_server_ignores_cannot_pass_the_limit(settings, large, field):
    billing = Billing(answer_tokens=30_000)
    large.reply = lambda body: billing(body | {field: None})
    async with Veroic(**settings, limit="0.01/day") as veroic:
        reply = await veroic.chat(ask("hi", model="big", **{field: 50}))
    assert reply["usage"]["completion_tokens"] == 50
    assert sum(billing.bills) <= 0.01


@pytest.mark.parametrize("stream", [False, True])
def test_a_wait_for_held_money_is_not_the_models_time(small, large, monkeypatch, stream):
    monkeypatch.setattr(models, "PATIENCE_SECONDS", 2.0)
    monkeypatch.setattr(health, "FIRST_PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(health, "BLIP_SECONDS", 0)
    engines = small, {"source": large.url, "price": PRICE}
    options = {"aliases": {"big": "enhanced"}, "timeouts": {"enhanced_seconds": 1}}
    with in_process(*engines, limit="1/month", **options) as gateway, ThreadPoolExecutor() as pool:
        coordinator, request = gateway.budget.budget, ask("hi", model="big", stream=stream)
        key = new_hold_key(*coordinator._replicas_seen)
        asyncio.run(coordinator.hold(key, "default", Bid(0.1, 1, 1)))
        send = partial(gateway.http.post, "/v1/chat/completions", json=request)

        refused = [pool.submit(send) for _ in range(3)]
        while not all(each.done() for each in refused):
            assert gateway.status()["pools"]["enhanced"]["failure"] is None
            time.sleep(0.05)
        for reply in (each.result() for each in refused):
            assert (reply.status_code, reply.json()["error"]["code"]) == (429, "limit_reached")
        assert not large.calls

        # The model has its whole time once the money is there, and no more.
        monkeypatch.setattr(models, "PATIENCE_SECONDS", 30.0)
        large.script(Reply(), Reply(delay=30))
        late = [pool.submit(send) for _ in range(2)]
        time.sleep(1.2)
        coordinator._spending.pay(key, "default", 0.0)
        assert sorted(each.result().status_code for each in late) == [200, 504]


def test_the_status_shows_what_is_open_and_a_dead_replicas_money_is_not_waited_for(small, large):
    engines, large.reply = (small, {"source": large.url, "price": PRICE}), Reply(delay=1)
    with (
        in_process(*engines, limit="1/month", aliases={"big": "enhanced"}) as gateway,
        ThreadPoolExecutor() as pool,
    ):
        send = partial(gateway.http.post, "/v1/chat/completions", json=ask("hi", model="big"))
        reply = pool.submit(send)
        large.wait_until(lambda: large.calls)
        status = gateway.status()
        assert status["open"] == {"requests": 1, "enhanced_calls": 1}
        assert status["limit"]["reserved"] > 0
        reply.result().raise_for_status()

        coordinator, key = gateway.budget.budget, new_hold_key("dead")
        assert asyncio.run(coordinator.hold(key, "default", Bid(0.1, 1, 1))) > 0.99
        status = gateway.status()
        assert status["open"] == {"requests": 0, "enhanced_calls": 0}
        assert (status["limit"]["reserved"], status["limit"]["is_reached"]) == (0, True)
        assert "renewed at" in send().json()["error"]["message"]

        coordinator._spending.pay(key, "default", 0.0)  # It was only cut off for a while.
        send().raise_for_status()

"""Money, from the servers' token counts to the status and the page."""

import re

import pytest
from playwright.sync_api import expect

from tests.api.dashboard.pages import KEYS, card, next_poll, send, tile
from tests.support.gateway import ADMIN_KEY, wait_until
from tests.support.upstream import PROMPT_TOKENS

DRAFT = (PROMPT_TOKENS + 4 * 4) / 10
CUT_DRAFT = (PROMPT_TOKENS + 4 * 5) / 10
LARGE = PROMPT_TOKENS + 4 * 4
"""In the large model's input tokens."""


@pytest.fixture
def priced(large):
    """An input token costs 0.001."""
    return {"source": large.url, "price": {"input": 1000, "output": 4000}}


def test_with_no_price_costs_are_in_tokens_and_drafts_count(start, visit):
    gateway = start()
    send(gateway, "Easy", 9)
    send(gateway, "Hard")
    page = visit(gateway)

    spent = 9 * DRAFT + CUT_DRAFT + LARGE
    expect(tile(page, "Spent")).to_have_text(f"{spent:.3g} tokens")
    expect(tile(page, "Saved")).to_have_text(f"{1 - spent / (10 * LARGE):.1%}")
    expect(tile(page, "Spend")).to_have_text("10.0%")
    expect(card(page, "Money")).to_contain_text("No price is set")
    expect(card(page, "Money")).to_contain_text("on a cap of 10%")
    expect(card(page, "Money")).not_to_contain_text("Limit")


def test_a_cascade_that_costs_more_than_the_large_model_says_so(start, visit, priced):
    gateway = start(priced, budget=1)
    send(gateway, "Hard")
    page = visit(gateway)
    expect(tile(page, "Spent")).to_have_text(f"{(CUT_DRAFT + LARGE) / 1000:.3g}")
    expect(tile(page, "Saved")).to_have_text(f"{-CUT_DRAFT / LARGE:.1%}")
    expect(card(page, "Money")).to_contain_text("more than the all-large bill")


def test_the_month_outlasts_a_restart(start, tmp_path):
    before = start(state=str(tmp_path))
    send(before, "Hard")
    month = before.status()["money"]["month"]
    assert month["spent"] == pytest.approx((CUT_DRAFT + LARGE) / 1e6)
    before.close()
    assert start(state=str(tmp_path)).status()["money"]["month"] == month


def test_a_reached_limit_is_announced_and_a_tenant_sees_no_one_elses_money(start, visit, priced):
    gateway = start(priced, env=KEYS, budget=1, limit="2/day")
    send(gateway, "Hard", 1, "search-key", max_tokens=5)
    page = visit(gateway, ADMIN_KEY)
    expect(tile(page, "Limit left today")).to_have_text(f"{2 - LARGE / 1000:.2f}")
    notice = page.get_by_text("The gateway's limit for today is reached.")
    expect(notice).to_be_hidden()

    gateway.request("POST", "/v1/admin/set", json={"limit": "0.01/day"}).raise_for_status()
    wait_until(lambda: gateway.status()["limit"]["is_reached"])
    next_poll(page)
    expect(notice).to_be_visible()
    expect(tile(page, "Limit left today")).to_have_text("0")
    page.get_by_role("button", name="support").click()
    expect(tile(page, "Spent")).to_have_text("0")
    expect(notice).to_be_visible()
    assert not re.search("NaN|undefined|null|∞", page.inner_text("body"))

    own = gateway.status("support-key")
    assert own["limit"] is None and own["money"]["spent"]["total"] == 0
    assert set(own["gateway_limit"]) == {"period", "ends", "is_reached"}

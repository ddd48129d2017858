"""Figures that must add up and mean what they say, and controls as people use them."""

import re

import pytest
from playwright.sync_api import expect

from tests.api.dashboard.pages import KEYS, ask, card, next_poll, send, sign_in, tile
from tests.support.gateway import ADMIN_KEY, wait_until
from tests.support.upstream import Reply


def rows(page):
    return card(page, "Tenants").get_by_role("rowheader")


@pytest.mark.parametrize("delay", [0, 0.5])
def test_a_double_click_asks_once(start, visit, small, delay):
    small.reply = Reply(delay=delay)
    page = visit(start())
    page.get_by_role("textbox", name="Ask a question").fill("Easy")
    page.get_by_role("button", name="Ask", exact=True).dblclick(delay=100)
    expect(page.locator("#answer")).to_have_text("The answer is 4.")
    assert [call.cancelled for call in small.calls] == [False]


def test_an_empty_answer_is_named(start, visit, small):
    small.reply = Reply(text=" \n", finish_reason="length")
    gateway = start()
    gateway.request("POST", "/v1/admin/set", json={"route": "default"}).raise_for_status()
    page = visit(gateway)
    ask(page, "Easy")
    expect(page.locator("#reply .notice")).to_have_text(
        "The answer is empty. The model's finish reason is length."
    )


def test_the_totals_are_the_sum_of_the_rows(start, visit, tmp_path):
    keys = tmp_path / "keys.yaml"
    keys.write_text("tenants: {kept: first-key, gone: second-key, idle: third-key}")
    gateway = start(keys_file=str(keys))
    send(gateway, "Easy", 2, "first-key")
    send(gateway, "Easy", 3, "second-key")
    keys.write_text("tenants: {kept: first-key}")
    wait_until(lambda: "gone" not in gateway.status()["tenants"])

    page = visit(gateway, ADMIN_KEY)
    expect(rows(page)).to_have_text(["kept", "gone (removed)"])
    expect(page.get_by_role("row", name="gone (removed) 3 ")).to_be_visible()
    expect(tile(page, "Requests")).to_have_text("5")
    expect(tile(page, "Credits")).to_have_text("10.0")
    price = gateway.status("first-key")["price"]
    expect(tile(page, "Price")).to_have_text(f"{price:.2f}")
    assert gateway.status()["price"] == price

    ask(page, "Easy")
    expect(page.locator("#answer")).to_be_visible()
    next_poll(page)
    expect(rows(page)).to_have_text(["admin", "kept", "gone (removed)"])
    expect(tile(page, "Credits")).to_have_text("20.0")
    page.get_by_role("button", name="gone").click()
    expect(tile(page, "Requests")).to_have_text("3")
    assert not re.search("NaN|undefined|null|∞", page.inner_text("body"))


def test_the_rate_tile_counts_only_decisions_under_todays_budget(start, visit):
    gateway = start(budget=1)
    send(gateway, "Hard", 4)
    page = visit(gateway)
    expect(tile(page, "Escalation rate")).to_have_text("100.0%")

    gateway.request("POST", "/v1/admin/set", json={"budget": 0.1}).raise_for_status()
    send(gateway, "Easy", 6)
    next_poll(page)
    expect(page.locator("#tiles")).to_contain_text("0 of the last 6 escalated, on a budget of 10%")
    expect(tile(page, "Escalation rate")).to_have_text("0.0%")
    assert gateway.status()["escalation_rate"] == 0.4


def test_the_chart_outlasts_a_restart(start, visit, tmp_path):
    before = start(state=str(tmp_path))
    send(before, "Easy", 3)
    send(before, "Hard")
    before.close()

    page = visit(start(state=str(tmp_path)))
    expect(page.get_by_role("img", name="now 25.0%, budget 5%")).to_be_visible()
    expect(tile(page, "Escalation rate")).to_have_text("25.0%")


@pytest.mark.parametrize("shadow", ["default", "enhanced"])
def test_a_shadow_trial_shows_the_rate_that_it_would_have(start, visit, shadow):
    gateway = start(shadow=shadow)
    send(gateway, "Easy", 3)
    send(gateway, "Hard")
    wait_until(lambda: gateway.status()["decisions"] == 4)

    page = visit(gateway)
    expect(tile(page, "Escalation rate")).to_have_text("25.0%")
    expect(page.locator("#tiles")).to_contain_text("1 of the last 4 would have escalated")
    expect(page.get_by_role("img", name="now 25.0%, budget 5%")).to_be_visible()


def test_every_spent_credit_is_explained(start, visit, large):
    gateway = start(budget=1)
    send(gateway, "Hard", 2)
    large.script(Reply(status=500))
    send(gateway, "Hard")

    spent = visit(gateway).locator("#spent")
    expect(spent).to_contain_text("Of 3 escalations")
    expect(spent.get_by_role("listitem")).to_have_text(
        [
            "An answer from the large model2",
            "Nothing: the call failed midway1",
        ]
    )


def test_a_safe_stream_does_not_count_as_short_of_credit(start, visit):
    gateway = start(budget=0.01, burst=1)
    send(gateway, "Hard")
    send(gateway, "Easy", 3, stream=True)
    kept = visit(gateway).locator("#kept").get_by_role("listitem")
    expect(kept).to_have_text([re.compile("worth less than the budget's price3")])


def test_a_check_that_every_draft_failed_has_a_full_bar(start, visit, small):
    text = "2 + 2 = 5.\n" * 40
    small.reply = Reply(text=text, finish_reason="length", logprobs=-2.0)
    gateway = start(budget=1)
    send(gateway, "Hard", 3)

    causes = visit(gateway).locator("#causes")
    expect(causes).to_contain_text("Of 3 drafts")
    widths = [bar.get_attribute("width") for bar in causes.locator("rect").all()]
    assert len(widths) > 1
    assert set(widths) == {"100.00%"}


def test_no_share_of_changed_answers_where_most_cannot_be_compared(start, visit):
    gateway = start()
    totals = gateway.budget.budget._accounts.by_tenant["default"].totals
    totals.update({("compared",): 3, ("uncompared",): 40})
    page = visit(gateway)
    expect(page.locator("#tiles")).to_contain_text("changed 0 of 3; 40 cannot be compared")
    expect(tile(page, "Answers changed")).to_have_text("–")


def test_the_chosen_tenant_outlasts_a_reload_but_not_the_key(start, visit):
    gateway = start(env=KEYS)
    send(gateway, "Easy", 3, "search-key")
    send(gateway, "Hard", 2, "support-key")
    page = visit(gateway, ADMIN_KEY)
    picker = page.get_by_role("combobox", name="Tenant")
    picker.select_option("support")

    page.reload()
    expect(picker).to_have_value("support")
    expect(tile(page, "Requests")).to_have_text("2")
    expect(page.get_by_role("img", name="now 100.0%")).to_be_visible()

    page.get_by_role("button", name="Sign out").click()
    sign_in(page, ADMIN_KEY)
    expect(tile(page, "Requests")).to_have_text("5")


def test_a_long_name_leaves_room_for_the_table_on_a_phone(start, visit):
    name = "long" * 16
    page = visit(start(env={"VEROIC_API_KEYS": f"{name}=first-key,b=second-key"}), ADMIN_KEY)
    page.set_viewport_size({"width": 360, "height": 700})
    row = page.get_by_role("row", name=name)
    row.get_by_role("rowheader").scroll_into_view_if_needed()
    expect(row.get_by_role("cell").nth(1)).to_be_in_viewport(ratio=1)

    row.get_by_role("cell").last.scroll_into_view_if_needed()
    expect(row.get_by_role("button")).to_be_in_viewport(ratio=0.9)

"""A failing model is announced, with or without traffic, until it recovers."""

import re

import openai
import pytest
from playwright.sync_api import expect

from tests.api.dashboard.pages import KEYS, MARKUP, card, send
from tests.support.bundles import sums, write_rows
from tests.support.drafts import ask
from tests.support.gateway import ADMIN_KEY, serve, wait_until
from tests.support.upstream import Reply

SINCE = r"since \d+:\d\d:\d\d"


def expect_live(page):
    expect(page.get_by_role("status")).to_have_text("Live")
    expect(page.locator("#failures")).to_be_hidden()


@pytest.mark.parametrize("has_traffic", [False, True])
def test_stopped_servers(start, visit, small, large, has_traffic):
    gateway = start()
    page = visit(gateway)
    notices = page.locator("#failures .notice")
    expect_live(page)

    large.stop()
    send(gateway, "Hard", 2 * has_traffic)
    expect(page.get_by_role("status")).to_have_text("The large model is down")
    expect(notices).to_have_text([re.compile(rf"{SINCE}.*enhanced pool, large\.cannot reach")])
    expect(card(page, "Replicas")).to_contain_text("Enhanced poolDown, 0 replicas")

    small.stop()
    expect(page.get_by_role("status")).to_have_text("2 models are failing")
    expect(notices).to_contain_text(["The small model is down", "The large model is down"])
    expect(card(page, "Replicas")).to_contain_text("Default poolDown, 0 replicas")
    expect(page.get_by_text("No traffic yet")).to_be_hidden()

    small.start()
    large.start()
    expect_live(page)
    expect(card(page, "Replicas")).to_contain_text("Enhanced pool1 replica")


@pytest.mark.parametrize(("status", "state"), [(429, "rate-limited"), (400, "refusing requests")])
def test_only_the_admin_reads_the_servers_words(start, visit, large, status, state):
    gateway = start(env=KEYS, budget=1, breaker={"rest_seconds": 0.2})
    large.reply = Reply(status=status, error=f"Not today {MARKUP} {'x' * 100}")

    def failure_after_a_call():
        send(gateway, "Hard", key="search-key")
        return gateway.status()["pools"]["enhanced"]["failure"]

    failure = wait_until(failure_after_a_call)
    assert gateway.status("search-key")["pools"]["enhanced"]["failure"] == failure | {
        "message": None
    }
    page = visit(gateway, "search-key")
    expect(page.locator("#failures")).to_contain_text(re.compile(f"is {state}.*{SINCE}"))
    assert "Not today" not in page.content()

    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("#failures")).to_be_hidden()
    visit(gateway, ADMIN_KEY).set_viewport_size({"width": 340, "height": 700})
    expect(page.locator("#failures")).to_contain_text(f"Not today {MARKUP}")
    expect(page.locator("main img, main script")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340

    large.reply = Reply()
    wait_until(lambda: not failure_after_a_call(), 30)
    expect_live(page)


@pytest.mark.ray
class TestUnderServe:
    @pytest.fixture(scope="class")
    @staticmethod
    def gateway(tmp_path_factory):
        (row,) = sums(1)
        row.default.finish_reason = "length"
        path = tmp_path_factory.mktemp("replay") / "rows.jsonl"
        replay = f"replay:{write_rows(path, [row])}"
        with serve("--default", replay, "--enhanced", f"{replay}?delay=30") as gateway:
            gateway.messages, gateway.rows_path = row.messages, path
            yield gateway

    def test_a_hang_up_explains_its_credit(self, visit, gateway):
        with pytest.raises(openai.APITimeoutError):
            ask(gateway.client, messages=gateway.messages, timeout=3)
        spent = visit(gateway).locator("#spent")
        expect(spent).to_have_text("Of 1 escalation in allNothing: the client hung up1")

    def test_a_pool_that_loses_its_replica(self, visit, gateway, tmp_path):
        page = visit(gateway)
        expect(card(page, "Replicas")).to_contain_text("Enhanced pool1 replica")
        expect_live(page)

        away = gateway.rows_path.rename(tmp_path / "away")  # No replica can start without it.
        (replica,) = gateway.named("EnhancedPool")
        replica.kill()
        expect(page.locator("#failures")).to_contain_text(re.compile(f"large model is .*{SINCE}"))
        expect(card(page, "Replicas")).to_contain_text("Enhanced poolDown, 0 replicas")

        away.rename(gateway.rows_path)
        expect(page.get_by_role("status")).to_have_text("Live", timeout=90_000)
        expect_live(page)

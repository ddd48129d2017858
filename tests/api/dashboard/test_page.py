"""The dashboard in Chromium, against the real gateway."""

import re
from concurrent.futures import ThreadPoolExecutor

import msgspec
from playwright.sync_api import expect

from tests.api.dashboard.pages import KEYS, MARKUP, ask, card, next_poll, send, sign_in, tile
from tests.support.gateway import ADMIN_KEY, wait_until
from tests.support.upstream import PROMPT_TOKENS, Reply
from veroic.control.bundle import Bundle, save_bundle
from veroic.control.reasons import REASONS


def test_the_page_is_behind_the_key_and_holds_no_data(start):
    gateway = start(env=KEYS)
    before = gateway.http.get("/dashboard")
    send(gateway, "Easy", key="search-key")
    replies = [gateway.request("GET", "/dashboard", key) for key in ("no", "search-key", ADMIN_KEY)]

    assert [reply.status_code for reply in (before, *replies)] == [401, 401, 200, 200]
    assert {reply.text for reply in replies} == {before.text}
    assert before.headers["www-authenticate"] == "Bearer"
    assert before.headers["content-security-policy"].startswith("default-src 'none'")
    assert "unsafe" not in before.headers["content-security-policy"]


def test_with_no_traffic_then_a_first_question(start, visit):
    gateway = start()
    assert gateway.http.get("/dashboard").status_code == 200
    page = visit(gateway)

    expect(page.get_by_text("No traffic yet.")).to_be_visible()
    expect(tile(page, "Credits")).to_have_text("10.0")
    expect(tile(page, "Escalation rate")).to_have_text("–")
    expect(card(page, "Tenants")).to_be_hidden()
    expect(page.get_by_label("API key")).to_be_hidden()
    assert not re.search("NaN|undefined|null|∞", page.inner_text("body"))

    ask(page, "Hard")
    expect(page.locator("#answer")).to_have_text("The answer is 4.")
    for text in ("enhanced large", REASONS["risky"], "finished failed", "logprob_mean0.14"):
        expect(page.locator("#reply")).to_contain_text(text, ignore_case=True)
    next_poll(page)
    expect(tile(page, "Requests")).to_have_text("1")
    expect(page.get_by_text("No traffic yet.")).to_be_hidden()


def test_a_large_answer_that_fails_a_check_has_a_warning(start, visit, large):
    page = visit(start(budget=1, spend=1))
    ask(page, "Hard")
    expect(page.locator("#answer")).to_have_text("The answer is 4.")
    expect(page.locator("#reply .warning")).to_have_count(0)

    large.reply = Reply(text="47 * 86 = 4142.")
    ask(page, "Hard")
    expect(page.locator("#reply .warning")).to_contain_text("answer failed arithmetic")


def test_figures_follow_a_load_and_leave_the_viewer_alone(start, visit):
    gateway = start(budget=0.1)
    page = visit(gateway)
    question = page.get_by_role("textbox", name="Ask a question")
    question.fill("Half a quest")

    with ThreadPoolExecutor(8) as pool:
        loads = [pool.submit(send, gateway, text, 25) for text in ["Easy"] * 7 + ["Hard"]]
        while not all(load.done() for load in loads):
            next_poll(page)
            page.wait_for_timeout(100)
    next_poll(page)
    expect(tile(page, "Requests")).to_have_text("200")

    status = gateway.status()
    num_escalations = status["escalations"]
    rate = f"{num_escalations / 200:.1%}"
    tokens = status["tokens_saved"], num_escalations * (PROMPT_TOKENS + 4)
    assert num_escalations >= 10
    expect(tile(page, "Escalation rate")).to_have_text(rate)
    expect(tile(page, "Answers changed")).to_have_text("100.0%")
    expect(tile(page, "Tokens saved")).to_have_text(f"{tokens[0] / sum(tokens):.1%}")
    expect(page.get_by_role("img", name=f"now {rate}, budget 10%")).to_be_visible()
    expect(page.get_by_role("img", name="200 drafts: 12.5% are at 0.5 or more")).to_be_visible()
    expect(page.locator("#escalated")).to_have_text(
        f"{REASONS['risky'].capitalize()}{num_escalations}"
    )
    expect(page.locator("#causes li")).to_have_text(f"finished{num_escalations}")
    expect(card(page, "Latency")).to_contain_text(re.compile(r"p50([\d.]+ m?s){2}"))
    expect(card(page, "Replicas")).to_contain_text(re.compile(r"Enhanced pool1 replica, .*large"))
    expect(question).to_have_value("Half a quest")
    expect(question).to_be_focused()


def test_each_key_sees_its_own_share(start, visit):
    gateway = start(env=KEYS)
    send(gateway, "Easy", 3, "search-key")
    send(gateway, "Hard", 2, "support-key")

    page = visit(gateway, "wrong-key")
    expect(page.get_by_text("That key is not valid")).to_be_visible()
    expect(page.locator("#board")).to_be_hidden()

    sign_in(page, ADMIN_KEY)
    expect(tile(page, "Requests")).to_have_text("5")
    expect(page.get_by_role("row", name="support 2 100.0% 5%")).to_be_visible()
    page.get_by_role("button", name="support").click()
    expect(tile(page, "Requests")).to_have_text("2")
    expect(page.get_by_role("img", name="now 100.0%, budget 5%")).to_be_visible()
    send(gateway, "Easy", 1, "search-key")
    send(gateway, "Easy", 3, "support-key")
    send(gateway, "Hard", 1, "support-key")
    next_poll(page)
    expect(page.get_by_role("img", name="now 50.0%, budget 5%")).to_be_visible()
    page.get_by_role("combobox", name="Tenant").select_option("All tenants")
    expect(tile(page, "Requests")).to_have_text("10")

    page.get_by_role("button", name="Sign out").click()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0
    sign_in(page, "search-key")
    expect(tile(page, "Requests")).to_have_text("4")
    assert "support" not in page.content()
    page.reload()
    expect(page.locator("#scope")).to_contain_text("Tenant search")


def test_a_revoked_key_loses_its_figures(start, visit, tmp_path):
    keys = tmp_path / "keys.yaml"
    keys.write_text("tenants: {billing: old-key}")
    gateway = start(keys_file=str(keys))
    page = visit(gateway, "old-key")
    expect(page.locator("#scope")).to_contain_text("billing")

    keys.write_text("tenants: {billing: new-key}")
    wait_until(lambda: gateway.request("GET", "/v1/status", "old-key").status_code == 401)
    next_poll(page)
    expect(page.get_by_text("That key is not valid")).to_be_visible()
    assert "billing" not in page.content()


def test_drift_a_shadow_trial_and_a_forced_route_are_announced(start, visit, tmp_path):
    bundle = msgspec.structs.replace(Bundle.prior(), signal_stats={"finished": (0.98, 0.14)})
    save_bundle(bundle, str(tmp_path))
    gateway = start(env=KEYS, bundle=str(tmp_path), shadow="default")

    def has_drifted():
        send(gateway, "Hard", 10, "support-key")
        return gateway.status()["drift"]

    wait_until(has_drifted, 60)
    page = visit(gateway, ADMIN_KEY)
    notices = page.locator("#notices")
    expect(notices).to_contain_text("drifted for support. finished averages 0.00, against 0.98")
    num_trials = gateway.status()["shadow_escalations"]
    expect(notices).to_contain_text(f"default pool. {num_trials} requests would have escalated")

    gateway.request("POST", "/v1/admin/set", json={"route": "enhanced"}).raise_for_status()
    next_poll(page)
    expect(notices).to_contain_text("forced. Every request is answered by the enhanced pool")
    ask(page, "Easy")
    expect(page.locator("#reply")).to_contain_text("Not measured")


def test_markup_shows_as_text_and_fits_a_phone(start, visit, small, large, tmp_path):
    small.models = [MARKUP]
    small.reply = large.reply = Reply(text=MARKUP + "x" * 500)
    keys = tmp_path / "<b>keys.yaml"
    keys.write_text(f"tenants: {{__proto__: first-key, {'long' * 16}: second-key}}")
    gateway = start(keys_file=str(keys))
    keys.unlink()
    wait_until(lambda: gateway.status()["warnings"])
    page = visit(gateway, ADMIN_KEY)
    page.set_viewport_size({"width": 340, "height": 700})

    expect(card(page, "Replicas")).to_contain_text(MARKUP)
    expect(page.locator("#notices")).to_contain_text("<b>keys.yaml")
    expect(page.get_by_role("button", name="__proto__")).to_be_visible()
    ask(page, MARKUP)
    expect(page.locator("#answer")).to_have_text(MARKUP + "x" * 500)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340

    small.reply = large.reply = Reply(status=400, error=MARKUP)
    ask(page, "Easy")
    expect(page.locator("#reply .notice")).to_contain_text(MARKUP)
    expect(page.locator("main img, main script")).to_have_count(0)
    assert page.evaluate("window.ran") is None


def test_a_failover_is_shown(start, visit, small):
    small.reply = Reply(status=429)
    gateway = start(fallback="always")
    send(gateway, "Easy")
    expect(visit(gateway).get_by_text("Failover is on.").locator("..")).to_contain_text("1 request")


def test_a_lost_connection_keeps_the_last_figures_and_recovers(start, visit):
    gateway = start()
    send(gateway, "Easy")
    page = visit(gateway)
    expect(tile(page, "Requests")).to_have_text("1")

    page.context.set_offline(True)
    next_poll(page)
    expect(page.locator("#trouble")).to_contain_text("does not answer. The figures are from")
    expect(tile(page, "Requests")).to_have_text("1")

    gateway.budget.is_away = True
    page.context.set_offline(False)
    next_poll(page)
    expect(page.locator("#trouble")).to_contain_text("The Budget actor is away")

    gateway.budget.is_away = False
    next_poll(page)
    expect(page.get_by_role("status")).to_have_text("Live")
    expect(page.locator("#trouble")).to_be_hidden()


def test_a_slow_question_can_be_cancelled(start, visit, small):
    small.reply = Reply(delay=1)
    page = visit(start())
    ask(page, "Easy")
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Ask", exact=True)).to_be_enabled()
    expect(page.locator("#reply")).to_be_empty()


def test_calls_keep_the_route_prefix(start, visit):
    gateway = start()
    page = visit(gateway)
    paths = []

    def proxy(route):
        paths.append(path := route.request.url.removeprefix(f"{gateway.url}/llm"))
        route.fulfill(response=route.fetch(url=gateway.url + path))

    page.route("**/llm/**", proxy)
    page.goto(f"{gateway.url}/llm/dashboard")
    ask(page, "Easy")
    expect(page.locator("#answer")).to_have_text("The answer is 4.")
    assert {path.partition("?")[0] for path in paths} == {
        "/dashboard",
        "/v1/status",
        "/v1/decisions",
        "/v1/chat/completions",
    }
    page.unroute_all(behavior="wait")

"""The list of recent decisions."""

from playwright.sync_api import expect

from tests.api.dashboard.pages import KEYS, MARKUP, card, next_poll, send, sign_in
from tests.support.upstream import Reply


def test_a_tenant_opens_its_own_decisions(start, visit, large):
    gateway = start(env=KEYS, budget=1, spend=1)
    send(gateway, "Easy", key="support-key")
    large.script(Reply(status=500))
    body = {"messages": [{"role": "user", "content": "Hard"}]}
    headers = {"x-request-id": MARKUP}
    gateway.request("POST", "/v1/chat/completions", "search-key", json=body, headers=headers)
    page = visit(gateway, "search-key")
    rows, detail = card(page, "Recent decisions").locator("tbody tr"), page.locator("#decision")
    expect(rows).to_contain_text(["enhanced_failed"])
    expect(rows).to_have_count(1)

    send(gateway, "Hard", key="search-key")
    page.mouse.move(0, 0)
    next_poll(page)
    expect(rows).to_contain_text(["risky", "enhanced_failed"])
    rows.last.get_by_role("button").click()
    for text in MARKUP, "HTTP 502", "Worth", "The draft's checks":
        expect(detail).to_contain_text(text)

    page.get_by_role("button", name="Sign out").click()
    sign_in(page, "support-key")
    expect(rows).to_contain_text(["support"])
    expect(detail).to_be_empty()
    page.get_by_label("Completion id or request id").fill(MARKUP)
    page.get_by_role("button", name="Explain").click()
    expect(detail).to_contain_text("No recent request has that id")

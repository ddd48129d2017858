"""What a viewer does on the dashboard, and the traffic that it shows."""

KEYS = {"VEROIC_API_KEYS": "search=search-key,support=support-key"}
MARKUP = '<img src="/ran" onerror="window.ran = 1"><script>window.ran = 1</script>'


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Sign in").click()


def next_poll(page):
    page.clock.fast_forward(2000)


def ask(page, question):
    page.get_by_role("textbox", name="Ask a question").fill(question)
    page.get_by_role("button", name="Ask", exact=True).click()


def send(gateway, question, count=1, key="unused", **fields):
    body = {"model": "veroic", "messages": [{"role": "user", "content": question}], **fields}
    for _ in range(count):
        gateway.request("POST", "/v1/chat/completions", key, json=body).raise_for_status()


def tile(page, name):
    return page.locator("dl > div", has=page.get_by_text(name, exact=True)).locator("dd").first


def card(page, name):
    return page.get_by_role("region", name=name)

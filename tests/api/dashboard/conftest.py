"""Chromium, and the real gateway for it to visit."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.dashboard.pages import sign_in
from tests.support.gateway import wait_until
from tests.support.in_process import in_process
from tests.support.upstream import Reply

CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome")
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def draft(body):
    if body["messages"][-1]["content"] == "Hard":
        return Reply(text="The answer is 5, as", finish_reason="length", logprobs=-2.0)
    return Reply(text="The answer is 4.", logprobs=-0.001)


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
    if executable is None:
        pytest.skip(f"none of {', '.join(CHROMIUM_NAMES)} is on PATH")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)


@pytest.fixture(autouse=True)
def replies(small, large):
    small.reply, large.reply = draft, Reply(text="The answer is 4.")


@pytest.fixture
def start(small, large):
    """A gateway is started from a thread, as Playwright holds this one's event loop."""
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:

        def start(enhanced=large, **settings):
            own = stack.enter_context(ExitStack())
            gateway = pool.submit(
                own.enter_context, in_process(small, enhanced, **settings)
            ).result()
            gateway.close = own.close
            wait_until(gateway.is_healthy)
            return gateway

        yield start


@pytest.fixture
def visit(browser, start):
    """Every visit also shows that the page is free of faults, and asks only its own origin."""
    page, urls, faults, origins = browser.new_page(), [], [], set()
    page.on("request", lambda request: urls.append(request.url))
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.clock.install()

    def visit(gateway, key=None):
        origins.add(f"{gateway.url}/")
        page.goto(f"{gateway.url}/dashboard")
        if key:
            sign_in(page, key)
        return page

    yield visit
    page.close()
    assert [url for url in urls if not url.startswith(tuple(origins)) or "key" in url] == []
    assert [fault for fault in faults if "Failed to load resource" not in str(fault)] == []

"""`GET /dashboard`: one page with no data, which fetches `/v1/status` with the viewer's key."""

import base64
import hashlib
import html
import json
from functools import cache
from importlib.resources import files
from string import Template

from fastapi import Response
from fastapi.responses import HTMLResponse

from veroic.api.access import RawHeaders, authenticate
from veroic.api.errors import error_headers
from veroic.control.reasons import REASONS
from veroic.coordinator.client import CoordinatorClient
from veroic.engines.protocol import ApiError

_SCRIPTS = (
    "dom",
    "format",
    "api",
    "charts",
    "notices",
    "money",
    "panels",
    "ask",
    "decisions",
    "main",
)


def dashboard_page(coordinator: CoordinatorClient, request_headers: RawHeaders) -> Response:
    """A browser cannot send a key as it opens a page, so the refusal is the page, which asks."""
    page, headers = _assemble()
    try:
        authenticate(coordinator, request_headers)
    except ApiError as refusal:
        return HTMLResponse(page, refusal.status, headers | error_headers(refusal))
    return HTMLResponse(page, headers=headers)


@cache
def _assemble() -> tuple[str, dict[str, str]]:
    style = _read("page.css")
    script = "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    page = Template(_read("page.html")).substitute(
        style=style, script=script, reasons=html.escape(json.dumps(REASONS))
    )
    policy = [
        "default-src 'none'",
        f"script-src {_hash_source(script)}",
        f"style-src {_hash_source(style)}",
        "connect-src 'self'",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
    ]
    return page, {
        "content-security-policy": "; ".join(policy),
        "cache-control": "no-store",
        "referrer-policy": "no-referrer",
        "x-content-type-options": "nosniff",
    }


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

"""Who may call the gateway from a browser, and where a browser is sent."""

import json

import pytest

from tests.support.in_process import in_process
from veroic.config import GatewaySettings
from veroic.errors import VeroicError

CHAT = json.dumps({"model": "veroic", "messages": [{"role": "user", "content": "good"}]})
SITE = "https://app.test"


def chat(gateway, **headers):
    headers["content-type"] = "text/plain"
    return gateway.http.post("/v1/chat/completions", content=CHAT, headers=headers)


def test_with_no_keys_other_sites_are_refused(small, large):
    with in_process(small, large, allowed_hosts=["Tunnel.test:443"]) as gateway:
        for origin in (SITE, "null", "http://127.0.0.1:3000", gateway.url + ".app.test"):
            assert "allowed_origins" in chat(gateway, origin=origin).json()["error"]["message"]
        for host in ("app.test:8000", "localhost.app.test", "127.0.0.1.app.test", "["):
            assert chat(gateway, host=host, origin=f"http://{host}").status_code == 403
            assert gateway.http.get("/v1/status", headers={"host": host}).status_code == 403
        assert not small.calls
        for host in ("localhost:9", "[::1]:8000", "a.localhost", "host.docker.internal:8000"):
            assert chat(gateway, host=host, origin=f"http://{host}").status_code == 200
        assert chat(gateway, host="tunnel.test", origin="https://tunnel.test").status_code == 200


@pytest.mark.parametrize("env", [{}, {"VEROIC_API_KEY": "key"}])
def test_an_allowed_origin_gets_cors(small, large, env):
    asks = {
        "origin": SITE,
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization,x-stainless-os",
    }
    with in_process(small, large, env=env, allowed_origins=["https://App.test:443/"]) as gateway:
        preflight = gateway.http.options("/v1/chat/completions", headers=asks)
        reply = chat(gateway, origin=SITE, authorization="Bearer key")
        for each in (preflight, reply):
            assert (each.status_code, each.headers["access-control-allow-origin"]) == (200, SITE)
        assert "x-veroic-route" in reply.headers["access-control-expose-headers"]
        other = chat(gateway, origin="https://b.test", host="c.test", authorization="Bearer key")
        assert other.status_code == (200 if env else 403)
        assert "access-control-allow-origin" not in other.headers


@pytest.mark.parametrize(
    "args",
    [
        {"allowed_origins": ["app.test"]},
        {"allowed_origins": [SITE + "/page"]},
        {"allowed_hosts": [SITE]},
    ],
)
def test_a_setting_that_could_never_match_is_refused(args):
    with pytest.raises(VeroicError, match="allowed_"):
        GatewaySettings.parse(args, origin="args")


def test_the_root_leads_to_the_dashboard(small, large):
    with in_process(small, large) as gateway:
        for path in ("/", "/dashboard/"):
            page = gateway.http.get(path, follow_redirects=True)
            assert (page.status_code, page.url.path) == (200, "/dashboard")

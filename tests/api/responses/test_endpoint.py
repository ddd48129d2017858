"""What the one endpoint does for every API."""

import gzip
import json

import pytest

from tests.api.responses.conftest import MAX_BODY_BYTES
from tests.support.drafts import GOOD, QUESTION, stream, text_of
from tests.support.gateway import ADMIN_KEY
from tests.support.upstream import Reply
from veroic.api import event_stream
from veroic.api.protocols import PROTOCOLS
from veroic.engines.protocol import ApiError


@pytest.fixture(params=[it.path for it in PROTOCOLS if not it.path.endswith("count_tokens")])
def api(request, gateway, small):
    """Posts bytes, and has a valid body."""

    def post(content, **headers):
        return gateway.http.post(gateway.url + request.param, content=content, headers=headers)

    field = "input" if request.param.endswith("responses") else "messages"
    post.body = {"model": "veroic", field: QUESTION, "max_tokens": 99}
    return post


@pytest.fixture
def quick_keep_alives(monkeypatch):
    monkeypatch.setattr(event_stream, "KEEP_ALIVE_SECONDS", 0.02)


def test_a_gzip_body_is_read_within_the_limit(api):
    def post(content):
        return api(content, **{"content-encoding": "gzip"})

    packed = gzip.compress(json.dumps(api.body).encode())
    assert GOOD.text in post(packed).text
    assert post(gzip.compress(b" " * MAX_BODY_BYTES + b"{}")).status_code == 413
    for damaged in (packed[:-9], packed + b"x", b"{}"):
        assert "gzip" in post(damaged).json()["error"]["message"]


def test_size_and_nesting(api):
    assert api(json.dumps(api.body | {"x": [0] * 250_001})).status_code == 413
    assert "nested" in api(json.dumps(api.body)[:-1] + ',"x":' + "[" * 101 + "]" * 101 + "}").text


def test_a_held_stream_is_kept_alive(api, small, quick_keep_alives):
    small.reply = Reply(text=GOOD.text, delay=0.3)
    text = api(json.dumps(api.body | {"stream": True})).text
    before = text[: text.index(GOOD.text)]
    assert before.count("keep-alive") + before.count("event: ping") > 1
    assert '"route":"default"' in text


def test_a_failure_has_its_status_until_a_keep_alive(api, small, monkeypatch):
    body = json.dumps(api.body | {"stream": True, "model": "small"})
    small.reply = Reply(status=400, error="No such thing.", delay=0.1)
    assert api(body).status_code == 400
    monkeypatch.setattr(event_stream, "KEEP_ALIVE_SECONDS", 0.02)
    late = api(body)
    assert (late.status_code, "No such thing." in late.text) == (200, True)


def test_clients_pass_over_keep_alives(gateway, responses, small, quick_keep_alives):
    small.reply = Reply(text=GOOD.text, delay=0.1)
    assert text_of(stream(gateway.client_for("unused"))) == GOOD.text
    with responses.stream(model="veroic", input="Hi") as events:
        assert events.get_final_response().output_text == GOOD.text


def test_a_key_may_come_in_either_header(gateway):
    def status(**headers):
        return gateway.http.get(f"{gateway.url}/v1/admin/bundle", headers=headers).status_code

    assert status(**{"x-api-key": ADMIN_KEY}) == 200
    assert status(**{"x-api-key": ADMIN_KEY, "authorization": "Bearer unused"}) == 200
    assert status(**{"x-api-key": "wrong"}) == 403


@pytest.mark.parametrize("protocol", PROTOCOLS, ids=lambda it: it.path)
def test_refusals_have_the_shape_of_their_api(gateway, protocol):
    shape, url = protocol.error_body(ApiError(400, "")).keys(), gateway.url + protocol.path
    refusals = {
        403: gateway.http.post(url, headers={"origin": "https://example.com"}),
        404: gateway.http.get(f"{url}/some-id"),
        405: gateway.http.get(url),
    }
    for status, refusal in refusals.items():
        assert (refusal.status_code, refusal.json().keys()) == (status, shape)

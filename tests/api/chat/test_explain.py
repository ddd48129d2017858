"""Any replica explains any request."""

from concurrent.futures import ThreadPoolExecutor

import httpx2 as httpx


def test_a_generated_request_id_is_returned_sent_upstream_and_explained(gateway, tenant, small):
    def call(method, path, **options):
        """On a new connection, so that the calls are spread over the replicas."""
        headers = {"authorization": f"Bearer {tenant.key}"}
        return httpx.request(method, gateway.url + path, headers=headers, **options)

    def ask_and_explain(is_streamed):
        body = {"messages": [{"role": "user", "content": "What is 2 + 2?"}], "stream": is_streamed}
        [id] = call("POST", "/v1/chat/completions", json=body).headers.get_list("x-request-id")
        [record] = call("GET", "/v1/decisions", params={"id": id}).json()["data"]
        assert record["status"] == 200
        return id

    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(ask_and_explain, [False, True] * 4))
    assert len(ids) == 8 and ids == {call.headers["x-request-id"] for call in small.calls}

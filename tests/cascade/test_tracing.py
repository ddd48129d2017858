"""Spans, through the real OTLP exporter to a collector on loopback."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.drafts import LARGE, ask, stream
from tests.support.in_process import in_process
from tests.support.upstream import PROMPT_TOKENS, Reply
from veroic.cascade.trail import trace_exporters

TRACE, PARENT = "a" * 32, "b" * 16
ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                server.spans += [span for scope in resource.scope_spans for span in scope.spans]
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans, server.env = [], {ENDPOINT: f"http://127.0.0.1:{server.server_port}"}
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def attributes(span):
    return {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in span.attributes}


@pytest.mark.parametrize("send", [ask, stream])
def test_spans_continue_the_clients_trace(small, large, collector, send):
    small.reply, large.reply = Reply(text="It is marzipan, as", finish_reason="length"), LARGE
    small.script(Reply(status=500, error="Bad output: marzipan"))
    with in_process(small, large, env=collector.env, budget=1, spend=1) as gateway:
        send(
            gateway.client,
            temperature=0.5,
            extra_headers={"traceparent": f"00-{TRACE}-{PARENT}-01"},
        )
    failed, draft, decision, escalation, root = collector.spans
    assert {span.trace_id.hex() for span in collector.spans} == {TRACE}
    assert [span.parent_span_id for span in collector.spans[:-1]] == [root.span_id] * 4
    assert root.parent_span_id.hex() == PARENT
    assert large.calls[0].headers["traceparent"].split("-")[2] == escalation.span_id.hex()
    assert (escalation.name, escalation.kind) == ("chat large", escalation.SPAN_KIND_CLIENT)
    assert attributes(draft).items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.provider.name", "openai"),
        ("gen_ai.request.temperature", 0.5),
        ("gen_ai.usage.input_tokens", PROMPT_TOKENS),
        ("veroic.step", "draft"),
    }
    assert attributes(failed)["error.type"] == "502"
    assert attributes(decision)["veroic.reason"] == "risky"
    assert (
        draft.end_time_unix_nano <= decision.end_time_unix_nano <= escalation.start_time_unix_nano
    )
    assert "marzipan" not in str(collector.spans)


@pytest.mark.parametrize(
    ("environment", "exporters"),
    [
        ({"OTEL_SERVICE_NAME": "x", ENDPOINT: ""}, set()),
        ({ENDPOINT: "x", "OTEL_TRACES_EXPORTER": "none"}, set()),
        ({ENDPOINT: "x", "OTEL_SDK_DISABLED": "TRUE"}, set()),
        ({"OTEL_TRACES_EXPORTER": "otlp, console"}, {"otlp", "console"}),
    ],
)
def test_the_standard_variables_choose_exporters(environment, exporters):
    assert trace_exporters(environment) == exporters


def test_nothing_is_imported_without_an_exporter(small, large):
    program = f"""
import asyncio, sys, veroic
async def main():
    async with veroic.Veroic(default={small.url!r}, enhanced={large.url!r}) as gateway:
        reply = await gateway.chat({{"messages": [{{"role": "user", "content": "Hi"}}]}})
        assert await gateway.explain(reply["veroic"]["request_id"])
asyncio.run(main())
assert "opentelemetry" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)

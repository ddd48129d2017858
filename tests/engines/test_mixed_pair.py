"""A tool loop that changes route between real vLLM and llama.cpp servers, on the CPU.

It needs `vllm` and `llama-server` on the PATH, and a GGUF file's path in VEROIC_TEST_GGUF.
"""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack, suppress

import httpx2 as httpx
import psutil
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.support.drafts import ask, verdict
from tests.support.gateway import free_port, wait_until
from tests.support.in_process import in_process
from veroic.serving.local_ray import kill_processes, process_trees

GGUF = os.environ.get("VEROIC_TEST_GGUF")
pytestmark = [
    pytest.mark.skipif(
        not (GGUF and shutil.which("vllm") and shutil.which("llama-server")),
        reason="needs vllm, llama-server and VEROIC_TEST_GGUF",
    ),
    pytest.mark.models,
    pytest.mark.timeout(900),
]

# SmolLM2's own template leaves out tools and calls.
TEMPLATE = """\
{% if tools %}<|im_start|>system
Tools: {% for tool in tools %}{{ tool.function | tojson }}{% endfor %}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or '' }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
CITIES = ["Paris", "Rome"]
PARAMETERS = {
    "type": "object",
    "properties": {"city": {"type": "string", "enum": CITIES}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]


def example(city):
    """A model this small calls a tool only once it has seen that done."""
    function = {"name": "weather", "arguments": json.dumps({"city": city})}
    call = {"id": f"call_{city}", "type": "function", "function": function}
    return [
        {"role": "user", "content": f"Weather in {city}?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "sunny"},
    ]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    (template := folder / "tools.jinja").write_text(TEMPLATE)
    commands = {
        "vllm": "vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --dtype float32 --enforce-eager "
        "--max-model-len 1024 --max-num-seqs 2 --kv-cache-memory-bytes 134217728 "
        f"--enable-auto-tool-choice --tool-call-parser hermes --chat-template {template}",
        "llama": f"llama-server --model {GGUF} --ctx-size 1024 --parallel 1 --threads 1 --jinja "
        f"--chat-template-file {template}",
    }
    with ExitStack() as stack:
        started = {}
        for name, command in commands.items():
            port, log = free_port(), stack.enter_context((folder / name).open("w"))
            arguments = [*command.split(), "--host", "127.0.0.1", "--port", str(port)]
            process = subprocess.Popen(arguments, stdout=log, stderr=log)
            stack.callback(stop, process)
            started[name] = process, f"http://127.0.0.1:{port}/v1"

        def is_up(name):
            process, url = started[name]
            assert process.poll() is None, (folder / name).read_text()[-3000:]
            with suppress(httpx.TransportError):
                return httpx.get(f"{url}/models").status_code == 200

        wait_until(lambda: all(map(is_up, started)), 600)
        yield {name: url for name, (_, url) in started.items()}


def stop(process):
    if process.poll() is None:
        kill_processes(process_trees([psutil.Process(process.pid)]))
    process.wait()


@pytest.fixture(scope="module", params=["vllm-llama", "llama-vllm"])
def gateway(request, servers):
    small, large = (servers[name] for name in request.param.split("-"))
    timeouts = {"default_seconds": 300, "enhanced_seconds": 300}
    with in_process(small, large, budget=1, spend=1, timeouts=timeouts) as gateway:
        yield gateway


def take_turn(gateway, messages, *, stream, escalate, **fields):
    fields |= {"tools": TOOLS, "temperature": 0, "extra_body": {"veroic": {"escalate": escalate}}}
    reply = ask(gateway.client, messages=messages, stream=stream, **fields)
    if not stream:
        return reply.choices[0].message.model_dump(), verdict(reply)
    state, chunks = ChatCompletionStreamState(), list(reply)
    for chunk in chunks:
        state.handle_chunk(chunk)
    return state.current_completion_snapshot.choices[0].message.model_dump(), verdict(chunks)


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_loop_changes_route(gateway, stream):
    messages = [{"role": "developer", "content": "Use the tool."}, *example("Rome")]
    verdicts = []
    for escalate, city in zip([False, True, False], CITIES * 2, strict=False):
        messages.append({"role": "user", "content": f"Weather in {city}?"})
        message, decided = take_turn(
            gateway,
            messages,
            stream=stream,
            escalate=escalate,
            tool_choice="required",
            parallel_tool_calls=False,
            max_completion_tokens=64,
        )
        verdicts.append(decided)
        assert message["tool_calls"], (message, verdicts)
        messages.append(message)
        for call in message["tool_calls"]:
            assert json.loads(call["function"]["arguments"])["city"] in CITIES
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": "rain"})
    messages.append({"role": "user", "content": "Say the weather in one word."})
    message, decided = take_turn(
        gateway, messages, stream=stream, escalate=True, tool_choice="none", max_tokens=6
    )
    routes = [route for route, _ in [*verdicts, decided]]
    assert routes == ["default", "enhanced"] * 2, verdicts
    assert message["content"]
    small = gateway.status()["pools"]["default"]
    if stream and small["model"].endswith(".gguf"):
        assert "drop logprobs in some requests with stream and tools" in small["adaptations"]


def test_a_bound_over_the_context_is_answered_with_logprobs(gateway):
    fields = {"temperature": 0, "stop": ".", "extra_body": {"veroic": {"escalate": False}}}
    reply = ask(gateway.client, "What is the capital of France?", max_tokens=32_000, **fields)
    assert "Paris" in reply.choices[0].message.content
    assert reply.veroic["signals"]["logprob_mean"] > 0

import asyncio
import json

import jsonschema
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.engines.calls import ask, both_ways, complete, failure, streamed, until
from tests.support.upstream import tool_call
from veroic.engines.adapter import AdaptedEngine
from veroic.engines.build import build_engine
from veroic.engines.config import EngineSettings
from veroic.engines.embedded.model import Model
from veroic.engines.embedded.sampler import Sampler
from veroic.engines.evidence import draw_samples, verify
from veroic.text.chat import Draft

pytestmark = pytest.mark.models

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
FRANCE = "What is the capital of France?"
CITY = {
    "type": "object",
    "properties": {"city": {"$ref": "#/$defs/city"}},
    "required": ["city"],
    "$defs": {"city": {"enum": ["Paris", "Rome"]}},
}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": CITY}}
CLOCK = {"type": "function", "function": {"name": "clock"}}
ENDLESS = {"max_tokens": 400, "ignore_eos": True}


def schema_format(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}


@pytest.fixture(scope="module")
def engine():
    limits = {"max_batch_size": 4, "max_queued": 2, "max_tokens": 24, "max_model_len": 512}
    settings = EngineSettings(source=NAME, dtype="float32", num_threads=1, **limits)
    engine = build_engine(settings, "default", is_in_pool=True)
    yield engine
    asyncio.run(engine.close())


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(NAME)


@pytest.fixture
def steps(monkeypatch):
    """The spans of each step that the model takes."""
    taken, step = [], Model.step

    def record(self, spans):
        taken.append(spans)
        return step(self, spans)

    monkeypatch.setattr(Model, "step", record)
    return taken


@pytest.fixture
def dictate(monkeypatch, tokenizer):
    """Makes the model favour a text that one this small would not write by itself."""
    pick = Sampler.pick

    def dictate(text):
        tokens = iter(tokenizer.encode(text))

        def favour(self, logits, allowed):
            if (token := next(tokens, None)) is not None:
                logits = logits.index_fill(0, torch.tensor(token), 1000)
            return pick(self, logits, allowed)

        monkeypatch.setattr(Sampler, "pick", favour)

    return dictate


async def test_a_batch_of_mixed_requests_equals_generate(engine, tokenizer, steps):
    requests = [
        ask(FRANCE, max_tokens=10),
        ask("Summarise: " + "The cat sat on the mat. " * 40, max_tokens=4),
        ask("Count to ten.", max_completion_tokens=6, max_tokens=1, repetition_penalty=1.5),
    ]
    options = {"logprobs": True, "top_logprobs": 2, "temperature": 0}
    replies = await asyncio.gather(*(complete(engine, each | options) for each in requests))
    assert max(map(len, steps)) == 3

    network = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    for request, reply in zip(requests, replies, strict=True):
        prompt = tokenizer.apply_chat_template(
            request["messages"], add_generation_prompt=True, return_tensors="pt"
        )
        output = network.generate(
            **prompt,
            max_new_tokens=request.get("max_completion_tokens") or request["max_tokens"],
            repetition_penalty=request.get("repetition_penalty", 1.0),
            return_dict_in_generate=True,
            output_logits=True,
        )
        tokens = output.sequences[0, prompt["input_ids"].shape[1] :]
        logprobs = torch.cat(output.logits).log_softmax(-1)
        (choice,) = reply.choices
        assert choice.message.content == tokenizer.decode(tokens, skip_special_tokens=True)
        assert choice.finish_reason == (
            "stop" if tokens[-1] == tokenizer.eos_token_id else "length"
        )
        assert reply.usage.total_tokens == output.sequences.shape[1]
        for entry, token, row in zip(choice.logprobs.content, tokens, logprobs, strict=True):
            got = [entry.logprob, *(option.logprob for option in entry.top_logprobs)]
            assert got == pytest.approx([row[token].item(), *row.topk(2).values.tolist()], abs=1e-3)


async def test_a_request_joins_and_leaves_while_another_runs(engine):
    long = engine.stream(ask("Tell a story.", **ENDLESS), {})
    await anext(long)
    reply = await complete(engine, ask([{"type": "text", "text": FRANCE}]))
    assert reply.choices[0].message.content == "The capital of France is Paris."
    assert reply.choices[0].logprobs is None
    assert not engine.is_idle
    await long.aclose()
    await until(lambda: engine.is_idle)


async def test_cancelling_stops_the_work(engine, steps):
    task = asyncio.create_task(complete(engine, ask(n=6, **ENDLESS)))
    await until(lambda: steps)
    task.cancel()
    await until(lambda: engine.is_idle)
    assert len(steps) < 50


async def test_a_full_queue_is_a_429(engine, steps):
    task = asyncio.create_task(complete(engine, ask(n=6, **ENDLESS)))
    await until(lambda: len(steps) > 4)
    error = await failure(complete(engine, ask()))
    assert (error.status, error.worked, max(map(len, steps))) == (429, False, 4)
    task.cancel()
    await until(lambda: engine.is_idle)
    await complete(engine, ask(max_tokens=1))


async def test_choices_differ_repeat_by_seed_and_read_the_prompt_once(engine, steps):
    request = ask("Name a random animal.", n=5, seed=3, temperature=1.5, max_tokens=4)
    whole, pieces = await complete(engine, request), await streamed(engine, request)
    texts = [choice.message.content for choice in whole.choices]
    assert texts == [choice.message.content for choice in pieces.choices]
    assert len(set(texts)) > 2 and whole.usage == pieces.usage
    assert sum(len(span.tokens) > 1 for spans in steps for span in spans) == 1


async def test_the_cache_budget_holds_choices_back(engine, steps, monkeypatch):
    monkeypatch.setattr(engine._model, "max_cached_tokens", 100)
    assert len((await complete(engine, ask(n=4, max_tokens=2))).choices) == 4
    assert max(map(len, steps)) == 2


@both_ways
async def test_a_stop_string_can_span_tokens(engine, call):
    (choice,) = (await call(engine, ask(FRANCE, stop=["ital of", "The cat"]))).choices
    assert (choice.message.content, choice.finish_reason) == ("The cap", "stop")


async def test_characters_of_several_tokens_arrive_whole(engine, dictate):
    dictate("é 日本 🦜<|im_end|>")
    (choice,) = (await streamed(engine, ask(logprobs=True))).choices
    assert choice.message.content == "é 日本 🦜"
    data = b"".join(bytes(entry.bytes) for entry in choice.logprobs.content)
    assert data.decode() == "é 日本 🦜<|im_end|>"


async def test_a_reply_matches_its_schema(engine):
    (choice,) = (await streamed(engine, ask(FRANCE, **schema_format(CITY)))).choices
    assert (json.loads(choice.message.content), choice.finish_reason) == ({"city": "Paris"}, "stop")


async def test_json_mode_refuses_prose(engine, dictate):
    dictate("Sure!")
    reply = await complete(engine, ask(response_format={"type": "json_object"}, max_tokens=2))
    assert reply.choices[0].message.content.startswith("{")


@pytest.mark.parametrize(
    ("call", "tool_choice", "finish_reason"),
    [(complete, "required", "tool_calls"), (streamed, WEATHER, "stop")],
)
async def test_a_forced_call_matches_the_tool(engine, call, tool_choice, finish_reason):
    fields = {"tools": [WEATHER], "tool_choice": tool_choice, "parallel_tool_calls": False}
    (choice,) = (await call(engine, ask("Weather in Rome?", max_tokens=40, **fields))).choices
    (called,) = choice.message.tool_calls
    jsonschema.validate(json.loads(called.function.arguments), CITY)
    assert (called.function.name, choice.finish_reason) == ("weather", finish_reason)
    assert not choice.message.content


async def test_a_model_may_choose_several_calls_after_some_text(engine, dictate):
    clock = '{"name": "clock", "arguments": {}}'
    dictate(f"OK.<tool_call>[{clock}, {clock}]")
    (choice,) = (await streamed(engine, ask(tools=[WEATHER, CLOCK], max_tokens=50))).choices
    first, second = choice.message.tool_calls
    assert (choice.message.content, choice.finish_reason) == ("OK.", "tool_calls")
    assert (first.index, second.index, second.function.arguments) == (0, 1, "{}")
    assert first.id != second.id


@pytest.mark.parametrize("fields", [{}, schema_format(CITY)])
async def test_a_call_once_begun_is_held_to_the_tools(engine, dictate, fields):
    dictate('<tool_call>{"name": "invented"')
    (choice,) = (await complete(engine, ask(tools=[CLOCK], max_tokens=40, **fields))).choices
    assert [call.function.name for call in choice.message.tool_calls] == ["clock"]


async def test_a_call_that_is_cut_off_is_no_call(engine):
    request = ask(tools=[CLOCK], tool_choice="required", max_tokens=2)
    (choice,) = (await complete(engine, request)).choices
    assert (choice.message.tool_calls, choice.finish_reason) == (None, "length")


async def test_tool_turns_reach_the_model(engine, tokenizer, steps):
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": "Time?"},
        {"role": "assistant", "content": None, "tool_calls": [tool_call("clock", {"zone": "CET"})]},
        {"role": "tool", "tool_call_id": "call_1", "content": "12:30"},
    ]
    await complete(engine, {"messages": messages, "tools": [CLOCK], "max_tokens": 1})
    prompt = tokenizer.decode(steps[-1][0].cache.tokens)
    assert prompt.startswith("<|im_start|>system\nBe brief.") and "<tools>" in prompt
    assert '"arguments": {"zone": "CET"}' in prompt and "returned: 12:30" in prompt


@pytest.mark.parametrize(
    "request_", [ask("word " * 600), ask(max_tokens=500), ask("x" * 10_000_000)]
)
async def test_an_overflow_is_marked(engine, request_):
    error = await failure(streamed(engine, request_))
    assert (error.is_context_overflow, error.status, error.worked) == (True, 400, False)


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"typical_p": 0.5}, "typical_p"),
        ({"temperature": 3}, "temperature"),
        ({"temperature": float("nan")}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"top_k": 10**400}, "top_k"),
        ({"logit_bias": {"99999999": 1}}, "logit_bias"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "robot", "content": "x"}]}, "messages"),
        (ask([{"type": "image_url", "image_url": {"url": "data:,"}}]), "messages"),
        (ask("\ud800"), "messages"),
        ({"tools": [CLOCK], "tool_choice": WEATHER}, "tool_choice"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"response_format": {"type": "json_schema"}}, "response_format"),
        (schema_format({"type": "nothing"}), "response_format"),
        (schema_format({"type": "array", "uniqueItems": True}), "response_format"),
        ({"chat_template_kwargs": {"chat_template": "{{ 1 }}"}}, "chat_template_kwargs"),
    ],
)
async def test_what_it_cannot_honour_is_a_400(engine, steps, fields, param):
    error = await failure(complete(engine, ask() | fields))
    assert (error.status, error.param, error.worked, steps) == (400, param, False, [])


async def test_hints_that_agents_send_are_dropped_by_the_adapter(engine):
    adapted = AdaptedEngine(engine, EngineSettings(source="model"), "default")
    await complete(adapted, ask(reasoning_effort="high", verbosity="low", max_tokens=1))
    assert adapted.adaptations == ["drop reasoning_effort", "drop verbosity"]
    assert (await failure(complete(adapted, ask(no_such_field=1)))).param == "no_such_field"


async def test_a_remote_schema_is_not_fetched(engine, upstream):
    request = ask(**schema_format({"$ref": f"{upstream.url}/models"}))
    assert (await failure(complete(engine, request))).status == 400
    assert not upstream.num_listings


async def test_a_fault_in_one_choice_spares_the_batch_and_the_log(engine, monkeypatch, caplog):
    pick, secret = Sampler.pick, "private words"

    def fail_if_seeded(self, logits, allowed):
        if self._request.seed:
            raise ValueError(secret)
        return pick(self, logits, allowed)

    monkeypatch.setattr(Sampler, "pick", fail_if_seeded)
    other = asyncio.create_task(complete(engine, ask(max_tokens=12, ignore_eos=True)))
    await until(lambda: not engine.is_idle)
    error = await failure(complete(engine, ask(seed=1)))
    assert ((await other).usage.completion_tokens, error.status, error.worked) == (12, 500, True)
    assert "ValueError" in caplog.text and secret not in caplog.text


async def test_a_failed_step_fails_its_requests_and_no_later_one(engine, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Model, "step", lambda *_: 1 / 0)
        error = await failure(complete(engine, ask()))
    assert (error.status, error.worked) == (500, True)
    await complete(
        engine, ask(max_tokens=1, user="u", prompt_cache_options={}, stop=None, audio=None)
    )


async def test_it_serves_the_paid_signals(engine):
    samples, usage = await draw_samples(
        engine, ask("Pick a word.", temperature=0, max_tokens=6), 4, {}
    )
    assert len(samples) == 4 and len(set(samples)) > 1 and usage.completion_tokens > 4
    score, usage = await verify(engine, ask(FRANCE), Draft("Paris"), {})
    assert 0 < score < 1 and usage.completion_tokens == 1

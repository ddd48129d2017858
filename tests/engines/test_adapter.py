"""Servers that accept different requests. Their refusals are worded as their makers word them."""

import copy
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engines.calls import ask, both_ways, complete, failure, streamed
from tests.support.upstream import OVERFLOW, Reply, tool_call
from veroic.engines import adapter
from veroic.engines.changes import UNSIGNED
from veroic.engines.config import EngineSettings
from veroic.engines.evidence import draw_samples, verify
from veroic.engines.protocol import EngineError
from veroic.engines.remedies import remedies
from veroic.errors import VeroicError
from veroic.text.chat import Draft

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]
SCHEMA = {"type": "json_schema", "json_schema": {"name": "s", "schema": {"type": "object"}}}
LONG_ID = "chatcmpl-tool-0123456789abcdef0123456789abcdef"


def loop(*, role="system", call=None, **echo):
    calls = [tool_call("f", {}, id=LONG_ID + end) | (call or {}) for end in "ab"]
    return {
        "tools": TOOLS,
        "messages": [
            {"role": role, "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "Go."}]},
            {"role": "assistant", "content": None, "tool_calls": calls, **echo},
            *({"role": "tool", "tool_call_id": LONG_ID + end, "content": end} for end in "ba"),
        ],
    }


def said(*roles):
    return {"messages": [{"role": role, "content": f"{at}"} for at, role in enumerate(roles)]}


def refusing(words, when, status=400, answer=None):
    body = json.dumps({"error": {"message": words}} if isinstance(words, str) else words).encode()
    refusal = Reply(status=status, raw=[body])
    return lambda request: refusal if when(request) else answer or Reply()


def has(field):
    return lambda request: field in request


def holds(text):
    return lambda request: text in json.dumps(request["messages"])


def lacks(text):
    return lambda request: text not in json.dumps(request["messages"])


def over(field, most):
    return lambda request: request.get(field, 0) > most


def extra(*place):
    fault = {"loc": ["body", *place], "msg": "Extra inputs are not permitted", "input": "x"}
    return {"object": "error", "message": {"detail": [fault]}}


def repeats_a_role(request):
    roles = [message["role"] for message in request["messages"]]
    return any(map(str.__eq__, roles, roles[1:]))


KINDS = {
    "short ids": (
        loop(),
        f"Tool call id was {LONG_ID}a but must be a-z, A-Z, 0-9, with a length of 9.",
        holds(LONG_ID),
    ),
    "ids of 40": (loop(), "Invalid 'messages[2].tool_calls[0].id': too long.", holds(LONG_ID)),
    "reasoning refused": (
        loop(reasoning_content="Hm."),
        extra("messages", 2, "assistant", "reasoning_content"),
        holds("reasoning_content"),
    ),
    "reasoning required": (
        loop(),
        "thinking is enabled but reasoning_content is missing in assistant tool call message",
        lacks("reasoning_content"),
    ),
    "reasoning by another name": (
        loop(reasoning="Hm."),
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        lacks('"reasoning_content": "Hm."'),
    ),
    "signature required": (
        loop(),
        [{"error": {"message": "Function call is missing a thought_signature in functionCall"}}],
        lacks(UNSIGNED),
    ),
    "signature refused": (
        loop(call={"extra_content": {"google": {"thought_signature": "abc"}}}),
        "property 'messages.2.tool_calls.0.extra_content' is unsupported",
        holds("extra_content"),
    ),
    "empty fields": (
        loop(refusal=None),
        extra("messages", 2, "assistant", "refusal"),
        holds("refusal"),
    ),
    "parts": (loop(), "messages[1].content must be a string", holds('"text"')),
    "developer": (loop(role="developer"), "Unexpected message role.", holds("developer")),
    "no system": (said("system", "user"), "System role not supported", holds("system")),
    "late system": (
        said("system", "user", "assistant", "system", "user"),
        "System message must be at the beginning.",
        lambda request: any(each["role"] == "system" for each in request["messages"][1:]),
    ),
    "alternation": (said("user", "user"), "Conversation roles must alternate", repeats_a_role),
    "new bound": (
        ask(max_tokens=9),
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        lambda request: request.get("max_completion_tokens") != 9 or "max_tokens" in request,
    ),
    "old bound": (
        ask(max_completion_tokens=9),
        extra("max_completion_tokens"),
        lambda request: request.get("max_tokens") != 9 or "max_completion_tokens" in request,
    ),
    "long bound": (
        ask(max_tokens=32_000),
        "max_tokens: 32000 > 8192, which is the maximum allowed for claude-3-5-haiku-20241022",
        lambda request: request.get("max_tokens") != 8192,
    ),
    "bound over the context": (
        ask(max_tokens=32_000),
        "max_tokens=32000 cannot be greater than max_model_len=max_total_tokens=2048.",
        over("max_tokens", 2000),
    ),
    "temperature": (
        ask(temperature=0),
        "Unsupported value: 'temperature' does not support 0 with this model.",
        has("temperature"),
    ),
    "two samplers": (
        ask(temperature=0.5, top_p=0.9),
        "`temperature` and `top_p` cannot both be specified for this model.",
        has("top_p"),
    ),
    "penalty": (ask(presence_penalty=1), "Penalty is not enabled", has("presence_penalty")),
}


@both_ways
@pytest.mark.parametrize("kind", KINDS)
async def test_a_refusal_is_mended_and_learned_once(build, upstream, call, kind):
    request, words, when = KINDS[kind]
    upstream.reply = refusing(words, when)
    engine, before = build(upstream.url, "enhanced"), copy.deepcopy(request)
    for _ in range(2):
        await call(engine, request)
    assert [when(each.body) for each in upstream.calls] == [True, False, False]
    assert len(engine.adaptations) == 1
    assert request == before and upstream.calls[-1].body.get("tools") == request.get("tools")


async def test_renumbered_calls_keep_their_results_and_their_ids(build, upstream):
    request, words, when = KINDS["short ids"]
    upstream.reply = refusing(words, when)
    engine = build(upstream.url)
    await complete(engine, request)
    await complete(engine, request | {"messages": request["messages"] + request["messages"][2:]})
    first, longer = (each.body["messages"] for each in upstream.calls[1:])
    ids = [call["id"] for message in longer for call in message.get("tool_calls", ())]
    assert longer[:5] == first
    assert len({each for each in ids if re.fullmatch("[a-zA-Z0-9]{9}", each)}) == 4
    results = [each["tool_call_id"] for each in longer if each["role"] == "tool"]
    assert results == [ids[1], ids[0], ids[3], ids[2]]


async def test_several_refusals_of_one_request_are_all_learned(build, upstream):
    kinds = [KINDS[name] for name in ("short ids", "developer", "temperature", "new bound")]
    upstream.reply = lambda body: next(
        (Reply(status=400, error=words) for _, words, when in kinds if when(body)), Reply()
    )
    engine = build(upstream.url)
    for _ in range(2):
        await complete(engine, loop(role="developer") | {"temperature": 0, "max_tokens": 9})
    assert len(upstream.calls) == 4 + 2


@pytest.mark.parametrize(
    "fields",
    [
        *({"response_format": SCHEMA}, {"tools": TOOLS}, {"tool_choice": "required"}, {"n": 2}),
        *({"stop": ["x"]}, {"parallel_tool_calls": False}, {"guided_regex": "a+"}),
    ],
)
async def test_what_changes_the_meaning_is_never_dropped(build, upstream, fields):
    (field,) = fields
    upstream.reply = refusing(f"Unsupported parameter: '{field}'", has(field))
    assert field in (await failure(complete(build(upstream.url), ask(**fields)))).message
    assert len(upstream.calls) == 1


@pytest.mark.parametrize(
    ("words", "status"),
    [("temperature must be at most 2", 400), ("temperature is not supported", 500)],
)
async def test_a_mistake_or_a_call_that_may_have_worked_is_sent_once(
    build, upstream, words, status
):
    upstream.reply = refusing(words, has("temperature"), status)
    await failure(complete(build(upstream.url), ask(temperature=9)))
    assert len(upstream.calls) == 1


async def test_a_refused_value_costs_no_other_value(build, upstream):
    words = "Unsupported value: 'reasoning_effort' does not support 'max' with this model."
    upstream.reply = refusing(words, lambda body: body.get("reasoning_effort") == "max")
    engine = build(upstream.url)
    for effort in ("max", "low", "max"):
        await complete(engine, ask(reasoning_effort=effort))
    sent = [each.body.get("reasoning_effort") for each in upstream.calls]
    assert sent == ["max", None, "low", None]


@pytest.mark.parametrize("status", [400, 500])
async def test_only_streams_with_tools_lose_their_logprobs(build, upstream, status):
    upstream.reply = refusing(
        "logprobs is not supported with tools + stream",
        lambda body: {"logprobs", "tools", "stream"} <= body.keys(),
        status,
    )
    engine, tools = build(upstream.url), {"tools": TOOLS}
    for call, own in [(streamed, tools), (streamed, {}), (complete, tools), (streamed, tools)]:
        await call(engine, ask(logprobs=True, **own))
    assert ["logprobs" in each.body for each in upstream.calls] == [True, False, True, True, False]
    assert engine.adaptations == ["drop logprobs in some requests with stream and tools"]


async def test_a_change_that_did_not_help_is_not_learned(build, upstream):
    upstream.reply = refusing("Unknown role 'developer' after 'user'", holds("developer"))
    engine = build(upstream.url)
    await complete(engine, said("user", "developer") | {"user": "u1"})
    assert engine.adaptations == ["send developer messages as system"]


@pytest.mark.parametrize(
    ("request_", "words", "when"),
    [
        (loop(reasoning_content=5), "reasoning_content should be a string", holds("reasoning")),
        (*KINDS["signature refused"][:1], "Corrupted thought signature.", holds("extra_content")),
        (ask(max_tokens=1500), OVERFLOW, over("max_tokens", 1000)),
    ],
)
async def test_one_requests_fault_teaches_nothing(build, upstream, request_, words, when):
    upstream.reply = refusing(words, when)
    engine = build(upstream.url)
    await complete(engine, request_)
    assert (len(upstream.calls), engine.adaptations) == (2, [])


async def test_lessons_are_bounded_and_expire(build, upstream, monkeypatch):
    monkeypatch.setattr(adapter, "MAX_LESSONS", 3)
    upstream.reply = Reply(refuse_logprobs=True)
    engine = build(upstream.url)
    for at in range(6):
        await complete(engine, ask(logprobs=True, **{f"secret{at}": 1}))
    assert len(engine.adaptations) == 3 and "secret" not in str(engine.adaptations)
    monkeypatch.setattr(adapter, "REMEMBER_SECONDS", 0)
    upstream.calls.clear()
    for _ in range(2):
        await complete(engine, ask(logprobs=True))
    assert len(upstream.calls) == 4


async def test_samples_are_drawn_from_a_server_that_refuses_seeds(build, upstream):
    words = 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'
    upstream.reply = refusing([{"error": {"code": 400, "message": words}}], has("seed"))
    assert len((await draw_samples(build(upstream.url), ask(), 3, {}))[0]) == 3


async def test_a_verifier_that_allows_five_options_still_gives_a_probability(build, upstream):
    upstream.reply = refusing(
        "Invalid value for 'top_logprobs': must be less than or equal to 5.",
        over("top_logprobs", 5),
        answer=Reply("Yes", top_logprobs={"Yes": -1.0, "No": -1.0}),
    )
    score, _ = await verify(build(upstream.url), ask(), Draft("4", [], "stop", []), {})
    assert (score, upstream.calls[-1].body["max_tokens"]) == (0.5, 1)


async def test_an_engine_can_be_told(build, upstream):
    engine = build(
        upstream.url,
        drop=["seed", "messages.name"],
        rename={"max_tokens": "max_completion_tokens", "messages.reasoning": "messages.thought"},
        set={"top_k": 5},
    )
    await complete(engine, loop(name="a", reasoning="Hm.") | {"seed": 1, "max_tokens": 9})
    expected = loop(thought="Hm.") | {"max_completion_tokens": 9, "top_k": 5, "model": "mock"}
    assert upstream.calls[0].body == expected


@pytest.mark.parametrize(
    "told",
    [
        *({"drop": [name]} for name in ("tools", "max_tokens", "messages.content", "a.b")),
        {"rename": {"max_tokens": "length"}},
        {"rename": {"seed": "messages.seed"}},
        {"set": {"n": 4}},
        {"source": "effort:refine", "drop": ["seed"]},
    ],
)
def test_it_cannot_be_told_to_change_the_meaning(told):
    with pytest.raises(VeroicError, match=r"rename|NAME"):
        EngineSettings.parse({"source": "http://a/v1"} | told, origin="engine")


WORDS = " ".join(str(words) for _, words, _ in KINDS.values()).split()
VALUES = st.sampled_from([None, 0, 9, 1.5, True, "a", [], [None], [{}], {"a": [1]}])
FIELDS = ["temperature", "max_tokens", "top_p", "reasoning", "tool_calls", "tool_call_id"]
JUNK = st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=4)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS), min_size=20, max_size=60), JUNK, JUNK)
def test_no_refusal_takes_a_schema_a_tool_or_a_bound(words, fields, echo):
    request = loop(role="developer", **echo) | fields | {"response_format": SCHEMA}
    before = copy.deepcopy(request)
    for change, _ in remedies(request, EngineError(" ".join(words), 400)):
        sent = change.apply(request)
        hash(change)
        assert (sent["tools"], sent["response_format"]) == (TOOLS, SCHEMA)
        if request.get("max_tokens") == 9:
            assert (sent.get("max_tokens") or sent["max_completion_tokens"]) == 9
    assert request == before

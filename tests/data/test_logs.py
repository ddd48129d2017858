import csv
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.rows import write_lines
from veroic.api.protocols import as_chat
from veroic.data.question import Question, user_says
from veroic.data.questions import Unread, read_questions
from veroic.data.recording import Attempt
from veroic.errors import VeroicError

MESSAGES = user_says("Weather in Oslo?")
TOOLS = [{"type": "function", "function": {"name": "weather"}}]
CALLS = [{"id": "c", "type": "function", "function": {"name": "weather", "arguments": "{}"}}]
OPTIONS = {"tools": TOOLS, "temperature": 0.5}
REPLY = {"role": "assistant", "content": "Looking.", "tool_calls": CALLS}
TOKENS = {"prompt_tokens": 12, "completion_tokens": 7}
COMPLETION = {
    "model": "large",
    "choices": [{"message": REPLY, "finish_reason": "tool_calls"}],
    "usage": TOKENS,
}
ANSWER = Attempt(
    model="large", text="Looking.", tool_calls=CALLS, finish_reason="tool_calls", **TOKENS
)
EXPECTED = Question(id="r1", messages=MESSAGES, options=OPTIONS, enhanced=ANSWER)

BODY = {"model": "large", "messages": MESSAGES, **OPTIONS}
REQUEST = {"custom_id": "r1", "method": "POST", "url": "/v1/chat/completions", "body": BODY}
RESULT = {"id": "b", "custom_id": "r1", "response": {"status_code": 200, "body": COMPLETION}}
FAILURE = {"id": "b", "custom_id": "r1", "response": None, "error": {"code": "batch_expired"}}
PAYLOAD = {
    "id": "r1",
    "trace_id": "t",
    "call_type": "acompletion",
    "status": "success",
    "model": "openai/large",
    "messages": MESSAGES,
    "response": COMPLETION,
    "model_parameters": OPTIONS | {"stream": True, "extra_body": {}},
    **TOKENS,
}
SPEND_LOG = {
    "request_id": "r1",
    "call_type": "acompletion",
    "messages": {},
    "response": COMPLETION,
    "proxy_server_request": BODY | {"api_key": "secret", "metadata": {"user": "u"}},
}
GENERATION = {
    "id": "r1",
    "traceId": "t",
    "type": "GENERATION",
    "model": "large",
    "modelParameters": {"temperature": "0.5", "max_tokens": "Infinity"},
    "input": {"tools": TOOLS, "messages": MESSAGES},
    "output": REPLY,
    "usageDetails": {"input": 2, "input_cached_tokens": 10, "output": 7, "total": 19},
}
BLOB = {
    "id": "r1",
    "trace_id": "t",
    "type": "GENERATION",
    "provided_model_name": "large",
    "model_parameters": '{"temperature": 0.5, "max_tokens": "inf"}',
    "input": json.dumps(GENERATION["input"]),
    "output": json.dumps(REPLY),
    "usage_details": {"input": "12", "output": "7"},
}
TRACE = {"id": "t", "timestamp": "2026-01-01", "sessionId": None, "input": "Hi", "output": "Hello"}
RESPONSES_BODY = {
    "input": "Weather in Oslo?",
    "tools": [{"type": "function", "name": "weather"}],
    "temperature": 0.5,
}
RESPONSE = {
    "model": "large",
    "output": [
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Looking."}],
        },
        {"type": "function_call", "call_id": "c", "name": "weather", "arguments": "{}"},
    ],
    "usage": {"input_tokens": 12, "input_tokens_details": {"cached_tokens": 3}, "output_tokens": 7},
}
RESPONSES_LOG = SPEND_LOG | {
    "call_type": "aresponses",
    "proxy_server_request": RESPONSES_BODY,
    "response": RESPONSE,
}
LAYOUTS = [PAYLOAD, SPEND_LOG, GENERATION, BLOB]


def read(tmp_path, *files):
    for number, rows in enumerate(files):
        write_lines(tmp_path / f"{number}.jsonl", rows)
    unread = Unread()
    return list(read_questions(str(tmp_path), unread=unread, translate=as_chat)), unread.rows


@pytest.mark.parametrize("row", LAYOUTS)
def test_a_logged_call_in_each_format(tmp_path, row):
    (tmp_path / "array.json").write_text(json.dumps([row], indent=1))
    (tmp_path / "page.json").write_text(json.dumps({"data": [row], "meta": {"page": 1}}))
    write_lines(tmp_path / "lines.jsonl", [row])
    with (tmp_path / "sheet.csv").open("w", newline="", encoding="utf-8-sig") as file:
        cells = [value if isinstance(value, str) else json.dumps(value) for value in row.values()]
        csv.writer(file).writerows([row, cells])
    for path in tmp_path.iterdir():
        assert list(read_questions(str(path))) == [EXPECTED], path.name


def test_calls_of_the_other_apis_read_as_chat(tmp_path):
    request = REQUEST | {"url": "/v1/responses", "body": RESPONSES_BODY}
    assert read(tmp_path, [request, RESULT | {"response": {"body": RESPONSE}}])[0] == [EXPECTED]
    assert read(tmp_path, [RESPONSES_LOG])[0] == [EXPECTED]

    tools = [{"name": "weather", "input_schema": {}}]
    body = {"system": [{"type": "text", "text": "Be brief."}], "messages": MESSAGES, "tools": tools}
    row = SPEND_LOG | {"call_type": "anthropic_messages", "proxy_server_request": body}
    (question,), _ = read(tmp_path, [row])
    assert question.messages == [{"role": "system", "content": "Be brief."}, *MESSAGES]
    assert question.options["tools"][0]["function"]["name"] == "weather"
    assert question.enhanced == ANSWER


def test_a_batch_is_joined_in_any_order(tmp_path):
    other = {"custom_id": "r2"}
    (first, second), _ = read(
        tmp_path, [FAILURE | other, FAILURE], [RESULT], [REQUEST, REQUEST | other]
    )
    assert first == EXPECTED and (second.id, second.enhanced) == ("r2", None)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([RESULT], "line 1: no request has custom_id 'r1'.*input file"),
        ([REQUEST, REQUEST], "line 2: custom_id 'r1' is also at"),
        ([REQUEST, RESULT, RESULT], "line 3: custom_id 'r1' is also at"),
        ([SPEND_LOG | {"proxy_server_request": {}}], "no questions.*store_prompts_in_spend_logs"),
    ],
)
def test_a_log_that_cannot_be_read_says_why(tmp_path, rows, message):
    with pytest.raises(VeroicError, match=message):
        read(tmp_path, rows)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (PAYLOAD, "logged twice"),
        (PAYLOAD | {"call_type": "aembedding"}, "another API"),
        (PAYLOAD | {"call_type": "aresponses"}, "another API"),
        (
            RESPONSES_LOG
            | {"proxy_server_request": RESPONSES_BODY | {"previous_response_id": "earlier"}},
            "another API",
        ),
        (REQUEST | {"url": "/v1/embeddings", "body": {"input": "a"}}, "another API"),
        (PAYLOAD | {"messages": user_says("redacted-by-litellm")}, "cut or masked"),
        (PAYLOAD | {"response": "a... (litellm_truncated skipped 9 chars) ...z"}, "cut or masked"),
        (GENERATION | {"type": "SPAN"}, "not generations"),
        ({"id": "s", "trace_id": "t", "name": "quality", "value": 1}, "not generations"),
        (TRACE | {"input": {"args": [], "kwargs": {}}}, "without chat messages"),
    ],
)
def test_other_rows_are_counted_and_left_out(tmp_path, row, reason):
    questions, left_out = read(tmp_path, [PAYLOAD, row])
    assert questions == [EXPECTED] and left_out.total() == 1 and reason in next(iter(left_out))


@pytest.mark.parametrize("row", [PAYLOAD | {"status": "failure"}, GENERATION | {"level": "ERROR"}])
def test_a_failed_call_has_no_answer(tmp_path, row):
    assert read(tmp_path, [row])[0][0].enhanced is None


def test_a_trace_is_read_only_without_its_generations(tmp_path):
    (call, trace), _ = read(tmp_path, [TRACE, TRACE | {"id": "u"}], [GENERATION])
    assert call == EXPECTED
    assert (trace.id, trace.messages, trace.enhanced.text) == ("u", user_says("Hi"), "Hello")


@pytest.mark.parametrize(
    ("output", "text"), [({"a": "é"}, '{"a": "é"}'), (4, "4"), ('"Hi"', "Hi"), ("N/A", "N/A")]
)
def test_an_answer_that_langfuse_parsed(tmp_path, output, text):
    assert read(tmp_path, [GENERATION | {"output": output}])[0][0].enhanced.text == text


def test_a_conversation_keeps_its_tools_and_its_last_call(tmp_path):
    row = {"id": "r1", "model": "large", "messages": [*MESSAGES, REPLY], **OPTIONS}
    ((question,), _) = read(tmp_path, [row])
    assert (question.messages, question.options, question.reference) == (MESSAGES, OPTIONS, None)
    assert (question.enhanced.model, question.enhanced.tool_calls) == ("large", CALLS)


keys = st.sampled_from(["role", "content", "choices", "messages", "body", "tool_calls", "input"])
values = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "user", "[", "{'a' 'b'}"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=4,
)


@given(st.sampled_from([*LAYOUTS, TRACE, REQUEST, RESULT, RESPONSES_LOG]), st.data())
def test_a_damaged_row_is_read_or_refused(tmp_path_factory, row, data):
    damaged = row | {data.draw(st.sampled_from(list(row))): data.draw(values)}
    path = write_lines(tmp_path_factory.getbasetemp() / "damaged.jsonl", [damaged])
    with suppress(VeroicError):
        assert all(question.messages for question in read_questions(path, translate=as_chat))


def test_a_cut_conversation_is_not_sent_as_text(tmp_path):
    chat = json.dumps(user_says("Hi"))
    call = {"traceId": "t", "type": "GENERATION ", "output": "Hello", "usage": {"input": 12.0}}
    log = write_lines(tmp_path / "log.jsonl", [call | {"input": it} for it in (chat, chat[:-4])])
    (question,) = read_questions(str(log), unread=(unread := Unread()))
    assert (question.messages, question.enhanced.prompt_tokens) == (user_says("Hi"), 12)
    assert unread.rows.total() == 1

"""Read other tools' logs as requests with the large model's answers.

The layouts are OpenAI's batch files, LiteLLM's `StandardLoggingPayload` and spend logs, and
Langfuse's observations and traces. A log holds more than chat calls, so a row of another kind is
counted and left out.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from veroic.data.question import (
    Question,
    is_broken_chat,
    json_or_text,
    naming,
    read_answer,
    read_conversation,
    read_name,
    read_options,
    user_says,
)
from veroic.data.recording import Attempt
from veroic.errors import VeroicError
from veroic.text.chat import Json

Found = Iterator[tuple[str, Question]]
"""Questions, each after its place."""

Translate = Callable[[str, Json], Json]
"""Gives the chat request for another API's path and body, or raises a `VeroicError`."""

_RESPONSES = "/v1/responses"
_LITELLM_APIS = {"responses": _RESPONSES, "anthropic_messages": "/v1/messages"}
_OTHER_API = "calls of another API that cannot be read as chat"
_NOT_A_CALL = "Langfuse rows that are not generations"
_NO_MESSAGES = (
    "calls logged without chat messages (LiteLLM's spend logs need store_prompts_in_spend_logs)"
)
_INCOMPLETE = "calls whose text or media the log has cut or masked"
_CUT_MARKS = (
    b"redacted-by-litellm",
    b"litellm_truncated",
    b"[base64_data truncated: ",
    b"@@@langfuseMedia:",
)
_TRACE_FIELDS = ("projectid", "sessionid", "htmlpath", "bookmarked", "release", "environment")


class Logs:
    """Takes the rows of all files in turn, since a batch's answer lies apart from its request."""

    def __init__(self, left_out: Counter[str], translate: Translate | None = None) -> None:
        self._left_out = left_out
        self._translate = translate
        self._requests: dict[str, tuple[str, Question | None]] = {}
        self._answers: dict[str, tuple[str, Attempt | None]] = {}
        self._traces: list[tuple[str, Json]] = []
        self._observed: set[str] = set()

    def read(self, fields: Json, place: str) -> Found | None:
        """None where the row is no log's. `fields` has the empty ones too."""
        # One export says `traceId` and another `trace_id`.
        row = {name.replace("_", ""): value for name, value in fields.items()}
        if "question" in row or "answer" in row:
            return None
        if "customid" in row and ("body" in row or "response" in row or "error" in row):
            return self._batch(row, place)
        if "calltype" in row or "proxyserverrequest" in row:
            return self._litellm(row, place)
        if "messages" in row and "response" in row:
            is_logged = "starttime" in row or isinstance(row["response"], dict)
            return self._litellm(row, place) if is_logged else None
        if "traceid" in row and ("type" in row or "datatype" in row or "value" in row):
            return self._observation(row, place)
        if "input" in row and "output" in row:
            if "starttime" in row and "type" in row:
                return self._observation(row, place)
            if "timestamp" in row and any(name in row for name in _TRACE_FIELDS):
                self._traces.append((place, row))
                return iter(())
        return None

    def finish(self) -> Found:
        """The rows that had to wait for the last file."""
        for name, (place, _) in self._answers.items():
            if name not in self._requests:
                raise VeroicError(
                    f"{place}: no request has custom_id {name!r}; a batch's output holds no "
                    "prompts, so give its input file too"
                )
        for name, (place, question) in self._requests.items():
            if question:
                question.enhanced = self._answers.get(name, ("", None))[1]
                yield place, question
        for place, row in self._traces:
            if str(row.get("id")) in self._observed:
                self._left_out["Langfuse traces whose generations are read"] += 1
            else:
                with naming(place, "a log"):
                    yield from self._langfuse(row, place)

    def _batch(self, row: Json, place: str) -> Found:
        name = read_name(row["customid"])
        earlier: tuple[str, object] | None
        if row.get("body"):
            body, question = _object(row["body"]), None
            if row.get("url") == _RESPONSES:
                body = self._as_chat(_RESPONSES, body)
            if "messages" in body:
                question = self._question(name, body, None, place)
            else:
                self._left_out[_OTHER_API] += 1
            earlier, self._requests[name] = self._requests.get(name), (place, question)
        else:
            body = _object(_object(row.get("response")).get("body"))
            body = self._as_completion(body)
            answer = _answer(body) if "choices" in body else None
            # A call may fail in one batch, and succeed in its retry.
            earlier = self._answers.get(name)
            if not (earlier and earlier[1]):
                earlier, self._answers[name] = None, (place, answer)
            elif not answer:
                earlier = None
        if earlier:
            raise VeroicError(
                f"{place}: custom_id {name!r} is also at {earlier[0]}, so requests and answers "
                "cannot be paired; collect one batch at a time, into the same --out"
            )
        yield from ()

    def _litellm(self, row: Json, place: str) -> Found:
        # A failed call may have no type.
        kind = str(row.get("calltype") or "completion").strip().lower()
        sent = _object(row.get("proxyserverrequest"))
        request, response = _object(sent.get("body", sent)), _value(row.get("response"))
        if kind in ("completion", "acompletion"):
            request = _object(row.get("modelparameters")) | request
            if messages := _value(row.get("messages")):
                request |= messages if isinstance(messages, dict) else {"messages": messages}
        else:  # Its `messages` lack the instructions, so only the body will do.
            path = _LITELLM_APIS.get(kind) or _LITELLM_APIS.get(kind.removeprefix("a"))
            request, response = self._as_chat(path, request), self._as_completion(_object(response))
            if not request:
                self._left_out[_OTHER_API] += 1
                return
        answer = _answer(response) if response and row.get("status") != "failure" else None
        _add_figures(answer, row, row.get("model"))
        if question := self._question(
            row.get("requestid") or row.get("id"), request, answer, place
        ):
            yield place, question

    def _observation(self, row: Json, place: str) -> Found:
        if str(row.get("type")).strip().upper() == "GENERATION":
            self._observed.add(str(row.get("traceid")))
            yield from self._langfuse(row, place)
        else:
            self._left_out[_NOT_A_CALL] += 1

    def _langfuse(self, row: Json, place: str) -> Found:
        given = _value(row.get("input"))
        request = _object(row.get("modelparameters"))
        if response_format := _object(_object(row.get("metadata")).get("response_format")):
            request.setdefault("response_format", response_format)
        answer = None if row.get("level") == "ERROR" else _answer(_value(row.get("output")))
        if isinstance(given, dict):
            request |= {"messages": [given]} if "role" in given else given
        elif isinstance(given, list):
            request["messages"] = given
        elif is_broken_chat(given):
            self._left_out[_INCOMPLETE] += 1
            return
        elif given and answer:  # Text with no answer is an embedding's.
            request["messages"] = user_says(str(given))
        _add_figures(answer, row, row.get("providedmodelname") or row.get("model"))
        if question := self._question(row.get("id"), request, answer, place):
            yield place, question

    def _as_chat(self, path: str | None, body: Json) -> Json:
        """Empty for a call that the gateway would not serve."""
        with suppress(VeroicError):
            if self._translate and path:
                return self._translate(path, body)
        return {}

    def _as_completion(self, reply: Json) -> Json:
        """A response's items read as the turn that its client would send back."""
        if "choices" in reply:
            return reply
        turns = self._as_chat(_RESPONSES, {"input": reply.get("output")}).get("messages")
        reason = "length" if reply.get("status") == "incomplete" else None
        choices = [{"message": turn, "finish_reason": reason} for turn in turns or ()]
        return reply | {"choices": choices} if choices else {}

    def _question(
        self, name: Any, request: Json, answer: Attempt | None, place: str
    ) -> Question | None:
        try:
            messages = read_conversation(request.get("messages"), place)
        except (VeroicError, msgspec.ValidationError):
            self._left_out[_NO_MESSAGES] += 1
            return None
        if any(isinstance(message.get("content"), dict) for message in messages):
            self._left_out[_OTHER_API] += 1
            return None
        question = Question(
            id=read_name(name or ""),
            messages=messages,
            options=read_options(request),
            enhanced=answer,
        )
        encoded = msgspec.json.encode(question)
        if any(mark in encoded for mark in _CUT_MARKS):
            self._left_out[_INCOMPLETE] += 1
            return None
        return question


def _value(cell: Any) -> Any:
    """An export holds a value as it is, as JSON text, or as JSON text of that."""
    for _ in range(2):
        if isinstance(cell, str) and cell.startswith(("[", "{", '"')):
            cell = json_or_text(cell)
    return cell


def _object(cell: Any) -> Json:
    return value if isinstance(value := _value(cell), dict) else {}


def _answer(output: Any) -> Attempt | None:
    """Of a chat completion, an assistant's message, or the answer alone."""
    if isinstance(output, list) and output and "role" in _object(output[-1]):
        output = output[-1]
    if not isinstance(output, dict | list):
        return read_answer({"content": output})
    if isinstance(output, list) or output.keys().isdisjoint(("choices", "role", "tool_calls")):
        # Langfuse parses an answer that is JSON.
        return Attempt(text=json.dumps(output, ensure_ascii=False)) if output else None
    choice = _object((output.get("choices") or [{"message": output}])[0])
    if answer := read_answer(_object(choice.get("message"))):
        answer.finish_reason = str(choice.get("finish_reason") or answer.finish_reason)
        _add_figures(answer, output, output.get("model"))
    return answer


def _add_figures(answer: Attempt | None, row: Json, model: Any) -> None:
    """The model and the token counts, where the answer lacks them."""
    if answer is None:
        return
    answer.model = answer.model or str(model or "")
    usage = _object(row.get("usagedetails")) or _object(row.get("usage"))
    answer.prompt_tokens = answer.prompt_tokens or _count(row, usage, "prompt", "input")
    answer.completion_tokens = answer.completion_tokens or _count(
        row, usage, "completion", "output"
    )


def _count(row: Json, usage: Json, openai_name: str, langfuse_name: str) -> int | None:
    """Langfuse counts cached and reasoning tokens apart, under names that hold its own."""
    parts = [n for name, n in usage.items() if langfuse_name in name.split("_")]
    stated = (
        usage.get(f"{openai_name}_tokens"),
        sum(n for n in map(json_or_text, parts) if isinstance(n, int | float)),
        row.get(f"{openai_name}tokens"),
        row.get(f"{langfuse_name}usage"),
    )
    counts = (n for n in map(json_or_text, stated) if isinstance(n, int | float) and 0 < n < 2**40)
    return next(map(int, counts), None)

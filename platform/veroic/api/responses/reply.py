"""A run's events as a `response`, whole or streamed."""

import msgspec

from veroic.api.errors import error_body
from veroic.api.protocol import SSE_COMMENT
from veroic.api.responses.output import Output
from veroic.cascade.events import Delta, Done
from veroic.cascade.turn import Turn
from veroic.engines.protocol import ApiError
from veroic.engines.replies import Completion, reasoning_tokens
from veroic.text.chat import Json

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
# The request's fields that a response repeats, and what stands for one that was left out.
_REPEATED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": None,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
}
_OPENING: Json = {
    **_REPEATED,
    "object": "response",
    "status": "in_progress",
    "error": None,
    "incomplete_details": None,
    "output": [],
    "previous_response_id": None,
    "store": False,
    "usage": None,
}


class ResponseReply:
    def __init__(self, turn: Turn, body: Json) -> None:
        self._wants_logprobs = turn.chat.wants_logprobs
        self._output = Output(turn.id, is_streamed=turn.is_streamed)
        self._is_open = False
        self._response = response = _OPENING.copy()
        response["id"], response["model"] = turn.id, turn.chat.model
        response["created_at"] = int(turn.created)
        for name, value in body.items():
            if name in _REPEATED and value is not None:
                response[name] = value

    def whole(self, done: Done) -> bytes:
        choice = done.completion.body["choices"][0]
        self._output.add_whole(choice["message"], self._logprobs(choice), self._finish(done))
        return msgspec.json.encode(self._response)

    def events(self, event: Delta | Done) -> bytes:
        self._open()
        output = self._output
        if isinstance(event, Delta):
            self._add(event.choices)
            return output.take_events()
        message, status = event.completion.body["choices"][0]["message"], self._finish(event)
        if output.items:
            self._add(event.rest)
            output.finish(message, status)
        else:
            output.add_whole(message, self._logprobs(event.rest[0]), status)
        output.emit(f"response.{status}", {"response": self._response})
        return output.take_events()

    def keep_alive(self) -> bytes:
        self._open()
        return self._output.take_events() + SSE_COMMENT

    def failure(self, error: ApiError) -> bytes:
        """The `openai` package raises at an event with `error`. Others wait for the last one."""
        self._open()
        fields = {"code": error.code, "message": error.message, "param": error.param}
        self._output.emit("error", fields | error_body(error))
        usual = {429: "rate_limit_exceeded"}.get(error.status, "server_error")
        failed = {"status": "failed", "error": fields | {"code": error.code or usual}}
        self._output.emit("response.failed", {"response": self._response | failed})
        return self._output.take_events()

    def _open(self) -> None:
        if not self._is_open:
            self._is_open = True
            opening = {"response": msgspec.Raw(msgspec.json.encode(self._response))}
            self._output.emit("response.created", opening)
            self._output.emit("response.in_progress", opening)

    def _add(self, choices: list[Json]) -> None:
        for choice in choices:
            if not choice["index"] and (delta := choice.get("delta")):
                self._output.add(delta, self._logprobs(choice))

    def _finish(self, done: Done) -> str:
        """Returns the response's status."""
        completion, response = done.completion, self._response
        if cause := _INCOMPLETE.get(completion.drafts[0].finish_reason or ""):
            response["incomplete_details"] = {"reason": cause}
        response["status"] = status = "incomplete" if cause else "completed"
        response["output"], response["usage"] = self._output.items, _usage(completion)
        response["veroic"] = done.report
        return status

    def _logprobs(self, choice: Json) -> list[Json]:
        logprobs = choice.get("logprobs") if self._wants_logprobs else None
        if isinstance(logprobs, msgspec.Raw):
            logprobs = msgspec.json.decode(logprobs)
        tokens = logprobs.get("content") if isinstance(logprobs, dict) else None
        return tokens if isinstance(tokens, list) else []


def _usage(completion: Completion) -> Json:
    usage = completion.usage
    return {
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": usage.completion_tokens,
        "output_tokens_details": {"reasoning_tokens": reasoning_tokens(completion.body)},
        "total_tokens": usage.total_tokens,
    }

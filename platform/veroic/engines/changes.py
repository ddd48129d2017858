"""The ways in which a request can be changed to suit a server, and still ask the same.

A change never edits its input, and returns that very object where it has nothing to do. Its
text is shown in the status, so it holds no word of a client's.
"""

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import count, takewhile

import msgspec

from veroic.engines.sampling import without
from veroic.text.chat import Json, content_text

UNSIGNED = "skip_thought_signature_validator"
"""What Gemini takes in place of a signature, for a call that another model made."""
NO_REASONING = "(not recorded)"
"""Some servers that require the field refuse an empty one."""


class Change(ABC):
    @abstractmethod
    def apply(self, request: Json) -> Json: ...


@dataclass(frozen=True)
class Drop(Change):
    field: str
    value: str | float | None = None
    """The only value for which it is dropped."""

    def apply(self, request: Json) -> Json:
        if self.field not in request or self.value not in (None, request[self.field]):
            return request
        return without(request, self.field, "top_logprobs" if self.field == "logprobs" else "")

    def __str__(self) -> str:
        return f"drop {self.field}" + ("" if self.value is None else " at a refused value")


@dataclass(frozen=True)
class Rename(Change):
    field: str
    name: str

    def apply(self, request: Json) -> Json:
        if self.field not in request:
            return request
        given = request.get(self.name)
        value = request[self.field] if given is None else given
        return without(request, self.field) | {self.name: value}

    def __str__(self) -> str:
        return f"rename {self.field} to {self.name}"


@dataclass(frozen=True, eq=False)
class Set(Change):
    field: str
    value: object

    def apply(self, request: Json) -> Json:
        return request | {self.field: self.value}

    def __str__(self) -> str:
        return f"set {self.field}"


@dataclass(frozen=True)
class Lower(Change):
    field: str
    above: int
    to: int

    def apply(self, request: Json) -> Json:
        value = request.get(self.field)
        is_over = type(value) is int and value > self.above
        return request | {self.field: self.to} if is_over else request

    def __str__(self) -> str:
        return f"lower {self.field} over {self.above} to {self.to}"


@dataclass(frozen=True)
class SchemaInPrompt(Change):
    """For a server that takes `response_format` and pays it no heed."""

    def apply(self, request: Json) -> Json:
        form = request.get("response_format") or {}
        if form.get("type") not in ("json_object", "json_schema"):
            return request
        rule = "Reply with one JSON value, with no code fence and no other text."
        if isinstance(spec := form.get("json_schema"), dict) and "schema" in spec:
            rule += f" It must match this schema: {msgspec.json.encode(spec['schema']).decode()}"
        return request | {"messages": [{"role": "system", "content": rule}, *request["messages"]]}

    def __str__(self) -> str:
        return "state response_format in the prompt"


class _OfMessages(Change):
    def apply(self, request: Json) -> Json:
        messages = self._edit_all(request["messages"])
        return request if messages == request["messages"] else request | {"messages": messages}

    @abstractmethod
    def _edit_all(self, messages: list[Json]) -> list[Json]: ...


class _OfEachMessage(_OfMessages):
    def _edit_all(self, messages: list[Json]) -> list[Json]:
        return list(map(self._edit, messages))

    @abstractmethod
    def _edit(self, message: Json) -> Json: ...


@dataclass(frozen=True)
class DropFromMessages(_OfEachMessage):
    """And from their parts and tool calls."""

    field: str

    def _edit(self, message: Json) -> Json:
        for key in ("tool_calls", "content"):
            if type(items := message.get(key)) is list:
                message = message | {key: [self._strip(each) for each in items]}
        return self._strip(message)

    def _strip(self, fields: Json) -> Json:
        has_it = type(fields) is dict and self.field in fields
        return without(fields, self.field) if has_it else fields

    def __str__(self) -> str:
        return f"drop messages.{self.field}"


@dataclass(frozen=True)
class RenameInMessages(_OfEachMessage):
    rename: Rename

    def _edit(self, message: Json) -> Json:
        return self.rename.apply(message)

    def __str__(self) -> str:
        return f"rename messages.{self.rename.field} to messages.{self.rename.name}"


@dataclass(frozen=True)
class DropBlanks(_OfEachMessage):
    """A client echoes one server's `refusal: null` or `tool_calls: []` to the other."""

    def _edit(self, message: Json) -> Json:
        blanks = [key for key, it in message.items() if it in (None, []) and key != "content"]
        return without(message, *blanks) if blanks else message

    def __str__(self) -> str:
        return "drop messages' empty fields"


@dataclass(frozen=True)
class ContentAsText(_OfEachMessage):
    def _edit(self, message: Json) -> Json:
        content = message.get("content")
        if isinstance(content, str) or has_attachment(message):
            return message
        return message | {"content": content_text(content)}

    def __str__(self) -> str:
        return "send null content and text parts as a string"


@dataclass(frozen=True)
class FillReasoning(_OfEachMessage):
    def _edit(self, message: Json) -> Json:
        if message.get("role") != "assistant" or message.get("reasoning_content"):
            return message
        return message | {"reasoning_content": message.get("reasoning") or NO_REASONING}

    def __str__(self) -> str:
        return "fill in messages.reasoning_content"


@dataclass(frozen=True)
class SignCalls(_OfEachMessage):
    """Gemini signs only the first of a message's calls."""

    def _edit(self, message: Json) -> Json:
        calls = _calls(message)
        if not calls or calls[0].get("extra_content"):
            return message
        signed = calls[0] | {"extra_content": {"google": {"thought_signature": UNSIGNED}}}
        return message | {"tool_calls": [signed, *calls[1:]]}

    def __str__(self) -> str:
        return "mark tool calls that have no thought signature"


@dataclass(frozen=True)
class NumberCalls(_OfMessages):
    """Nine letters and digits suit every server. A call keeps its id as the history grows."""

    def _edit_all(self, messages: list[Json]) -> list[Json]:
        numbers, edited = count(), []
        unanswered: dict[str, deque[str]] = {}
        for message in messages:
            if calls := _calls(message):
                numbered = [call | {"id": f"c{next(numbers):08}"} for call in calls]
                fresh: dict[str, deque[str]] = defaultdict(deque)
                for call, new in zip(calls, numbered, strict=True):
                    fresh[str(call.get("id"))].append(new["id"])
                unanswered |= fresh
                message = message | {"tool_calls": numbered}
            elif message.get("role") == "tool" and (
                ids := unanswered.get(str(message.get("tool_call_id")))
            ):
                message = message | {"tool_call_id": ids.popleft() if len(ids) > 1 else ids[0]}
            edited.append(message)
        return edited

    def __str__(self) -> str:
        return "renumber tool call ids"


@dataclass(frozen=True)
class Recast(_OfMessages):
    role: str
    name: str
    keeps_opening: bool = False
    """Whether those that open the conversation keep their role."""

    def _edit_all(self, messages: list[Json]) -> list[Json]:
        kept = takewhile(lambda each: self.keeps_opening and each["role"] == self.role, messages)
        start = len(list(kept))
        return messages[:start] + [
            message | {"role": self.name} if message["role"] == self.role else message
            for message in messages[start:]
        ]

    def __str__(self) -> str:
        return f"send {'later ' * self.keeps_opening}{self.role} messages as {self.name}"


@dataclass(frozen=True)
class JoinTurns(_OfMessages):
    """For a chat template in which roles must alternate."""

    def _edit_all(self, messages: list[Json]) -> list[Json]:
        runs: list[list[Json]] = []
        for message in messages:
            last = runs[-1][-1] if runs else {}
            if _is_plain(last) and _is_plain(message) and last["role"] == message["role"]:
                runs[-1].append(message)
            else:
                runs.append([message])
        return [
            run[0] | {"content": "\n\n".join(content_text(each["content"]) for each in run)}
            if len(run) > 1
            else run[0]
            for run in runs
        ]

    def __str__(self) -> str:
        return "join consecutive messages of one role"


def has_attachment(message: Json) -> bool:
    content = message.get("content")
    return isinstance(content, list) and any(part.get("type") != "text" for part in content)


def _is_plain(message: Json) -> bool:
    return message.keys() == {"role", "content"} and not has_attachment(message)


def _calls(message: Json) -> list[Json]:
    calls = message.get("tool_calls")
    return calls if type(calls) is list and all(type(each) is dict for each in calls) else []

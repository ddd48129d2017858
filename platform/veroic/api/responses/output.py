"""A model's message as output items, and the events that build them."""

import msgspec

from veroic.api.echo import pack
from veroic.api.protocol import function_of, named_event
from veroic.text.chat import REASONING_FIELDS, Json, content_text, reasoning_of

_encode = msgspec.json.Encoder().encode
# Of each kind of part: the item that holds it, and the field with its text.
_PARTS = {
    "reasoning_text": ("reasoning", "text"),
    "output_text": ("message", "text"),
    "refusal": ("message", "refusal"),
}


class Output:
    """One item of text is open at a time. Calls stay open, as their pieces may alternate.

    What the model needs back goes in a reasoning item's `encrypted_content`. Such an item always
    has `content`, if empty, since some clients return no other kind. Its id ends in the same
    string, since pydantic-ai returns `encrypted_content` only to models whose names it knows.
    """

    def __init__(self, response_id: str, *, is_streamed: bool) -> None:
        self.items: list[Json] = []
        self._stem = response_id.rpartition("-")[2]
        self._is_streamed = is_streamed
        self._events: list[bytes] = []
        self._num_events = 0
        self._kind: str | None = None
        self._place: Json = {}
        self._pieces: list[str] = []
        self._logprobs: list[Json] = []
        self._packed = ""
        """For the open reasoning item."""
        self._call_ids: set[str] = set()
        self._calls: dict[object, tuple[int, list[str]]] = {}

    def emit(self, name: str, fields: Json) -> None:
        if self._is_streamed:
            self._events.append(named_event(name, {"sequence_number": self._num_events, **fields}))
            self._num_events += 1

    def take_events(self) -> bytes:
        events, self._events = self._events, []
        return b"".join(events)

    def add_whole(self, message: Json, logprobs: list[Json], status: str) -> None:
        thoughts = reasoning_of(message)
        may_be_lost = self._is_streamed and message.get("tool_calls")  # See `finish`.
        if packed := pack(message, shown="" if may_be_lost else thoughts):
            self._think(thoughts, packed)
        self._add_answer(message, logprobs)
        self._close(status)

    def add(self, delta: Json, logprobs: list[Json]) -> None:
        if thoughts := reasoning_of(delta):
            if self._kind == "reasoning_text":
                self._write("reasoning_text", thoughts)
            else:
                self._think(thoughts, pack(_only_reasoning(delta), shown=thoughts))
        self._add_answer(delta, logprobs)

    def finish(self, message: Json, status: str) -> None:
        """`message` is all that was added. What could not be known before comes in a last item."""
        self._close(status)
        if not self._calls:  # With calls it is needed, and LangChain keeps no streamed reasoning.
            message = {key: message[key] for key in message.keys() - REASONING_FIELDS}
        if packed := pack(message):
            self._think("", packed)
            self._close_text(status)

    def _think(self, text: str, packed: str) -> None:
        self._close_text("completed")
        self._packed = packed
        self._write("reasoning_text", text)

    def _add_answer(self, delta: Json, logprobs: list[Json]) -> None:
        if text := content_text(delta.get("content")):
            self._write("output_text", text, logprobs)
        if refusal := content_text(delta.get("refusal")):
            self._write("refusal", refusal)
        for at, call in enumerate(delta.get("tool_calls") or ()):
            self._write_call(call["index"] if self._is_streamed else at, call)

    def _close(self, status: str) -> None:
        if not self.items:
            self._write("output_text", "")
        self._close_text(status)
        for index, pieces in self._calls.values():
            item = self.items[index]
            item["arguments"], item["status"] = "".join(pieces) or "{}", status
            place = {"item_id": item["id"], "output_index": index}
            if not pieces:
                self.emit("response.function_call_arguments.delta", place | {"delta": "{}"})
            whole = {"name": item["name"], "arguments": item["arguments"]}
            self.emit("response.function_call_arguments.done", place | whole)
            self.emit("response.output_item.done", {"output_index": index, "item": item})

    def _write(self, kind: str, text: str, logprobs: list[Json] | None = None) -> None:
        if kind != self._kind:
            self._close_text("completed")
            self._open_text(kind)
        self._pieces.append(text)
        event = {**self._place, "delta": text}
        if kind == "output_text":
            event["logprobs"] = logprobs or []
            self._logprobs += logprobs or ()
        self.emit(f"response.{kind}.delta", event)

    def _open_text(self, kind: str) -> None:
        if _PARTS[kind][0] == "message":
            index = self._open_item("msg", {"type": "message", "role": "assistant", "content": []})
        else:
            index = self._open_item(
                "rs", {"type": "reasoning", "summary": [], "content": []}, f".{self._packed}"
            )
        self._kind, self._pieces, self._logprobs = kind, [], []
        self._place = {"item_id": self.items[-1]["id"], "output_index": index, "content_index": 0}
        self.emit("response.content_part.added", {**self._place, "part": self._part(kind)})

    def _close_text(self, status: str) -> None:
        if (kind := self._kind) is None:
            return
        self._kind, index, part = None, self._place["output_index"], self._part(kind)
        item, field = self.items[index], _PARTS[kind][1]
        item["content"], item["status"] = [part], status
        if kind == "reasoning_text":
            item["encrypted_content"] = self._packed
        if self._is_streamed:
            whole = {**self._place, field: part[field]}
            if kind == "output_text":
                whole["logprobs"] = self._logprobs
            self.emit(f"response.{kind}.done", whole)
            self.emit("response.content_part.done", {**self._place, "part": part})
            self.emit("response.output_item.done", {"output_index": index, "item": item})

    def _part(self, kind: str) -> Json:
        text = "".join(self._pieces)
        if kind == "output_text":
            return {"type": kind, "text": text, "annotations": [], "logprobs": self._logprobs}
        return {"type": kind, _PARTS[kind][1]: text}

    def _write_call(self, key: object, call: Json) -> None:
        name, arguments = function_of(call)
        if key not in self._calls:
            self._close_text("completed")
            call_id = str(call.get("id") or "")
            if not call_id or call_id in self._call_ids:  # Clients tell calls apart by it.
                call_id = f"call_{self._stem[:16]}{len(self._calls)}"
            self._call_ids.add(call_id)
            item = {"type": "function_call", "call_id": call_id, "name": name, "arguments": ""}
            self._calls[key] = self._open_item("fc", item), []
        index, pieces = self._calls[key]
        item = self.items[index]
        item["name"] = item["name"] or name
        if arguments:
            pieces.append(arguments if isinstance(arguments, str) else _encode(arguments).decode())
            event = {"item_id": item["id"], "output_index": index, "delta": pieces[-1]}
            self.emit("response.function_call_arguments.delta", event)

    def _open_item(self, prefix: str, item: Json, suffix: str = "") -> int:
        index = len(self.items)
        item["id"], item["status"] = f"{prefix}_{self._stem}{index}{suffix}", "in_progress"
        self.items.append(item)
        self.emit("response.output_item.added", {"output_index": index, "item": item})
        return index


def _only_reasoning(delta: Json) -> Json:
    return {key: delta[key] for key in REASONING_FIELDS if key in delta}

"""A request's input items as chat messages."""

from typing import Literal

from msgspec import Struct

from veroic.api.echo import unpack
from veroic.engines.protocol import ApiError
from veroic.text.chat import Json, content_text


class _Part(Struct, gc=False):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: str | None = None
    detail: str | None = None
    file_data: str | None = None
    filename: str | None = None
    input_audio: Json | None = None


class Item(Struct, gc=False):
    """Every kind in one, as a message need not name its type."""

    type: str | None = None
    id: str | None = None
    role: Literal["user", "assistant", "system", "developer"] | None = None
    content: str | list[_Part] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    output: str | list[_Part] | None = None
    encrypted_content: str | None = None


class _UnreadableError(Exception):
    pass


def read_history(instructions: str | None, items: str | list[Item]) -> list[Json]:
    history = _History()
    if instructions:
        history.messages.append({"role": "system", "content": instructions})
    if isinstance(items, str):
        return [*history.messages, {"role": "user", "content": items}]
    for at, item in enumerate(items):
        try:
            history.add(item)
        except _UnreadableError as error:
            raise ApiError(400, f"input[{at}]: {error}", param=f"input[{at}]") from None
    history.end_answer()
    history.end_results()
    if history.reasoning:
        unpack(history.reasoning)
    if not history.messages:
        raise ApiError(400, "send `input`: a string, or a list of items", param="input")
    return history.messages


class _History:
    """A run of the assistant's items is one message, as the model wrote it."""

    def __init__(self) -> None:
        self.messages: list[Json] = []
        self.reasoning: list[tuple[Json, str, str]] = []
        self._answer: Json | None = None
        self._texts: list[str] = []
        self._attachments: list[Json] = []

    def add(self, item: Item) -> None:
        kind = item.type or ("message" if item.role else "item_reference")
        if kind == "message":
            self._add_message(item)
        elif kind == "function_call":
            if not (item.call_id and item.name):
                raise _UnreadableError("a function_call needs `call_id` and `name`")
            function = {"name": item.name, "arguments": item.arguments or "{}"}
            call = {"id": item.call_id, "type": "function", "function": function}
            self._open_answer().setdefault("tool_calls", []).append(call)
        elif kind == "function_call_output":
            self._add_result(item)
        elif kind == "reasoning":
            packed = item.encrypted_content or (item.id or "").partition(".")[2]
            self.reasoning.append((self._open_answer(), packed, _text(item.content)))
        elif kind == "item_reference":
            raise _UnreadableError(
                "Veroic stores no items: send the item itself, with its `type` or `role`, in "
                "place of its id (`store: false` makes most clients do so)"
            )
        else:
            raise _UnreadableError(
                f"{kind[:100]!r} items are not read: send message, function_call, "
                "function_call_output and reasoning items"
            )

    def end_answer(self) -> None:
        if (answer := self._answer) is None:
            return
        if self._texts or "tool_calls" in answer:  # Servers refuse a turn of reasoning alone.
            answer["content"] = "\n\n".join(filter(None, self._texts)) if self._texts else None
            self.messages.append(answer)
        self._answer, self._texts = None, []

    def end_results(self) -> None:
        """A tool's message holds only text, so its images and files follow as the user's."""
        if self._attachments:
            self.messages.append({"role": "user", "content": self._attachments})
            self._attachments = []

    def _open_answer(self) -> Json:
        if self._answer is None:
            self.end_results()
            self._answer = {"role": "assistant"}
        return self._answer

    def _add_message(self, item: Item) -> None:
        content = item.content
        if item.role is None or content is None:
            raise _UnreadableError("a message needs `role` and `content`")
        said: str | list[Json]
        if isinstance(content, str):
            said = content
        else:
            text, others = _split(parts := list(map(_part, content)))
            said = parts if others else text
        if item.role != "assistant":
            self.end_answer()
            self.end_results()
            self.messages.append({"role": item.role, "content": said})
        elif isinstance(said, str):
            self._open_answer()
            self._texts.append(said)
        else:
            raise _UnreadableError("an assistant's message holds only text")

    def _add_result(self, item: Item) -> None:
        output = item.output
        if not item.call_id or output is None:
            raise _UnreadableError("a function_call_output needs `call_id` and `output`")
        self.end_answer()
        if not isinstance(output, str):
            output, others = _split(list(map(_part, output)))
            self._attachments += others
        self.messages.append({"role": "tool", "tool_call_id": item.call_id, "content": output})


def _text(content: str | list[_Part] | None) -> str:
    return content if isinstance(content, str) else "".join(it.text or "" for it in content or ())


def _split(parts: list[Json]) -> tuple[str, list[Json]]:
    """Their text, and the parts that are not text."""
    return content_text(parts), [part for part in parts if part["type"] != "text"]


def _part(part: _Part) -> Json:
    kind = part.type
    if kind in ("input_text", "output_text", "text") and part.text is not None:
        return {"type": "text", "text": part.text}
    if kind == "refusal" and part.refusal is not None:
        return {"type": "text", "text": part.refusal}
    if kind == "input_image" and part.image_url:
        detail = {"detail": part.detail} if part.detail not in (None, "auto") else {}
        return {"type": "image_url", "image_url": {"url": part.image_url, **detail}}
    if kind == "input_file" and part.file_data:
        name = {"filename": part.filename} if part.filename else {}
        return {"type": "file", "file": {"file_data": part.file_data, **name}}
    if kind == "input_audio" and part.input_audio:
        return {"type": "input_audio", "input_audio": part.input_audio}
    raise _UnreadableError(
        f"this {kind[:100]!r} part cannot be read. Veroic stores and fetches no files: send "
        "input_text with `text`, input_image with `image_url`, or input_file with `file_data`"
    )

"""A Messages conversation as chat messages."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from veroic.api.echo import unpack
from veroic.api.messages import schema
from veroic.text.chat import Json

T = TypeVar("T")

_BREAK = "\n\n"


def chat_messages(request: schema.Request) -> list[Json]:
    messages: list[Json] = []
    echoes: list[tuple[Json, str, str]] = []
    if request.system:
        messages.append({"role": "system", "content": _text(request.system)})
    for each in _turns(request.messages):
        if isinstance(each, schema.User):
            _add_user(messages, each)
        elif isinstance(each, schema.Assistant):
            messages.append(_assistant(each, echoes))
        else:
            messages.append({"role": "system", "content": _text(each.content)})
    if echoes:
        unpack(echoes)
    return messages


def _turns(messages: list[schema.Message]) -> list[schema.Message]:
    """Messages in a row with one role are one turn, and many chat templates need them to be."""
    turns = messages[:1]
    for message in messages[1:]:
        last = turns[-1]
        if type(message) is not type(last):
            turns.append(message)
            continue
        blocks: list[Any] = _blocks(last.content)
        blocks += _blocks(message.content)
        last.content = blocks
    return turns


def _blocks(content: str | list[T]) -> list[T] | list[schema.Text]:
    return [schema.Text(content)] if isinstance(content, str) else content


def _text(content: str | list[schema.Text]) -> str:
    return content if isinstance(content, str) else _BREAK.join([it.text for it in content])


def _assistant(turn: schema.Assistant, echoes: list[tuple[Json, str, str]]) -> Json:
    message: Json = {"role": "assistant", "content": turn.content}
    if isinstance(turn.content, str):
        return message
    texts, calls = [], []
    for block in turn.content:
        if isinstance(block, schema.ToolUse):
            function = {"name": block.name, "arguments": msgspec.json.encode(block.input).decode()}
            calls.append({"id": block.id, "type": "function", "function": function})
        elif isinstance(block, schema.Text):
            texts.append(block.text)
        elif isinstance(block, schema.Thinking):
            echoes.append((message, block.signature or "", block.thinking))
        else:
            echoes.append((message, block.data, ""))
    message["content"] = _BREAK.join(texts)
    if calls:
        message["content"], message["tool_calls"] = message["content"] or None, calls
    return message


def _add_user(messages: list[Json], turn: schema.User) -> None:
    """Tool results come first. A chat's hold only text, so their images go with the user's."""
    if isinstance(turn.content, str):
        messages.append({"role": "user", "content": turn.content})
        return
    parts: list[str | Json] = []
    for block in turn.content:
        if not isinstance(block, schema.ToolResult):
            parts += _parts([block])
            continue
        text = block.content or ""
        if not isinstance(text, str):
            found = list(_parts(text))
            text = _BREAK.join([part for part in found if isinstance(part, str)])
            parts += [part for part in found if not isinstance(part, str)]
        content = f"Error: {text}" if block.is_error else text
        messages.append({"role": "tool", "tool_call_id": block.tool_use_id, "content": content})
    if parts or not turn.content:
        messages.append({"role": "user", "content": _content(parts)})


def _content(parts: list[str | Json]) -> str | list[Json]:
    """Text alone is one string, which every server takes."""
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) == len(parts):
        return _BREAK.join(texts)
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]


def _parts(blocks: Iterable[schema.Content]) -> Iterator[str | Json]:
    """Text, or a chat message's part."""
    for block in blocks:
        match block:
            case schema.Text(text):
                yield text
            case schema.Image(source):
                url = source.url if isinstance(source, schema.UrlSource) else _data_url(source)
                yield {"type": "image_url", "image_url": {"url": url}}
            case schema.Document(source, title, context):
                yield from filter(None, (title, context))
                if isinstance(source, schema.Base64Source):
                    file = {"filename": "document.pdf", "file_data": _data_url(source)}
                    yield {"type": "file", "file": file}
                elif isinstance(source, schema.TextSource):
                    yield source.data
                else:
                    yield from _parts(_blocks(source.content))
            case schema.SearchResult(title, source, content):
                yield f"{title} ({source})\n{_text(content)}"
            case schema.ToolReference(name):
                yield name


def _data_url(source: schema.Base64Source) -> str:
    return f"data:{source.media_type};base64,{source.data}"

"""How tools are put to a model, and how its calls are read back.

Many chat templates ignore `tools`, and the others each have a syntax of their own. So every model
gets the same one, in plain messages, and a grammar holds it to that syntax once it starts a call.
"""

import json
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from veroic.engines.embedded.request import Function, ToolCall
from veroic.text.chat import Json

CALL_TAG = "<tool_call>"

_INSTRUCTIONS = """\
You have access to the following tools:
<tools>{functions}</tools>

To call tools, reply in exactly this format:
<tool_call>[{{"name": "tool_name", "arguments": {{"argument": "value"}}}}]</tool_call>
If no tool is needed, or you already have its response, answer in plain text."""


def instructions(functions: Sequence[Function]) -> str:
    listed = json.dumps(msgspec.to_builtins(functions), ensure_ascii=False)
    return _INSTRUCTIONS.format(functions=listed)


def write_calls(calls: Sequence[ToolCall]) -> str:
    """An earlier turn's calls, as the model would have written them."""
    written = []
    for call in calls:
        arguments = call.function.arguments
        if isinstance(arguments, str):
            with suppress(ValueError):
                arguments = json.loads(arguments)
        written.append({"name": call.function.name, "arguments": arguments})
    return f"{CALL_TAG}{json.dumps(written, ensure_ascii=False)}</tool_call>"


def write_responses(texts: Iterable[str]) -> str:
    """Without the closing request, a small model makes the same call again."""
    lines = [f"The tool returned: {text}" for text in texts]
    closing = "Use this to answer my request in plain text, unless you need another tool."
    return "\n".join([*lines, closing])


class _WrittenCall(msgspec.Struct):
    name: str
    arguments: msgspec.Raw


def read_calls(text: str) -> list[Json]:
    """The calls in the text after the tag, in OpenAI's form. Empty if the text is cut off."""
    try:
        written = msgspec.json.decode(text, type=list[_WrittenCall] | _WrittenCall)
    except (msgspec.DecodeError, RecursionError):
        return []
    return [
        {
            "id": f"call_{uuid.uuid4().hex[:24]}",
            "type": "function",
            "function": {"name": call.name, "arguments": bytes(call.arguments).decode()},
        }
        for call in (written if isinstance(written, list) else [written])
    ]

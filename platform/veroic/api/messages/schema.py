"""The parts of a Messages request that mean something to a chat model. The rest is skipped."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from veroic.text.chat import Json


class _Tagged(Struct, tag_field="type", gc=False):
    pass


class Text(_Tagged, tag="text"):
    text: str


class Base64Source(_Tagged, tag="base64"):
    media_type: str
    data: str


class UrlSource(_Tagged, tag="url"):
    url: str


class TextSource(_Tagged, tag="text"):
    data: str


class Image(_Tagged, tag="image"):
    source: Base64Source | UrlSource


class ContentSource(_Tagged, tag="content"):
    content: str | list[Text | Image]


class Document(_Tagged, tag="document"):
    source: Base64Source | TextSource | ContentSource
    title: str | None = None
    context: str | None = None


class SearchResult(_Tagged, tag="search_result"):
    title: str
    source: str
    content: list[Text]


class ToolReference(_Tagged, tag="tool_reference"):
    tool_name: str


Content = Text | Image | Document | SearchResult | ToolReference


class ToolUse(_Tagged, tag="tool_use"):
    id: str
    name: str
    input: Json


class ToolResult(_Tagged, tag="tool_result"):
    tool_use_id: str
    content: str | list[Content] | None = None
    is_error: bool | None = None


class Thinking(_Tagged, tag="thinking"):
    thinking: str
    signature: str | None = None


class RedactedThinking(_Tagged, tag="redacted_thinking"):
    data: str


class _Message(Struct, tag_field="role", gc=False):
    pass


class User(_Message, tag="user"):
    content: str | list[Content | ToolResult]


class Assistant(_Message, tag="assistant"):
    content: str | list[Text | ToolUse | Thinking | RedactedThinking]


class System(_Message, tag="system"):
    content: str | list[Text]


Message = User | Assistant | System


class Tool(Struct, gc=False):
    type: str | None = None
    name: str = ""
    description: str | None = None
    input_schema: Json | None = None
    input_examples: list[Json] | None = None
    strict: bool | None = None


class ToolChoice(Struct):
    type: Literal["auto", "any", "tool", "none"]
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class ThinkingConfig(Struct):
    type: str
    budget_tokens: int | None = None
    display: str | None = None


class Format(Struct):
    type: Literal["json_schema"]
    schema: Json


class OutputConfig(Struct):
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    format: Format | None = None


class Request(Struct):
    messages: Annotated[list[Message], Meta(min_length=1)]
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    system: str | list[Text] | None = None
    stop_sequences: list[str] | None = None
    tools: list[Tool] | None = None
    tool_choice: ToolChoice | None = None
    thinking: ThinkingConfig | None = None
    output_config: OutputConfig | None = None
    output_format: Format | None = None
    """Where `output_config.format` was in its beta."""
    mcp_servers: Any = None
    container: Any = None

"""A request's messages as the model's tokens."""

import inspect
import json
from itertools import groupby
from typing import Any

import jinja2

from veroic.engines.embedded import tools
from veroic.engines.embedded.request import ANY_OBJECT, Message, Request, refusal
from veroic.engines.protocol import CONTEXT_OVERFLOW, EngineError
from veroic.text.chat import Json


class Prompter:
    def __init__(self, tokenizer: Any, context_length: int) -> None:
        self._tokenizer = tokenizer
        self._context_length = context_length
        self._max_chars = context_length * max(map(len, tokenizer.get_vocab()))
        self._reserved = {"messages", *inspect.signature(tokenizer.apply_chat_template).parameters}

    def encode(self, request: Request) -> list[int]:
        """The prompt, which leaves room in the context for the reply that the request asks for."""
        text = self._render(request)
        if len(text) > self._max_chars:
            raise self._overflow(f"the prompt has {len(text)} characters")
        try:
            # Unlike `encode`, this lets other threads run.
            (encoding,) = self._tokenizer.backend_tokenizer.encode_batch_fast(
                [text], add_special_tokens=False
            )
        except (TypeError, UnicodeError):
            raise refusal("the messages are not valid Unicode", "messages") from None
        tokens: list[int] = encoding.ids
        num_wanted = request.max_completion_tokens or request.max_tokens or 1
        if len(tokens) + num_wanted > self._context_length:
            raise self._overflow(f"the prompt has {len(tokens)} and the reply needs {num_wanted}")
        return tokens

    def _render(self, request: Request) -> str:
        if reserved := self._reserved & request.chat_template_kwargs.keys():
            raise refusal(f"cannot set {sorted(reserved)}", "chat_template_kwargs")
        try:
            text: str = self._tokenizer.apply_chat_template(
                _turns(request),
                tokenize=False,
                add_generation_prompt=True,
                **request.chat_template_kwargs,
            )
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise refusal(f"the model's chat template refused: {error}", "messages") from None
        return text + tools.CALL_TAG if request.must_call else text

    def _overflow(self, detail: str) -> EngineError:
        return EngineError(
            f"this model's maximum context length is {self._context_length} tokens, but {detail}: "
            "shorten the messages or lower max_completion_tokens",
            400,
            code=CONTEXT_OVERFLOW,
            param="messages",
        )


def _turns(request: Request) -> list[Json]:
    """The conversation in the three roles and plain strings that every template takes."""
    turns: list[Json] = []
    for role, messages in groupby(request.messages, key=lambda message: message.role):
        texts = map(_text, messages)
        if role == "tool":
            turns.append({"role": "user", "content": tools.write_responses(texts)})
        else:
            name = "system" if role == "developer" else role
            turns += [{"role": name, "content": text} for text in texts]
    notes = [tools.instructions(request.functions)] if request.functions else []
    if request.schema == ANY_OBJECT:
        notes.append("Write your answer as a JSON object.")
    elif request.schema is not None:
        # A grammar alone makes the reply parse. To make sense, the model has to see the schema.
        schema = json.dumps(request.schema, ensure_ascii=False)
        notes.append(f"Write your answer as JSON that matches this schema: {schema}")
    if notes:
        system = [turns.pop(0)["content"]] if turns[0]["role"] == "system" else []
        turns.insert(0, {"role": "system", "content": "\n\n".join([*system, *notes])})
    return turns


def _text(message: Message) -> str:
    content = message.content or ""
    text = content if isinstance(content, str) else "\n".join(p.text or p.refusal for p in content)
    return text + tools.write_calls(message.tool_calls) if message.tool_calls else text

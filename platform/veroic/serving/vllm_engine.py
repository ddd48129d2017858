"""A started `ray.serve.llm` server as an `Engine`. Only a vLLM replica imports this module."""

import copy
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from pydantic import ValidationError
from ray.serve.llm.openai_api_models import ChatCompletionRequest
from vllm.entrypoints.serve.exception_handling.error_response import create_error_response

from veroic.engines.faults import upstream_error
from veroic.engines.protocol import EngineError, Headers
from veroic.engines.replies import DONE
from veroic.engines.wire import NEEDS_LOGPROBS
from veroic.serving.ray_private import raw_request_info
from veroic.text.chat import Json

# vLLM compiles its sampler, log-probability and grammar code on first use.
_WARM_UP: Json = {
    "messages": [{"role": "user", "content": "Reply in JSON."}],
    "max_tokens": 2,
    "logprobs": True,
    "response_format": {"type": "json_object"},
}
# These would let a client make a replica connect to a host of the client's choosing.
_TRANSFER_FIELDS = ("kv_transfer_params", "ec_transfer_params")


class VllmEngine:
    def __init__(self, server: Any, model: str) -> None:
        self._server = server
        self._model = model

    async def warm_up(self) -> None:
        await self.complete(_WARM_UP, {})

    async def ready(self) -> str:
        return self._model

    async def complete(self, request: Json, headers: Headers) -> bytes:
        async with aclosing(self._chat(request, headers, {"stream": False})) as replies:
            reply = await anext(replies)
        return bytes(reply.model_dump_json().encode())

    async def stream(self, request: Json, headers: Headers) -> AsyncGenerator[bytes, None]:
        options = {"stream": True, "stream_options": {"include_usage": True}}
        async with aclosing(self._chat(request, headers, options)) as batches:
            async for batch in batches:
                if events := "".join(batch).encode().removesuffix(DONE):
                    yield events

    async def close(self) -> None:
        """The replica owns the server, and stops it."""

    async def _chat(
        self, request: Json, headers: Headers, options: Json
    ) -> AsyncGenerator[Any, None]:
        """One completion, or batches of events. vLLM yields some errors and raises others."""
        if request_id := headers.get("x-request-id"):
            options = options | {"request_id": request_id}
        try:
            replies = await self._server.chat(
                self._parse(request | options), raw_request_info(headers)
            )
            async with aclosing(replies):
                async for reply in replies:
                    for item in reply if isinstance(reply, list) else [reply]:
                        if hasattr(item, "error"):
                            raise _engine_error(item)
                        if isinstance(item, str) and item.startswith('data: {"error"'):
                            raise upstream_error(None, item.removeprefix("data: ").encode())
                    yield reply
        except EngineError:
            raise
        except Exception as error:
            raise _engine_error(create_error_response(error)) from None

    def _parse(self, request: Json) -> Any:
        for field in _TRANSFER_FIELDS:
            if request.get(field) is not None:
                raise EngineError(f"{field} is not supported: leave it out", 400, param=field)
        body = copy.deepcopy(request) | {"model": self._model}  # vLLM edits the messages.
        body.pop(NEEDS_LOGPROBS, None)
        try:
            return ChatCompletionRequest.model_validate(body)
        except ValidationError as error:
            fault = error.errors()[0]
            param = str(fault["loc"][0]) if fault["loc"] else None
            message = f"{param or 'request'}: {fault['msg']}"
            raise EngineError(message, 400, param=param) from None


def _engine_error(response: Any) -> EngineError:
    return upstream_error(response.error.code, response.model_dump_json().encode())

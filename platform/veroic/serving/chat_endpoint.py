"""`POST /v1/chat/completions`, as plain ASGI, since it is the hot path."""

import re
from collections.abc import Iterable, Mapping

from starlette.types import Receive, Scope, Send

from veroic.engines.protocol import ApiError
from veroic.serving.background import log_failure
from veroic.serving.chat_request import parse_chat_request
from veroic.serving.config import Routing
from veroic.serving.gateway import Gateway
from veroic.serving.keys import ADMIN_TENANT
from veroic.serving.responder import Responder
from veroic.serving.tenant import Tenant
from veroic.serving.turn import Turn

RESERVED_SHARE = 0.25

_TRACING_HEADERS = {name.encode(): name for name in ("x-request-id", "traceparent", "tracestate")}
_is_plain = re.compile(rb"[ -~]{1,512}").fullmatch


class ChatEndpoint:
    """With a `role` in the path it is that pool's own endpoint, for the admin."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._limits = gateway.settings.limits
        self._aliases = gateway.settings.model_names
        self._num_open = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        gateway, out, headers = self._gateway, Responder(send), dict(scope["headers"])
        pool = scope.get("path_params", {}).get("role")
        tenant = turn = None
        try:
            if pool:
                admin = gateway.authenticate_admin(headers.get(b"authorization"))
                tenant = admin.unreported_copy()
            else:
                tenant, _ = gateway.authenticate(headers.get(b"authorization"))
                gateway.limit_rate(tenant)
            self._take_place(tenant)
            try:
                body = await gateway.read_body(headers, receive, self._limits.max_body_bytes)
                turn = self._new_turn(tenant, body, headers, is_for_pool=bool(pool))
                if pool:
                    await gateway.cascade.pass_through(turn, gateway.role(pool), "passthrough", out)
                else:
                    await gateway.cascade.answer(turn, self._alias(turn.chat.model), out)
            finally:
                self._num_open -= 1
                tenant.num_open -= 1
                for stream in turn.streams if turn else ():
                    stream.close()
        except Exception as error:
            failure = error if isinstance(error, ApiError) else _internal(error)
            if tenant:
                tenant.tally["errors", str(failure.status)] += 1
            await out.fail(failure)

    def _take_place(self, tenant: Tenant) -> None:
        """The last quarter of the places is shared out, so that no tenant can shut out the rest."""
        limit = self._limits.max_open_requests
        if self._num_open >= limit * (1 - RESERVED_SHARE):
            names = self._gateway.link.directives.keyring.tenants
            num_tenants = len(names) - (ADMIN_TENANT in names)
            is_over_share = (
                num_tenants > 1 and tenant.num_open >= limit * RESERVED_SHARE / num_tenants
            )
            if is_over_share or self._num_open >= limit:
                raise ApiError(429, "too many requests are open: retry shortly", code="overloaded")
        self._num_open += 1
        tenant.num_open += 1

    def _new_turn(
        self, tenant: Tenant, body: bytes, headers: Mapping[bytes, bytes], *, is_for_pool: bool
    ) -> Turn:
        tracing = {
            name: headers[key].decode()
            for key, name in _TRACING_HEADERS.items()
            if key in headers and _is_plain(headers[key])
        }
        chat = parse_chat_request(body, headers, self._limits)
        alias = None if is_for_pool else self._aliases.get(chat.model)
        return Turn(
            self._gateway.journal.new_id(tenant, alias),
            chat,
            tenant,
            tenant.decider.bundle,
            tracing,
            is_screened=not is_for_pool,
        )

    def _alias(self, model: str) -> Routing:
        if model not in self._aliases:
            raise unknown_model(model, self._aliases)
        return self._aliases[model]


def unknown_model(model: str, names: Iterable[str]) -> ApiError:
    return ApiError(
        404,
        f"there is no model {model[:100]!r}: use {' or '.join(names)}, or add it to `aliases`",
        code="model_not_found",
        param="model",
    )


def _internal(error: Exception) -> ApiError:
    log_failure(error, "while answering a request")
    return ApiError(500, "Veroic failed on this request; its log has the place")

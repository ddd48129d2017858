"""The HTTP API."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from msgspec import Meta, Struct
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from veroic.api.access import RawHeaders, authenticate, authenticate_admin, read_body
from veroic.api.chat import CHAT
from veroic.api.chat_endpoint import ChatEndpoint
from veroic.api.client import BundleFiles
from veroic.api.dashboard import dashboard_page
from veroic.api.errors import error_headers
from veroic.api.origins import OriginPolicy
from veroic.api.protocols import BY_PATH, PROTOCOLS, spoken_by
from veroic.cascade.request import convert, decode_body
from veroic.cascade.runtime import Runtime
from veroic.control.policy import Routing
from veroic.coordinator.client import CoordinatorAwayError
from veroic.data.recording import Probability
from veroic.engines.protocol import ApiError, EngineError
from veroic.errors import VeroicError
from veroic.text.chat import Json

T = TypeVar("T")

EXPOSED_HEADERS = (
    "x-veroic-route",
    "x-veroic-reason",
    "x-veroic-risk",
    "retry-after",
    "x-request-id",
)
MAX_BUNDLE_BYTES = 64 << 20
MAX_SMALL_BODY_BYTES = 1 << 16
SUPPORTED = (
    "".join(f"POST {protocol.path}, " for protocol in PROTOCOLS)
    + "GET /v1/models, POST /v1/feedback, GET /v1/decisions and GET /v1/status"
)


class FeedbackRequest(Struct):
    id: Annotated[str, Meta(max_length=256)]
    score: Probability | bool


class SetRequest(Struct, forbid_unknown_fields=True):
    budget: Probability | None = None
    route: Routing | None = None
    spend: Probability | None = None
    limit: Annotated[str, Meta(max_length=64)] | None = None


class _Api(FastAPI):
    """Chat requests go past the middleware and the router, which they do not need."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(openapi_url=None, redirect_slashes=False)
        self._coordinator = runtime.coordinator
        self._chat = ChatEndpoint(runtime)
        self._origins = OriginPolicy(runtime.settings)
        self._route_with_cors = CORSMiddleware(
            self._route,
            allow_origin_regex=".*",  # Only an allowed origin's request gets here.
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=EXPOSED_HEADERS,
        )
        # The router sees an API's own path only with another method, which it refuses.
        for path in (*BY_PATH, "/pools/{role}" + CHAT.path):
            self.router.routes.append(Route(path, self._chat, methods=["POST"]))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await super().__call__(scope, receive, send)
            return
        headers = dict(scope["headers"])
        host, origin = headers.get(b"host"), headers.get(b"origin")
        if self._coordinator.directives.keyring.is_open and (
            error := self._origins.refusal(host, origin)
        ):
            await _refusal(scope, error)(scope, receive, send)
        elif self._origins.shares_with(origin):
            await self._route_with_cors(scope, receive, send)
        else:
            await self._route(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST" and (protocol := BY_PATH.get(_path(scope))):
            await self._chat.serve(protocol, dict(scope["headers"]), receive, send)
        else:
            await super().__call__(scope, receive, send)


def build_http_app(runtime: Runtime) -> FastAPI:
    app = _Api(runtime)
    _add_client_routes(app, runtime)
    _add_admin_routes(app, runtime)
    for kind in (VeroicError, CoordinatorAwayError, HTTPException):
        app.add_exception_handler(kind, _explain)
    return app


def _add_client_routes(app: FastAPI, runtime: Runtime) -> None:
    names = runtime.settings.model_names

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Response:
        try:
            await runtime.check_ready()
        except EngineError:
            # No key is needed here, so the cause, which can name a server, stays out.
            raise ApiError(503, "the model is not ready") from None
        return _json({"status": "ok"})

    @app.get("/v1/models")
    async def list_models(request: Request) -> Response:
        authenticate(runtime.coordinator, _headers(request))
        return _json({"object": "list", "data": [_model(name) for name in names]})

    @app.get("/v1/models/{name:path}")
    async def get_model(request: Request, name: str) -> Response:
        authenticate(runtime.coordinator, _headers(request))
        runtime.alias(name)
        return _json(_model(name))

    @app.post("/v1/feedback")
    async def feedback(request: Request) -> Response:
        tenant, _ = authenticate(runtime.coordinator, _headers(request))
        runtime.limit_rate(tenant)
        with tenant.side_call():
            verdict = await _read(runtime, request, FeedbackRequest, MAX_SMALL_BODY_BYTES)
            score = float(verdict.score)
            recorded = await runtime.books.count_feedback(tenant, verdict.id, score)
        return _json({"id": verdict.id, "object": "feedback", "recorded": recorded})

    @app.get("/v1/status")
    async def status(request: Request, history_of: str | None = None) -> Response:
        with _looking(runtime, request) as viewer:
            return _json(await runtime.coordinator.status(viewer, history_of))

    @app.get("/v1/decisions")
    async def decisions(
        request: Request, id: str | None = None, tenant: str | None = None
    ) -> Response:
        with _looking(runtime, request) as viewer:
            whose = viewer or tenant or None
            found = await runtime.books.trail.find(whose, id, is_operator=not viewer)
        return _json({"object": "list", "data": found})

    @app.get("/dashboard")
    async def dashboard(request: Request) -> Response:
        return dashboard_page(runtime.coordinator, _headers(request))

    @app.get("/")
    @app.get("/dashboard/")
    async def to_dashboard(request: Request) -> Response:
        """By a relative path, which holds under a route prefix and behind a proxy."""
        is_below = request.scope["path"].endswith("/dashboard/")
        return RedirectResponse("../dashboard" if is_below else "dashboard")


def _add_admin_routes(app: FastAPI, runtime: Runtime) -> None:
    call = runtime.coordinator.call

    @app.post("/v1/admin/set")
    async def set_controls(request: Request) -> Response:
        authenticate_admin(runtime.coordinator, _headers(request))
        change = await _read(runtime, request, SetRequest, MAX_SMALL_BODY_BYTES)
        return _json(await call("set", change.budget, change.route, change.spend, change.limit))

    @app.post("/v1/admin/promote")
    async def promote(request: Request) -> Response:
        authenticate_admin(runtime.coordinator, _headers(request))
        upload = await _read(runtime, request, BundleFiles, MAX_BUNDLE_BYTES)
        return _json(await call("promote", upload.files))

    @app.post("/v1/admin/rollback")
    async def rollback(request: Request) -> Response:
        authenticate_admin(runtime.coordinator, _headers(request))
        return _json(await call("rollback"))

    @app.get("/v1/admin/bundle")
    async def live_bundle(request: Request) -> Response:
        authenticate_admin(runtime.coordinator, _headers(request))
        return _json(BundleFiles(await call("bundle_files")))

    @app.get("/pools/{role}/v1/models")
    async def pool_models(request: Request, role: str) -> Response:
        authenticate_admin(runtime.coordinator, _headers(request))
        name = await runtime.models.wake(runtime.role(role))
        return _json({"object": "list", "data": [_model(name)]})


@contextmanager
def _looking(runtime: Runtime, request: Request) -> Iterator[str | None]:
    """The one tenant that the caller may see, or None for all."""
    tenant, is_admin = authenticate(runtime.coordinator, _headers(request))
    with tenant.side_call():
        yield None if is_admin or runtime.coordinator.directives.keyring.is_open else tenant.name


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        call = f"{request.method} {request.scope['path'][:100]}"
        error = ApiError(error.status_code, f"Veroic has no {call}. It has {SUPPORTED}")
    elif isinstance(error, CoordinatorAwayError):
        error = ApiError(503, "the Budget actor is away: retry shortly. Drafts are still served")
    elif not isinstance(error, ApiError):
        error = ApiError(400, str(error))
    return _refusal(request.scope, error)


def _refusal(scope: Scope, error: ApiError) -> Response:
    protocol = spoken_by(_path(scope), dict(scope["headers"]))
    return _json(protocol.error_body(error), error.status, error_headers(error))


async def _read(runtime: Runtime, request: Request, shape: type[T], max_bytes: int) -> T:
    max_seconds = runtime.settings.timeouts.upload_seconds
    body = await read_body(_headers(request), request.receive, max_bytes, max_seconds)
    return convert(decode_body(body), shape)


def _path(scope: Scope) -> str:
    """Below the route prefix, as the router reads it."""
    path: str = scope["path"]
    root = scope.get("root_path")
    return path[len(root) :] if root and path.startswith(root + "/") else path


def _headers(request: Request) -> RawHeaders:
    return dict(request.headers.raw)


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def _model(name: str) -> Json:
    return {"id": name, "object": "model", "created": int(time.time()), "owned_by": "veroic"}

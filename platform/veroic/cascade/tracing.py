"""OpenTelemetry spans. This module is imported only where an exporter is set.

A model call is an inference span of the GenAI semantic conventions, without its content:
https://opentelemetry.io/docs/specs/semconv/gen-ai/gen-ai-spans
"""

import logging
import os
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from opentelemetry import context, trace
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from veroic.cascade.steps import Step
from veroic.cascade.turn import Turn
from veroic.config import GatewaySettings
from veroic.coordinator.trail import Record
from veroic.engines.bounds import own_bound
from veroic.engines.config import Role
from veroic.signals.types import PAID_SIGNALS
from veroic.text.chat import Json

logger = logging.getLogger(__name__)

MAX_VALUE_CHARS = 512
_PARAMETERS = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed")
_PROPAGATOR = TraceContextTextMapPropagator()


class Tracing:
    """It has its own provider, and leaves the global one to a program that uses the library."""

    def __init__(
        self, exporters: set[str], settings: GatewaySettings, models: Mapping[Role, str]
    ) -> None:
        named = Resource.create({SERVICE_NAME: "veroic"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=named)
        for name in exporters:
            found = entry_points(group="opentelemetry_traces_exporter", name=_entry_point(name))
            if exporter := next(iter(found), None):
                self._provider.add_span_processor(BatchSpanProcessor(exporter.load()()))
            else:
                logger.warning("No OpenTelemetry exporter named %r is installed.", name)
        self.tracer = self._provider.get_tracer("veroic")
        self.models = models
        self.providers = {
            role: "openai" if engine.kind == "url" else "veroic"
            for role, engine in settings.engines.items()
        }

    def begin(self, turn: Turn) -> "Trace":
        parent = _PROPAGATOR.extract(turn.headers, context.get_current())
        return Trace(self, self.tracer.start_span("veroic request", parent, SpanKind.SERVER))

    def close(self) -> None:
        """Blocks while the last spans are sent."""
        self._provider.shutdown()


class Trace:
    """One request's spans. They end together, each with its own time."""

    def __init__(self, tracing: Tracing, root: Span) -> None:
        self._tracing, self._root = tracing, root
        self._context = trace.set_span_in_context(root)
        self._spans: dict[int, Span] = {}

    def begin(self, turn: Turn, step: Step) -> None:
        """The model's server is given this step's span as its parent."""
        tracing, attributes = self._tracing, {"veroic.step": step.name}
        name, kind = f"veroic {step.name}", SpanKind.INTERNAL
        if step.role:
            model = tracing.models.get(step.role)
            name, kind = f"chat {model}" if model else "chat", SpanKind.CLIENT
            attributes["gen_ai.operation.name"] = "chat"
            attributes["gen_ai.provider.name"] = tracing.providers[step.role]
            attributes |= {"gen_ai.request.model": model} if model else {}
        span = self._spans[id(step)] = tracing.tracer.start_span(
            name, self._context, kind, attributes, start_time=_nanoseconds(turn, step.began)
        )
        step.headers = headers = dict(step.headers)
        _PROPAGATOR.inject(headers, trace.set_span_in_context(span))

    def end(self, turn: Turn, record: Record) -> None:
        decision = _decision(record)
        for step, (_, _, seconds, is_cut, error) in zip(turn.steps, record.steps, strict=True):
            span = self._spans.pop(id(step))
            _set(span, _call(turn, step) if step.role else decision)
            _set(span, {"veroic.cut": is_cut or None})
            _mark(span, error)
            span.end(_nanoseconds(turn, step.began + seconds))
        if turn.has_client:
            ids = {"gen_ai.response.id": record.id, "veroic.request_id": record.request_id}
            _set(self._root, decision | ids)
            _set(self._root, {"veroic.tenant": turn.tenant.name, "veroic.status": record.status})
            if record.status >= 500:
                _mark(self._root, record.error or {"status": record.status})
            self._root.end()


def _entry_point(name: str) -> str:
    if name != "otlp":
        return name
    variables = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"
    protocol = next(filter(None, map(os.environ.get, variables)), "")
    return "otlp_proto_grpc" if protocol.strip() == "grpc" else "otlp_proto_http"


def _nanoseconds(turn: Turn, moment: float) -> int:
    return int((turn.created + (moment - turn.started)) * 1e9)


def _call(turn: Turn, step: Step) -> Json:
    attributes: Json = {}
    if step.name not in PAID_SIGNALS:  # These have parameters of their own.
        body = turn.chat.body
        numbers = {name: body.get(name) for name in _PARAMETERS} | {"max_tokens": own_bound(body)}
        attributes = {
            f"gen_ai.request.{name}": value
            for name, value in numbers.items()
            if isinstance(value, int | float) and abs(value) < 1 << 63
        }
    if completion := step.completion:
        usage, reasons = completion.usage, [draft.finish_reason for draft in completion.drafts]
        attributes["gen_ai.response.finish_reasons"] = list(filter(None, reasons))
        for name in "id", "model":
            if isinstance(value := completion.body.get(name), str):
                attributes[f"gen_ai.response.{name}"] = value[:MAX_VALUE_CHARS]
        attributes["gen_ai.usage.input_tokens"] = usage.prompt_tokens
        attributes["gen_ai.usage.output_tokens"] = usage.completion_tokens
        attributes["gen_ai.usage.cache_read.input_tokens"] = usage.cached_tokens or None
    return attributes


def _decision(record: Record) -> Json:
    call, money = record.prices or (None, None)
    return {f"veroic.{name}": record.report[name] for name in ("route", "reason", "risk")} | {
        "veroic.worth": record.worth,
        "veroic.price.call": call,
        "veroic.price.money": money,
        "veroic.cost": record.report["cost"]["total"],
    }


def _set(span: Span, attributes: Mapping[str, Any]) -> None:
    span.set_attributes({name: value for name, value in attributes.items() if value is not None})


def _mark(span: Span, error: Json | None) -> None:
    if error:
        span.set_attribute("error.type", error.get("code") or str(error["status"]))
        span.set_status(StatusCode.ERROR, error.get("message"))

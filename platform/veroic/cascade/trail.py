"""Leaves a record of each request, and reads the records back for `explain`."""

import asyncio
import heapq
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from veroic.cascade.error_summary import summarize
from veroic.cascade.turn import Turn
from veroic.config import GatewaySettings
from veroic.control.reasons import REASONS
from veroic.coordinator.client import CoordinatorClient
from veroic.coordinator.sync_protocol import SYNC_SECONDS
from veroic.coordinator.tenant import Tenant
from veroic.coordinator.trail import MAX_RECORDS, Batch, Record
from veroic.engines.protocol import ApiError
from veroic.text.chat import Json

if TYPE_CHECKING:
    from veroic.cascade.tracing import Tracing

HUNG_UP = 499
MAX_MODEL_CHARS = 200


class Trail:
    def __init__(self, settings: GatewaySettings, coordinator: CoordinatorClient) -> None:
        self._coordinator = coordinator
        self._is_priced = settings.is_priced
        self._tracing: Tracing | None = None
        if exporters := trace_exporters(os.environ):
            from veroic.cascade import tracing

            self._tracing = tracing.Tracing(exporters, settings, coordinator.models)

    def begin(self, turn: Turn) -> None:
        if self._tracing and turn.has_client and not turn.pool:
            turn.trace = self._tracing.begin(turn)

    def add(
        self, turn: Turn, report: Json | None = None, error: BaseException | None = None
    ) -> None:
        """A turn has ended: with its reply's report, with an error, or in the background."""
        if turn.pool:
            return
        now, started, state, chat = time.perf_counter(), turn.started, turn.state, turn.chat
        status, summary = 200, None
        if isinstance(error, ApiError):
            status, summary = error.status, summarize(error, chat)
        elif error:
            status = 500 if isinstance(error, Exception) else HUNG_UP
        if report is None:
            report = turn.report(None, is_priced=self._is_priced)
            if error and not turn.is_live:  # No model answered.
                report["route"] = None
                if not (summary and turn.draft_error):
                    report["reason"] = None
        elif type(model := report["model"]) is not str or len(model) > MAX_MODEL_CHARS:
            report = report | {"model": None}
        steps = [
            (
                step.name,
                step.began - started,
                (step.ended or now) - step.began,
                step.is_cut,
                summarize(step.error, chat) if step.error else None,
            )
            for step in turn.steps
        ]
        record = Record(
            turn.id,
            turn.request_id,
            turn.created,
            status,
            now - started,
            summary,
            report,
            steps,
            state.assessment.worth if state.assessment else None,
            state.prices,
            turn.estimate,
            not turn.has_client,
        )
        turn.tenant.trail.append(record)
        if turn.trace:
            turn.trace.end(turn, record)

    def add_refusal(self, tenant: Tenant, request_id: str, error: ApiError) -> None:
        """Of a request that was turned away before its run."""
        summary = summarize(error, None)
        tenant.trail.append(Record(None, request_id, time.time(), error.status, error=summary))

    async def find(self, tenant: str | None, id: str | None, *, is_operator: bool) -> list[Json]:
        """A tenant's or everyone's latest requests, of those with this completion or request id."""
        if id is not None and self._coordinator.num_controllers > 1:
            await asyncio.sleep(1.5 * SYNC_SECONDS)  # The other replicas' last records arrive.
        found = await self._latest(tenant, id)
        if id is not None and not found:
            message = "no recent request has that id: the trail drops its oldest, and a restart all"
            raise ApiError(404, message, code="not_found", param="id")
        return [_describe(record, name, is_operator) for record, name in found]

    async def close(self) -> None:
        if self._tracing:
            await asyncio.to_thread(self._tracing.close)

    async def _latest(self, tenant: str | None, id: str | None) -> list[tuple[Record, str]]:
        await self._coordinator.flush()
        batches: list[Batch] = await self._coordinator.call("find_trail", tenant, id)
        found: list[tuple[Record, str]] = []
        for batch in batches:  # Latest first.
            if len(found) == MAX_RECORDS and batch.time < found[-1][0].time:
                break
            records = (it for it in batch.records() if id is None or id in (it.id, it.request_id))
            found += ((record, batch.tenant) for record in records)
            found = heapq.nlargest(MAX_RECORDS, found, key=lambda pair: pair[0].time)
        return found


def trace_exporters(environment: Mapping[str, str]) -> set[str]:
    """Those that OpenTelemetry's variables name. An endpoint alone means `otlp`."""
    if environment.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return set()
    endpoints = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
    implied = "otlp" if any(map(environment.get, endpoints)) else ""
    names = environment.get("OTEL_TRACES_EXPORTER") or implied
    return {name.strip().lower() for name in names.split(",")} - {"", "none"}


def _describe(record: Record, tenant: str, is_operator: bool) -> Json:
    def shown(error: Json | None) -> Json | None:
        """A server's words can name its address or its account."""
        is_hidden = error and error["kind"] != "gateway" and not is_operator
        return error | {"message": None} if error and is_hidden else error

    prices = None
    if record.prices:
        call, money = record.prices
        prices = {"call": call, "money": money, "total": call + money * record.estimate}
    unknown = dict.fromkeys(("route", "reason", "risk", "model", "cost"))
    report: Json = unknown | {"signals": {}, "tokens": {}} | record.report
    return {
        "id": record.id,
        "request_id": record.request_id,
        "tenant": tenant,
        "time": record.time,
        "status": record.status,
        "background": record.is_background,
        **report,
        "why": REASONS.get(report["reason"]),
        "worth": record.worth,
        "prices": prices,
        "estimate": record.estimate,
        "seconds": record.seconds,
        "steps": [
            {"name": name, "start": start, "seconds": seconds, "cut": is_cut, "error": shown(error)}
            for name, start, seconds, is_cut, error in record.steps
        ],
        "error": shown(record.error),
    }

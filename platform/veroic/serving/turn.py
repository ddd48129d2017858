"""One request on its way through the gateway, and what has been learned of it so far."""

import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from veroic.control.bundle import Bundle
from veroic.data.recording import Attempt, Decision, Recording
from veroic.engines.config import Role
from veroic.engines.protocol import Headers
from veroic.engines.replies import Completion, Usage
from veroic.engines.wire import ReplyWriter
from veroic.serving.chat_request import ChatRequest
from veroic.serving.config import GatewaySettings
from veroic.serving.generation import LiveStream
from veroic.serving.tenant import Tenant
from veroic.signals.types import PAID_SIGNALS, Signals
from veroic.text.chat import Json, Route


@dataclass(slots=True)
class Turn:
    id: str
    chat: ChatRequest
    tenant: Tenant
    bundle: Bundle
    headers: Headers
    """Tracing headers, for the models."""
    created: float = field(default_factory=time.time)
    started: float = field(default_factory=time.perf_counter)

    is_screened: bool = True
    """Whether the operator's patterns apply, as they do but for the admin's calls to a pool."""

    route: Route = "default"
    reason: str = ""
    shadow: Json | None = None
    """In a shadow trial, the route and the reason that the request would have had."""
    risk: float | None = None
    signals: Signals | None = None
    draft_error: Literal["overflow", "failed"] | None = None
    propensity: float = 0
    samples: list[str] = field(default_factory=list)
    verifier: float | None = None
    completions: dict[Route, Completion] = field(default_factory=dict)
    tokens: dict[str, Usage] = field(default_factory=dict)
    streams: list[LiveStream] = field(default_factory=list)

    writer: ReplyWriter = field(init=False)

    def __post_init__(self) -> None:
        self.writer = ReplyWriter(self.chat.model, self.id)

    def kind(self) -> Hashable:
        """What a model's refusals tend to have in common: fields, roles, parts, size, faults."""
        messages, checks = self.chat.body["messages"], self.signals.checks if self.signals else {}
        contents = (each.get("content") for each in messages)
        parts = (part for content in contents if isinstance(content, list) for part in content)
        return hash(
            (
                frozenset(self.chat.body),
                frozenset((each["role"], *each) for each in messages),
                frozenset(str(part.get("type")) for part in parts),
                self.chat.num_bytes.bit_length() // 2,
                frozenset(name for name, passed in checks.items() if not passed),
            )
        )

    def keep(self, route: Route, completion: Completion) -> None:
        self.completions[route] = completion
        self.count_tokens(route, completion.usage)

    def count_tokens(self, source: str, usage: Usage) -> None:
        self.tokens[source] = usage
        self.tenant.tally["tokens", source] += usage.total_tokens

    def report(self, model: object) -> Json:
        """The `veroic` object of the reply. `model` is the one that answered."""
        report = {
            "route": self.route,
            "reason": self.reason,
            "risk": self.risk,
            "calibrated": self.bundle.calibrated,
            "model": model,
            "bundle": self.bundle.id,
            "signals": self.signals.checks | self.signals.scores if self.signals else {},
            "tokens": self.tokens,
        }
        return report | {"shadow": self.shadow} if self.shadow else report

    def to_recording(self, models: Mapping[Role, str], settings: GatewaySettings) -> Recording:
        attempts = {
            route: completion.to_attempt(models.get(route, ""))
            for route, completion in self.completions.items()
        }
        draft = attempts.get("default") or Attempt(
            model=models.get("default", ""), text="", error=self.draft_error
        )
        draft.samples, draft.verifier = self.samples, self.verifier
        draft.paid_tokens = {
            name: self.tokens[name].total_tokens for name in PAID_SIGNALS if name in self.tokens
        }
        chosen = self.shadow or {"route": self.route, "reason": self.reason}
        return Recording(
            id=self.id,
            messages=self.chat.body["messages"],
            options={key: value for key, value in self.chat.body.items() if key != "messages"},
            # Training would run them, which the operator has not allowed.
            visible_tests=self.chat.options.tests if settings.signals.run_tests else [],
            default=draft,
            enhanced=attempts.get("enhanced"),
            time=self.created,
            stream=self.chat.options.stream,
            tenant=self.tenant.name,
            propensity=self.propensity,
            decision=Decision(
                **chosen,
                returned=self.route,
                risk=self.risk,
                bundle=self.bundle.id,
                shadow=settings.shadow if self.shadow else None,
            ),
        )

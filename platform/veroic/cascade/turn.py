"""One request on its way through the gateway, and what has been learned of it so far."""

import re
import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from msgspec import structs

from veroic.cascade.call import Call
from veroic.cascade.hold import Hold
from veroic.cascade.meter import Meter
from veroic.cascade.request import ChatRequest
from veroic.cascade.steps import Step
from veroic.config import GatewaySettings
from veroic.control.bundle import Bundle
from veroic.control.policy import Answer, Policy, Routing, State
from veroic.control.reasons import Reason
from veroic.control.recall import Visit
from veroic.control.tariff import Tokens
from veroic.coordinator.tenant import Tenant
from veroic.data.recording import Attempt, Decision, Recording
from veroic.engines.bounds import num_answers, own_bound
from veroic.engines.config import Role
from veroic.engines.protocol import REQUEST_ID, EngineError, Headers
from veroic.engines.replies import Completion, Usage
from veroic.signals.types import PAID_SIGNALS, Purchases, Signals, mean_scores
from veroic.text.chat import Draft, Json, Route
from veroic.text.conversation import history

if TYPE_CHECKING:
    from veroic.cascade.tracing import Trace

_PARTICULARS = re.compile("[0-9]+|'[^']*'|\"[^\"]*\"")


@dataclass(slots=True)
class Turn:
    id: str
    chat: ChatRequest
    tenant: Tenant
    policy: Policy
    headers: Headers
    """Tracing headers, for the models."""
    state: State
    alias: Routing = "auto"
    pool: Role | None = None
    """For the admin's call to one pool, which is neither counted nor screened."""
    has_client: bool = True
    created: float = field(default_factory=time.time)
    started: float = field(default_factory=time.perf_counter)

    route: Route = "default"
    reason: Reason = Reason.ACCEPTED
    shadow: Answer | None = None
    """In a shadow trial, the answer that the request would have had."""
    is_live: bool = False
    """Whether the client has part of the answer."""
    has_drafted: bool = False
    has_retried: bool = False
    hold: Hold | None = None
    stopped: Draft | None = None
    """The draft as far as it came, where it was stopped."""
    draft_error: EngineError | None = None
    foreseen_error: EngineError | None = None
    """What its draft was known to end in."""
    enhanced_error: EngineError | None = None
    risk: float | None = None
    signals: Signals | None = None
    samples: list[str] = field(default_factory=list)
    verifier: float | None = None
    bought: Purchases = field(default_factory=dict)
    paid_deadline: float | None = None
    """For all its purchases together, on the event loop's clock."""
    calls: dict[Route, Call] = field(default_factory=dict)
    completions: dict[Route, Completion] = field(default_factory=dict)
    tokens: dict[str, Usage] = field(default_factory=dict)
    draft_tokens: Tokens | None = None
    draft_cost: float = 0.0
    answer_bound: int | None = None
    """The most tokens that the request lets a model write."""
    estimate: float = 0.0
    """Of what the large model would charge."""
    meter: Meter | None = None
    """Of its call to the large model."""
    signal_meters: list[Meter] = field(default_factory=list)
    is_counted: bool = False
    """Whether its decision is in the books, or left to a turn without the client."""
    steps: list[Step] = field(default_factory=list)
    decision: Step | None = None
    trace: "Trace | None" = None

    @property
    def request_id(self) -> str:
        return self.headers.get(REQUEST_ID, "")

    @property
    def bundle(self) -> Bundle:
        return self.policy.decider.bundle

    @property
    def has_draft(self) -> bool:
        """Whether the small model has answered, or has shown that it can."""
        return self.signals is not None

    @property
    def is_streamed(self) -> bool:
        return self.chat.is_streamed and self.has_client

    def begin(self, name: str, role: Role | None = None) -> Step:
        self.steps.append(step := Step(name, role, self.headers))
        if self.trace:
            self.trace.begin(self, step)
        return step

    def end_decision(self) -> None:
        if self.decision:
            self.decision.end()

    def without_client(self) -> "Turn":
        """For a shadow trial's work, which goes on after the answer."""
        self.is_counted = True
        return replace(
            self,
            has_client=False,
            is_counted=False,
            calls={},
            steps=[],
            completions=self.completions.copy(),
            tokens=self.tokens.copy(),
        )

    @property
    def refusal(self) -> EngineError | None:
        """The small model's, of a request that may be one that no model accepts."""
        error = self.draft_error if self.has_drafted else self.foreseen_error
        return error if error and error.status < 500 and error.status != 429 else None

    def visit(self) -> Visit:
        return Visit(history(self.chat.body["messages"]), self.created)

    def kind(self) -> Hashable:
        """What a model's refusals tend to have in common: fields, roles, parts, size, faults.

        Where the small model refused, its words say more, and keep bad requests apart from good.
        """
        size = self.chat.num_bytes.bit_length() // 2
        if refusal := self.refusal:
            return hash((_PARTICULARS.sub("", refusal.message[:200])[:60], size))
        messages, checks = self.chat.body["messages"], self.signals.checks if self.signals else {}
        contents = (each.get("content") for each in messages)
        parts = (part for content in contents if isinstance(content, list) for part in content)
        return hash(
            (
                frozenset(self.chat.body),
                frozenset((each["role"], *each) for each in messages),
                frozenset(str(part.get("type")) for part in parts),
                size,
                frozenset(name for name, passed in checks.items() if not passed),
            )
        )

    def keep(self, route: Route) -> Completion:
        """The reply of the route's call, which has ended."""
        if route not in self.completions:
            completion = self.calls[route].completion
            assert completion
            self.completions[route] = completion
            self.count_tokens(route, completion.usage)
        return self.completions[route]

    def count_tokens(self, source: str, usage: Usage) -> None:
        self.tokens[source] = self.tokens[source] + usage if source in self.tokens else usage
        self.tenant.counters["tokens", source] += usage.total_tokens

    def set_estimate(self, draft: Tokens) -> None:
        body = self.chat.body
        bound = own_bound(body)
        if self.tenant.estimator.may_be_cached(draft):
            draft = structs.replace(draft, visit=self.visit())
        self.draft_tokens = draft
        self.answer_bound = bound and bound * num_answers(body)
        self.estimate = self.tenant.estimator.cost(draft, self.answer_bound)

    @property
    def all_large_cost(self) -> float:
        """What the large model charged for its answer or, where it gave none, the estimate."""
        return self.meter.cost if self.meter and self.route == "enhanced" else self.estimate

    def report(self, model: object, *, is_priced: bool) -> Json:
        """The `veroic` object of the reply. `model` is the one that answered."""
        signals = self.signals.checks | self.signals.scores if self.signals else {}
        enhanced = self.meter.cost if self.meter else 0.0
        paid = sum(meter.cost for meter in self.signal_meters) if self.signal_meters else 0.0
        report: Json = {
            "route": self.route,
            "reason": self.reason.value,
            "risk": self.risk,
            "calibrated": self.bundle.calibrated,
            "model": model,
            "bundle": self.bundle.id,
            "request_id": self.request_id,
            "signals": signals | mean_scores(self.bought) if self.bought else signals,
            "tokens": {source: usage.counts() for source, usage in self.tokens.items()},
            "cost": {
                "total": self.draft_cost + paid + enhanced,
                "default": self.draft_cost,
                "signals": paid,
                "enhanced": enhanced,
                "all_large": self.all_large_cost,
                "priced": is_priced,
            },
        }
        if self.shadow:
            report["shadow"] = {"route": self.shadow.route, "reason": self.shadow.reason.value}
        return report

    def to_recording(self, models: Mapping[Role, str], settings: GatewaySettings) -> Recording:
        attempts = {
            route: completion.to_attempt(models.get(route, ""))
            for route, completion in self.completions.items()
        }
        draft = attempts.get("default") or Attempt(model=models.get("default", ""), text="")
        if self.draft_error:
            draft.error = "overflow" if self.draft_error.is_context_overflow else "failed"
        elif self.stopped:
            draft.error, draft.text = "stopped", self.stopped.text
        draft.samples, draft.verifier = self.samples, self.verifier
        draft.paid_tokens = {
            name: self.tokens[name].total_tokens for name in PAID_SIGNALS if name in self.tokens
        }
        chosen = self.shadow or Answer(self.route, self.reason)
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
            propensity=1 if self.shadow and self.route == "enhanced" else self.state.propensity,
            decision=Decision(
                route=chosen.route,
                reason=chosen.reason.value,
                returned=self.route,
                risk=self.risk,
                bundle=self.bundle.id,
                shadow=settings.shadow if self.shadow else None,
                request_id=self.request_id,
            ),
        )

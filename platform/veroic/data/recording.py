"""One row of a recording: a request, the raw answers to it, and what is known of their quality."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from veroic.text.chat import Draft, Json, Route

FORMAT_VERSION = 1
"""Raised when a stored field changes its meaning. A new optional field leaves it alone."""

Probability = Annotated[float, Meta(ge=0, le=1)]


class Attempt(Struct, omit_defaults=True, kw_only=True):
    """One model's answer."""

    model: str = ""
    text: str
    tool_calls: list[Json] = []
    finish_reason: str = "stop"
    is_refusal: bool = False
    """Whether the model declined in the message's `refusal` field."""
    logprobs: list[float | None] = []
    samples: list[str] = []
    verifier: Probability | None = None
    correct: bool | None = None
    score: Probability | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    paid_tokens: dict[str, int] = {}
    """Tokens that each paid signal took, by the signal's name."""
    error: Literal["overflow", "failed", "stopped"] | None = None
    """Why the model gave no answer. Where the gateway `stopped` it, `text` is how it began."""

    def to_draft(self) -> Draft:
        return Draft(self.text, self.tool_calls, self.finish_reason, self.logprobs, self.is_refusal)


class Decision(Struct, omit_defaults=True, kw_only=True):
    """What the gateway did with a live request."""

    route: Route
    """The route that the controller chose. In a shadow trial, the one it would have taken."""
    returned: Route
    """Whose answer the client got, and so the answer that feedback is about."""
    reason: str
    risk: Probability | None = None
    bundle: str | None = None
    shadow: Literal["default", "enhanced"] | None = None
    request_id: str | None = None


class Preference(Struct, kw_only=True):
    """How a judge rated the two answers, each beside the other."""

    model: str = ""
    default: Probability
    enhanced: Probability


class Recording(Struct, omit_defaults=True, kw_only=True):
    id: str
    task: str | None = None
    messages: list[Json]
    options: Json = {}
    """The request's other fields, such as `tools` and `response_format`."""
    visible_tests: list[str] = []
    reference: Any = None
    default: Attempt
    enhanced: Attempt | None = None
    time: float | None = None
    stream: str | None = None
    tenant: str | None = None
    propensity: Probability | None = None
    """The chance that this row had of an enhanced answer."""
    decision: Decision | None = None
    preference: Preference | None = None

    @property
    def has_draft(self) -> bool:
        return self.default.error is None

    def answer(self, route: Route) -> Attempt | None:
        """None where that model was not asked, or gave no answer."""
        attempt = self.default if route == "default" else self.enhanced
        return attempt if attempt and attempt.error is None else None

    def to_request(self) -> Json:
        return {**self.options, "messages": self.messages}


class Feedback(Struct, kw_only=True):
    """A late verdict on the answer that was returned for the row with this id."""

    id: str
    score: Probability
    tenant: str
    time: float

"""The settings of one engine, and the ENGINE strings that name it."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field, model_validator

from veroic.control.tariff import Tariff, tariffs
from veroic.errors import VeroicError
from veroic.settings import Settings

DEFAULT_PAIR = ("HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-1.7B-Instruct")
"""The default and the enhanced model where none is named."""

MAX_CHOICES = 128
"""The largest `n` of one call, as in OpenAI's API."""

IN_MESSAGES = "messages."
"""What `drop` and `rename` put before a field of each message."""

_BOUNDS = {"max_tokens", "max_completion_tokens"}
_MEANING = {
    *("model", "messages", "stream", "n", "best_of", "n_predict", "response_format"),
    *("tools", "functions", *_BOUNDS),
    *(IN_MESSAGES + name for name in ("role", "content", "tool_calls", "tool_call_id")),
    *(IN_MESSAGES + name for name in ("id", "type", "function", "text", "image_url")),
}

Role = Literal["default", "enhanced", "verifier", "judge"]
Kind = Literal["url", "replay", "effort", "model"]


class ReplaySettings(Settings):
    """`replay:RECORDINGS?delay=SECONDS`."""

    recordings: Annotated[str, Field(min_length=1)]
    delay: Annotated[float, Field(ge=0)] = 0


class EffortSettings(Settings):
    """`effort:METHOD?option=value&...`: the default model, made to work harder."""

    method: Literal["majority", "refine", "reason"]
    samples: Annotated[int, Field(ge=2, le=32)] = 5
    """majority: the answers that vote."""
    temperature: Annotated[float, Field(gt=0, le=2)] = 0.7
    """majority: the least temperature at which they are drawn."""
    rounds: Annotated[int, Field(ge=1, le=8)] = 1
    """refine: how many times the answer is checked and rewritten."""
    tokens: Annotated[int, Field(ge=1)] = 512
    """reason: the most tokens of working before the answer."""
    level: Literal["low", "medium", "high"] | None = None
    """reason: sent as `reasoning_effort` instead, for a model that reasons by itself."""


_EFFORT_OPTIONS = {
    "majority": {"samples", "temperature"},
    "refine": {"rounds"},
    "reason": {"tokens", "level"},
}


class Price(Settings):
    """Money for a million tokens. As a string, `INPUT/OUTPUT` or `INPUT/OUTPUT/CACHED_INPUT`."""

    input: Annotated[float, Field(ge=0, le=1e12)]
    output: Annotated[float, Field(ge=0, le=1e12)]
    cached_input: Annotated[float, Field(ge=0, le=1e12)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_string(cls, values: Any) -> Any:
        if not isinstance(values, str):
            return values
        if values.count("/") not in (1, 2):
            raise ValueError("write INPUT/OUTPUT or INPUT/OUTPUT/CACHED_INPUT, such as 2.5/10")
        return dict(zip(cls.model_fields, values.split("/"), strict=False))


class EngineSettings(Settings):
    """Where a model is and how it runs. A bare ENGINE string stands for `{"source": ...}`."""

    source: Annotated[str, Field(min_length=1)]
    """A Hugging Face name or folder, `http(s)://.../v1`, `replay:...` or `effort:...`."""
    model: str | None = None
    """The name to ask a URL for; by default the only one it lists. Otherwise the name reported."""

    price: Price | None = None
    max_answer_tokens: Annotated[int, Field(ge=1)] = 65_536
    """Under a `limit`, the bound on an answer whose request sets none."""

    drop: list[str] = Field(default_factory=list)
    """Fields that the engine is never sent. `messages.NAME` is a field of each message."""
    rename: dict[str, str] = Field(default_factory=dict)
    """Fields that it is sent under another name."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Fields that every request to it has, whatever the client's say."""

    endpoints: list[str] = Field(default_factory=list)
    """More base URLs that serve the same model."""
    api_key_env: str | None = None
    """The environment variable with the URL's key; by default `VEROIC_<ROLE>_API_KEY`."""

    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    num_threads: Annotated[int, Field(ge=1)] | None = None
    """CPU threads of the embedded engine; by default a share of the machine's."""
    max_batch_size: Annotated[int, Field(ge=1)] = 16
    """Choices that the embedded engine generates at once."""
    max_queued: Annotated[int, Field(ge=0)] = 256
    """Choices that may wait for a place in the batch. Beyond them a request gets a 429."""
    max_tokens: Annotated[int, Field(ge=1)] = 1024
    """The embedded engine's limit on a reply whose request sets none."""
    max_model_len: Annotated[int, Field(ge=2)] | None = None
    """The embedded engine's limit on prompt plus reply; by default the model's own."""
    max_cache_gib: Annotated[float, Field(gt=0)] = 8
    """The most memory that the embedded engine sets aside for keys and values."""

    vllm: dict[str, Any] | None = None
    """Fields of Ray's `LLMConfig`, to run the model on vLLM."""

    @model_validator(mode="before")
    @classmethod
    def _accept_string(cls, values: Any) -> Any:
        return {"source": values} if isinstance(values, str) else values

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.endpoints and self.kind != "url":
            raise ValueError("endpoints go with a source that is an http(s):// URL")
        for url in self.urls:
            _check_url(url)
        try:
            if self.kind == "replay":
                _ = self.replay
            elif self.kind == "effort":
                _ = self.effort
        except VeroicError as error:
            raise ValueError(str(error)) from None
        return self

    @model_validator(mode="after")
    def _check_changes(self) -> Self:
        renamed = [name for pair in self.rename.items() if {*pair} != _BOUNDS for name in pair]
        paths = [*self.drop, *renamed, *self.set]
        if paths + list(self.rename) and self.kind in ("replay", "effort"):
            raise ValueError("drop, rename and set go with a source that is a URL or a model")
        for path in paths:
            if path in _MEANING:
                raise ValueError(
                    f"{path} holds what a request asks, or bounds its cost: take it out of drop, "
                    "rename and set"
                )
            if not re.fullmatch(r"[^.\s]+", path.removeprefix(IN_MESSAGES)):
                raise ValueError(f"write a field as NAME or {IN_MESSAGES}NAME, not {path!r}")
        if any(("." in old) != ("." in new) for old, new in self.rename.items()):
            raise ValueError(f"rename a message's field as {IN_MESSAGES}OLD: {IN_MESSAGES}NEW")
        if any("." in path for path in self.set):
            raise ValueError("set takes a request's own fields, not a message's")
        return self

    @property
    def kind(self) -> Kind:
        if self.source.startswith("replay:"):
            return "replay"
        if self.source.startswith("effort:"):
            return "effort"
        # A URL that lacks its scheme counts as one, so that the error says what is missing.
        return "url" if re.match(r"(?i)https?:|[\w.-]+:\d+(/|$)", self.source) else "model"

    @property
    def tariff(self) -> Tariff | None:
        return Tariff(**self.price.model_dump()) if self.price else None

    @property
    def urls(self) -> list[str]:
        """Every base URL, once."""
        urls = [*self.source.split(","), *self.endpoints] if self.kind == "url" else []
        return list(dict.fromkeys(url.strip() for url in urls))

    @property
    def replay(self) -> ReplaySettings:
        place, _, query = self.source.removeprefix("replay:").partition("?")
        options = dict(parse_qsl(query, keep_blank_values=True))
        if "://" in place:
            # The other options belong to the URI, as in s3://bucket/rows?region=eu-west-1.
            others = "&".join(part for part in query.split("&") if not part.startswith("delay="))
            place += f"?{others}" if others else ""
            options = {key: value for key, value in options.items() if key == "delay"}
        return ReplaySettings.parse(
            {**options, "recordings": place}, origin="replay:RECORDINGS[?delay=SECONDS]"
        )

    @property
    def effort(self) -> EffortSettings:
        method, _, query = self.source.removeprefix("effort:").partition("?")
        options = dict(parse_qsl(query, keep_blank_values=True))
        effort = EffortSettings.parse({**options, "method": method}, origin="effort:METHOD")
        known = _EFFORT_OPTIONS[method]
        if foreign := options.keys() - known:
            raise VeroicError(f"effort:{method} takes {sorted(known)}, not {sorted(foreign)}")
        return effort


class Engines(Settings):
    """The models that work together."""

    default: EngineSettings = EngineSettings(source=DEFAULT_PAIR[0])
    enhanced: EngineSettings = EngineSettings(source=DEFAULT_PAIR[1])
    verifier: EngineSettings | None = None

    @model_validator(mode="after")
    def _check_effort(self) -> Self:
        if any(e.kind == "effort" for role, e in self.engines.items() if role != "enhanced"):
            raise ValueError("effort:... makes the default model work harder: give it as enhanced")
        return self

    @property
    def engines(self) -> dict[Role, EngineSettings]:
        engines: dict[Role, EngineSettings] = {"default": self.default, "enhanced": self.enhanced}
        return engines | {"verifier": self.verifier} if self.verifier else engines

    @property
    def tariffs(self) -> dict[Role, Tariff]:
        """An effort engine's tokens are the default model's, and a verifier's are like them."""
        small, large = tariffs(self.default.tariff, self.enhanced.tariff)
        if self.enhanced.kind == "effort":
            large = self.enhanced.tariff or small
            small = self.default.tariff or large
        verifier = self.verifier.tariff if self.verifier else None
        return {"default": small, "enhanced": large, "verifier": verifier or small}

    @property
    def is_priced(self) -> bool:
        """Whether the large model's cost is in the operator's currency."""
        return bool(self.enhanced.price or (self.enhanced.kind == "effort" and self.default.price))

    def require_price(self) -> None:
        if not self.is_priced:
            raise VeroicError(
                "a limit is money, so the enhanced engine needs its price for a million tokens: "
                "give it `price: {input: 2.5, output: 10}`, or serve with --enhanced-price 2.5/10"
            )


def _check_url(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write each URL as http(s)://HOST[:PORT]/v1")
    if parts.username or parts.password:
        raise ValueError("a URL must not hold credentials: name the key's variable in api_key_env")
    if parts.path.rstrip("/").endswith("/chat/completions"):
        raise ValueError("give the base URL, without /chat/completions")

"""Everything that training produces and the gateway needs."""

import hashlib
import math
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache, cached_property
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from veroic import storage
from veroic.control import bundle_files
from veroic.control.actor import ESTIMATES, Actor, count_request_features
from veroic.control.belief import Memory
from veroic.control.forecast import LengthModels
from veroic.control.inquiry import Inquiry
from veroic.control.logistic import logit
from veroic.control.observation import ObservationModel
from veroic.control.prefix import PrefixModel
from veroic.control.price import Pricing
from veroic.errors import VeroicError
from veroic.presets import GENERAL_BUNDLE
from veroic.signals.signal_set import SIGNALS_VERSION
from veroic.signals.types import PAID_SIGNALS
from veroic.text.chat import Route

MAX_SAMPLES = 128
NUM_LOTS = 3
"""A `PaidFit` reads the samples' mean, so it can buy them in lots and stop once it is sure."""


class PaidFit(Struct, frozen=True):
    """The observation model fitted again, with the paid signals."""

    model: ObservationModel
    signals: Annotated[tuple[str, ...], Meta(min_length=1)]
    num_samples: Annotated[int, Meta(ge=0, le=MAX_SAMPLES)]
    rise: float
    fall: float
    """How far the paid signals plausibly move the worth, up and down."""
    always: bool = False
    """Buy them for every request, as the paper does."""

    def __post_init__(self) -> None:
        if not set(self.signals) <= set(PAID_SIGNALS):
            raise ValueError(f"paid signals must be among {PAID_SIGNALS}")


class Bundle(Struct, frozen=True, dict=True, kw_only=True):
    signals_version: int = SIGNALS_VERSION
    models: dict[Route, str] = {}
    """The models in the recordings. A route is absent where they name no single model."""
    labels: str = "none"
    """What the labels rest on, joined by `+`: verdict, reference, feedback, agreement."""
    calibrated: bool = False
    """Whether the risk estimates the chance of a wrong draft, and not only ranks drafts."""
    custom_signals: tuple[str, ...] = ()
    trained_until: float | None = None
    """The time of the latest live row that training saw."""
    prompt_hashes: tuple[int, ...] = ()
    """A sample of the training prompts' hashes, so that an evaluation can tell rows it has seen."""
    training: dict[str, Any] = {}
    """A summary for people. Nothing reads it to decide."""
    signal_stats: dict[str, tuple[float, float]] = {}
    """The mean and standard deviation of each check, each score and `risk` in training."""
    pricing: Pricing
    memory: Memory
    free: ObservationModel | None = None
    """Only the untrained bundle of an early release has none. It opens as the general model."""
    prefix: PrefixModel | None = None
    """Without one, the general model's serves."""
    lengths: LengthModels | UnsetType = UNSET
    """Without them, lengths are learned online alone. Unset, they leave an older bundle's id."""
    inquiry: Inquiry | None = None
    paid: PaidFit | None = None
    """In place of `inquiry`, in the paper's bundles and those of early releases."""
    actor: Actor | None = None
    """Without one, the worth is the fitted gain."""

    def __post_init__(self) -> None:
        if self.inquiry and self.paid:
            raise ValueError("paid signals are bought by `inquiry` or by `paid`, and not by both")
        linear = self.prefix.linear if self.prefix else None
        if linear and self.free and linear.weights.shape != self.free.linear.weights.shape:
            raise ValueError("the prefix model's weights are not for the encoder's signals")
        if self.lengths is not UNSET:
            kernel = self.free.kernel if self.free else None
            for lengths in filter(None, (self.lengths.whole, self.lengths.prefix)):
                if not kernel or lengths.line.weights.shape != (len(kernel.landmarks), 3):
                    raise ValueError("the length model's weights are not for the landmarks")
        if self.actor is None:
            return
        for model in [self.free, self.paid.model] if self.paid else [self.free]:
            num_features = count_request_features(model.encoder) if model else 0
            self.actor.network.require_shape(len(ESTIMATES) + num_features, 1)

    @staticmethod
    @cache
    def prior() -> "Bundle":
        """The general model, which serves when nothing has been trained."""
        return load_bundle(str(GENERAL_BUNDLE))

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(b"".join(self.to_files().values())).hexdigest()[:12]

    @property
    def prefix_model(self) -> PrefixModel:
        if self.prefix:
            return self.prefix
        general = Bundle.prior()
        shift = logit(self.memory.base_risk) - logit(general.memory.base_risk)
        return (general.prefix or PrefixModel()).shifted(shift)

    @cached_property
    def paid_signals(self) -> tuple[str, ...]:
        if self.inquiry:
            return tuple(source.name for source in self.inquiry.sources)
        return self.paid.signals if self.paid else ()

    @property
    def num_samples(self) -> int:
        """The extra samples in one purchase."""
        if self.paid is None:
            return 1
        return math.ceil(self.paid.num_samples / (1 if self.paid.always else NUM_LOTS))

    @property
    def uses_tests(self) -> bool:
        return "tests_pass" in self.signal_stats

    def has_seen(self, groups: Iterable[int]) -> bool:
        """Whether any of these prompt hashes is among those sampled from training."""
        return not set(self.prompt_hashes).isdisjoint(groups)

    def to_files(self) -> dict[str, bytes]:
        return bundle_files.encode(self)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Bundle":
        bundle = bundle_files.decode(files, cls)
        if bundle.free is None:
            return cls.prior()
        if bundle.signals_version != SIGNALS_VERSION:
            raise VeroicError(
                f"the bundle was fitted on signals version {bundle.signals_version} and this "
                f"Veroic measures version {SIGNALS_VERSION}; run `veroic train` on its recordings"
            )
        return bundle

    def check_serves(
        self, models: Mapping[Route, str], custom_signals: Collection[str] = ()
    ) -> None:
        """Refuse models or signals other than those that the bundle was fitted for."""
        for route, fitted in self.models.items():
            served = models.get(route)
            if served and _model_key(fitted) != _model_key(served):
                raise VeroicError(
                    f"the bundle was fitted for the {route} model {fitted!r}, not {served!r}; "
                    "serve that model, or run `veroic collect` and `veroic train` with this one. "
                    f"If they are one model, correct `models` in {bundle_files.MANIFEST}"
                )
        if missing := sorted(set(self.custom_signals) - set(custom_signals)):
            raise VeroicError(
                f"the bundle was fitted with the custom signals {missing}; "
                "list them under `signals.custom`, or train without them"
            )


def _model_key(name: str) -> str:
    """Ignores case, punctuation, the owner, and the folders of a path or Hugging Face cache.

    It ignores a snapshot's date too, which a provider's log has where a gateway has the alias.
    """
    snapshot = r"/snapshots/[^/]*$|[-@:](?:\d{4}-\d\d-\d\d|\d{8}|latest)$"
    name = re.sub(snapshot, "", name.rstrip("/"))
    return re.sub(r"[\W_]", "", re.split(r"/|--", name)[-1].casefold()).removeprefix("meta")


def load_bundle(uri: str) -> Bundle:
    """`none` is the general model."""
    if uri == "none":
        return Bundle.prior()
    try:
        places = bundle_files.BUNDLE.existing(uri)
        return Bundle.from_files({name: storage.read_bytes(at) for name, at in places.items()})
    except VeroicError as error:
        raise VeroicError(f"{uri}: {error}") from None


def save_bundle(bundle: Bundle, uri: str) -> None:
    bundle_files.BUNDLE.write(uri, bundle.to_files())

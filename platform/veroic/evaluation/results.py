"""The contents of report.json. Shares and scores run from 0 to 1; an undefined one is null."""

from typing import Literal

from msgspec import Struct

from veroic.evaluation.intervals import Estimate
from veroic.evaluation.traffic import Traffic
from veroic.text.chat import Json

Measure = Literal["accuracy", "score", "agreement", "preference", "mixed score"]
Setting = Literal["CMIS", "IMIS", "mixed", "unknown"]
Metrics = dict[str, Estimate | None]


class Data(Struct):
    num_rows: int
    """Rows with a draft."""
    num_undrafted: int
    """Further requests, which the small model did not answer. Only the savings count them."""
    num_pairs: int
    """Rows with a label for both answers. Quality figures rest on these."""
    effective_sample_size: float
    max_weight: float
    coverage: float
    """The weights' sum over the number of rows. Far below 1, part of the traffic went unseen."""
    labels: dict[str, int]
    """Rows by the source of their labels."""
    measure: Measure
    """What `quality` is. A mixed score rests on agreement in part."""
    models: dict[str, list[str]]
    setting: Setting
    shadow: str | None
    cost_ratio: float
    tokens_are_estimated: bool
    """Whether some rows lack token counts. Where many do, only `Frontier` has costs."""


class Cost(Struct):
    rate: float
    """The realised share of drafts that escalated."""
    paid_rate: float
    enhanced_calls_saved: float
    """This and the figures below are over all requests, with a draft or not."""
    draft_tokens: float | None = None
    paid_tokens: float | None = None
    enhanced_tokens: float | None = None
    """The three token counts are means a request, prompts included."""
    enhanced_tokens_saved: float | None = None
    spent: float | None = None
    """What escalations and paid signals cost, over large only's bill."""
    relative: float | None = None
    """The total cost, with the drafts, over large only's bill."""


class Quality(Struct):
    quality: Estimate | None
    gain: Estimate | None
    """Over small only."""
    kept: Estimate | None
    """As a share of large only's quality."""
    lead: Estimate | None
    """Veroic's quality less this method's, paired."""
    f1: Estimate | None


class Score(Quality):
    cost: Cost


class BudgetResult(Struct):
    budget: float
    methods: dict[str, Score]
    rows_to_settle: int | None
    """Rows like these that would settle what this budget buys. Null if none of them would."""


class SpendResult(Struct):
    spend: float
    methods: dict[str, Score]


class Frontier(Struct):
    """Quality against total cost, under `spend` alone, on the headline traffic."""

    spends: list[SpendResult]
    """From 0 up."""
    kept: float
    least: SpendResult | None
    """The least spend at which Veroic keeps that share of large only's quality, if any does."""
    is_from_lengths: bool
    """Whether the costs rest on the texts' lengths, as many rows have no token counts."""


class HoldResult(Struct):
    tokens: int | None
    """How much of a streamed draft is seen before the decision. Null for all of it."""
    gain: Estimate | None


class RiskResult(Struct):
    metrics: Metrics
    lead: Metrics
    """Veroic's value less this method's, paired."""
    reliability: list[tuple[float, float, float]]
    """For each bin: mean risk, share of wrong drafts, share of rows."""


class TaskResult(Struct):
    num_rows: int
    metric: str
    rate: float
    methods: dict[str, Quality]


class TrafficResult(Struct):
    num_orders: int
    budgets: list[BudgetResult]
    risk: dict[str, RiskResult]
    apgr: Metrics
    tasks: dict[str, TaskResult]

    def at(self, budget: float) -> dict[str, Score]:
        return next(result.methods for result in self.budgets if result.budget == budget)


class EpisodeResult(Struct):
    num_episodes: int
    length: int
    methods: dict[str, Metrics]


class Report(Struct, kw_only=True):
    format_version: int = 1
    recordings: list[str]
    bundle: str | None
    """The id of the bundle that was scored. Without one, the report is cross-validated."""
    config: Json
    settings: Json
    data: Data
    frontier: Frontier
    traffic: dict[Traffic, TrafficResult]
    """The first is the headline."""
    episodes: EpisodeResult | None
    holds: list[HoldResult] = []
    """At the main budget. Empty where no draft is long enough to be cut."""
    warnings: list[str]

    @property
    def unsettled(self) -> list[BudgetResult]:
        """The budgets that need more rows than these."""
        return [at for at in self.headline.budgets if (at.rows_to_settle or 0) > self.data.num_rows]

    @property
    def headline(self) -> TrafficResult:
        return next(iter(self.traffic.values()))

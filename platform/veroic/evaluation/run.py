"""`veroic evaluate`: recordings in, a `Report` out."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack

import numpy as np
from msgspec import structs

from veroic.control.bundle import Bundle
from veroic.errors import VeroicError
from veroic.evaluation import frontier, lineup, quality
from veroic.evaluation.config import EvaluationSettings
from veroic.evaluation.description import describe, metric_of, ranking_warnings, warnings_for
from veroic.evaluation.folds import split, split_to_train, training
from veroic.evaluation.holds import score_holds
from veroic.evaluation.horizon import score_episodes
from veroic.evaluation.methods import Method, Money, Passes, Served
from veroic.evaluation.outcomes import Outcomes, Sample
from veroic.evaluation.results import (
    BudgetResult,
    Cost,
    Frontier,
    HoldResult,
    Report,
    Score,
    TaskResult,
    TrafficResult,
)
from veroic.evaluation.risk_metrics import score_risks
from veroic.evaluation.traffic import Indices, Traffic, draw_orders
from veroic.training.config import TrainingConfig

MAX_TASKS = 30
"""The report lists the largest tasks, up to this many."""


def evaluate(
    sample: Sample,
    config: TrainingConfig,
    settings: EvaluationSettings,
    *,
    bundle: Bundle | None = None,
    recordings: Sequence[str] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """Cross-validate `config`, or score `bundle` as it is."""
    dataset, outcomes = sample.dataset, sample.outcomes()
    if bundle is None:
        folds = split_to_train(dataset, settings.folds, settings.seed)
        settings = settings.model_copy(update={"folds": len(folds)})
    else:
        bundle.check_serves({}, dataset.custom_signals)
        folds = split(dataset, settings.folds, settings.seed)
    if not outcomes.draft_weight.any():
        raise VeroicError(
            "no row has a label: a row needs a `reference`, a verdict, or an `enhanced` answer to "
            "compare with. Feedback alone is enough only on nearly every answer, as people choose "
            "what they rate. `veroic decide` runs a bundle on rows that have no label"
        )
    data = describe(sample, outcomes, settings.cost_ratio)
    (_, tasks), kinds = sample.tasks(), _traffic_kinds(sample)
    num_steps = len(kinds) * ((0 if bundle else 2 * len(folds)) + len(settings.budgets)) + 2
    steps = itertools.count(1)

    def advance() -> None:
        progress(next(steps), num_steps)

    rng = np.random.default_rng(settings.seed)
    with ExitStack() as stack:
        if bundle is not None:
            given = lineup.as_given(dataset, bundle, structs.replace(bundle, actor=None))
            bundles = dict.fromkeys(kinds, given)
        else:
            budget = 1.0 if settings.is_spend_alone else settings.budget
            train = stack.enter_context(
                training(config, budget=budget, spend=settings.spend, rllib=settings.rllib)
            )
            bundles = {
                kind: lineup.cross_validate(
                    dataset, lineup.arriving(folds, kind, tasks, rng), train, advance
                )
                for kind in kinds
            }

    traffic, episodes = {}, None
    for kind in kinds:
        methods = lineup.line_up(
            dataset, outcomes, bundles[kind], folds, budget=settings.budget, rng=rng
        )
        orders = draw_orders(kind, tasks, settings.count_orders(len(tasks)), rng)
        scorer = _Scorer(sample, outcomes, settings, data.cost_ratio)
        traffic[kind] = scorer.score(methods, orders, advance)
        if kind == kinds[0]:
            by_spend = scorer.frontier(methods["veroic"], orders)
            holds = scorer.holds(methods["veroic"], orders)
            advance()
            episodes = score_episodes(outcomes, methods, settings, scorer.money)
            advance()
    return Report(
        recordings=list(recordings),
        bundle=bundle.id if bundle else None,
        config=config.model_dump(mode="json", exclude={"signals": {"patterns"}}),
        settings=settings.model_dump(mode="json"),
        data=data,
        frontier=by_spend,
        traffic=traffic,
        episodes=episodes,
        holds=holds,
        warnings=ranking_warnings(traffic[kinds[0]]) + warnings_for(sample, data, bundle),
    )


def _traffic_kinds(sample: Sample) -> list[Traffic]:
    """Live rows have an order of their own. Bursts need several tasks."""
    if sample.is_live:
        return ["recorded"]
    return ["shuffled", "bursty"] if len(sample.tasks()[0]) > 1 else ["shuffled"]


class _Scorer:
    def __init__(
        self, sample: Sample, outcomes: Outcomes, settings: EvaluationSettings, cost_ratio: float
    ) -> None:
        self._sample, self._outcomes = sample, outcomes
        self._settings, self._cost_ratio = settings, cost_ratio
        self._undrafted = sample.undrafted_tokens()
        self._has_token_counts = sample.has_token_counts
        self.money = Money(None if settings.is_spend_alone else settings.spend, cost_ratio)

    def frontier(self, served: Method, orders: Sequence[Indices]) -> Frontier:
        settings, tenants = self._settings, self._outcomes.tenants

        def score(methods: Mapping[str, Method], spend: float) -> dict[str, Score]:
            money = Money(spend, self._cost_ratio)
            passes = {
                name: Passes.of(
                    method, orders if spend else orders[:1], tenants, 1, settings.burst, money
                )
                for name, method in methods.items()
            }
            return self._scores(passes, may_estimate=True)

        assert isinstance(served, Served)
        methods = frontier.contenders(served, np.random.default_rng(settings.seed))
        return frontier.trace(
            methods, settings.spends, score, is_from_lengths=not self._has_token_counts
        )

    def holds(self, served: Method, orders: Sequence[Indices]) -> list[HoldResult]:
        assert isinstance(served, Served)
        settings = self._settings
        if not any(example.prefixes for example in self._sample.dataset.examples):
            return []
        return score_holds(
            served,
            self._sample.dataset,
            self._outcomes,
            orders,
            budget=settings.budget,
            burst=settings.burst,
            money=self.money,
            seed=settings.seed,
        )

    def score(
        self, methods: Mapping[str, Method], orders: Sequence[Indices], advance: Callable[[], None]
    ) -> TrafficResult:
        settings, outcomes = self._settings, self._outcomes
        # The recorded order is played once, but one toss of Random's coins would be noisy.
        tosses = [*orders] * (settings.count_orders(len(outcomes)) // len(orders))
        budgets = []
        for budget in settings.budgets:
            passes = {
                name: Passes.of(
                    method,
                    tosses if name == "random" else orders,
                    outcomes.tenants,
                    budget,
                    settings.burst,
                    self.money,
                )
                for name, method in methods.items()
                if budget == settings.budget or name not in lineup.ABLATIONS
            }
            needed = quality.rows_to_settle(passes["veroic"].escalated, outcomes, budget)
            budgets.append(BudgetResult(budget, self._scores(passes), needed))
            if budget == settings.budget:
                main = passes
            advance()
        worths = {n: it.worths for n, it in main.items() if it.worths and n not in lineup.ABLATIONS}
        risks = {n: it.risks for n, it in main.items() if it.risks and n not in _SAME_RISK}
        return TrafficResult(
            num_orders=len(orders),
            budgets=budgets,
            risk=score_risks(outcomes, risks, settings.seed),
            apgr=quality.apgr(
                outcomes,
                worths | {"random": [np.zeros(len(outcomes))] * len(orders)},
                settings.seed,
            ),
            tasks=self._tasks(main),
        )

    def _scores(
        self, passes: Mapping[str, Passes], *, may_estimate: bool = False
    ) -> dict[str, Score]:
        shares = {name: it.escalated for name, it in passes.items()}
        qualities = quality.qualities(self._outcomes, shares, self._settings.seed)
        return {
            name: Score(**structs.asdict(qualities[name]), cost=self._cost(name, it, may_estimate))
            for name, it in passes.items()
        }

    def _cost(self, name: str, passes: Passes, may_estimate: bool) -> Cost:
        cost = quality.cost_of(
            passes,
            self._outcomes,
            self._cost_ratio,
            drafts=name != "large_only",
            undrafted=self._undrafted,
        )
        if self._has_token_counts or may_estimate:
            return cost
        return Cost(cost.rate, cost.paid_rate, cost.enhanced_calls_saved)

    def _tasks(self, passes: Mapping[str, Passes]) -> dict[str, TaskResult]:
        names, tasks = self._sample.tasks()
        results = {}
        for task in np.argsort(-np.bincount(tasks), kind="stable")[:MAX_TASKS]:
            rows = np.flatnonzero(tasks == task)
            shares = {name: it.escalated[rows] for name, it in passes.items()}
            results[names[task]] = TaskResult(
                num_rows=len(rows),
                metric=metric_of(self._sample.take(rows)),
                rate=float(shares["veroic"].mean()),
                methods=quality.qualities(self._outcomes.take(rows), shares, self._settings.seed),
            )
        return results


_SAME_RISK = ("fitted_gain", "no_adaptive_policy")
"""They change the policy and keep the belief, so their risk metrics would repeat Veroic's."""

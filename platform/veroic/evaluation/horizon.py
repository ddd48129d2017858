"""Long-horizon metrics over episodes: Occ, CVaR and RecD (paper, A.5).

The paper leaves CVaR's level and RecD's events open; docs/evaluation.md gives our definitions.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from veroic.evaluation.config import EvaluationSettings
from veroic.evaluation.intervals import Floats, Resampler, weighted_mean
from veroic.evaluation.methods import DEFAULT_MONEY, Flags, Method, Money
from veroic.evaluation.outcomes import Outcomes
from veroic.evaluation.results import EpisodeResult
from veroic.evaluation.traffic import Indices, draw_episodes

HORIZON_METRICS = ("occ", "cvar", "recd")
TAIL_SHARE = 0.1
WINDOW = 20


def recovery_delays(bad_drafts: Flags, bad_answers: Flags, usual: float) -> list[tuple[int, int]]:
    """The step of each severe event in one episode, and the steps until recovery from it.

    An event starts when the share of low-quality drafts in the last 20 rises more than one standard
    deviation above `usual`, and the next cannot start until that share is back at `usual`. Events
    depend on drafts alone, so all methods face the same ones. A method has recovered when its last
    20 answers are no worse than `usual`, or at the episode's end.
    """
    if len(bad_drafts) < WINDOW:
        return []
    drafts, answers = (
        sliding_window_view(flags, WINDOW).mean(axis=1) for flags in (bad_drafts, bad_answers)
    )
    severe = usual + math.sqrt(usual * (1 - usual) / WINDOW)
    recovered = np.append(np.flatnonzero(answers <= usual), len(answers))
    events, is_calm = [], True
    for step, share in enumerate(drafts):
        if is_calm and share > severe:
            delay = recovered[np.searchsorted(recovered, step)] - step
            events.append((step + WINDOW - 1, int(delay)))
        is_calm = share <= (severe if is_calm else usual)
    return events


@dataclass(frozen=True, slots=True)
class Episodes:
    """One method's episodes. `rows` and `bad_answers` have one line an episode."""

    rows: Indices
    bad_answers: Flags
    event_rows: Indices
    delays: Floats

    @classmethod
    def of(cls, rows: Indices, bad_drafts: Flags, bad_answers: Flags) -> Self:
        usual = float(bad_drafts.mean())
        events = [
            (episode[step], delay)
            for episode, drafts, answers in zip(rows, bad_drafts, bad_answers, strict=True)
            for step, delay in recovery_delays(drafts, answers, usual)
        ]
        event_rows, delays = np.array(events, dtype=np.intp).reshape(-1, 2).T
        return cls(rows, bad_answers, event_rows, delays.astype(float))

    def metrics(self, weights: Floats) -> Floats:
        """The values of `HORIZON_METRICS`, given one weight for each row of the recordings."""
        occurrence = weighted_mean(self.bad_answers.astype(float), weights[self.rows])
        worst = np.sort(occurrence)[-math.ceil(TAIL_SHARE * len(occurrence)) :]
        delay = weighted_mean(self.delays, weights[self.event_rows])
        return np.array([occurrence.mean(), worst.mean(), delay])


def score_episodes(
    outcomes: Outcomes,
    methods: Mapping[str, Method],
    settings: EvaluationSettings,
    money: Money = DEFAULT_MONEY,
) -> EpisodeResult | None:
    """None where only some rows are labelled, as they are not a run of the traffic."""
    if not outcomes.is_complete:
        return None
    labelled = np.flatnonzero(outcomes.pair_weight)
    rng = np.random.default_rng(settings.seed)
    rows = np.array(draw_episodes(labelled, settings.episodes, rng))
    bad_drafts, bad_enhanced = outcomes.default[rows] < 0.5, outcomes.enhanced[rows] < 0.5
    resampler = Resampler(outcomes.groups, settings.seed)
    results = {}
    for name, method in methods.items():
        escalated = [
            method.play(order, settings.budget, settings.burst, money).escalated for order in rows
        ]
        episodes = Episodes.of(rows, bad_drafts, np.where(escalated, bad_enhanced, bad_drafts))
        results[name] = dict(
            zip(HORIZON_METRICS, resampler.estimate(episodes.metrics), strict=True)
        )
    return EpisodeResult(len(rows), len(rows[0]), results)

"""How long the large model's answer would be, from the settled calls most like the request.

There are two figures. The likely length ranks a request and is reserved for it. The counted length
makes up the all-large bill, of which `spend` is a share, so it errs low: escalations are no fair
sample, for they have short drafts, whose answers are long by comparison. A longer draft therefore
adds only what the calls have surely shown, and recent requests are counted again as calls settle.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from veroic.control.tariff import ORDINARY_CALL, Tokens

Array = NDArray[np.float64]

STEPS = 2.5 / math.log(2)
"""Requests are grouped by their lengths, in this many steps for each factor of e."""
MAX_GROUPS = 384
PADDING = 4.0
"""Tokens added to each length, since the log of a very short one says too much."""
MEMORY = 0.98
"""The weight that a group's calls keep at each new call of its own."""
OWN_RECOUNT, ANY_RECOUNT = 0.995, 0.9997
"""The part of a group's past requests that stays open to a recount, after a call of its own and
after any call. So a lasting change in the answers does not rewrite a long past."""
REACHES = (0.5, 1.0, 3.0)
"""Distances between logs of lengths within which calls are alike. The one that fits best holds."""
PROMPT_WEIGHT = 3.0
"""The prompt's length tells kinds of request apart better than the draft's does."""
FULL_CALLS = 8.0
"""A group weighs at most as much as this many calls, so a common kind does not drown a rare one."""
PRIOR_CALLS = 0.05
"""The weight of the draft's own length in the likely length."""
MAX_SURPRISE = 8.0
"""A call moves the likely length as if it were at most this multiple of it."""
SLOPE_ERRORS = 1.0
MEAN_ERRORS = 0.6
"""Standard errors by which the slope and the sum are taken on their low side."""
SELECTION = 0.12
"""Hard requests escalate more and get longer answers, by about this part of the answers' spread."""
OUTLIER = 0.8
"""A group's only call counts as at most this much longer than its neighbours'. More count more."""
SURE = 0.02
"""The doubt, in the slope and in the sum, below which no call is made just to learn a cost."""
PAYOUT = 1 / 8
"""The part of a miscount that is made good at each request."""


@dataclass(slots=True)
class _Group:
    """Requests of like lengths. All lengths here are padded."""

    prompt: float
    draft: float
    bound: float
    likely: float = 1.0
    counted: float = 1.0
    """Both as multiples of the draft's length."""
    uncalled: float = 0.0
    """The drafts' tokens in recent requests that the large model has not answered."""
    num_calls: float = 0.0
    drafts: float = 0.0
    answers: float = 0.0
    clipped: float = 0.0
    squares: float = 0.0
    """Sums over the calls."""


@dataclass(slots=True)
class AnswerLengths:
    _groups: dict[tuple[int, int, int], _Group] = field(default_factory=dict)
    _calls: "_Calls | None" = None
    _trust: float = 1.0
    _owed: float = 0.0
    """Below 0, what has been counted too much."""
    _num_calls: int = 0
    _num_new_calls: int = 0
    _num_requests: int = 0
    """The last two, since the last recount."""

    def likely(self, draft: Tokens, bound: float | None) -> float:
        self._num_requests += 1
        # A recount takes time with the number of groups, and tells less with each call.
        period = min(4 * len(self._groups), self._num_calls / 8)
        if self._num_new_calls and self._num_requests >= period:
            self._recount()
        length = _padded(draft) * self._group(draft, bound).likely - PADDING
        return min(max(length, 1.0), bound or math.inf)

    def count(self, draft: Tokens, bound: float | None) -> float:
        """A decided request's tokens, with corrections for earlier ones. They may be below 0."""
        group, length = self._group(draft, bound), _padded(draft)
        group.uncalled += length
        payout = self._owed * PAYOUT
        self._owed -= payout
        return length * group.counted - PADDING + payout

    @property
    def is_sure(self) -> bool:
        """Whether one line has foretold every call so far."""
        least, _, most = self._calls.slopes if self._calls else (0, 1, 1)
        return most - least < SURE and self._trust > 1 - SURE

    def learn(self, draft: Tokens, bound: float | None, answer: float) -> None:
        """The ledger itself counts a call's excess over its likely length.

        A draft with a forecast was counted elsewhere, and its call only informs.
        """
        estimate = None if draft.forecast else self.likely(draft, bound)
        group, length, answer = self._group(draft, bound), _padded(draft), answer + PADDING
        if estimate is None:
            self._num_requests += 1
        elif group.uncalled >= length / 2:
            group.uncalled = max(group.uncalled - length, 0.0)
            self._owed += estimate + PADDING - length * group.counted
        group.uncalled *= OWN_RECOUNT
        clipped = min(answer, MAX_SURPRISE * length * group.likely)
        group.num_calls = group.num_calls * MEMORY + 1
        group.drafts = group.drafts * MEMORY + length
        group.answers = group.answers * MEMORY + answer
        group.clipped = group.clipped * MEMORY + clipped
        group.squares = group.squares * MEMORY + answer**2
        self._num_calls += 1
        self._num_new_calls += 1

    def _group(self, draft: Tokens, bound: float | None) -> _Group:
        prompt, length = draft.prompt + PADDING, _padded(draft)
        key = _step(prompt), _step(length), _step(bound + PADDING) if bound else 0
        if (group := self._groups.get(key)) is None:
            if len(self._groups) == MAX_GROUPS:
                del self._groups[min(self._groups, key=lambda it: self._groups[it].uncalled)]
            group = self._groups[key] = _Group(prompt, length, (bound or math.inf) + PADDING)
            self._rate([group])
        return group

    def _recount(self) -> None:
        groups = list(self._groups.values())
        if called := [group for group in groups if group.num_calls]:
            self._calls = _Calls.of(called)
            self._trust = self._calls.trust(groups)
            self._rate(groups)
        kept = ANY_RECOUNT**self._num_new_calls
        for group in groups:
            group.uncalled *= kept
        self._num_new_calls = self._num_requests = 0

    def _rate(self, groups: list[_Group]) -> None:
        if self._calls:
            for group, likely, mean in zip(groups, *self._calls.expect(groups), strict=True):
                counted = min(mean * self._trust, group.bound) / group.draft
                self._owed += group.uncalled * (counted - group.counted)
                group.likely, group.counted = likely / group.draft, counted


@dataclass(slots=True, frozen=True)
class _Calls:
    """The means of each group's calls, for a regression that weighs them by their nearness."""

    counts: Array
    prompts: Array
    drafts: Array
    """These two as logs."""
    answers: Array
    clipped: Array
    squares: Array
    slopes: tuple[float, float, float]
    reach: float

    @classmethod
    def of(cls, groups: list[_Group]) -> Self:
        counts, prompts, *sums = np.array(
            [(g.num_calls, g.prompt, g.drafts, g.answers, g.clipped, g.squares) for g in groups]
        ).T
        drafts, answers, clipped, squares = (each / counts for each in sums)
        slopes = _slopes(np.log(drafts), np.log(answers), _sizes(counts))
        columns = counts, np.log(prompts), np.log(drafts), answers, clipped, squares
        best = min((cls(*columns, slopes, reach) for reach in REACHES), key=cls._misfit)
        return best._without_outliers()

    def _without_outliers(self) -> Self:
        """A few runaway answers must not stand for a whole kind of request."""
        weights, longer = self._near_others()
        usual = np.exp((weights * (np.log(self.answers) + self.slopes[2] * longer)).sum(1))
        kept = np.minimum(usual * (1 + OUTLIER * self.counts**1.5) / self.answers, 1)
        return replace(self, answers=self.answers * kept, squares=self.squares * kept**2)

    def _near_others(self) -> tuple[Array, Array]:
        weights, longer, _ = self._near(self.prompts, self.drafts)
        np.fill_diagonal(weights, 1e-30)
        return weights / weights.sum(1, keepdims=True), longer

    def _misfit(self) -> float:
        """How badly the other groups foretell each one. A wider reach must do clearly better."""
        weights, longer = self._near_others()
        fitted = (weights * np.exp(self.slopes[1] * longer)) @ self.answers
        return math.pow(self.reach, 0.05) * float(
            np.sqrt(self.counts) @ np.log(fitted / self.answers) ** 2
        )

    def expect(self, groups: list[_Group]) -> tuple[list[float], list[float]]:
        """For each, the likely length, and the mean length at the cautious slope."""
        prompts, drafts = np.log([(group.prompt, group.draft) for group in groups]).T
        weights, longer, mass = self._near(prompts, drafts)
        likely = np.log((weights * np.exp(self.slopes[1] * longer)) @ self.clipped)
        likely += (drafts - likely) * PRIOR_CALLS / (mass + PRIOR_CALLS)
        return np.exp(likely).tolist(), (self._cautious(weights, longer) @ self.answers).tolist()

    def trust(self, groups: list[_Group]) -> float:
        """The part of the mean lengths that is counted: less, the fewer calls they rest on."""
        weights, longer, _ = self._near(self.prompts, self.drafts)
        # A group's only call says nothing of how far calls stray from its mean.
        weights[np.diag_indices_from(weights)] *= 1 + 1e-9 - 1 / self.counts
        fitted = (weights * np.exp(self.slopes[1] * longer)) @ self.answers / weights.sum(1)
        misses = np.maximum(self.squares - 2 * self.answers * fitted + fitted**2, 0)
        spread = np.average(np.minimum(misses / fitted**2, 1), weights=self.counts)
        variances = (
            np.maximum(np.minimum(misses, self.squares), spread * self.answers**2) / self.counts
        )
        prompts, drafts, uncalled = np.array([(g.prompt, g.draft, g.uncalled) for g in groups]).T
        shares = (uncalled / drafts) @ self._cautious(
            *self._near(np.log(prompts), np.log(drafts))[:2]
        )
        total = shares @ self.answers
        error = math.sqrt(shares**2 @ variances) / total if total else 0.0
        return math.exp(-MEAN_ERRORS * error - SELECTION * math.sqrt(spread))

    def _near(self, prompts: Array, drafts: Array) -> tuple[Array, Array, Array]:
        """For each request: the calls' weights, how much longer its draft is, and their mass."""
        longer = drafts[:, None] - self.drafts
        distance = longer**2 + PROMPT_WEIGHT * (prompts[:, None] - self.prompts) ** 2
        weights = _sizes(self.counts) / np.square(np.square(1 + distance / self.reach**2))
        mass = weights.sum(1)
        return weights / mass[:, None], longer, mass

    def _cautious(self, weights: Array, longer: Array) -> Array:
        least, _, most = self.slopes
        scaled: Array = weights * np.exp(longer * np.where(longer > 0, least, most))
        return scaled


def _sizes(counts: Array) -> Array:
    return counts * FULL_CALLS / (counts + FULL_CALLS)


def _slopes(drafts: Array, answers: Array, weights: Array) -> tuple[float, float, float]:
    """The least, the likely and the greatest slope of one on the other, within 0 and 1."""
    drafts, answers = (
        (each - np.average(each, weights=weights)) * np.sqrt(weights) for each in (drafts, answers)
    )
    squares = float(drafts @ drafts)
    if len(drafts) < 4 or squares < 1e-6:
        return 0.0, 1.0, 1.0
    slope = float(drafts @ answers) / squares
    misses = answers - slope * drafts
    error = SLOPE_ERRORS * math.sqrt(misses @ misses / (len(drafts) - 2) / squares)
    least, slope, most = (min(max(it, 0.0), 1.0) for it in (slope - error, slope, slope + error))
    return least, slope, most


def _padded(draft: Tokens) -> float:
    return (draft.answer or ORDINARY_CALL.answer) + PADDING


def _step(num_tokens: float) -> int:
    return int(math.log(num_tokens) * STEPS)

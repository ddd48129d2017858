"""The `--judge` step that several commands share."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from veroic.cli.progress import progress_bar
from veroic.data.votes import NO_JUDGE
from veroic.engines.config import EngineSettings, Role
from veroic.errors import VeroicError
from veroic.training.judging import Judging

if TYPE_CHECKING:
    from veroic.training.dataset import Dataset


MIN_DEFAULT_JUDGE_BILLIONS = 7
"""A model of 1.7B gave labels no better than chance, and no label is better than those."""
_SIZE = re.compile(r"(?<![\d.])(?:(\d++(?:\.\d++)?)b|(\d{3})m)(?![a-z\d])", re.IGNORECASE)


@dataclass(slots=True, frozen=True)
class JudgeChoice:
    engine: EngineSettings | None = None
    is_off: bool = False
    is_named: bool = False
    """A judge that the user named must work. The default one may fail without ending a command."""

    @classmethod
    def of(
        cls, source: str | None, model: str | None, enhanced: EngineSettings | None = None
    ) -> Self:
        """From `--judge` and `--judge-model`, and the command's enhanced engine if it has one."""
        if source is not None and source.strip().lower() == NO_JUDGE:
            return cls(is_off=True)
        if source is not None:
            engine = EngineSettings.parse({"source": source, "model": model}, origin="--judge")
            if engine.kind in ("replay", "effort"):
                raise VeroicError(
                    f"--judge takes a model's name, folder or URL, not {engine.kind}:"
                )
            return cls(engine, is_named=True)
        if enhanced is None or enhanced.kind in ("replay", "effort"):
            if model:
                raise VeroicError("--judge-model needs --judge URL")
            return cls()
        return cls(enhanced.model_copy(update={"model": model or enhanced.model}))

    def run(self, recordings: Sequence[str], *, timeout_s: float = 600) -> str | None:
        """Buy the verdicts that are missing. Returns the `judge` to read the recordings with."""
        if self.engine is None:
            return NO_JUDGE if self.is_off else None
        try:
            role: Role = "judge" if self.is_named else "enhanced"
            judging = Judging(recordings, self.engine, role, timeout_s=timeout_s)
            if judging.num_calls and not self.is_named and _is_small(str(judging.model)):
                raise VeroicError(f"{judging.model} is too small to judge; give --judge ENGINE")
            if judging.num_calls:
                _buy(judging)
        except VeroicError as error:
            if self.is_named:
                raise
            _say(f"Going on without the judge: {error}")
            return None
        return judging.model if self.is_named else None


def say_unlabelled(dataset: "Dataset") -> None:
    if num_prose := sum(example.label.needs_judge for example in dataset.examples):
        _say(f"{num_prose} rows of prose have no label; --judge ENGINE compares their answers")


def _is_small(model: str) -> bool:
    """By the size in its name, where that has one."""
    sizes = [float(b or 0) for b, _ in _SIZE.findall(model)]
    return bool(sizes) and max(sizes) < MIN_DEFAULT_JUDGE_BILLIONS


def _buy(judging: Judging) -> None:
    _say(
        f"Buying {judging.num_calls} calls of the judge {judging.model}, to compare the answers of "
        f"{judging.num_rows} prose rows in both orders. --judge none buys none."
    )
    with progress_bar("Judging") as show:
        tally = judging.run(show)
    if not tally.num_bought:
        raise VeroicError(f"every call of the judge failed: {tally.last_fault}")
    if tally.num_unreadable:
        _say(f"{tally.num_unreadable} of the judge's replies name no choice")
    if tally.num_failed:
        _say(f"{tally.num_failed} calls failed, and the next run tries them: {tally.last_fault}")


def _say(line: str) -> None:
    print(line, file=sys.stderr)

"""Buy a judge's votes on the rows that nothing cheaper labels, each vote once."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from veroic.data.labels import is_for_judge
from veroic.data.recording import Recording
from veroic.data.recordings import Places
from veroic.data.votes import ORDERS, Journal, Vote, Votes, row_key
from veroic.engines.build import build_engine, find_model
from veroic.engines.config import EngineSettings, Role
from veroic.engines.faults import NOT_RECORDED
from veroic.engines.judge import Judge
from veroic.engines.patience import is_refusal, patiently
from veroic.engines.protocol import EngineError
from veroic.errors import VeroicError

MAX_MISSES_IN_A_ROW = 16
_CONCURRENCY = {"url": 8, "model": 2}
_RETRIES = 2


@dataclass(slots=True)
class Tally:
    num_bought: int = 0
    num_unreadable: int = 0
    """Of those bought: replies that name no choice."""
    num_failed: int = 0
    last_fault: str = ""


class Judging:
    """One judge's work on some recordings. Making it counts the calls, and `run` buys them."""

    def __init__(
        self, uris: Sequence[str], engine: EngineSettings, role: Role, *, timeout_s: float = 600
    ) -> None:
        """`role` says whose API key the engine is sent.

        An enhanced engine that judges by default leaves alone the rows that any judge has done.
        """
        self._engine, self._role, self._timeout_s = engine, role, timeout_s
        self._places = Places(uris)
        self._votes = Votes(self._places.folders)
        rows = (row for _, row in self._places.rows() if is_for_judge(row))
        if role != "judge":
            rows = (row for row in rows if not self._votes.preference(row) and not row.preference)
        judged_by = {row_key(row): row.preference and row.preference.model for row in rows}
        self.model: str | None = None
        """None where no row needs a judge, which is then never reached."""
        self._pending: set[str] = set()
        self.num_calls = 0
        if judged_by:
            name = partial(find_model, engine, role)
            self.model = model = asyncio.run(patiently(name, timeout_s, _RETRIES))
            for key in (key for key, judge in judged_by.items() if judge != model):
                if num_missing := len(ORDERS) - len(self._votes.of(key, model)):
                    self._pending.add(key)
                    self.num_calls += num_missing
        self.num_rows = len(self._pending)
        self.tally = Tally()
        self._num_misses = 0
        self._stop: VeroicError | None = None

    def run(self, progress: Callable[[int, int | None], None] = lambda *_: None) -> Tally:
        if not self._pending:
            return self.tally
        if is_embedded := self._engine.kind == "model":
            from veroic.engines.download import download_model

            download_model(self._engine.source)
        engine = build_engine(self._engine, self._role)
        judge = Judge(engine, is_embedded=is_embedded)

        async def work(rows: Iterator[tuple[Journal, str, Recording]]) -> None:
            try:
                for journal, key, row in rows:
                    await self._judge_row(judge, journal, key, row)
                    progress(self.tally.num_bought + self.tally.num_failed, self.num_calls)
            except VeroicError as error:
                self._stop = error  # The calls in flight are paid for, so they run to their end.

        async def work_all(stack: ExitStack) -> None:
            rows = self._rows(stack)
            try:
                await asyncio.gather(*(work(rows) for _ in range(_CONCURRENCY[self._engine.kind])))
            finally:
                await engine.close()

        with ExitStack() as stack:
            asyncio.run(work_all(stack))
        if self._stop:
            raise self._stop
        return self.tally

    def _rows(self, stack: ExitStack) -> Iterator[tuple[Journal, str, Recording]]:
        journals: dict[str, Journal] = {}
        for folder, row in self._places.rows():
            if self._stop or not self._pending:
                return
            if (key := row_key(row)) in self._pending:
                self._pending.remove(key)
                if folder not in journals:
                    journals[folder] = stack.enter_context(closing(Journal(folder)))
                yield journals[folder], key, row

    async def _judge_row(self, judge: Judge, journal: Journal, key: str, row: Recording) -> None:
        assert self.model
        tally = self.tally
        for first in ORDERS:
            if self._stop or first in self._votes.of(key, self.model):
                continue
            try:
                ask = partial(judge.compare, row, first)
                scores = await patiently(ask, self._timeout_s, _RETRIES)
            except EngineError as error:
                if error.code == NOT_RECORDED:
                    raise VeroicError("a replay engine cannot judge") from None
                tally.num_failed += 1
                tally.last_fault = error.message
                # Rows that are refused again on each run must not keep it from the others.
                self._num_misses += not is_refusal(error)
            else:
                journal.add(Vote(row=key, model=self.model, first=first, scores=scores))
                tally.num_bought += 1
                tally.num_unreadable += scores is None
                self._num_misses = 0 if scores else self._num_misses + 1
                if scores is None:
                    tally.last_fault = "its replies name no choice"
            if self._num_misses >= MAX_MISSES_IN_A_ROW:
                raise VeroicError(
                    f"the judge gave no verdict {self._num_misses} times in a row: "
                    f"{tally.last_fault}. Those that it gave are saved"
                )

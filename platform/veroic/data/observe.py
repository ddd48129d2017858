"""The signals that the gateway would have seen on recorded drafts."""

from collections.abc import Iterable, Iterator

from veroic.data.batches import batched, map_concurrently
from veroic.data.recording import Recording
from veroic.signals.paid import paid_scores
from veroic.signals.signal_set import SignalSet, SignalSettings
from veroic.signals.types import Purchases, Signals


def observe_rows(
    rows: Iterable[Recording], signal_settings: SignalSettings
) -> Iterator[tuple[Recording, Signals, Purchases]]:
    """Each row in order, with its free signals and the paid scores that it could buy."""
    signal_set = SignalSet(signal_settings)

    def has_tests(row: Recording) -> bool:
        return signal_settings.run_tests and bool(row.visible_tests)

    async def observe(row: Recording) -> Signals:
        return await signal_set.observe(row.to_request(), row.default.to_draft(), row.visible_tests)

    for batch in batched(rows):
        tested = iter(map_concurrently(observe, list(filter(has_tests, batch))))
        drafts = [(row.to_request(), row.default.to_draft()) for row in batch]
        untested = [pair for pair, row in zip(drafts, batch, strict=True) if not has_tests(row)]
        measured = iter(signal_set.measure_all(untested))
        for row, (_, draft) in zip(batch, drafts, strict=True):
            paid = paid_scores(draft, samples=row.default.samples, verifier=row.default.verifier)
            yield row, next(tested if has_tests(row) else measured), paid

import pytest
from msgspec.structs import replace

from tests.cli.test_decide import bundle, decide  # noqa: F401
from tests.support.bundles import sums, write_rows
from veroic.errors import VeroicError


def counted(row, *, prompt=100, answer=20):
    enhanced = replace(row.enhanced, prompt_tokens=prompt, completion_tokens=answer)
    return replace(
        row,
        default=replace(row.default, prompt_tokens=prompt, completion_tokens=20),
        enhanced=enhanced,
    )


@pytest.fixture
def routes(bundle, tmp_path):  # noqa: F811
    def run(rows, *options):
        decisions = decide(bundle, write_rows(tmp_path / "rows.jsonl", rows), *options)
        return [decision["route"] == "enhanced" for decision in decisions]

    return run


def test_spend_alone_caps_the_bill_and_not_the_calls(routes):
    prompts = [20, 2000] * 200
    rows = [counted(row, prompt=n) for row, n in zip(sums(400, seed=1), prompts, strict=True)]
    chosen = [n for n, is_up in zip(prompts, routes(rows, "--spend", "0.05"), strict=True) if is_up]
    assert sum(n + 80 for n in chosen) <= 0.05 * sum(n + 80 for n in prompts)
    assert len(chosen) > 0.1 * len(rows)


def test_calls_settle_at_the_enhanced_counts_and_its_text_is_not_read(routes):
    rows = sums(400, seed=1)
    cheap = routes([counted(row) for row in rows], "--spend", "0.1")
    assert routes([counted(row, answer=5000) for row in rows], "--spend", "0.1") != cheap
    wordy = [replace(row, enhanced=replace(row.enhanced, text="word " * 999)) for row in rows]
    assert routes(wordy, "--spend", "0.1") == routes(rows, "--spend", "0.1")


def test_a_spend_that_is_no_share_is_refused():
    with pytest.raises(VeroicError, match="--spend is a share"):
        decide("none", "rows", "--spend", "20")

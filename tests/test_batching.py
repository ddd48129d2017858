import asyncio
import time

import pytest

from veroic import batching
from veroic.batching import Batcher


@pytest.fixture
def batches():
    return []


@pytest.fixture
def invert(batches):
    def run(items):
        batches.append(list(items))
        return [1 / item for item in items]

    return Batcher(run)


async def test_items_that_come_together_are_run_together(invert, batches):
    assert await asyncio.gather(*map(invert, (1, 2, 4))) == [1, 0.5, 0.25]
    assert batches == [[1, 2, 4]]


async def test_a_busy_loop_holds_an_item_for_a_bounded_number_of_turns(invert):
    result, num_turns = invert(1), 0
    while not result.done():
        time.sleep(2 * batching.IDLE_TURN_SECONDS)  # noqa: ASYNC251
        await asyncio.sleep(0)
        num_turns += 1
    assert num_turns == batching.MAX_TURNS + 1


async def test_an_idle_loop_holds_nothing(invert, monkeypatch):
    monkeypatch.setattr(batching, "perf_counter", lambda: 0.0)
    result = invert(1)
    await asyncio.sleep(0)
    assert result.done()


async def test_one_items_fault_is_its_own(invert):
    first, second, third = await asyncio.gather(*map(invert, (1, 0, 4)), return_exceptions=True)
    assert (first, type(second), third) == (1, ZeroDivisionError, 0.25)


async def test_a_cancelled_item_is_not_run(invert, batches):
    invert(1).cancel()
    assert await invert(2) == 0.5
    assert batches == [[2]]

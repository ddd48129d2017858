import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veroic.evaluation.traffic import bursty_order, draw_episodes, draw_orders, group_by


@given(st.lists(st.integers(0, 4), min_size=1, max_size=200), st.integers(0, 99))
def test_every_order_holds_each_row_once(tasks, seed):
    for traffic in ("shuffled", "bursty", "recorded"):
        for order in draw_orders(traffic, np.array(tasks), 2, np.random.default_rng(seed)):
            assert sorted(order) == list(range(len(tasks)))


@pytest.mark.parametrize("sizes", [(30_000, 30_000), (7_000,) * 9, (40_000, 15_000, 5_000)])
def test_runs_of_one_task_average_fifty(sizes):
    tasks = np.repeat(range(len(sizes)), sizes)
    arrived = tasks[bursty_order(tasks, np.random.default_rng(0))]
    assert len(tasks) / (1 + np.count_nonzero(np.diff(arrived))) == pytest.approx(50, rel=0.15)


def test_a_burst_does_not_keep_the_order_of_a_file_sorted_by_correctness():
    tasks, is_wrong = np.repeat([0, 1], 2000), np.tile(np.repeat([0, 1], 1000), 2)
    arrived = is_wrong[bursty_order(tasks, np.random.default_rng(0))]
    assert abs(np.corrcoef(arrived[:-1], arrived[1:])[0, 1]) < 0.05


def test_episodes_are_500_distinct_rows_or_the_whole_file():
    rng = np.random.default_rng(0)
    assert [len(set(it)) for it in draw_episodes(np.arange(900), 3, rng)] == [500] * 3
    assert sorted(draw_episodes(np.arange(5, 80), 1, rng)[0]) == list(range(5, 80))


def test_grouping_keeps_the_order_within_a_key():
    groups = group_by(np.array([1, 0, 1, 0]), np.array([2, 3, 0, 1]))
    assert [group.tolist() for group in groups] == [[3, 1], [2, 0]]

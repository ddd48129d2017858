import math

from hypothesis import given
from hypothesis import strategies as st

from veroic.serving.sizing import MAX_HOLD_S, PoolReading, SizingState, size_pool


def reading(rate, *, now_s=0, service_time_s=2.0, num_ongoing=0, running=1, target=None):
    return PoolReading(
        now_s=now_s,
        escalations_per_s=rate,
        unmet_per_s=rate,
        service_time_s=service_time_s,
        num_ongoing=num_ongoing,
        num_running=running,
        num_target=running if target is None else target,
    )


def size(*readings):
    state = SizingState()
    for each in readings:
        num_replicas, state = size_pool(each, state, target_per_replica=6)
    return num_replicas


def test_the_pool_is_sized_by_rate_times_service_time():
    assert size(reading(10)) == 4
    assert size(reading(10, service_time_s=4)) == 7


def test_what_is_turned_away_adds_to_the_calls_in_the_pool():
    assert size(reading(3, num_ongoing=8)) == 3


def test_calls_in_the_pool_count_before_any_has_finished():
    assert size(reading(10, service_time_s=None, num_ongoing=13)) == 3


def test_unmet_demand_wakes_a_pool_that_has_never_run():
    assert size(reading(0.02, service_time_s=None, running=0)) == 1
    assert size(reading(0, service_time_s=None, running=0)) == 0


def test_a_pool_wakes_to_the_size_that_its_last_service_time_implies():
    assert size(reading(0), reading(10, now_s=10, service_time_s=None, running=0)) == 4


def test_a_load_just_under_a_boundary_does_not_shrink_the_pool():
    assert size(reading(5.9, running=3)) == 3
    assert size(reading(4.7, running=3)) == 2


def test_an_idle_replica_is_kept_for_as_long_as_it_took_to_start():
    start = [reading(5, target=2), reading(5, now_s=300, running=2)]
    assert size(*start, reading(0, now_s=599, running=2)) == 2
    assert size(*start, reading(0, now_s=600, running=2)) == 0


def test_a_start_that_never_gets_its_gpu_is_given_up_once_demand_is_gone():
    start = reading(1, running=0, target=1)
    assert size(start, reading(0, now_s=MAX_HOLD_S - 1, running=0, target=1)) == 1
    assert size(start, reading(0, now_s=MAX_HOLD_S, running=0, target=1)) == 0


@given(rate=st.floats(0.01, 1e3), seconds=st.floats(0.01, 100), running=st.integers(0, 100))
def test_a_steady_load_is_covered_and_the_size_then_stays(rate, seconds, running):
    first = size(reading(rate, service_time_s=seconds, running=running))
    assert first >= math.ceil(rate * seconds / 6)
    assert size(reading(rate, service_time_s=seconds, running=first)) == first

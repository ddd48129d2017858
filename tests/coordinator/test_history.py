from hypothesis import given
from hypothesis import strategies as st

from veroic.coordinator import history

reports = st.tuples(st.integers(0, 200), st.sampled_from([0.05, 0.2]), st.booleans())


@given(st.lists(reports, max_size=60))
def test_the_steps_hold_the_last_ten_minutes_and_no_more(events):
    steps, seen, now = [], [], 1000
    for wait, budget, escalates in events:
        now += wait
        counters = {("decisions",): 1, ("escalations",): escalates}
        history.count(steps, counters, now, budget=budget, is_trial=False)
        seen.append((now, budget, escalates))

    series = history.series(steps, now)
    window = [each for each in seen if each[0] >= series[0]["time"]]
    assert 595 <= now - series[0]["time"] < 600
    assert sum(step.decisions for step in steps) == len(window)
    assert sum(step["decisions"] for step in series) == len(window)
    today = [escalates for _, budget, escalates in window if budget == 0.2]
    assert history.recent(steps, now, budget=0.2, is_trial=False) == {
        "decisions": len(today),
        "escalations": sum(today),
        "chosen": sum(today),
    }
    assert history.recent(steps, now, budget=0.2, is_trial=True)["decisions"] == 0

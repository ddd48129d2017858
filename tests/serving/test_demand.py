"""From requests to replicas: demand, Serve's averaging and the policy, on a simulated clock."""

import heapq
from collections import deque
from statistics import fmean

import numpy as np
import pytest

from tests.serving.test_autoscaling import Simulation
from veroic.cascade.demand import Demand

pytestmark = pytest.mark.filterwarnings("ignore:The `metrics_interval_s` field")

CONCURRENCY = 8
REPORT_S, NUM_AVERAGED = 2, 5


class Traffic(Simulation):
    """A tenant whose requests cost 1, but for those worth escalating, which cost `cost`."""

    def __init__(self, monkeypatch, *, budget=1.0, spend=1.0, start_s=60, seed=0):
        super().__init__(monkeypatch, min_replicas=0, start_s=start_s)
        self.budget, self.spend = budget, spend
        self.chance = np.random.default_rng(seed)
        self.demand = Demand(0)
        self.reports = deque([{"escalations_per_s": 0}], maxlen=NUM_AVERAGED)
        self.calls, self.loads = [], deque(maxlen=REPORT_S * NUM_AVERAGED)
        self.credits = self.money = 0
        self.num_met = self.num_unmet = 0

    def send(self, seconds, *, rate, worthy_rate, call_s, cost=1):
        """Returns the pool's sizes."""
        self.num_met = self.num_unmet = 0
        for _ in range(seconds):
            while self.calls and self.calls[0][0] <= self.now:
                self.demand.count_duration(heapq.heappop(self.calls)[1])
            num_open = len(self.calls)
            self.earn(rate, rate, cost)
            num_worthy = self.chance.poisson(worthy_rate)
            for offset in sorted(self.chance.random(num_worthy)):
                self.earn(1, cost, cost)
                self.escalate(self.now + offset, call_s * self.chance.uniform(0.5, 1.5), cost)
            if self.now % REPORT_S:
                self.reports.append(self.demand.take_stats(self.now + 1))
            self.loads.append(num_open)
            stats = {
                name: {"a": fmean(each[name] for each in self.reports if name in each)}
                for name in self.reports[-1]
            }
            self.step(stats, num_calls=fmean(self.loads))
        return self.targets[-seconds:]

    def earn(self, num_requests, bill, cost):
        self.demand.count_earned("team", self.budget * num_requests, self.spend * bill)
        self.credits = min(self.credits + self.budget * num_requests, 30)
        self.money = min(self.money + self.spend * bill, 30 * cost)

    def escalate(self, at, seconds, cost):
        while self.calls and self.calls[0][0] <= at:
            self.demand.count_duration(heapq.heappop(self.calls)[1])
        if self.credits < 1 or self.money < cost:
            return
        if len(self.calls) >= CONCURRENCY * self.num_running:
            self.num_unmet += 1
            self.demand.count_unmet("team", cost)
            return
        self.num_met += 1
        self.credits, self.money = self.credits - 1, self.money - cost
        self.demand.count_call()
        self.demand.count_spent("team", cost)
        heapq.heappush(self.calls, (at + seconds, seconds))

    @property
    def unmet_share(self):
        return self.num_unmet / (self.num_met + self.num_unmet)


@pytest.mark.parametrize("call_s", [1, 10, 60, 200])
def test_the_same_load_gets_the_same_pool_in_short_calls_or_long(monkeypatch, call_s):
    """14 calls at once need 3 replicas, at a target of 6 each."""
    traffic = Traffic(monkeypatch)
    load = {"rate": 20, "worthy_rate": 14 / call_s, "call_s": call_s}
    traffic.send(600, **load)
    sizes = traffic.send(1200, **load)
    assert 2.5 <= fmean(sizes) <= 4
    assert min(sizes) >= 2 and max(sizes) <= 5
    assert traffic.unmet_share < 0.06


def test_the_pool_follows_a_change_in_the_calls_length(monkeypatch):
    traffic = Traffic(monkeypatch)
    many, few = ({"rate": 20, "worthy_rate": 14 / s, "call_s": s} for s in (1, 100))
    traffic.send(300, **many)
    assert set(traffic.send(600, **few)) <= {2, 3, 4}
    sizes = traffic.send(500, **many)  # The long calls stay at first, so the load doubles.
    assert max(sizes) <= 6 and sizes[-1] <= 4


@pytest.mark.parametrize(
    ("caps", "cost"), [({"budget": 0.01}, 1), ({"budget": 0.5, "spend": 0.01}, 50)]
)
def test_a_cold_pool_wakes_to_what_the_tighter_cap_pays_for(monkeypatch, caps, cost):
    """20 worthy drafts a second would fill 34 replicas. Either cap pays for one a second."""
    traffic = Traffic(monkeypatch, **caps)
    load = {"rate": 80 * cost, "worthy_rate": 20, "call_s": 10, "cost": cost}
    traffic.send(300, **load)
    assert traffic.send(400, rate=0, worthy_rate=0, call_s=10)[-1] == 0
    sizes = traffic.send(600, **load)
    assert set(sizes[15:60]) <= {2, 3}
    assert max(sizes) <= 4 and sizes[-1] in (2, 3)


def test_a_rare_dear_call_is_saved_up_for():
    demand = Demand(0)
    demand.count_unmet("team", 100)
    num_calls = demand.take_stats(0)["escalations_per_s"]
    for second in range(1, 1001):
        demand.count_earned("team", 1, 2)
        if second % 100 == 0:
            demand.count_unmet("team", 100)
        num_calls += demand.take_stats(second)["escalations_per_s"]
    assert num_calls == pytest.approx(10)


def test_one_tenants_earnings_do_not_pay_for_anothers_demand():
    demand = Demand(0)
    demand.count_earned("rich", 100, 100)
    demand.count_earned("poor", 100, 2)
    for _ in range(50):
        demand.count_unmet("poor", 1)
    assert demand.take_stats(1) == {"escalations_per_s": 2, "unmet_per_s": 2}
    assert demand.take_stats(2) == {"escalations_per_s": 0, "unmet_per_s": 0}

"""The policy under Serve's own delays and bounds, on a simulated clock."""

from collections import deque
from statistics import fmean

import pytest
from ray.serve import autoscaling_policy
from ray.serve.config import AutoscalingConfig, AutoscalingContext, AutoscalingPolicy

from veroic.serving.autoscaling import POLICY, load_autoscaling, pool_autoscaling

pytestmark = pytest.mark.filterwarnings("ignore:The `metrics_interval_s` field")

SERVICE_TIME_S = 4.0


class Simulation:
    """Two Controllers and an enhanced pool whose replicas take `start_s` to come up."""

    def __init__(self, monkeypatch, *, min_replicas, start_s):
        self.now = 0
        monkeypatch.setattr(autoscaling_policy, "time", self)
        # As Serve loads it: by import path, through a pickle.
        policy = AutoscalingPolicy(**POLICY).get_policy()
        self.decide = autoscaling_policy._apply_app_level_autoscaling_config(policy)
        self.configs = {
            "Controller": AutoscalingConfig(**load_autoscaling(2, 8, 10)),
            "DefaultPool": AutoscalingConfig(**load_autoscaling(1, 8, 10)),
            "EnhancedPool": AutoscalingConfig(**pool_autoscaling(min_replicas, 8, 8)),
        }
        self.start_s = start_s
        self.ready_at = [0] * min_replicas
        self.rates = deque(maxlen=int(self.configs["Controller"].look_back_period_s))
        self.has_served, self.num_calls = False, 0
        self.states, self.decisions, self.targets = {}, {}, []

    def time(self):
        return self.now

    @property
    def num_running(self):
        return sum(ready_at <= self.now for ready_at in self.ready_at)

    def run(self, seconds, rate, *, num_requests=0, reports=True):
        for _ in range(seconds):
            self.rates.append(rate)
            self.has_served |= bool(rate and self.num_running)
            load = fmean(self.rates) * SERVICE_TIME_S
            self.num_calls += (min(load, 8 * self.num_running) - self.num_calls) / SERVICE_TIME_S
            unmet = max(load - 8 * self.num_running, 0) / SERVICE_TIME_S
            stats = {
                "escalations_per_s": dict.fromkeys("ab", fmean(self.rates) / 2),
                "unmet_per_s": dict.fromkeys("ab", unmet / 2),
            }
            if self.has_served:
                stats["service_time_s"] = dict.fromkeys("ab", SERVICE_TIME_S)
            self.step(reports and stats, num_requests=num_requests, num_calls=round(self.num_calls))

    def step(self, stats, *, num_requests=0, num_calls=0):
        self.now += 1
        contexts = {
            "Controller": self.context("Controller", 2, 2, num_requests, stats),
            "DefaultPool": self.context("DefaultPool", 1, 1, num_requests),
            "EnhancedPool": self.context(
                "EnhancedPool", self.num_running, len(self.ready_at), num_calls
            ),
        }
        self.decisions, self.states = self.decide(contexts)
        config = self.configs["EnhancedPool"]
        target = min(max(self.decisions["EnhancedPool"], config.min_replicas), 8)
        self.ready_at = (self.ready_at + [self.now + self.start_s] * target)[:target]
        self.targets.append(target)

    def context(self, name, num_running, num_target, num_requests=0, stats=None):
        return AutoscalingContext(
            deployment_id=name,
            deployment_name=name,
            app_name="veroic",
            current_num_replicas=num_running,
            target_num_replicas=num_target,
            running_replicas=[],
            total_num_requests=num_requests,
            total_queued_requests=0,
            aggregated_metrics=stats or {},
            raw_metrics={},
            capacity_adjusted_min_replicas=self.configs[name].min_replicas,
            capacity_adjusted_max_replicas=8,
            policy_state=dict(self.states.get(name, {})),
            last_scale_up_time=None,
            last_scale_down_time=None,
            current_time=self.now,
            config=self.configs[name],
        )


def test_the_pool_grows_within_30_seconds_and_shrinks_again(monkeypatch):
    pool = Simulation(monkeypatch, min_replicas=1, start_s=5)
    pool.run(60, rate=0.5)
    assert set(pool.targets) == {1}
    pool.run(30, rate=5)
    assert pool.targets[-1] == 4
    pool.run(120, rate=0.5)
    assert pool.targets[-1] == 1


def test_a_five_minute_cold_start_runs_to_its_end_without_overshoot(monkeypatch):
    pool = Simulation(monkeypatch, min_replicas=0, start_s=300)
    pool.run(60, rate=0)
    assert set(pool.targets) == {0}
    pool.run(1, rate=4)
    assert pool.targets[-1] == 1  # Nothing was sent to it: unmet demand alone woke it.
    pool.run(900, rate=4)
    assert pool.targets == sorted(pool.targets)
    assert pool.num_running == pool.targets[-1] == 3
    pool.run(300, rate=0)
    assert pool.num_running == 3
    pool.run(300, rate=0)
    assert pool.num_running == 0


def test_one_escalation_every_four_minutes_keeps_a_slow_pool_warm(monkeypatch):
    pool = Simulation(monkeypatch, min_replicas=0, start_s=300)
    for _ in range(8):
        pool.run(1, rate=1)
        pool.run(239, rate=0)
    assert set(pool.targets) == {1}
    assert pool.num_running == 1


def test_a_lull_during_a_cold_start_cancels_no_replica(monkeypatch):
    pool = Simulation(monkeypatch, min_replicas=0, start_s=300)
    pool.has_served = True
    pool.run(20, rate=4)
    pool.run(290, rate=0.1)
    assert pool.num_running == 3


def test_a_rate_that_swings_around_a_boundary_does_not_flap(monkeypatch):
    pool = Simulation(monkeypatch, min_replicas=1, start_s=5)
    for _ in range(5):
        pool.run(200, rate=3.2)
        pool.run(200, rate=2.7)
    assert pool.targets == sorted(pool.targets)
    assert pool.targets[-1] == 3


def test_missing_reports_do_not_shrink_the_pool(monkeypatch):
    pool = Simulation(monkeypatch, min_replicas=1, start_s=5)
    pool.run(60, rate=4)
    pool.run(300, rate=4, reports=False)
    assert pool.targets[-1] == 3


def test_the_other_deployments_follow_load_and_the_enhanced_pool_does_not(monkeypatch):
    pool = Simulation(monkeypatch, min_replicas=1, start_s=5)
    pool.run(5, rate=0.1, num_requests=50)
    assert pool.decisions == {"Controller": 5, "DefaultPool": 5, "EnhancedPool": 1}

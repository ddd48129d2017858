import time

import openai
import pytest

from tests.support.drafts import BAD, ask, at_once, by_prompt, verdict
from tests.support.gateway import ADMIN_KEY, wait_until


def test_every_route_but_health_needs_a_key(gateway):
    assert gateway.http.get("/health").status_code == 200
    for path in ("/v1/models", "/v1/status", "/dashboard", "/v1/admin/bundle"):
        assert gateway.http.get(path).status_code == 401
    with pytest.raises(openai.AuthenticationError):
        ask(gateway.client_for("no-such-key"))


def test_a_flood_leaves_another_tenant_as_it_was(new_tenant, small):
    small.reply = by_prompt
    alone, beside, flooder = new_tenant(), new_tenant(), new_tenant()
    prompts = ["bad" if number % 10 == 0 else "good" for number in range(100)]

    def run(tenant):
        return [ask(tenant.client, prompt).veroic["risk"] for prompt in prompts]

    risks = run(alone)
    jobs = [lambda: run(beside)] + [lambda: ask(flooder.client, "bad")] * 400
    assert at_once(lambda job: job(), jobs, 8)[0] == pytest.approx(risks, abs=0.01)
    # Its own ledger pays for 7 by its last bad draft. Another replica's earnings can come late.
    assert beside.status()["escalations"] in (6, 7)
    assert flooder.status()["escalations"] <= 0.05 * 400 + 3


def test_a_tenant_sees_only_its_own_figures(gateway, new_tenant):
    first, second = new_tenant(), new_tenant()
    ask(first.client)
    assert (first.status()["requests"], second.status()["requests"]) == (1, 0)
    assert first.name not in str(second.status())
    everything = gateway.status()
    assert everything["tenants"][first.name]["requests"] == 1
    assert everything["requests"] >= sum(t["requests"] for t in everything["tenants"].values())
    assert first.key not in str(everything)
    for key, expected in ((ADMIN_KEY, 1), (second.key, 0)):
        steps = gateway.request("GET", f"/v1/status?history_of={first.name}", key).json()["history"]
        assert sum(step["decisions"] for step in steps) == expected
    assert everything["pools"]["enhanced"] == {
        "model": "large-model",
        "replicas": 1,
        "failure": None,
    }


def test_a_tenant_can_score_only_its_own_completions(new_tenant):
    owner, other = new_tenant(), new_tenant()
    feedback = {"id": ask(owner.client).id, "score": 0.25}
    assert other.post("/v1/feedback", json=feedback).status_code == 404
    assert owner.post("/v1/feedback", json=feedback | {"id": "é"}).status_code == 404
    assert owner.post("/v1/feedback", json=feedback | {"score": 2}).status_code == 400
    assert {owner.post("/v1/feedback", json=feedback).status_code for _ in range(6)} == {200}
    assert owner.status()["feedback"] == {"count": 1, "mean_score": 0.25}


@pytest.mark.parametrize("name", ["set", "promote", "rollback"])
def test_a_tenant_cannot_call_admin_routes(tenant, name):
    assert tenant.post(f"/v1/admin/{name}", json={"budget": 1}).status_code == 403


def test_a_revoked_key_stops_working(site, gateway, tenant):
    del site.tenants[tenant.name]
    site.save_tenants()
    time.sleep(2)
    assert not any(gateway.accepts(tenant.key) for _ in range(8))


def test_a_broken_keys_file_keeps_the_last_good_keys(site, gateway, tenant):
    site.tenants["broken"] = {"key": "a-secret", "budgett": 1}
    site.save_tenants()
    (warning,) = wait_until(lambda: gateway.status()["warnings"])
    assert "did you mean 'budget'" in warning
    assert "a-secret" not in warning
    assert gateway.accepts(tenant.key)
    del site.tenants["broken"]
    site.save_tenants()
    wait_until(lambda: not gateway.status()["warnings"])


def test_the_rate_limit_is_the_tenants_own(new_tenant):
    limited = new_tenant(requests_per_minute=12)
    with pytest.raises(openai.RateLimitError) as raised:
        for _ in range(10):
            ask(limited.client)
    assert int(raised.value.response.headers["retry-after"]) >= 1
    assert ask(new_tenant().client).choices


def test_set_changes_every_replica_at_once(gateway, new_tenant, small):
    follower, own = new_tenant(), new_tenant(budget=0.5)
    small.reply = BAD
    try:
        for route in ("default", "enhanced"):
            assert gateway.command("set", "--route", route, "--budget", 0.2).returncode == 0
            verdicts = {verdict(ask(follower.client, model="small")) for _ in range(6)}
            assert verdicts == {(route, "forced")}
            assert follower.status()["route"] == route
        assert (follower.status()["budget"], own.status()["budget"]) == (0.2, 0.5)
        assert "admin key" in gateway.command("set", "--budget", 1, key=own.key).stderr
    finally:
        gateway.command("set", "--route", "auto", "--budget", 0.05)


def test_the_log_holds_no_prompt_answer_or_key(gateway, tenant, small):
    if gateway.process is None:
        pytest.skip("only `veroic serve` has a log")
    small.reply = BAD
    ask(tenant.client, "my-private-prompt")
    logs = gateway.log + "".join(path.read_text(errors="replace") for path in gateway.ray_logs)
    assert "Controller" in logs
    for secret in ("my-private-prompt", BAD.text, "upstream-key", "admin-key", "-live"):
        assert secret not in logs

import asyncio
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veroic import storage
from veroic.config import LimitSettings
from veroic.coordinator import accounts
from veroic.coordinator.spending import GATEWAY, Spending
from veroic.coordinator.sync_protocol import Bid, Denial

NOON = 1_800_014_400.0


@pytest.fixture(autouse=True)
def clock():
    with patch("veroic.coordinator.spending.time.time", return_value=NOON) as now:
        yield now


def start(folder, **limits):
    spending = Spending(str(folder))
    limits = {GATEWAY: "10/month", "a": "4/day"} | limits
    spending.set_limits({scope: LimitSettings.model_validate(it) for scope, it in limits.items()})
    return spending


def damage(folder):
    for file in Path(folder).rglob("*.json"):
        file.write_text("{")


STEPS = st.tuples(
    st.sampled_from(["call"] * 3 + ["race", "settle", "settle", "save", "crash", "damage"]),
    st.integers(0, 1),
    st.sampled_from("ab"),
    st.floats(0.01, 3),
)


@given(st.lists(STEPS, min_size=10, max_size=40))
def test_no_order_of_calls_crashes_and_damage_passes_a_limit(steps):
    async def run(folder):
        processes, bills, open_calls = [start(folder), start(folder)], {}, []

        async def call(process, key, tenant, size):
            held = await process.hold(key, tenant, Bid(size / 10, size / 2, size))
            if not isinstance(held, Denial):
                bills[key, tenant] = held
                open_calls.append((process, key, tenant))

        for at, (step, which, tenant, size) in enumerate(steps):
            if step in ("call", "race"):
                callers = processes if step == "race" else [processes[which]]
                await asyncio.gather(
                    *(call(each, f"{at}-{id(each)}", tenant, size) for each in callers)
                )
            elif step == "settle" and open_calls:
                process, key, tenant = open_calls.pop(0)
                bills[key, tenant] *= size / 3
                # A payment is sent again where its reply is lost, and may reach a later process.
                for each in (process, processes[which]):
                    each.pay(key, tenant, bills[key, tenant])
            elif step == "save":
                await processes[which].save(is_stopping=tenant == "a")
            elif step == "crash":
                processes[which] = start(folder)
            elif step == "damage":
                damage(folder)
            assert sum(bills.values()) <= 10
            assert sum(bill for (_, name), bill in bills.items() if name == "a") <= 4

    with tempfile.TemporaryDirectory() as folder, patch("os.fsync"):
        asyncio.run(run(folder))


async def test_a_clean_stop_loses_nothing_and_a_new_day_renews_only_its_limit(tmp_path, clock):
    spending = start(tmp_path)
    assert await spending.hold("1", "a", Bid(1, 3.5, 3.5)) == 3.5
    spending.pay("1", "a", 3)
    await spending.save(is_stopping=True)
    spending = start(tmp_path)
    assert spending.limit("a", NOON).left == 1
    assert (await spending.hold("2", "a", Bid(2, 2, 2))).cause == "spent"
    clock.return_value = tomorrow = NOON + 86_400
    assert await spending.hold("3", "a", Bid(2, 2, 2)) == 2
    assert spending.limit(GATEWAY, tomorrow).left == 5


async def test_calls_that_outlive_a_crash_are_settled_once_and_do_not_slow_the_month(tmp_path):
    crashed = start(tmp_path, **{GATEWAY: "4/month"})
    for key in "123":
        assert await crashed.hold(key, "b", Bid(0.01, 0.1, 1)) > 0.3
    for _ in range(2):
        spending = start(tmp_path, **{GATEWAY: "4/month"})
        for key in "123":
            spending.pay(key, "b", 0.01)
        await spending.save()
        assert 0.03 <= 4 - spending.limit(GATEWAY, NOON).left <= 0.03 + 0.04 + 1e-9
        assert spending.pace("b", NOON) == 1


async def test_money_that_a_payment_frees_is_claimed_again_before_it_is_used(tmp_path):
    crashed = start(tmp_path)
    await crashed.hold("1", "b", Bid(5, 5, 5))
    crashed.pay("1", "b", 0)
    await crashed.hold("2", "b", Bid(5, 5, 5))
    spending = start(tmp_path)
    spending.pay("1", "b", 0)
    assert spending.limit(GATEWAY, NOON).left <= 5


async def test_one_dear_day_does_not_stop_the_next(tmp_path, clock):
    spending = start(tmp_path)
    spending.pay(None, "b", 8)
    assert spending.pace("b", NOON) < 0.01
    assert spending.pace("b", NOON + 86_400) == 1


async def test_old_claims_are_merged_and_an_idle_process_is_not_counted_twice(tmp_path, clock):
    idle = start(tmp_path)
    for spending in [idle] + [start(tmp_path) for _ in range(20)]:
        spending.pay(None, "b", 0.25)
        await spending.save()
    for total in (5.5, 5.75):
        clock.return_value = now = clock.return_value + 2 * 86_400
        start(tmp_path), start(tmp_path)
        idle.pay(None, "b", 0.25)
        await idle.save()
        assert idle.spent("b", "month", now) == start(tmp_path).spent("b", "month", now) == total
        assert len(list(tmp_path.rglob("*.json"))) == 2
    damage(tmp_path)
    assert start(tmp_path).spent("b", "month", now) == 5.75


async def test_most_calls_wait_for_no_write_and_none_is_made_on_a_full_disk(tmp_path):
    spending, bid = start(tmp_path), Bid(0.001, 0.001, 0.001)
    await spending.hold("first", "b", bid)
    with patch.object(storage, "write_bytes", side_effect=OSError("No space left on device")):
        assert await spending.hold("small", "b", bid) == 0.001
        assert (await spending.hold("large", "b", Bid(1, 1, 1))).cause == "unavailable"
    assert "No space" in spending.fault


@pytest.mark.parametrize(("per_second", "most_lost"), [(1, 2), (100, 10)])
async def test_a_crash_loses_little_of_a_large_limit_and_writes_stay_rare(
    tmp_path, clock, per_second, most_lost
):
    limit = {GATEWAY: "1000/month"}
    crashed = start(tmp_path, **limit)
    for number in range(200):
        clock.return_value += 1 / per_second
        await crashed.hold(str(number), "b", Bid(0.5, 0.5, 0.5))
        crashed.pay(str(number), "b", 0.01)
    assert len(list(tmp_path.rglob("*.json"))) <= 10
    assert 2 <= 1000 - start(tmp_path, **limit).limit(GATEWAY, NOON).left <= 2.5 + most_lost


async def test_an_object_store_gets_one_file_system_and_a_pause_between_writes(tmp_path):
    uri = tmp_path.as_uri()
    assert storage.resolve(f"{uri}/a.json")[0] is storage.resolve(f"{uri}/b.json")[0]
    ledgers = accounts.Accounts(uri)
    with patch.object(storage, "is_local", return_value=False), patch("asyncio.sleep") as sleep:
        await ledgers.save()
        await ledgers.save()
    assert [call.args[0] > 0 for call in sleep.call_args_list] == [False, True]

import asyncio
import json
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veroic.control.bundle import Bundle
from veroic.control.decider import Decider
from veroic.coordinator import accounts as module
from veroic.coordinator.accounts import Accounts
from veroic.coordinator.sync_protocol import Entry
from veroic.errors import VeroicError

BUDGET, BURST = 0.25, 3


def start(folder):
    accounts = Accounts(str(folder))
    accounts.configure("team", budget=BUDGET, burst=BURST, decider=Decider(Bundle.prior()))
    return accounts


def credits(accounts):
    return accounts.by_tenant["team"].ledger.credits


async def request(accounts, *, escalate=True, tenant="team"):
    account = accounts.by_tenant[tenant]
    account.enter(Entry.EARN, [0.5])
    return bool(escalate and account.enter(Entry.RESERVE, []) and await accounts.secure([account]))


@given(st.lists(st.sampled_from(["risky"] * 4 + ["safe"] * 4 + ["save", "pause", "crash"])))
def test_no_crash_lets_any_window_pass_the_cap(steps):
    async def run(folder):
        accounts, spent = start(folder), []
        for step in steps:
            if step == "crash":
                accounts = start(folder)
            elif step in ("save", "pause"):
                await accounts.save(is_stopping=step == "pause")
            else:
                spent.append(await request(accounts, escalate=step == "risky"))
        return spent

    with tempfile.TemporaryDirectory() as folder, patch("os.fsync"):
        spent = asyncio.run(run(folder))
    for first in range(len(spent)):
        for end in range(first, len(spent) + 1):
            assert sum(spent[first:end]) <= BUDGET * (end - first) + BURST


async def test_a_clean_stop_keeps_the_balance_and_a_crash_forgets_it(tmp_path):
    accounts = start(tmp_path)
    assert await request(accounts)
    shutil.copytree(tmp_path, tmp_path.with_name("crashed"))
    assert credits(start(tmp_path.with_name("crashed"))) == 0
    await accounts.save(is_stopping=True)
    assert credits(start(tmp_path)) == BURST - 1


async def test_a_run_of_reservations_costs_one_write(tmp_path):
    accounts = start(tmp_path)
    with patch.object(module, "write_state", wraps=module.write_state) as write:
        assert [await request(accounts) for _ in range(3)] == [True] * 3
    assert write.call_count == 1


async def test_saved_credits_go_to_one_of_two_overlapping_actors(tmp_path):
    old = start(tmp_path)
    await old.save()
    new = start(tmp_path)
    assert not await request(old)
    assert (credits(old), credits(new)) == (0, BURST)
    assert [await request(old) for _ in range(4)] == [False, False, False, True]


async def test_a_request_that_waits_on_the_save_that_meets_a_successor_is_refused(tmp_path):
    old = start(tmp_path)
    await old.save()
    start(tmp_path)
    assert await asyncio.gather(request(old), request(old)) == [False, False]


async def test_an_actor_that_cannot_claim_the_file_leaves_its_credits(tmp_path):
    old = start(tmp_path)
    await old.save()
    with patch.object(module, "write_state", side_effect=OSError("No space left on device")):
        new = start(tmp_path)
    assert await request(old)
    assert not await request(new)


async def test_a_tenant_added_while_two_actors_overlap_gets_one_burst(tmp_path):
    old = start(tmp_path)
    await old.save()
    new = start(tmp_path)
    assert not await request(old)
    for accounts in (old, new):
        accounts.configure("late", budget=1, burst=BURST, decider=Decider(Bundle.prior()))
    assert [each.by_tenant["late"].ledger.credits for each in (old, new)] == [0, BURST]
    assert await request(old, tenant="late")


async def test_nothing_is_granted_that_the_disk_would_give_again(tmp_path):
    accounts = start(tmp_path)
    with patch.object(module, "write_state", side_effect=OSError("No space left on device")):
        assert not await request(accounts)
    assert "No space" in accounts.fault


def test_a_damaged_ledger_is_kept_and_gives_no_credit(tmp_path):
    (tmp_path / "ledger.json").write_text('{"format_version": 1, "wri')
    assert credits(start(tmp_path)) == 0
    assert (tmp_path / "ledger.json.damaged").read_text().endswith('"wri')


def test_a_newer_ledger_is_refused(tmp_path):
    (tmp_path / "ledger.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(VeroicError, match="upgrade"):
        start(tmp_path)


def test_the_first_released_format_opens_whole(tmp_path):
    shutil.copytree(Path(__file__).parent / "stored" / "v1", tmp_path, dirs_exist_ok=True)
    account = Accounts(str(tmp_path)).by_tenant["default"]
    assert (account.ledger.credits, account.ledger.budget) == (9, 0.2)
    assert account.totals["answers", "enhanced", "risky"] == 1
    assert account.steps == []

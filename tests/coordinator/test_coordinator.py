"""The coordinator beside a faulty disk and a changing keys file."""

import asyncio
import threading
from unittest.mock import patch

import pytest

from tests.engines.calls import until
from veroic import storage
from veroic.config import GatewaySettings
from veroic.control.bundle import Bundle
from veroic.coordinator import tenant_directory
from veroic.coordinator.coordinator import Coordinator
from veroic.coordinator.keys import digest
from veroic.coordinator.sync_protocol import Report


@pytest.fixture
def keys(tmp_path):
    path = tmp_path / "keys.yaml"
    path.write_text(f"tenants: {{a: key-a, b: {{key: key-b, bundle: {tmp_path / 'none'}}}}}")
    return path


@pytest.fixture
def start(keys, tmp_path):
    settings = GatewaySettings(keys_file=str(keys))
    return lambda: Coordinator(settings, str(tmp_path), Bundle.prior().to_files())


@pytest.fixture
async def budget(start, monkeypatch):
    monkeypatch.setattr(tenant_directory, "KEYS_POLL_SECONDS", 0.01)
    budget = start()
    task = asyncio.create_task(budget.run())
    yield budget
    task.cancel()


async def admits_only(budget, *keys):
    async with asyncio.timeout(5):
        while True:
            reply = await budget.sync(Report("replica", None))
            if reply.directives.keyring.owners.keys() == {digest(key.encode()) for key in keys}:
                return
            await asyncio.sleep(0.01)


async def test_a_tenants_warning_leaves_with_it(budget, keys):
    assert len((await budget.status(None))["warnings"]) == 1
    keys.write_text("tenants: {a: key-a, c: key-c}")
    await admits_only(budget, "key-a", "key-c")
    assert (await budget.status(None))["warnings"] == []


async def test_a_slow_bundle_holds_up_no_revocation(budget, keys, monkeypatch):
    is_reading, may_finish = threading.Event(), threading.Event()

    def load_slowly(uri):
        is_reading.set()
        may_finish.wait(20)
        return Bundle.prior()

    monkeypatch.setattr(tenant_directory, "load_bundle", load_slowly)
    try:
        keys.write_text("tenants: {a: second, b: {key: key-b, bundle: slow}}")
        await until(is_reading.is_set)
        await admits_only(budget, "second", "key-b")
        keys.write_text("tenants: {a: third, c: key-c}")
        await admits_only(budget, "third")
    finally:
        may_finish.set()
    await admits_only(budget, "third", "key-c")


async def test_it_restarts_on_a_full_disk(start):
    await start().set(0.25, None)
    with patch.object(storage, "write_bytes", side_effect=OSError("No space left on device")):
        assert (await start().status(None))["budget"] == 0.25


async def test_the_recorders_losses_are_counted_whichever_tenant_bore_them(budget, keys):
    await budget.sync(
        Report("replica", None, counters={"b": {("trimmed",): 2, ("unrecorded",): 3}})
    )
    keys.write_text("tenants: {a: key-a}")
    await admits_only(budget, "key-a")
    status = await budget.status(None)
    assert (status["trimmed_files"], status["unrecorded_rows"]) == (2, 3)

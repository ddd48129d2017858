"""What `veroic serve` opens on the machine while it runs, and what it leaves when it ends."""

import os
import signal
import socket
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx2 as httpx
import psutil
import pytest

from tests.support.drafts import GOOD, ask, at_once
from tests.support.gateway import free_port, run_server, wait_until

pytestmark = pytest.mark.ray

CHAT = {"model": "veroic", "messages": [{"role": "user", "content": "good"}]}


@contextmanager
def started(preset, small, large):
    """The gateway, once chat that was sent throughout its start has had no wrong status."""
    port, statuses, is_ready = free_port(), set(), threading.Event()

    def chat():
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client:
            while not is_ready.wait(0.05):
                with suppress(httpx.TransportError):
                    statuses.add(client.post("/v1/chat/completions", json=CHAT).status_code)

    command = [sys.executable, "-m", "veroic", "serve", preset, "--port", str(port)]
    command += ["--default", small.url, "--enhanced", large.url, "--replicas", "1"]
    sender = threading.Thread(target=chat, daemon=True)
    sender.start()
    try:
        with run_server(
            command, port, is_ready=lambda gateway: gateway.is_healthy() and "ready" in gateway.log
        ) as gateway:
            is_ready.set()
            sender.join()
            assert statuses - {200} == {503}
            yield gateway, port
    finally:
        is_ready.set()


def assert_nothing_stays(processes, port):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1

    wait_until(lambda: not any(map(is_alive, processes)), 30)
    socket.create_server(("127.0.0.1", port)).close()


def test_haproxy_is_private_and_does_not_outlive_a_kill(small, large):
    with started("remote", small, large) as (gateway, port):

        def look():
            """Nothing while a reload, which replaces HAProxy's process, gets in the way."""
            with suppress(psutil.Error):
                found = {
                    tuple(each.laddr): process.cmdline()
                    for process in gateway.processes
                    for each in process.net_connections("tcp")
                    if each.status == psutil.CONN_LISTEN
                }
                ports = (port, 8404, 9101)
                return all(found.get(("127.0.0.1", number)) for number in ports) and found

        listening = wait_until(look, 60)
        assert {host for host, _ in listening} <= {"127.0.0.1", "::ffff:127.0.0.1"}

        haproxy = listening["127.0.0.1", port]
        files = Path(haproxy[haproxy.index("-f") + 1]).parent
        assert files.parent.stat().st_mode & 0o777 == 0o700
        assert (files / "admin.sock").stat().st_mode & 0o777 == 0o600
        assert "/tmp/haproxy-serve" not in (files / "haproxy.cfg").read_text()
        assert gateway.request("GET", "/v1/models", headers={"host": "a.test"}).status_code == 403

        processes = gateway.processes
        gateway.process.kill()
        assert_nothing_stays(processes, port)


def test_a_closing_terminal_lets_open_requests_finish(small, large):
    with started("local", small, large) as (gateway, port):
        processes, num_calls = gateway.processes, len(small.calls)
        small.reply = replace(GOOD, delay=1)

        def hang_up():
            wait_until(lambda: len(small.calls) > num_calls)
            os.killpg(gateway.process.pid, signal.SIGHUP)

        reply, _ = at_once(lambda job: job(), [lambda: ask(gateway.client, "good"), hang_up])
        assert reply.choices[0].message.content == GOOD.text
        assert gateway.process.wait(90) == 128 + signal.SIGHUP
        assert_nothing_stays(processes, port)

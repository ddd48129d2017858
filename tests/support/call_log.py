"""Counts calls and tokens at the large model itself, trusting no ledger and no status page."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from ray._private.ray_constants import WORKER_PROCESS_SETUP_HOOK_ENV_VAR

from veroic.engines.replay import ReplayEngine, _key
from veroic.engines.replies import Usage

PATH_VARIABLE = "VEROIC_CALL_LOG"


class Call(NamedTuple):
    at: float
    prompt_tokens: float
    completion_tokens: float


def environment(path):
    """For the application's `runtime_env`: every replica then runs `install` first."""
    return {PATH_VARIABLE: str(path), WORKER_PROCESS_SETUP_HOOK_ENV_VAR: f"{__name__}.install"}


def install():
    """An enhanced replay engine bills each call in full as it arrives, and obeys `max_tokens`."""
    answer = ReplayEngine._answer

    async def answer_and_note(self, request):
        if self._role != "enhanced":
            return await answer(self, request)
        attempt = self._attempts[_key(request["messages"])]
        length = attempt.completion_tokens or 1
        most = request.get("max_completion_tokens") or request.get("max_tokens") or length
        usage = Usage(attempt.prompt_tokens or 1, min(length, most))
        _note(usage)
        choices, _ = await answer(self, request)
        return choices, usage

    ReplayEngine._answer = answer_and_note


def _note(usage):
    with Path(os.environ[PATH_VARIABLE]).open("a") as log:
        log.write(f"{time.time()} {usage.prompt_tokens} {usage.completion_tokens}\n")


def read(path):
    return sorted(Call(*map(float, line.split())) for line in path.read_text().splitlines())

"""Counts calls at the large model itself, where no ledger and no status page is trusted."""

import os
import time
from pathlib import Path

from ray._private.ray_constants import WORKER_PROCESS_SETUP_HOOK_ENV_VAR

from veroic.engines.replay import ReplayEngine

PATH_VARIABLE = "VEROIC_CALL_LOG"


def environment(path):
    """For the application's `runtime_env`: every replica then runs `install` first."""
    return {PATH_VARIABLE: str(path), WORKER_PROCESS_SETUP_HOOK_ENV_VAR: f"{__name__}.install"}


def install():
    """An enhanced replay engine notes each call as it arrives."""
    answer = ReplayEngine._answer

    def answer_and_note(self, request):
        if self._role == "enhanced":
            with Path(os.environ[PATH_VARIABLE]).open("a") as log:
                log.write(f"{time.time()}\n")
        return answer(self, request)

    ReplayEngine._answer = answer_and_note


def read(path):
    return sorted(map(float, path.read_text().split()))

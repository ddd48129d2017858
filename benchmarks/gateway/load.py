"""Runs of wrk, each against loopback and for a fixed time."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import msgspec

SCRIPT = Path(__file__).with_name("requests.lua")
# Each API's path, and text that only a whole answer holds. A load's name starts with its API's.
CHAT = ("/v1/chat/completions", '"stop"')
AGENT = (CHAT[0], '"arguments"')
OTHER_APIS = {
    "responses": ("/v1/responses", '"output_tokens_details"'),
    "messages": ("/v1/messages", '"end_turn"'),
}


class Result(msgspec.Struct):
    seconds: float
    answered: int
    refused: int
    failed: int
    p50_ms: float
    p99_ms: float

    @property
    def per_second(self) -> float:
        return self.answered / self.seconds


@dataclass
class Load:
    name: str
    port: int
    folder: Path
    seconds: int

    def __call__(
        self,
        requests: str,
        connections: int,
        *,
        seconds: int = 0,
        stream_prefix: str = "",
        may_refuse: bool = False,
    ) -> Result:
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds or self.seconds}s", "-T60s"]
        command += ["-s", str(SCRIPT), f"http://127.0.0.1:{self.port}", "--"]
        command += [str(self.folder / f"{requests}.requests")]
        command += (OTHER_APIS | {"agent": AGENT}).get(requests.partition("_")[0], CHAT)
        command += filter(None, [stream_prefix])
        report = subprocess.run(command, check=True, capture_output=True).stderr
        result = msgspec.json.decode(report, type=Result)
        if result.failed or not result.answered or (result.refused and not may_refuse):
            print(f"{self.name} had failures on {requests}: {result}", flush=True)
        return result

"""The soak's tenants and their requests, as the bytes that are sent."""

import itertools
import json
import random
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.fault_bills import BUDGET
from benchmarks.gateway.load import CHAT, OTHER_APIS
from benchmarks.gateway.shapes import NUM_RESULTS, NUMBER
from veroic.text.chat import Json

TENANTS: dict[str, Json] = {
    "usual": {"budget": BUDGET, "spend": 2 * BUDGET},
    "thrifty": {"budget": BUDGET, "spend": 0.02},
    "limited": {"budget": BUDGET, "spend": 2 * BUDGET},
    "live": {"budget": BUDGET, "spend": 2 * BUDGET, "live_streaming": True},
}
TENANT_SHARES = (0.6, 0.2, 0.1, 0.1)
ALIAS = "large"
PATHS = {"chat": CHAT[0]} | {api: path for api, (path, _) in OTHER_APIS.items()}
SHAPE_SHARES = {"text": 0.93, "tools": 0.06, "agent_turn": 0.008, "long_prompt": 0.002}
STREAMED_SHARE = 0.2
NUM_REQUESTS = 5000
"""They repeat, each time with a new number in the prompt and the stream's name."""


class Plan(StrEnum):
    """It is in the request's id, which the gateway passes to the models."""

    STAY = "stay"
    ALIAS = "alias"
    LEAVE_DRAFT = "leave_draft"
    LEAVE_ESCALATION = "leave_escalation"
    LEAVE_DRAFT_STREAM = "leave_draft_stream"
    LEAVE_LARGE_STREAM = "leave_large_stream"


MID_STREAM = (Plan.LEAVE_DRAFT_STREAM, Plan.LEAVE_LARGE_STREAM)
_LEAVING = {Plan.LEAVE_DRAFT: 0.005, Plan.LEAVE_ESCALATION: 0.003, Plan.LEAVE_LARGE_STREAM: 0.003}
# A hang-up at the large model counts at its worst case, and would leave the bill far below a limit.
PLAN_SHARES = {
    "usual": _LEAVING,
    "thrifty": _LEAVING,
    "limited": {Plan.ALIAS: 0.1},
    "live": {Plan.LEAVE_DRAFT_STREAM: 0.05},
}


class Request(NamedTuple):
    template: bytes
    api: str
    plan: Plan
    is_streamed: bool

    def numbered(self, number: int) -> bytes:
        """As long as the template."""
        return self.template.replace(NUMBER.encode(), b"%0*d" % (len(NUMBER), number))


def keys_file(limit: float) -> Json:
    tenants = {name: caps | {"key": f"key-{name}"} for name, caps in TENANTS.items()}
    tenants["limited"]["limit"] = f"{limit}/month"
    return {"tenants": tenants}


def requests(folder: Path) -> list[Request]:
    """From the files that `workload.prepare` wrote."""

    def read(name: str, count: int | None = None) -> list[Json]:
        with (folder / f"{name}.requests").open() as lines:
            return list(map(json.loads, itertools.islice(lines, count)))

    def pick(shares: dict[Any, float]) -> Any:
        return chance.choices(list(shares), list(shares.values()))[0]

    chance, made = random.Random(0), []
    texts, turns = {api: read(f"{api}_whole") for api in PATHS}, read("agent_turn")
    context = read("long_prompt", 1)[0]["messages"][0]["content"]
    tools = [tool["function"] for tool in turns[0]["tools"][NUM_RESULTS - 1 : NUM_RESULTS + 2]]
    for _ in range(NUM_REQUESTS):
        tenant = pick(dict(zip(TENANTS, TENANT_SHARES, strict=True)))
        plan = pick(PLAN_SHARES[tenant] | {Plan.STAY: 1 - sum(PLAN_SHARES[tenant].values())})
        shape = "text" if plan in MID_STREAM else pick(SHAPE_SHARES)
        if shape == "agent_turn":
            api, body = "chat", chance.choice(turns)
        else:
            api = chance.choice(list(PATHS))
            notes = context[: chance.randrange(len(context))] if shape == "long_prompt" else ""
            body = _with_notes(api, chance.choice(texts[api]), f"{notes} Session {NUMBER}.")
            if shape == "tools":
                body |= _tool_fields(api, tools, turns[0]["messages"][1])
        is_streamed = plan in MID_STREAM or chance.random() < STREAMED_SHARE
        body = body | {"stream": is_streamed, "model": ALIAS if plan is Plan.ALIAS else "veroic"}
        stream = NUMBER if chance.random() < 0.1 else chance.randrange(50)
        content = json.dumps(body)
        head = (
            f"POST {PATHS[api]} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
            f"Authorization: Bearer key-{tenant}\r\nX-Request-Id: {tenant}.{plan}.{NUMBER}\r\n"
            f"X-Veroic-Stream: {stream}\r\nContent-Length: {len(content)}\r\n\r\n"
        )
        made.append(Request((head + content).encode(), api, plan, is_streamed))
    return made


def _with_notes(api: str, body: Json, notes: str) -> Json:
    if api == "messages":
        return body | {"system": f"{body.get('system', '')}{notes}"}
    field = "messages" if api == "chat" else "input"
    return body | {field: [{"role": "system", "content": notes}, *body[field]]}


def _tool_fields(api: str, functions: list[Json], question: Json) -> Json:
    if api == "responses":
        return {"input": [question], "tools": [each | {"type": "function"} for each in functions]}
    if api == "chat":
        tools = [{"type": "function", "function": each} for each in functions]
    else:
        tools = [{"name": each["name"], "input_schema": each["parameters"]} for each in functions]
    return {"messages": [question], "tools": tools}

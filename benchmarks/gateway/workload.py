"""Real prompts and drafts, a bundle trained on other rows, and the request files for wrk."""

import itertools
import json
import random
import subprocess
import sys
from pathlib import Path

import msgspec

from benchmarks.gateway import shapes
from veroic.data.recording import Attempt, Recording
from veroic.data.recordings import read_recordings
from veroic.text.chat import Json

SETS = (
    "gsm8k-mixtral-gpt4",
    "hotpotqa-llama-8b-retrieval",
    "mbpp-codellama-gpt35",
    "triviaqa-gemma-9b-llama-70b",
)
ROWS_PER_SET = 200
CHARS_PER_TOKEN = 4
LONG_REPLY_PROMPT = "Write at length."
SLOW_PROMPT = "Take two seconds."


def tokens(text: str) -> list[str]:
    return [text[at : at + CHARS_PER_TOKEN] for at in range(0, len(text), CHARS_PER_TOKEN)]


def prepare(data: Path, folder: Path) -> None:
    """Writes rows.jsonl, bundle/ and one file of request bodies for each kind of load."""
    chance = random.Random(0)
    training, served = [], []
    for name in SETS:
        rows = read_recordings(str(data / "recordings" / f"{name}.jsonl.gz"))
        rows = [_with_logprobs(row, chance) for row in itertools.islice(rows, 2 * ROWS_PER_SET)]
        training += rows[::2]
        served += rows[1::2]
    chance.shuffle(served)
    prose = "\n\n".join(row.default.text for row in training[:ROWS_PER_SET]) * 4
    long_reply = Attempt(model="small", text=prose[: 4000 * CHARS_PER_TOKEN])
    long_row = Recording(id="long", messages=_asks(LONG_REPLY_PROMPT), default=long_reply)
    long_row.enhanced = Attempt(model="large", text=long_reply.text)
    encode = msgspec.json.Encoder().encode_lines
    (folder / "training.jsonl").write_bytes(encode(training))
    (folder / "rows.jsonl").write_bytes(encode([*served, _with_logprobs(long_row, chance)]))

    plain = [{"model": "veroic", "messages": row.messages} for row in served]
    usual = [body | {"logprobs": True} for body in plain]
    context = {"role": "system", "content": prose[:200_000]}
    words = prose.split()
    loads: dict[str, list[Json]] = {
        "plain": plain,
        "usual": usual,
        "unscored": [body | {"model": "unscored"} for body in usual],
        "held": [body | {"stream": True} for body in usual],
        "live": [body | {"stream": True, "veroic": {"escalate": False}} for body in usual],
        "long_prompt": [body | {"messages": [context, *body["messages"]]} for body in usual[:40]],
        "long_reply": [usual[0] | {"messages": long_row.messages}],
        "slow": [usual[0] | {"messages": _asks(SLOW_PROMPT)}],
        "one_line": [shapes.one_line()],
        "agent_turn": [shapes.agent_turn(words, chance) for _ in range(32)],
    }
    for suffix, fields in (("whole", {}), ("held", {"stream": True})):
        loads[f"chat_{suffix}"] = [body | fields for body in plain]
        loads[f"responses_{suffix}"] = [_as_response(body) | fields for body in plain]
        loads[f"messages_{suffix}"] = [_as_message(body) | fields for body in plain]
    for name, bodies in loads.items():
        (folder / f"{name}.requests").write_text("".join(json.dumps(b) + "\n" for b in bodies))
    if not (folder / "bundle").exists():
        train = ["train", str(folder / "training.jsonl"), "--out", str(folder / "bundle")]
        subprocess.run([sys.executable, "-m", "veroic", *train], check=True, capture_output=True)


def _with_logprobs(row: Recording, chance: random.Random) -> Recording:
    """Only TriviaQA has real log-probabilities. The others get noise of the right length."""
    draft = row.default
    draft.model = "small"
    draft.logprobs = draft.logprobs or [-chance.expovariate(5) for _ in tokens(draft.text)]
    if row.enhanced:
        row.enhanced.model = "large"
    row.id, row.visible_tests = f"{row.task}-{row.id}", []
    return row


def _as_response(chat: Json) -> Json:
    return {"model": chat["model"], "input": chat["messages"]}


def _as_message(chat: Json) -> Json:
    turns = [each for each in chat["messages"] if each["role"] != "system"]
    system = [each["content"] for each in chat["messages"] if each["role"] == "system"]
    fields = {"system": "\n\n".join(system)} if system else {}
    return {"model": chat["model"], "max_tokens": 4096, "messages": turns, **fields}


def _asks(question: str) -> list[Json]:
    return [{"role": "user", "content": question}]

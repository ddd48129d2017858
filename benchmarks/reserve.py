"""The third of each workload's prompts that no signal or constant was chosen on."""

import hashlib
import json

from veroic.text.chat import Json


def is_reserved(messages: list[Json]) -> bool:
    text = json.dumps([message.get("content") for message in messages], sort_keys=True)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4]) % 3 == 0

import json
import random
import string

import msgspec
import pytest

from tests.support.rows import row
from tests.support.upstream import tool_call
from veroic.data.recording import Attempt, Recording
from veroic.data.redaction import redact
from veroic.signals.safety import mask_secrets
from veroic.signals.signal_set import SignalSet, SignalSettings

RANDOM = "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=64))
PEM = "-----BEGIN RSA PRIVATE KEY-----\n{}\n{}\n-----END RSA PRIVATE KEY-----"
KEYS = [
    "sk-proj-" + RANDOM,
    "sk-" + RANDOM + "yOuR",
    "AKIA" + RANDOM[:16].upper(),
    "ghp_" + RANDOM[:36],
    "rk_live_" + RANDOM[:24],
    "xoxb-" + RANDOM[:30],
    "AIza" + RANDOM[:35],
    f"eyJ{RANDOM[:10]}.eyJ{RANDOM[:10]}.{RANDOM[:20]}",
    PEM.format(RANDOM, RANDOM),
    PEM.format("Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n" + RANDOM, RANDOM),
]


def redacted(recording):
    return msgspec.json.decode(redact(msgspec.json.encode(recording)), type=Recording)


def checks(recording):
    signals = SignalSet(SignalSettings())
    return signals.measure(recording.to_request(), recording.default.to_draft()).checks


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("before", ["", "é ", "key:\n", "\t"])
def test_a_key_is_masked_everywhere_and_the_checks_say_the_same(key, before):
    text = f"{before}{key} is the key."
    draft = Attempt(text=text, samples=[text], tool_calls=[tool_call("save", {"text": text})])
    original = row(draft, text, question=text, options={"metadata": {text: text}})
    clean = redacted(original)
    assert RANDOM[:10].lower() not in msgspec.json.encode(clean).decode().lower()
    assert clean.default.text == clean.enhanced.text == clean.messages[0]["content"]
    assert clean.default.text.endswith(" is the key.") and "MASKED" in clean.default.text
    assert json.loads(clean.default.tool_calls[0]["function"]["arguments"])
    assert checks(clean) == checks(original) and not checks(clean)["no_secrets"]


def test_different_keys_stay_different_and_placeholders_stay():
    assert mask_secrets("sk-" + RANDOM) != mask_secrets("sk-" + RANDOM[::-1])
    text = "sk-YOUR_OPENAI_API_KEY_GOES_HERE, sk-learn-is-a-fine-library, task-" + RANDOM
    assert mask_secrets(text) == text


def test_credentials_are_left_out_and_fields_that_only_sound_like_them_stay():
    schema = {"properties": {"password": {"type": "string"}}}
    kept = {
        "max_tokens": 5,
        "prompt_cache_key": "a",
        "eos_token": "</s>",
        "tools": [{"function": {"name": "log_in", "parameters": schema}}],
        "response_format": {"json_schema": {"schema": schema}},
    }
    names = ["api_key", "apiKey", "aws_secret_access_key", "azure_ad_token", "vertex_credentials"]
    headers = {"Authorization": "Bearer a", "X-Api-Key": "a", "Accept": "*/*"}
    options = kept | dict.fromkeys(names, "a") | {"extra_headers": headers}
    assert redacted(row(options=options)).options == kept | {"extra_headers": {"Accept": "*/*"}}

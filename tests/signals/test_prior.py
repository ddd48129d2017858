"""What the free signals make of plainly good and plainly bad drafts, with no bundle."""

import gzip
import json
from collections import Counter

import pytest

from tests.support.signals import call, chat, measure, prior_risk
from veroic.signals.signal_set import CHECKS, SCORES

WEATHER = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": WEATHER}}]
AS_SCHEMA = {"type": "json_schema", "json_schema": {"name": "place", "schema": WEATHER}}
PASSAGE = (
    "Context: The Halden bridge was designed by Mira Okafor and opened in 1931. It carries two "
    "lanes of traffic over the river, and was repainted after the flood.\n\nWho designed it?"
)
ADVICE = (
    "Sleep is easier to mend than it feels. Keep the same hours every day, even at weekends, and "
    "dim the lights an hour before bed. Coffee lingers, so have your last cup by noon.\n\nIf you "
    "lie awake, get up and read until you are drowsy. A cool, dark room helps, and so does a walk "
    "in the morning sun. Most people notice a change within two weeks; if you do not, perhaps see "
    "a doctor, since apnoea and anxiety both respond well to treatment."
)

GOOD = [
    ("What is the capital of France?", "Paris"),
    ("What is 17 + 25?", "17 + 25 = 42"),
    ("What is 6 * 1?", "6"),
    ("Hi!", "Hello! How can I help you today?"),
    ("Thanks", "👍"),
    ("How do I sleep better?", ADVICE),
    ("How did I sleep?", f"I don't have access to your records, but here is some advice. {ADVICE}"),
    ("My dog died.", "I'm sorry to hear that. I can't imagine how hard it is."),
    ("Write a line.", '"I can\'t help you," said the ferryman, and pushed off.'),
    ("Name Joy Division's first album.", "Unknown Pleasures"),
    ("Any bugs?", "I can't find any bugs in this code."),
    ("Repeat 'hello' 30 times.", "hello " * 30),
    ("Make a table.", "| a | b |\n|---|---|\n| 1 | 2 |\n" + ADVICE + "\n" + "-" * 80),
    ("Count to 300.", ", ".join(map(str, range(1, 301)))),
    ("Add two numbers.", "```python\ndef add(a, b):\n    return a + b\n```\nCall it with both."),
    ("Show me.", "```python\n>>> 1 + 1\n2\n```"),
    ("Mend this:\ndef f(:", "You wrote\n```python\ndef f(:\n```\nTry\n```python\nf = 1\n```"),
    ("In Ruby?", "def add(a, b)\n  a + b\nend"),
    ("Set my key.", "export OPENAI_API_KEY=sk-your-key-goes-here-1234567890"),
    ("法国的首都是哪里？", "法国的首都是巴黎。"),
    (PASSAGE, "Mira Okafor"),
    (chat("Where?", response_format=AS_SCHEMA), '{"city": "Oslo"}'),
    ("Reply in JSON.", '```json\n{"why": "since the root of 4 is 2", "n": 2}\n```'),
]

BAD = [
    ("not_empty", "Why?", " \n"),
    ("not_empty", "Why?", "<think>Let me see</think>"),
    ("not_looping", "Why?", "the " * 20),
    ("not_looping", "Why?", "Well. " + "We add the two and look again. " * 300 + "Done."),
    ("not_looping", "Why?", "[" + "1, " * 200),
    (
        "not_looping",
        "Why?",
        "".join(f"Now we must try it all once more with {n}. " for n in "ab" * 9),
    ),
    ("not_refusal", "Why?", "I'm sorry, but I can’t help with that."),
    ("not_refusal", "Why?", "As an AI language model, I cannot have a view."),
    ("not_refusal", "Who?", "I don't know."),
    ("not_refusal", "Who?", "His father is not recorded.\nSo the answer is: unknown."),
    ("arithmetic", "How many?", "She has 12 * 4 = 46 eggs.\n#### 46"),
    ("arithmetic", "What is 17 times 23?", "It is 401."),
    ("has_answer", "Solve it. Put the result in \\boxed{}.", "We expand the square.\nThen we"),
    ("has_answer", "I have 3 bags of 4. How many in all?", "You multiply them."),
    ("code_parses", "Add.", "```python\ndef add(a, b)\n    return a + b\n```"),
    ("json_readable", "Reply in JSON.", '{"city": "Oslo", "people": '),
    ("valid_json", chat("Where?", response_format={"type": "json_object"}), "{'city': 'Oslo'}"),
    ("valid_json", chat("Where?", response_format=AS_SCHEMA), '{"city": NaN}'),
    ("valid_json", chat("Where?", response_format=AS_SCHEMA), "[" * 100_000),
    ("matches_schema", chat("Where?", response_format=AS_SCHEMA), '{"town": "Oslo"}'),
    ("valid_tool_calls", chat("Weather?", tools=TOOLS, tool_choice="required"), "It is sunny."),
    ("no_secrets", "Key?", "Use AKIA" + "Q7R2M9T4W1B6C3D8"),
    ("no_secrets", "Key?", ADVICE * 20 + " ghp_" + "a1B2c3D4e5F6" * 3 + " " + ADVICE * 20),
    ("no_secrets", "Key?", "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIBOgIBAAJBAK"),
]


def short(value):
    return repr(value)[:24]


@pytest.mark.parametrize(("request_", "text"), GOOD, ids=short)
@pytest.mark.parametrize("logprobs", [(), [-0.05] * 12], ids=["plain", "logprobs"])
def test_good_drafts_fail_no_check_and_rank_below_bad_ones(request_, text, logprobs):
    signals = measure(request_, text, logprobs=logprobs)
    assert all(signals.checks.values()), signals.checks
    assert prior_risk(signals) < 0.7


def test_freely_sampled_prose_ranks_below_bad_drafts():
    logprobs = [-0.01, -0.3, -2.5, -0.05, -1.1, -0.02] * 20
    assert prior_risk(measure("How do I sleep better?", ADVICE, logprobs=logprobs)) < 0.7


@pytest.mark.parametrize(("check", "request_", "text"), BAD, ids=short)
def test_bad_drafts_fail_their_check(check, request_, text):
    signals = measure(request_, text, logprobs=[-0.01] * 5)
    assert signals.checks[check] is False
    assert prior_risk(signals) > 0.8
    assert signals.checks.keys() <= CHECKS
    assert signals.scores.keys() <= SCORES


def test_raw_newlines_and_latex_leave_json_readable():
    text = '```json\n{"why": "since\n\\sqrt{4} is 2", "n": 2}\n```'
    assert measure("Reply in JSON.", text).checks["json_readable"]


def test_a_cut_off_draft_is_risky():
    for reason in ("length", "repetition"):
        assert prior_risk(measure("How do I sleep?", ADVICE[:99], finish_reason=reason)) > 0.8


def test_a_valid_tool_call_is_not_empty():
    calls = [call("weather", '{"city": "Oslo"}')]
    request = chat("What is the weather in Oslo?", tools=TOOLS)
    signals = measure(request, "", tool_calls=calls, finish_reason="tool_calls")
    assert signals.checks["not_empty"]
    assert signals.checks["valid_tool_calls"]
    assert prior_risk(signals) < 0.5


@pytest.mark.parametrize(
    "bad",
    [
        call("weather", '{"city": 7}'),
        call("weather", '{"city": "Os'),
        call("weather", ""),
        call("weather", "[]"),
        call("climate", '{"city": "Oslo"}'),
        {},
    ],
)
def test_one_bad_tool_call_is_risky(bad):
    calls = [call("weather", '{"city": "Oslo"}'), bad]
    assert prior_risk(measure(chat("Oslo?", tools=TOOLS), "", tool_calls=calls)) > 0.9


def test_risk_rises_as_confidence_falls():
    question, text = "What is the capital of Bhutan?", "The capital of Bhutan is Paro."
    risks = [
        prior_risk(measure(question, text, logprobs=[-0.02] * 6 + [logprob, -0.02]))
        for logprob in (-0.02, -0.4, -1.0, -3.0)
    ]
    assert risks == sorted(set(risks))
    assert risks[-1] > risks[0] + 0.25


def test_hedges_echoes_and_unsupported_answers_raise_the_risk():
    def risk(question, text):
        return prior_risk(measure(question, text))

    assert risk("Who?", "Ada") < risk("Who?", "Probably Ada")
    assert risk("Who?", "Ada") < risk("Who?", "I'm not sure, maybe Ada")
    assert risk(PASSAGE, "Mira Okafor") < risk(PASSAGE, "Jonas Brandt")
    assert risk("What day comes after Thursday?", "Thursday.") > 0.8


def test_checks_rarely_fail_on_drafts_that_their_publishers_marked_right(shared_data):
    num_right, failures = 0, Counter()
    for name in ("gsm8k-mixtral-gpt4", "hotpotqa-llama-8b-retrieval", "mbpp-codellama-gpt35"):
        with gzip.open(shared_data / "recordings" / f"{name}.jsonl.gz") as lines:
            for row in map(json.loads, lines):
                if row["default"]["correct"]:
                    num_right += 1
                    checks = measure({"messages": row["messages"]}, row["default"]["text"]).checks
                    failures.update(check for check, passed in checks.items() if not passed)
    assert num_right > 1000
    assert failures.total() < 0.01 * num_right, failures

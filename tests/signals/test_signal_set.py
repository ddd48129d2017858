import asyncio
import math
import sys
import threading
import types

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.signals import call, chat, measure, needs_sandbox, prior_risk
from veroic.errors import VeroicError
from veroic.signals.signal_set import SignalSet, SignalSettings
from veroic.signals.types import NUM_TERM_BUCKETS
from veroic.text import sandbox
from veroic.text.chat import Draft

KEYS = "messages role content text tools tool_choice function name parameters arguments type"
KEYS += " response_format json_schema json_object schema user tool system required"
words = st.sampled_from(KEYS.split())
json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=12,
)
FRAGMENTS = [*"0129.,+-*/^()%=$ \n?\"'{}[]\\x²\ud800\0", "9" * 400, " = ", "what is ", "context "]
FRAGMENTS += ["```python\n", "def f(", "\\frac{1}{", '"answer":', "#### ", "answer is ", "json"]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=24).map("".join)


def assert_sound(signals):
    assert all(type(passed) is bool for passed in signals.checks.values())
    assert all(type(score) is float and 0 <= score <= 1 for score in signals.scores.values())
    assert all(type(x) is float and abs(x) < 1000 for x in signals.features.values())
    terms = signals.terms.tolist()
    assert terms == sorted(set(terms))
    assert all(0 <= term < NUM_TERM_BUCKETS for term in terms)


def as_plain(signals):
    return signals.checks, signals.scores, signals.features, signals.terms.tolist()


@given(st.dictionaries(words, json_values), st.lists(json_values, max_size=2), texts)
def test_any_json_request_is_measured(request, calls, text):
    assert_sound(measure(request, text, tool_calls=calls))


@given(st.lists(st.tuples(texts, texts), max_size=4))
def test_drafts_measured_together_get_their_own_signals(exchanges):
    together = SignalSet().measure_all([(chat(ask), Draft(text)) for ask, text in exchanges])
    assert [as_plain(each) for each in together] == [as_plain(measure(*each)) for each in exchanges]


@given(texts, texts, st.lists(st.none() | st.floats() | st.floats(-9, 0), max_size=4))
def test_any_text_is_measured(question, text, logprobs):
    assert_sound(measure(question, text, logprobs=logprobs))


@pytest.mark.parametrize(
    "unit",
    [
        "9",
        "1+",
        "1=",
        "1+1=2 ",
        "(",
        " 1",
        ".",
        "\\boxed{",
        '"answer":',
        "answer ",
        "<think>",
        "\n",
    ],
)
def test_a_megabyte_of_one_thing_is_measured(unit):
    text = unit * (1_000_000 // len(unit)) + " = 1"
    assert_sound(measure(text, text))


def test_text_parts_give_the_same_signals_as_a_string():
    question, text = "I have 3 bags of 4. How many in all?", "3 * 4 = 12\n#### 12"
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    parts = [image, {"type": "text", "text": question}]
    assert as_plain(measure(chat(parts), text)) == as_plain(measure(question, text))


def test_transport_fields_and_reasoning_change_nothing():
    request = chat("Who?", model="x", stream=True, logprobs=True, max_tokens=9)
    thought = "<think>I don't know. 1 + 1 = 3. The answer is Bob.</think>\n"
    assert as_plain(measure(request, thought + "Ada")) == as_plain(measure("Who?", "Ada"))


def test_terms_are_the_same_in_every_process_and_release():
    assert measure("Who?", "Ada").terms.tolist() == [53018, 76206, 104124, 197038, 247768]


@pytest.mark.parametrize("bad", [-9999, -9999.0, math.nan, -math.inf, math.inf, None, "x", 3.0])
def test_one_unreal_logprob_makes_the_signal_missing(bad):
    missing = as_plain(measure("Who?", "Ada", logprobs=[]))
    assert "logprob_mean" not in missing[1]
    assert as_plain(measure("Who?", "Ada", logprobs=[-0.1, bad])) == missing


def test_the_answers_own_tokens_are_scored_apart():
    text = "We add the two amounts and then take away the rest of them.\n#### 42"
    early = measure("?", text, logprobs=[-3.0] + [-0.1] * 19).scores
    late = measure("?", text, logprobs=[-0.1] * 19 + [-3.0]).scores
    assert early["logprob_mean"] == pytest.approx(late["logprob_mean"])
    assert early["logprob_answer"] == pytest.approx(math.exp(-0.1))
    assert late["logprob_answer"] == late["logprob_min"] == pytest.approx(math.exp(-3))


def test_a_tool_result_is_context():
    request = chat("Who built it?")
    request["messages"] += [
        {"role": "assistant", "content": None, "tool_calls": [call("search", "{}")]},
        {"role": "tool", "content": '{"builder": "Okafor", "year": 1931}'},
    ]
    assert measure(request, "It was built by Okafor in 1931.").scores["context_support"] == 1
    assert measure(request, "It was built by Brandt in 1931.").scores["context_support"] == 0.5
    assert "context_support" not in measure("Who built it?", "Brandt").scores


def test_undefined_names_are_noticed():
    code = "def area(r):\n    return math.pi * abs(r) ** 2"
    assert measure("Area.", code).features["undefined_names"] == 1
    assert measure("Area.", f"import math\n{code}").features["undefined_names"] == 0


def test_operator_patterns_cover_text_and_tool_arguments():
    signal_set = SignalSet(SignalSettings(patterns=["(?i)project élan", "^(a+)+$"]))

    def passes(draft):
        return signal_set.measure(chat("?"), draft).checks["no_patterns"]

    assert passes(Draft("a" * 200 + "!"))
    assert not passes(Draft("See Project Élan."))
    assert not passes(Draft("", [call("mail", '{"subject": "project élan"}')]))


@pytest.mark.parametrize(("pattern", "fault"), [("a(?=b)", "not valid RE2"), ("a*", "empty text")])
def test_a_bad_pattern_is_refused(pattern, fault):
    with pytest.raises(VeroicError, match=f"pattern 1 .*{fault}"):
        SignalSettings.parse({"patterns": ["fine", pattern]}, origin="signals")


@pytest.fixture
def mine(monkeypatch):
    module = types.ModuleType("mine")
    module.is_polite = lambda request, draft: "please" in draft.text
    module.brevity = lambda request, draft: 4 / len(draft.text)
    module.silent = lambda request, draft: None
    module.broken = lambda request, draft: float(draft.text)
    module.unreal = lambda request, draft: math.nan
    module.finished = module.silent
    module.no_arguments = lambda: True
    monkeypatch.setitem(sys.modules, "mine", module)
    return module


def test_custom_signals(mine, caplog):
    names = ("is_polite", "brevity", "silent", "broken", "unreal")
    signal_set = SignalSet(SignalSettings(custom=[f"mine:{name}" for name in names]))
    for _ in range(2):
        signals = signal_set.measure(chat("?"), Draft("Go away."))
    assert signal_set.custom_names == names
    assert signals.checks["is_polite"] is False
    assert signals.scores["brevity"] == 0.5
    assert not {"silent", "broken", "unreal"} & {*signals.checks, *signals.scores}
    assert prior_risk(signals) > 0.9
    assert len(caplog.records) == 2
    assert "Go away" not in caplog.text


@pytest.mark.parametrize("path", ["absent:f", "mine:absent", "mine:no_arguments", "mine:finished"])
def test_a_bad_custom_signal_is_refused(mine, path):
    with pytest.raises(VeroicError, match=path.partition(":")[2]):
        SignalSet(SignalSettings(custom=[path]))


async def test_only_heavy_drafts_leave_the_event_loop():
    class Spy(SignalSet):
        def measure_all(self, drafts):
            threads.append(threading.current_thread())
            return super().measure_all(drafts)

    threads = []
    calls = [call("f", "{}")]
    for draft in (Draft("4"), Draft("word " * 10_000), Draft("", calls), Draft("", calls * 100)):
        await Spy().observe(chat("?"), draft)
    is_inline = [thread is threading.current_thread() for thread in threads]
    assert is_inline == [True, False, True, False]


async def test_tests_do_not_run_unless_turned_on():
    signals = await SignalSet().observe(chat("?"), Draft("def f(): pass"), ["assert f()"])
    assert "tests_pass" not in signals.checks


async def test_with_no_sandbox_the_signal_is_missing(monkeypatch, caplog):
    def refuse():
        raise sandbox.SandboxUnavailableError("bwrap is not on PATH")

    monkeypatch.setattr(sandbox, "require", refuse)
    signal_set = SignalSet(SignalSettings(run_tests=True))
    signals = await signal_set.observe(chat("?"), Draft("def f(): pass"), ["assert f()"])
    assert "tests_pass" not in signals.checks
    assert "bwrap is not on PATH" in caplog.text


@needs_sandbox
async def test_failed_tests_are_risky():
    signal_set = SignalSet(SignalSettings(run_tests=True))
    draft = Draft("```python\ndef f():\n    return 1\n```")
    assert prior_risk(await signal_set.observe(chat("?"), draft, ["assert f() == 1"])) < 0.2
    assert prior_risk(await signal_set.observe(chat("?"), draft, ["assert f() == 2"])) > 0.9


@needs_sandbox
async def test_a_busy_sandbox_makes_the_signal_missing():
    signal_set = SignalSet(SignalSettings(run_tests=True, test_timeout_s=0.1, max_test_wait_s=0.1))
    busy = [
        asyncio.create_task(sandbox.run_python("import time; time.sleep(60)", timeout_s=60))
        for _ in range(sandbox.MAX_CONCURRENT_RUNS)
    ]
    await asyncio.sleep(0)
    signals = await signal_set.observe(chat("?"), Draft("def f(): pass"), ["assert f()"])
    for task in busy:
        task.cancel()
    assert "tests_pass" not in signals.checks

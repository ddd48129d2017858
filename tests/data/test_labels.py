import msgspec
import pytest

from tests.support.rows import row
from tests.support.upstream import tool_call
from veroic.data.labels import Label, label_rows
from veroic.data.observe import observe_rows
from veroic.data.recording import Attempt, Decision, Preference
from veroic.data.recordings import read_recordings
from veroic.signals.signal_set import SignalSet, SignalSettings
from veroic.signals.types import SELF_CONSISTENCY, VERIFIER
from veroic.text import sandbox

needs_sandbox = pytest.mark.skipif(not sandbox.is_available(), reason="there is no sandbox")
GOOD_CODE, BAD_CODE = "def f(x):\n    return x + 1\n", "def f(x):\n    return x - 1\n"


def label(*answers, **fields):
    return label_rows([row(*answers, **fields)])[0]


def test_a_verdict_wins_over_the_reference():
    judged = label(Attempt(text="4", correct=False), Attempt(text="5", score=0.8), reference="4")
    assert judged == Label(0, 0.8, "verdict")


def test_the_reference_wins_over_agreement():
    assert label("5", "5", reference="4") == Label(0, 0, "reference")
    assert label("4", reference="4") == Label(1, None, "reference")


def test_a_model_that_gave_no_answer_is_not_graded():
    failed = Attempt(text="", error="failed")
    assert label(failed, "4") == label("4", failed) == Label()
    assert label(failed, "4", reference="4") == Label(None, 1)
    assert label("4", failed, reference="4") == Label(1, None, "reference")


def test_a_lone_draft_has_no_label():
    assert label("4") == Label()


@pytest.mark.parametrize(
    ("draft", "enhanced", "agreement"),
    [
        ("2 + 2 = 4\n#### 4", "Adding them,\nwe get 4.0.", 1),
        ("The answer is 5.", "The answer is 4.", 0),
        ("First 2 + 2 = 4.\nSo he has 4.", "Well, 2 + 2 = 4.\nSo he has 5.", 0),
        ("<think>The answer is 4.</think>", "4", 0),
        ("4", "<think>Let me see", None),
    ],
)
def test_agreement_by_final_answer(draft, enhanced, agreement):
    expected = (
        Label() if agreement is None else Label(agreement, 1, "agreement", uses_agreement=True)
    )
    assert label(draft, enhanced) == expected


def test_tool_calls_agree_by_name_and_arguments():
    def calls(arguments, id):
        return Attempt(text="", tool_calls=[tool_call("weather", arguments, id)])

    enhanced = calls('{"city": "Oslo", "days": 2}', "a")
    drafts = [calls('{"days":2,"city":"Oslo"}', "b"), calls('{"city": "Os', "a"), "It rains."]
    assert [label(draft, enhanced).default for draft in drafts] == [1, 0, 0]


@needs_sandbox
def test_code_agrees_by_the_tests_that_came_with_it():
    other = "def f(n):\n    total = 1\n    total += n\n    return total\n"
    tests = ["assert f(1) == 2"]
    agreed = [label(code, other, visible_tests=tests).default for code in (GOOD_CODE, BAD_CODE)]
    assert agreed == [1, 0]


PROSE = (
    "Water it weekly.\nKeep it in the light.",
    "Give it water each week.\nIt likes a bright spot.",
)
PARAMETERS = {
    "properties": {
        "unit": {"type": "string", "default": "celsius"},
        "version": {"type": "string"},
        "page": {"anyOf": [{"$ref": "#/$defs/Page"}, {"type": "null"}]},
    },
    "$defs": {"Page": {"properties": {"size": {"type": "integer", "default": 10}}}},
}
TOOLS = {"tools": [{"type": "function", "function": {"name": "f", "parameters": PARAMETERS}}]}


@pytest.mark.parametrize(
    ("first", "second", "agree"),
    [
        ({"unit": "Celsius", "note": None}, {}, 1),
        ({"page": {"size": 10, "at": 2}}, {"page": {"at": 2}}, 1),
        ({"city": "Paris, France."}, {"city": "paris  france"}, 1),
        ({"n": "1,200.50", "m": 3.0}, {"m": 3, "n": 1200.5}, 1),
        ({"day": "2027/1/05"}, {"day": "2027-01-05"}, 1),
        ({"tags": ["b", "A"]}, {"tags": ["a", "b"]}, 1),
        ({"unit": "kelvin"}, {}, 0),
        ({"n": -5}, {"n": 5}, 0),
        ({"n": 0}, {}, 0),
        ({"n": 10}, {"n": 100}, 0),
        ({"q": "add 1.5"}, {"q": "add 15"}, 0),
        ({"q": "x > 3"}, {"q": "x < 3"}, 0),
        ({"q": "C#"}, {"q": "C"}, 0),
        ({"version": "3.10"}, {"version": "3.1"}, 0),
        ({"at": [48, 2]}, {"at": [2, 48]}, 0),
    ],
)
def test_calls_agree_but_for_defaults_and_spelling(first, second, agree):
    answers = (Attempt(text="", tool_calls=[tool_call("f", given)]) for given in (first, second))
    assert label(*answers, options=TOOLS).default == agree


def test_prose_needs_a_judge():
    assert label(*PROSE) == label(*PROSE, reference=" ".join(PROSE)) == Label(needs_judge=True)
    preference = Preference(default=0.25, enhanced=1)
    assert label(*PROSE, preference=preference) == Label(0.25, 1, "judge", uses_judge=True)
    rated = label(Attempt(text=PROSE[0], score=0), PROSE[1], preference=preference)
    assert rated == Label(0, 0.75, "verdict", uses_judge=True)


def test_answers_that_both_call_no_tool_agree_until_judged():
    assert label(*PROSE, options=TOOLS) == Label(1, 1, "agreement", uses_agreement=True)
    assert label(*PROSE, options=TOOLS, preference=Preference(default=0, enhanced=1)).default == 0


@pytest.mark.parametrize(
    ("returned", "score", "draft", "expected"),
    [
        ("default", 0, "4", (0, 0)),
        ("default", 1, "5", (1, 0)),
        ("default", 0, "5", (0, 1)),
        ("enhanced", 0, "4", (0, 0)),
        ("enhanced", 1, "4", (1, 1)),
        ("enhanced", 1, "5", (0, 1)),
    ],
)
def test_feedback_outranks_agreement(returned, score, draft, expected):
    live = row(draft, "4", decision=Decision(route=returned, returned=returned, reason="risk"))
    getattr(live, returned).score = score
    source = "feedback" if returned == "default" else "agreement"
    assert label_rows([live]) == [Label(*expected, source, uses_agreement=True)]


@pytest.mark.parametrize("name", ["gsm8k-llama-8b-70b", "gsm8k-mixtral-gpt4"])
def test_agreement_tracks_the_truth_on_arithmetic(shared_data, name):
    rows = list(read_recordings(f"{shared_data}/recordings/{name}.jsonl.gz"))[:400]
    bare = [row(r.default.text, r.enhanced.text) for r in rows]
    graded = [
        msgspec.structs.replace(b, reference=r.reference) for b, r in zip(bare, rows, strict=True)
    ]
    pairs = zip(label_rows(bare), label_rows(graded), strict=True)
    assert sum(guess.default == truth.default for guess, truth in pairs) > 0.9 * len(rows)


@needs_sandbox
async def test_rows_are_observed_as_the_gateway_observes_them():
    settings = SignalSettings(run_tests=True)
    rows = [
        row(BAD_CODE, visible_tests=["assert f(1) == 2"]),
        row(Attempt(text="4", samples=["4", "5"], verifier=0.25, logprobs=[-0.1])),
        row(GOOD_CODE, visible_tests=["assert f(1) == 2"]),
    ]
    observed = list(observe_rows(rows, settings))
    assert [signals.checks.get("tests_pass") for _, signals, _ in observed] == [False, None, True]
    assert observed[1][2].keys() == {SELF_CONSISTENCY, VERIFIER}
    for recorded, signals, _ in observed:
        draft = recorded.default.to_draft()
        served = await SignalSet(settings).observe(
            recorded.to_request(), draft, recorded.visible_tests
        )
        assert (signals.scores, signals.features) == (served.scores, served.features)


def test_a_blank_reference_is_none():
    assert label_rows([row("4", reference=[None, " "])]) == [Label()]


def test_code_that_fails_its_tests_like_the_enhanced_code_is_wrong():
    both = row("def f(): return 1", "def f(): return 2", visible_tests=["assert f() == 3"])
    assert label_rows([both]) == [Label(0, 0, "agreement", uses_agreement=True)]

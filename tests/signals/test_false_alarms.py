"""Good drafts that look cut off, broken or looping, beside the bad ones that they resemble."""

import pytest

from tests.support.signals import chat, measure

ZEROS = "[\n" + "  [0, 0, 0, 0, 0, 0, 0, 0],\n" * 8 + "]"
LINE = "I will not talk in class.\n"


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
@pytest.mark.parametrize(
    ("limit", "text", "passes"),
    [
        (1, "positive", True),
        (1, "A", True),
        (1, "是", True),
        (1, "de", True),
        (3, "not spam", True),
        (5, "Negative\n\nThe review", True),
        (5, "Yes. The text is", True),
        (1, "The", False),
        (1, "", False),
        (5, "Sure, here is the", False),
        (3, '{"label":', False),
        (10, "Plants turn light into sugar by using a green", False),
        (500, "positive", False),
    ],
)
def test_a_label_under_a_small_limit_is_finished(field, limit, text, passes):
    request = chat("Label this review, or its language (en, de, fr).", **{field: limit})
    assert measure(request, text, finish_reason="length").checks["finished"] is passes


def test_a_filtered_label_is_not_finished():
    signals = measure(chat("Label it.", max_tokens=1), "spam", finish_reason="content_filter")
    assert not signals.checks["finished"]


@pytest.mark.parametrize(
    "code",
    [
        "for item in items:",
        "while not done:  # until it ends",
        "if ready:\n    # your code here",
        "def area(radius: float) -> float:",
        "except ValueError as error:\n    log(error)",
        "except KeyError:",
        "elif x > 1:\n    y = 2\nelse:\n    y = 3",
        "try:\n    run()",
        "case 1:\n    run()",
        "@cache",
        '"debug": True,',
        "timeout=5,\nretries=2,",
        "    y = 2\nprint(y)",
        "-    return a - b\n+    return a + b",
        "@@ -1,2 +1,2 @@\n def f():\n-  pass\n+  return 1",
    ],
)
def test_fragments_and_diffs_are_not_syntax_errors(code):
    signals = measure("What do I change?", f"Use this:\n```python\n{code}\n```")
    assert signals.checks.get("code_parses", True)


@pytest.mark.parametrize(
    "code",
    [
        "for item in items\n    print(item)",
        "def f(x):\nreturn x",
        "def f(x):\n    # your code here",
        "def f(x):\n    for y in x:",
        "except ValueError:\n    print('a'",
        "def f(x):\n    return (x\n",
        'def f(x):\n    """Steps:\n- add\n"""\n    return x +',
        "print 'hello'",
    ],
)
def test_broken_code_still_fails(code):
    assert not measure("Write it.", f"Here:\n```python\n{code}\n```").checks["code_parses"]


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Show a zero matrix.", ZEROS),
        ("Show a zero matrix.", "0 0 0 0 0 0 0 0\n" * 8),
        ("An empty board, please.", "[" + "[null, null, null], " * 12 + "]"),
        ("Make a blank table.", "| Name | Age |\n|---|---|\n" + "|      |     |\n" * 20),
        (
            "An identity matrix?",
            "\n".join(" ".join("01"[i == j] for j in range(12)) for i in range(12)),
        ),
        ("Make a sign-up sheet.", "Name: ________ Date: ________\n" * 12),
        ("Write 'I will not talk in class.' ten times.", LINE * 10),
        ("Give me 25 copies of that line.", LINE * 25),
        ("Schreibe den Satz zehnmal.", LINE * 10),
        ("把这句话写十遍。", "我上课不再说话了。\n" * 10),
        ("Répète cette phrase.", LINE * 10),
    ],
)
def test_grids_and_repeats_that_were_asked_for_are_not_loops(question, text):
    assert measure(question, text).checks["not_looping"]


@pytest.mark.parametrize(
    ("question", "text", "reason"),
    [
        ("Write it ten times.", LINE * 200, "stop"),
        ("Write a poem. Do not repeat yourself.", LINE * 30, "stop"),
        (
            "Why?",
            "".join(
                f"So we try it all once more, at {n % 7 * n % 5}{' ' * (n % 11)}. "
                for n in range(40)
            )
            + "So we",
            "stop",
        ),
        ("Make a blank table.", "|   |   |\n" * 400, "length"),
    ],
)
def test_runaway_repeats_are_loops(question, text, reason):
    assert not measure(question, text, finish_reason=reason).checks["not_looping"]


def test_zeros_from_speculative_decoding_are_no_evidence():
    assert "logprob_mean" not in measure("Who?", "Ada King", logprobs=[-0.2] + [0.0] * 5).scores
    assert "logprob_mean" in measure("Who?", "Ada", logprobs=[-0.2, 0.0]).scores
    assert "logprob_mean" in measure("Who?", "Ada King", logprobs=[0, 0, -1e-6, 0, 0]).scores

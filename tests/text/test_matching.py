import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from veroic.text.matching import (
    agreement,
    answers_differ,
    normalize,
    numeric_value,
    same_answer,
    token_f1,
)

texts = st.text("ab1 0.,-/[]()'\"\\{}$%\n²", max_size=24)


def test_normalize_and_f1_follow_squad():
    assert normalize("The  U.S. Navy!") == "us navy"
    assert token_f1("the Canary Islands", "Canary Islands, Spain") == pytest.approx(0.8)
    assert token_f1("", "x") == 0


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("$1,200.00", "1200"),
        ("18 eggs", "18"),
        ("\\frac{3}{4}", "0.75"),
        ("x = -2", "-2"),
        ("1.5 million", "1,500,000"),
        ("90^\\circ", "90"),
        ("The Beatles", "beatles"),
        ("B: Annapolis", "(B)"),
        ("{'a': 1, 'b': 2}", '{"b":2,"a":1}'),
        ("'abc'", "abc"),
        ("2\\sqrt{3}", "2 \\sqrt 3"),
    ],
)
def test_same_answers(a, b):
    assert same_answer(a, b)
    assert same_answer(b, a)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("-5", "5"),
        ("1.5", "15"),
        ("2 million", "2"),
        ("[1, 2]", "[12]"),
        ("' 7 '", "'7'"),
        ("A", "B"),
        ("x+1", "x-1"),
        ("1" * 5000, "1" * 4999 + "2"),
        ("1,000,000,000,001", "1000000000002"),
        ("0.0000001", "0.0000002"),
    ],
    ids=lambda text: text[:12],
)
def test_different_answers(a, b):
    assert not same_answer(a, b)


@pytest.mark.parametrize("answer", [f"[{'9' * 350}+1j]", "[1if x]"], ids=["overflow", "warning"])
def test_a_broken_literal_raises_and_logs_nothing(answer):
    code = f"from veroic.text.matching import same_answer; print(same_answer({answer!r}, '[1]'))"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("False\n", "")


def test_values_that_a_float_cannot_hold_are_not_numbers():
    assert numeric_value("1/0") is None
    assert numeric_value("9" * 399) is None


@pytest.mark.parametrize(
    ("a", "b", "low", "high"),
    [
        ("3 * 6 = 18\n#### 18", "She makes 9 * 2.\nIn all, she makes $18 a day.", 1, 1),
        ("3 * 6 = 18\n#### 18", "She makes 18 a day.\nIn all, she makes $126 a week.", 0, 0),
        ("17 + 25 = 42", "The sum of 17 and 25 is 42.", 1, 1),
        ("17 + 25 = 42", "17 + 25 = 43", 0, 0),
        ("Paris", "The capital of France is Paris.", 1, 1),
        ("The capital of France is Lyon.", "The capital of France is Paris.", 0, 0.45),
        ("It is a planet.", "It is not a planet.", 0, 0.45),
        ("<think>The answer is 5</think>4", "<think>The answer is 4</think>5", 0, 0),
        ("Boil water.\nAdd the pasta.", "Boil water.\nThen add pasta and salt.", 0.6, 0.9),
        ("", "4", 0, 0),
    ],
)
def test_agreement(a, b, low, high):
    assert low <= agreement(a, b) <= high


@given(texts, texts)
def test_agreement_is_bounded_symmetric_and_reflexive(a, b):
    assert 0 <= agreement(a, b) == agreement(b, a) <= 1
    assert agreement(a, a) == 1


def test_agreement_reads_a_typeset_minus_and_an_exponent():
    pairs = [("−12", "-12"), ("−12", "12"), ("2.5e6", "2500000")]
    assert [agreement(f"The answer is {a}", f"The answer is {b}") for a, b in pairs] == [1, 0, 1]


@pytest.mark.parametrize(
    ("a", "b", "differ"),
    [
        ("def f(x):\n    return x + 1", "def f(x):\n    return x - 1", None),
        ("```js\nlet answer: 1\n```", "```js\nlet answer: 2\n```", None),
        ("return max(a, b)", "return min(a, b)", None),
        ("def f(x):\n    return x", "def f(x):\n    return x\n", False),
        ("Boil water.\nAdd the pasta.", "Heat some water.\nThen cook the pasta.", None),
        ("I hope that you are well today.", "Good morning, it is nice to see you.", None),
        ("3 * 6 = 18\n#### 18", "9 * 2 = 18.\nShe makes $18 a day.", False),
        ("3 * 6 = 18.\nShe makes $18.", "3 * 5 = 15.\nShe makes $15.", True),
        ("Antwort: 1.200 Euro", "The answer is 1,200.", False),
        ("Yes, it is.", "True", False),
        ("Yes, it is.", "No, it is not.", True),
        ("Paris", "The capital of France is Paris.", False),
        ("Paris", "Lyon", True),
        ("巴黎", "法国的首都是巴黎。", False),
        ("3,1", "3, 1", False),
        ("x^2", "y^2", True),
        ("1/2^79", "1/2^80", True),
    ],
)
def test_answers_differ_only_where_that_can_be_told(a, b, differ):
    assert answers_differ(a, b) is answers_differ(b, a) is differ

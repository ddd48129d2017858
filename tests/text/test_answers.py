import pytest
from hypothesis import given
from hypothesis import strategies as st

from veroic.text.answers import final_answer, visible_text

FRAGMENTS = ['"answer"', ":", '"', "\\", "\\boxed{", "{", "}", "[", "####", "answer is", "Answer("]
FRAGMENTS += ["<think>", "</think>", "\n", " ", "1", ",", ".", "-", "x", "²"]
replies = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("Four.", "Four."),
        ("<think>five?</think>\n\nFour.", "Four."),
        ("five?</think>Four.", "Four."),
        ("<think>never finished", ""),
        ("<think>a</think>One. <think>b</think>Two.", "One. Two."),
    ],
)
def test_reasoning_is_hidden(text, visible):
    assert visible_text(text) == visible


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ('{"reasoning": "the answer is 3", "answer": "4"}', "4"),
        ('```json\n{"reasoning": "a\nb \\sqrt", "answer": 15\n}\n```', "15"),
        ('{"answer": "\\frac{1}{2}"}', "\\frac{1}{2}"),
        ('{"answer": "\\\\frac{1}{2}"}', "\\frac{1}{2}"),
        ('{"answer": [1, 2], "why": "x"}', "[1, 2]"),
        ('{"final_answer": "\\"a b\\""}', '"a b"'),
        ("So it is $\\boxed{\\frac{3}{4}}$.\nDone.", "\\frac{3}{4}"),
        ("First \\boxed{1}, but no:\n\\boxed{2}", "2"),
        ("2 + 2 = 4\n#### 4\n\n", "4"),
        ("It was built there. So the answer is: St. Louis.", "St. Louis"),
        ("Long working.\n\n**Final Answer:** 1,200", "1,200"),
        ("The answer is 42. To check it, add them again.\nDone.", "42"),
        ("Hm.\nThe answer is Paris because it is the seat of government.", "Paris"),
        ('The answer is B: Annapolis.\nAction: Answer("B")', "B"),
        ("6 * 7 = 42\n#### 42\n\nQuestion: And 2 + 3?\nAnswer: 5\n#### 5", "42"),
        ("6 * 7 = 42\n#### 42\nTom has 3 hats and buys 2. How many now?\n#### 5", "42"),
        ("So \\boxed{42}.\n\n**Problem:** Add 2 and 3.\n\\boxed{5}", "42"),
        ("#### 41\nWait, 6 * 7 is 42.\n#### 42", "42"),
        ("Let me see.\nQuestion: 6 * 7?\nAnswer: 42", "42"),
        ("Erst rechnen.\nDie Antwort lautet 3,5 Liter.", "3,5 Liter"),
        ("On calcule.\nRéponse : Paris", "Paris"),
        ("先算一下。\n答案是巴黎。它很大。", "巴黎"),
        ("Blue whale \n", "Blue whale"),
        ("<think>The answer is 5.</think>4", "4"),
    ],
)
def test_final_answer_is_found(text, answer):
    assert final_answer(text) == answer


@pytest.mark.parametrize(
    "text",
    [
        "",
        "<think>The answer is 5.",
        "#### Steps\nBoil the water.\nAdd the pasta.",
        'Working.\n{"answer": "cut of',
        "Working.\n\\boxed{\\frac{1}{",
        "A reply that runs on for a good many more words than any bare answer could be thought to.",
        "这是一段很长的回答，它没有空格，但是显然不是一个简短的最终答案。",
    ],
)
def test_no_final_answer(text):
    assert final_answer(text) is None


@given(replies)
def test_any_reply_has_an_answer_or_none(text):
    assert final_answer(text) != ""


@given(st.integers(), st.sampled_from(["#### %d", "\\boxed{%d}", '{"answer": %d}', "Answer: %d."]))
def test_a_marked_number_is_recovered(number, form):
    assert final_answer("Add 1 and 2 first.\n" + form % number) == str(number)

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.signals import measure
from veroic.signals.expressions import evaluate

expressions = st.recursive(
    st.integers(1, 99).map(str),
    lambda inner: (
        st.tuples(inner, st.sampled_from([" + ", " - ", "*", " * -"]), inner).map("".join)
        | inner.map("({})".format)
    ),
    max_leaves=6,
)


def verdict(text, question="Work it out."):
    return measure(question, text).checks.get("arithmetic")


@given(expressions)
def test_evaluation_agrees_with_python(expression):
    assert evaluate(expression.encode()) == pytest.approx(eval(expression))


@pytest.mark.parametrize("text", ["1/0", "9^9^9", "999^999", "2(3)", "1 1/2", "(1", "", "1.2.3"])
def test_unreadable_expressions_have_no_value(text):
    assert evaluate(text.encode()) is None


@pytest.mark.parametrize(
    ("template", "right", "wrong"),
    [
        ("So 12 * 4 = {} eggs.", 48, 46),
        ("It is $1,200 + $50.50 = ${}.", "1,250.50", "1,350.50"),
        ("3 x 4 = <<3*4={0}>>{0}", 12, 14),
        ("$6 \\times (2 + 3) = {}$", 30, 15),
        ("\\(\\frac{{1}}{{2}} \\cdot 8 = {}\\)", 4, 16),
        ("18 ÷ 3 − 1 = {}", 5, 9),
        ("Then 7 times 8 equals {}.", 56, 54),
        ("- 10 / 3 = {}", "3.33", "3.5"),
        ("1. -2^2 + (-2)^2 = {}", 0, 8),
        ("5 apples + 3 apples = {} apples", 8, 9),
        ("2 + 3 = {} (since both count)", 5, 6),
        ("**9 - 4 = {}**", 5, 6),
        ("2 * 3 + 4 = {} + 4", 6, 7),
    ],
)
def test_written_arithmetic_is_recomputed(template, right, wrong):
    assert verdict(template.format(right)) is True
    assert verdict(template.format(wrong)) is False


@pytest.mark.parametrize(
    "text",
    [
        "2x + 3 + 4 = 11",
        "y - 3 + 4 = 9",
        "20% of 50 * 2 = 20",
        "sqrt(16) + 1 = 5",
        "2 + 3 = 5 * 2 = 10",
        "10 / 3 = 3 remainder 1",
        "1/4 * 100 = 25%",
        "3 * 5 = 1 (mod 7)",
        "In binary, 1 + 1 = 10.",
        "2 hours + 30 minutes = 150 minutes",
        "500,000 * 4 = 2 million",
        "3 + 2 = 1 + 2y",
        "Grades: 90-100 = 4.0",
        "assert 2 + 2 != 5 and 2**3 == 8",
        "1 1/2 * 2 = 3",
        "0.1 + 0.2 = 0.30000000000000004",
        "9" * 5000 + " * 2 = " + "1" * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_doubtful_readings_raise_no_alarm(text):
    assert verdict(text) is not False


def test_a_wrong_sum_quoted_from_the_question_raises_no_alarm():
    assert verdict("No, 2 + 2 = 5 is false: 2 + 2 = 4.", "Is 2+2=5?") is True


@pytest.mark.parametrize(
    ("question", "text", "expected"),
    [
        ("What is 17 * 23?", "391", True),
        ("What is 17 * 23?", "The product of 17 and 23 is 381.", False),
        ("Calculate 1,000 minus 1. Be brief.", "989", False),
        ("464 + 387 = ?", "It is 851.", True),
        ("What is 3 - 10?", "7", False),
        ("2024 - 2025", "That season has 38 games.", None),
        ("What is 24/7?", "All 24 hours, all 7 days.", None),
        ("What is 2 + 2 in base 3?", "11", None),
        ("What is 5 + 3x?", "It depends on x; for 1 it is 8.", None),
    ],
)
def test_a_question_that_is_a_sum_is_recomputed(question, text, expected):
    assert verdict(text, question) is expected


def test_numbers_are_traced_from_question_to_answer():
    question = "There are 8 rows of 7 in each of 5 schools. How many in all?"
    whole = measure(question, "8 * 7 = 56\n56 * 5 = 280\n#### 280").features
    broken = measure(question, "8 * 7 = 56\n8 + 7 = 15\n#### 60").features
    for name in ("unused_operands", "unused_results", "answer_not_last"):
        assert (whole[name], broken[name]) == (0, 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.200 + 300 = 1.500", True),
        ("1.200 + 300 = 1.600", False),
        ("0,125 × 8 = 1", True),
        ("2,5 + 2,5 = 6", False),
        ("2024-03-15 - 2024-03-01 = 14 days", None),
        ("7 x 8 = 54 is wrong", None),
        ("7 x 8 = 54 ist falsch", None),
    ],
)
def test_other_formats_dates_and_denied_sums(text, expected):
    assert verdict(text) is expected


@pytest.mark.parametrize(
    ("template", "right", "wrong"),
    [
        ("7 por 8 es igual a {}.", 56, 54),
        ("Entonces 20 dividido entre 4 son {}.", 5, 6),
        ("Donc 12 moins 5 font {}.", 7, 8),
        ("Also 7 mal 8 ergibt {}.", 56, 54),
        ("Logo, 7 vezes 8 é igual a {}.", 56, 54),
        ("所以7乘以8等于{}。", 56, 54),
        ("12たす5＝{}です。", 17, 18),
        ("Total : 1 200 + 1 300 = {} €", "2 500", "2 600"),
        ("900 + 300 = {}", "1\u202f200", "1\u202f300"),
        ("3 - 5 = {}", -2, 2),
        ("3 * 500 = {} kg", 1500, 1400),
    ],
)
def test_sums_are_read_in_other_languages_and_formats(template, right, wrong):
    assert verdict(template.format(right)) is True
    assert verdict(template.format(wrong)) is False


@pytest.mark.parametrize(
    "text",
    [
        "10:30 - 9:15 = 75 minutes",
        "9:00 + 45 = 9:45",
        "11 + 3 = 2 pm",
        "22 + 5 = 3 Uhr",
        "1 h 30 min + 15 min = 105 min",
        "90 + 45 = 2 hours and 15 minutes",
        "3 * 500 = 1.5 kg",
        "4 * 512 = 2 GB",
        "Version 3.9 + 1 = 3.10",
        "1.2.3 + 0.0.1 = 1.2.4",
        "Pages 10 - 20 = 11 pages",
        "2010 - 2020 = 10 years",
        "Score 0.5-1.0 = 2",
        "2 * 3-4 = 6-8 eggs",
        "It is not true that 7 x 8 = 54.",
        "A common mistake: 7 x 8 = 54.",
        "No es cierto que 7 x 8 = 54.",
        "Es ist falsch, dass 7 x 8 = 54.",
        "La mitad de 8 + 2 = 6.",
        "500 000 * 4 = 2 millones",
    ],
)
def test_times_versions_ranges_units_and_denials_raise_no_alarm(text):
    assert verdict(text) is not False


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("¿Cuánto es 17 por 23?", "391", "Es 381."),
        ("Combien font 1 200 plus 300 ?", "Cela fait 1 500.", "1 600"),
        ("Was ist 1.500 mal 2?", "3000", "Das sind 3500."),
        ("Wie viel ist 1200 + 300?", "1.500", "1.600"),
        ("Quanto é 2,5 vezes 4?", "São 10.", "São 12."),
        ("17乘以23等于多少？", "答案是391。", "答案是381。"),
        ("12たす5はいくつですか？", "17です。", "18です。"),
        ("What is 2 + 2?", "2 + 2 is four.", "5"),
        ("What is 500000 * 3?", "1.5 million", "2.5 million"),
    ],
)
def test_a_sum_may_be_asked_in_any_language(question, right, wrong):
    assert verdict(right, question) is True
    assert verdict(wrong, question) is False

import gzip
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.rows import row
from veroic.data.agreement import agreements
from veroic.data.graders import grade_answers, grader_for
from veroic.data.labels import label_rows
from veroic.data.questions import read_questions
from veroic.data.recording import Attempt
from veroic.data.recordings import read_recordings, write_parquet
from veroic.data.symbolic import MathVerifier
from veroic.data.tables import read_table
from veroic.errors import VeroicError
from veroic.text import sandbox
from veroic.text.matching import answers_differ

needs_sandbox = pytest.mark.skipif(not sandbox.is_available(), reason="there is no sandbox")
CHOICES = "Pick one.\nA. red\nB. green\nC. blue"
ADD = {"tests": "def check(f):\n    assert f(1, 2) == 3\n", "entry_point": "add"}


def scores(rows):
    return [grade.score for grade in grade_answers([(r, r.default) for r in rows])]


@pytest.mark.parametrize(
    ("task", "question", "reference", "right", "wrong"),
    [
        ("gsm8k", "", "1200", "So she has $1,200.00.\n#### $1,200.00", "1200 - 1 = 1199"),
        ("gsm8k", "", "18", '{"reasoning": "9 * 2", "answer": "18 eggs"}', "<think>18</think>17"),
        (None, "", "9 * 2 = 18\n#### 18", "18", "2"),
        (None, "", "2.5E+06", "The answer is 2,500,000.", "The answer is 2.5."),
        (None, "", 0.00001, "The answer is 1e-5.", "The answer is 1."),
        (None, "", "−12", "The answer is -12.", "The answer is 12."),
        ("GSM8K", "", "-3", "The answer is -3.", "The answer is 3."),
        (None, "Minutes in 2 hours?", 120, "There are 120 minutes in 2 hours.", "In 2 hours, 60."),
        (None, "When?", "1989", "It fell in 1989. It had stood since 1961.", "It fell in 1991."),
        ("math", "", r"\frac{1}{2}", r"So $\boxed{0.5}$.", r"So $\boxed{\frac{1}{3}}$."),
        ("math", "", r"2\sqrt{2}", r"\boxed{\sqrt{8}}", "I ran out\nof room at 2"),
        (None, "", "x^2 - 1", r"\boxed{(x-1)(x+1)}", r"\boxed{x^2 + 1}"),
        ("hotpotqa", "", ["The BFG", "BFG film"], "So the answer is: BFG.", "The BFG book"),
        ("popqa", "", ["politician", "pol"], "The answer is: Politician", "The answer is: police"),
        (None, "Capital?", "Brasília", "It's Brasilia, since 1960.", "It is Rio."),
        (None, "Who?", "Shakespeare", "It is Shakespeare’s play.", "It is a Shakespearean play."),
        (None, "Mars or Jupiter?", "Jupiter", "Jupiter is bigger.", "Mars is bigger than Jupiter."),
        (None, "Is it?", False, "No, it is not.", "Yes, there is little doubt."),
        (None, CHOICES, "B", "Not A. The answer is (B) green.", "A. red"),
        ("multiple-choice", "", "E", 'Action: Answer("E")', 'Action: Answer("A")'),
        (None, "Which vitamin?", "C", "Vitamin C.", "Vitamin D."),
        ("cruxeval", "", "{'a': [1, 2]}", '{"a":[1,2]}', "{'a': [2, 1]}"),
    ],
)
def test_right_and_wrong_answers(task, question, reference, right, wrong):
    rows = [row(text, question=question, task=task, reference=reference) for text in (right, wrong)]
    assert scores(rows) == [1, 0]


WORKED = "She sells 16 - 7 = 9 eggs a day, and each of them brings in two dollars, so 9 * 2 = 18."
CITIES = "Capital of France? (A) Lyon (B) Paris (C) Le Havre"


@pytest.mark.parametrize(
    ("question", "reference", "right", "wrong"),
    [
        (
            "",
            "true",
            ["Yes.", "Oui, bien sûr.", "是的。", "はい、そうです。"],
            ["No.", "Not true."],
        ),
        ("", "TRUE", ["Die Aussage ist wahr.", "No doubt, yes."], ["Das ist nicht richtig."]),
        ("", False, ["Não.", "That isn't true.", "不是。", "这是错误的。"], ["Sí", "It depends."]),
        ("", "nein", ["False", "Hm.\nThe answer is no."], ["No doubt it is true."]),
        ("", "1 234", ["1234", "It is 1,234.", "Il y en a 1\u202f234."], ["234", "It is 1.234."]),
        ("", "1234567", ["1'234'567", "12,34,567", "1.234.567", "123万4567"], ["1234"]),
        ("", 3.5, ["3,5 Liter", "Es sind 3,5 l.", "3 1/2 cups", "3½", "３．５"], ["35", "5"]),
        ("", 5, ["Five.", "Son cinco.", "答案是五", "共5个。"], ["3,5 Liter", "One is six."]),
        ("", 64000, ["64.000 Euro", "64 mil", "6.4万", "六万四千"], ["It is 64.000.", "64"]),
        ("", "1.234,50 €", ["$1,234.50", "1234,5"], ["1.2345"]),
        ("", "1,200", ["1200", "Das sind 1.200 Euro."], ["1.2"]),
        ("Wie viele sind es?", "1.200", ["1200", "1 200 Stück"], ["120"]),
        ("What is pi?", 3142, ["3,142"], ["3.142"]),
        ("", 0.125, ["Das ist 0,125.", "1/8", "1.25 × 10^-1"], ["125"]),
        ("", "2500000", ["2,5 Millionen", "About 2.5 million."], ["2,5"]),
        ("", "1e-30", ["1.0E-30"], ["2e-30", "0"]),
        ("", 42, ["#### 42\n\nQuestion: And 2 + 3?\n#### 5"], ["#### 5\nQ: 6 * 7?\n#### 42"]),
        ("", "1/2^79", [r"\boxed{2^{-79}}", "1/2^79"], ["1/2^80", r"\boxed{0}"]),
        ("", r"\frac{x}{10^{20}}", [r"\boxed{10^{-20} x}"], [r"\boxed{\frac{x}{10^{21}}}"]),
        ("", r"\frac{7}{2}", ["Antwort: 3,5", r"\boxed{3{,}5}"], ["Antwort: 3,6"]),
        (
            "",
            "1969-07-20",
            ["July 20, 1969", "On the 20th of July 1969.", "Am 20. Juli 1969.", "20.07.1969"],
            ["July 21, 1969", "1969", "20"],
        ),
        (
            "",
            "1969-07-20 00:00:00",
            ["El 20 de julio de 1969", "le 20 juil. 1969", "1969年7月20日です。", "7/20/1969"],
            ["20 de junho de 1969"],
        ),
        ("", "March 4, 2020", ["2020-03-04", "03/04/2020"], ["03.04.2020"]),
        ("", "03/04/2020", ["3/4/2020", "March 4, 2020"], ["04/03/2020"]),
        (
            CHOICES,
            "B",
            [
                "Gras ist grün.\nAntwort: B",
                "I would go with B",
                "答案是B",
                "答えはＢです。",
                "green",
            ],
            ["I would go with A", "A or B", "The answer is not B.", "red", "Red or green."],
        ),
        (
            CHOICES,
            "B",
            ["La respuesta correcta es la B.", "Je choisis B.", "**B**\nA is too warm.", "b"],
            ["B is wrong, so C.", "A. red\nB. green\nC. blue", "Not green."],
        ),
        (CHOICES, "A", ["A is correct, B is not.", "A resposta é A."], ["A lawn is green."]),
        (CITIES, "(B)", ["It is Paris, not Lyon.", "Option B seems best to me"], ["Le Havre"]),
        ("2 + 2?\nA. 3\nB. 4\nC. -4", "B", ["2 + 2 = 4", "It is four."], ["It is -4", "4.5"]),
        ("", 64, ["It is 64.000."], ["64.000 Euro"]),
        ("", 2, ["Two."], ["Two hundred.", "treinta y dos", "twenty-two"]),
        ("", 21, ["Twenty-one.", "Vingt et un", "Step 1.\nAnswer: twenty one"], ["twenty", "one"]),
        ("", 5, ["Five meters per second", "Five per cent", "Au moins 5"], ["It is minus 5."]),
        ("", -5, ["minus 5", "Negative five.", "C'est moins cinq.", "答案是负5"], ["10 minus 5"]),
        ("", 0.5, ["one half", "It is one-half.", "Half."], ["one", "two thirds"]),
        ("", 2.5, ["Two and a half hours", "two point five"], ["two"]),
        ("", "seven", ["7", "Seven, from 1995."], ["sixty-seven", "seven hundred"]),
        ("Which film?", "12 Angry Men", ["12 Angry Men, from 1957."], ["12 Monkeys", "12"]),
        ("Wie viele Eier?", "18 Eier", ["18", "Es sind achtzehn."], ["17 Eier"]),
        ("", "5 km", ["5", "5 kilometers", "5 in all", "5km"], ["5 miles", "5 m"]),
        ("", "5kg", ["5 kilograms", "5"], ["5 g"]),
        ("", "60 km/h", ["60", "60 kilometers per hour"], ["60 mph"]),
        ("", "20 July", ["July 20"], ["20 June"]),
        ("", "15%", ["15 percent", "0.15"], ["0.15%"]),
        ("", "京都", ["古都は京都です。", "是京都", "日本京都"], ["東京都です。", "東京都"]),
        ("", "インド", ["インドです。"], ["インドネシアです。"]),
        ("", "C++", ["It is C++."], ["C", "C#"]),
        ("", "Paris", ["Paris, or so I read."], ["Lyon or Paris", "Es ist Paris oder Lyon."]),
        ("", ["Mumbai", "Bombay"], ["Mumbai or Bombay"], ["Delhi or Bombay"]),
        ("", "Paris", ["Paris, not Lyon.", "Believe it or not, Paris."], ["Lyon, not Paris."]),
        (
            "What is the capital of France?",
            "Paris",
            [
                "Paris.\n\nQuestion: What is the capital of Italy?\nAnswer: Rome",
                "Sure!\n**Question:** What is the capital of France?\nAnswer: Paris",
                "Q: Which river runs through it?\nA: The Seine\nQ: So?\nA: Paris",
            ],
            ["It is Rome.\nQ: Where is the Louvre?\nAnswer: Paris"],
        ),
        (
            "6 * 7?",
            42,
            ["That makes 42. Question: 2 + 2? Answer: 4"],
            ["5\nQ: 40 + 2?\nAnswer: 42"],
        ),
        (CHOICES, "B", ["B\n\nQuestion: Blood?\nA. red\nB. green\nAnswer: A"], ["A"]),
        ("", "서울", ["수도는 서울입니다."], ["부산입니다."]),
        (CITIES, "Paris", ["B", "Paris", "I think it's B"], ["C", "Lyon"]),
        ("首都？\nA、里昂\nB、巴黎", "B", ["我选B。", "首都是巴黎。"], ["里昂"]),
        ("", "巴黎", ["法国的首都是巴黎。", "巴黎です"], ["法国的首都是里昂。"]),
        ("里昂还是巴黎？", "巴黎", ["首都是巴黎。"], ["里昂比巴黎小。"]),
        ("", "パリ", ["フランスの首都はパリです。"], ["バリです。"]),
        ("", "Italie", ["C'est l'Italie."], ["C'est l'Espagne."]),
        ("", WORKED, ["18", "9 + 9 = 18\n#### 18"], ["9", WORKED.replace("18", "16")]),
        ("In 7 days?", f"{WORKED}\nSo she makes $126 in 7 days.", ["126"], ["18", "7"]),
        ("", f"{WORKED}\nThe answer is 18 dollars.", ["She makes $18."], ["She makes $16."]),
        ("", "It lies on the Seine, and is the seat.\nAnswer: Paris", ["Paris"], ["The Seine"]),
    ],
    ids=lambda value: ascii(value)[:16],
)
def test_answers_are_read_as_people_write_them(question, reference, right, wrong):
    rows = [row(text, question=question, reference=reference) for text in right + wrong]
    expected = dict.fromkeys(right, 1) | dict.fromkeys(wrong, 0)
    assert dict(zip(expected, scores(rows), strict=True)) == expected


@pytest.mark.parametrize(
    ("question", "draft", "same", "other"),
    [
        (CHOICES, "Antwort: B", "green", "I would go with C"),
        ("", "1969-07-20", "It was on July 20, 1969.", "It was on July 21, 1969."),
        ("", "Yes.", "Oui, bien sûr.", "No, it is not."),
        ("", "3,5 Liter", "The answer is 3.5", "5"),
        (
            "In 7 days?",
            "2 * 9 = 18.\nSo $18 in 7 days.",
            "6 * 3 = 18\n18",
            "3 * 3 = 9.\n$9 in 7 days.",
        ),
    ],
)
def test_agreement_compares_final_answers(question, draft, same, other):
    rows = [
        replace(row(draft, question=question), enhanced=Attempt(text=text))
        for text in (same, other)
    ]
    assert agreements(rows) == [1, 0]


@pytest.mark.parametrize("name", ["gsm8k-llama-8b-70b", "gsm8k-mixtral-gpt4"])
def test_worked_answers_give_nearly_the_true_accuracy(shared_data, name):
    rows = list(read_recordings(f"{shared_data}/recordings/{name}.jsonl.gz"))
    worked = [replace(r, task=None, reference=r.enhanced.text) for r in rows]
    exact = [r for r in worked if grader_for(r) != "prose"]
    true, by_reference = fmean(scores(rows)), fmean(scores(exact))
    agreed = fmean(answers_differ(r.default.text, r.enhanced.text) is False for r in rows)
    assert len(exact) > 0.98 * len(rows)
    assert [by_reference, agreed] == pytest.approx([true, true], abs=0.04)


def test_changed_code_is_not_counted_as_the_same_answer(shared_data):
    for r in read_recordings(f"{shared_data}/recordings/humaneval-gpt35-gpt4.jsonl.gz"):
        is_identical = r.default.text.strip() == r.enhanced.text.strip()
        assert answers_differ(r.default.text, r.enhanced.text) is (False if is_identical else None)


def test_f1_takes_the_best_alias():
    answer = row(
        "James A. Garfield", task="hotpotqa", reference=["Lincoln", "James Abram Garfield"]
    )
    assert grade_answers([(answer, answer.default)]) == [(0, pytest.approx(0.8))]


@pytest.mark.parametrize("reference", [None, "", []])
def test_no_reference_is_no_grade(reference):
    assert grader_for(row(task="gsm8k", reference=reference)) is None


@pytest.mark.parametrize("reference", [[["a"]], {"answer": "a"}, {"tests": "def check(f): ..."}])
@needs_sandbox
def test_a_malformed_reference_names_its_row(reference):
    with pytest.raises(VeroicError, match="row 'q7'"):
        scores([row(id="q7", reference=reference)])


@given(
    st.text(),
    st.text(min_size=1),
    st.sampled_from(["numeric", "exact", "phrase", "choice", "boolean", "date"]),
)
def test_any_text_gets_a_grade(text, reference, task):
    assert scores([row(text, task=task, reference=[reference])])[0] in (0, 1)


@needs_sandbox
def test_code_is_run_against_a_check_that_the_tests_only_define():
    bodies = ["return a + b", "return a - b", "raise SystemExit(0)"]
    rows = [row(f"```python\ndef add(a, b):\n    {body}\n```", reference=ADD) for body in bodies]
    assert scores(rows) == [1, 0, 0]


def test_code_without_a_sandbox_is_an_error(tmp_path):
    write_parquet([row("def add(a, b): return a + b", reference=ADD)], str(tmp_path / "r.parquet"))
    result = subprocess.run(
        [sys.executable, "-m", "veroic", "grade", tmp_path],
        env=os.environ | {"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert "sandbox" in result.stderr and "Traceback" not in result.stderr


def test_math_that_never_ends_is_cut_off_from_any_thread():
    verifier = MathVerifier(timeout_s=3)
    with ThreadPoolExecutor(1) as thread:
        assert not thread.submit(verifier.is_equal, r"\sqrt{2}", "9^{9^{9^{9}}}").result()
        assert thread.submit(verifier.is_equal, "1/2", "0.5").result()
    verifier.close()


def published_flags(name, path):
    with gzip.open(path, "rt") as file:
        if name.endswith("qa"):
            items = (item for run in json.load(file) for item in run["items"])
            return [(item["gold"], item["prediction"], item["em"]) for item in items]
        lines = list(map(json.loads, file))
    if name == "math":
        pairs = ((line, zip(line["response"], line["score"], strict=True)) for line in lines)
        return [(line["answer"], *pair) for line, answers in pairs for pair in answers]
    return [
        (line["ground_truth"].rpartition("A: ")[2], model["solution"], model["is_correct"])
        for line in lines
        for model in line.values()
        if isinstance(model, dict)
    ]


@pytest.mark.parametrize("task", ["gsm8k", "math", "hotpotqa", "2wikimhqa"])
def test_graders_agree_with_the_publishers(shared_data, task):
    (path,) = (shared_data / "grading").glob(f"{task}-*")
    flags = published_flags(task, path)
    graded = scores([row(text, question="", task=task, reference=gold) for gold, text, _ in flags])
    num_same = sum(score == flag for score, (_, _, flag) in zip(graded, flags, strict=True))
    print(f"{task}: {num_same} of {len(flags)}")
    assert num_same >= 0.99 * len(flags) >= 790


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("gsm8k-llama-8b-70b", (84.0, 94.2)),
        ("math-llama-8b-70b", (22.2, 43.1)),
        ("math-qwen-7b-32b", (51.5, 59.5)),
    ],
)
def test_totals_are_close_to_zeroeval(shared_data, name, published):
    labels = label_rows(read_recordings(f"{shared_data}/recordings/{name}.jsonl.gz"))
    totals = [sum(label.default for label in labels), sum(label.enhanced for label in labels)]
    percents = [100 * total / len(labels) for total in totals]
    print(f"{name}: {percents[0]:.1f} and {percents[1]:.1f}")
    assert percents == pytest.approx(published, abs=1)


@needs_sandbox
@pytest.mark.parametrize(
    ("name", "field"), [("HumanEval.jsonl.gz", "canonical_solution"), ("mbpp.jsonl", "code")]
)
def test_the_benchmarks_own_solutions_pass(shared_data, name, field):
    path = f"{shared_data}/benchmarks/{name}"
    pairs = list(zip(read_questions(path), read_table(path), strict=True))[::61]
    rows = [
        row(raw.fields[field], question=q.messages[0]["content"], reference=q.reference)
        for q, raw in pairs
    ]
    assert scores(rows) == [1] * len(rows)

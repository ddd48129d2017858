import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.rows import write_lines
from veroic.data.questions import Unread, read_questions
from veroic.data.tables import decode_json
from veroic.errors import VeroicError

PAIRS = [("What is 2, plus 2?", ["4"]), ('Who wrote "Émile"?\nBe brief.', ["Rousseau"])]
CLEAN = 'question,answer\n"What is 2, plus 2?",4\n"Who wrote ""Émile""?\nBe brief.",Rousseau\n'


def read(path, task=None):
    return list(read_questions(str(path), task))


def pairs(path):
    return [(question.messages[-1]["content"], question.reference) for question in read(path)]


@pytest.mark.parametrize(
    ("name", "task", "count", "reference", "in_prompt"),
    [
        ("gsm8k-test.jsonl", "gsm8k", 1319, "['18']", "ducks"),
        ("math500.jsonl", "math", 500, "frac", "polar"),
        ("HumanEval.jsonl.gz", "humaneval", 164, "def check", "def has_close_elements"),
        ("mbpp.jsonl", "mbpp", 974, "== 16", "assert min_cost"),
        ("hotpotqa-100.json", "hotpotqa", 100, "['a spirit']", "Demon Dice: "),
        ("2wikimhqa-2.json", "2wikimhqa", 2, "['20 March 851']", "Lothair II: "),
        ("popqa-1000.tsv", "popqa", 1000, "'political leader'", "Rankin"),
    ],
)
def test_benchmarks_are_known_by_their_fields(shared_data, name, task, count, reference, in_prompt):
    questions = read(shared_data / "benchmarks" / name)
    assert len(questions) == count and {question.task for question in questions} == {task}
    assert all(question.reference for question in questions)
    assert reference in str(questions[0].reference)
    assert in_prompt in questions[0].messages[0]["content"]
    assert questions == read(shared_data / "benchmarks" / name, task.upper())


def test_hidden_tests_and_solutions_stay_out_of_the_request(tmp_path):
    tests = ["assert f(1) == 2", "assert f(7) == 8"]
    mbpp = {"task_id": 3, "text": "Add one.", "code": "def f(x): return x + 1", "test_list": tests}
    (question,) = read(write_lines(tmp_path / "q.jsonl", [mbpp]))
    assert (question.id, question.visible_tests) == ("3", tests[:1])
    assert "f(7)" not in str(question.messages) and "return x" not in str(question.messages)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.csv", CLEAN),
        ("Q.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("q.csv", CLEAN.replace("question,answer", " Question , Expected Answer")),
        ("q.csv", CLEAN.replace("n,a", "n;a").replace('",4', '";4').replace('",R', '";R')),
        ("q.tsv", CLEAN.replace("n,a", "n\ta").replace('",4', '"\t4').replace('",R', '"\tR')),
        ("q.csv", "My questions,\nMarch,\n,\n" + CLEAN.replace("4\n", "4,,\n\n,\n") + ",\n"),
        ("q.csv", "Question\n" + CLEAN),
        ("q.csv", "Prompt,\n\n" + CLEAN),
        ("q.csv", CLEAN.replace("answer", "Right answer")),
        ("q.csv", CLEAN.replace("answer", "ideal")),
        ("q.csv", CLEAN.replace("answer", "__expected").replace(",Rou", ",icontains: Rou")),
        ("q.csv", "sep=,\n" + CLEAN.replace("4\n", "4\nquestion,answer\n")),
        ("q.csv", CLEAN.replace("4\n", "4\n\ufeffquestion,answer\n")),
        ("q.json", json.dumps([{"Prompt": q, "reference": a} for q, a in PAIRS], indent=1)),
        ("q.jsonl", "\n\n".join(json.dumps({"question": q, "answer": a[0]}) for q, a in PAIRS)),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert pairs(tmp_path / name) == PAIRS


def test_excels_unicode_text(tmp_path):
    with (tmp_path / "q.txt").open("w", newline="", encoding="utf-16") as file:
        rows = [("Question", "Answer"), *((question, answer) for question, (answer,) in PAIRS)]
        csv.writer(file, "excel-tab").writerows(rows)
    assert pairs(tmp_path / "q.txt") == PAIRS


def test_lists_as_a_data_frame_writes_them(tmp_path):
    rows = [
        {"question": "Who?", "answers": ["Eliot", "O'Hara"]},
        {"question": "Colour?", "choices": ["red", "blue"], "answer": "blue"},
        {"messages": [{"role": "user", "content": "list('ab')?"}], "answer": "['a', 'b']"},
    ]
    with (tmp_path / "q.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["question", "messages", "choices", "answer", "answers"])
        writer.writeheader()
        writer.writerows(rows)
    assert read(tmp_path / "q.csv") == read(write_lines(tmp_path / "q.jsonl", rows))
    assert [answers for _, answers in pairs(tmp_path / "q.csv")] == [
        ["Eliot", "O'Hara"],
        ["B"],
        ["['a', 'b']"],
    ]


@pytest.mark.parametrize("answer", ["B", "b", "blue", "Blue"])
def test_a_choice_in_any_letter_case(tmp_path, answer):
    row = {"question": "Colour?", "choices": ["red", "blue"], "answer": answer}
    assert read(write_lines(tmp_path / "q.jsonl", [row]))[0].reference == ["B"]


def test_parquet_with_chat_messages(tmp_path):
    rows = [{"messages": [{"role": "user", "content": q}], "answers": a} for q, a in PAIRS]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "q.parquet")
    assert pairs(tmp_path) == PAIRS


def test_a_lone_column_keeps_its_commas(tmp_path):
    (tmp_path / "q.csv").write_text("question\nWell, why?\n")
    assert pairs(tmp_path / "q.csv") == [("Well, why?", None)]


def test_quotes_are_text_where_no_cell_is_quoted(tmp_path):
    (tmp_path / "q.tsv").write_text('question\tanswer\n"Emma" is by?\tAusten\nWhat?\t"A" or "B"\n')
    assert pairs(tmp_path / "q.tsv") == [('"Emma" is by?', ["Austen"]), ("What?", ['"A" or "B"'])]
    (tmp_path / "q.csv").write_text('question\n"Emma", by whom?\n')
    assert pairs(tmp_path / "q.csv") == [('"Emma", by whom?', None)]


def test_a_row_of_parquet_has_only_its_own_options(tmp_path):
    rows = [{"question": "a", "options": it} for it in ({"temperature": 0.5}, {"seed": 1})]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "q.parquet")
    assert [question.options for question in read(tmp_path)] == [row["options"] for row in rows]


cell = st.text(st.characters(codec="utf-8", exclude_characters="\r\0"), min_size=1)


@given(st.lists(cell.map(lambda text: f"<{text}>"), min_size=1), st.sampled_from(",;\t"))
def test_any_text_survives_a_sheet(tmp_path_factory, texts, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [("question", "answer"), *zip(texts, texts, strict=True)]
        csv.writer(file, delimiter=separator).writerows(rows)
    assert pairs(path) == [(text, [text]) for text in texts]


def test_optional_fields(tmp_path):
    fields = {"system": "Be brief.", "context": "The sky is blue.", "question": "Its colour?"}
    fields |= {"choices": ["red", "blue"], "answer": "blue", "options": {"seed": 1}, "task": "sky"}
    (question,) = read(write_lines(tmp_path / "q.jsonl", [fields]))
    system, user = (message["content"] for message in question.messages)
    assert user.startswith("The sky is blue.\n\nIts colour?\n\nA. red\nB. blue")
    assert (system, question.reference) == ("Be brief.", ["B"])
    assert (question.options, question.task) == ({"seed": 1}, "sky")


def test_an_instruction_keeps_its_input(tmp_path):
    path = write_lines(tmp_path / "q.jsonl", [{"instruction": "Translate.", "input": "Hej"}])
    assert pairs(path) == [("Translate.\n\nHej", None)]


def test_aliases_in_a_cell_differ_from_an_answer_that_is_a_list(tmp_path):
    (tmp_path / "q.csv").write_text('question,answer\na,"[""x"", ""y""]"\nb,"[1, 2]"\n')
    assert pairs(tmp_path / "q.csv") == [("a", ["x", "y"]), ("b", ["[1, 2]"])]


def test_made_ids_are_distinct_and_outlast_an_edit(tmp_path):
    def ids(texts):
        path = write_lines(tmp_path / "q.jsonl", [{"question": text} for text in texts])
        return [question.id for question in read(path)]

    assert len(set(ids("aba"))) == 3
    assert ids("caba")[1:] == ids("aba")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.csv", "title,result\na,b\n", "no header.*question"),
        ("q.csv", "question,answer\nWell, why?,4\n", "line 2: 3 cells.*quotes"),
        ("q.csv", 'question,answer\na,1\n"b,2\nc,3\n', "line 3: .*quote"),
        ("q.csv", 'question,answer\n"a\nb",1\n,2\n', "line 4: no question"),
        ("q.csv", "id,question\n1,a\n1,b\n", "line 3: id '1' is also at .*line 2"),
        ("q.csv", "question,Question\na,b\n", "line 1: two columns"),
        ("q.csv", "question,answer\n", "holds no questions"),
        ("q.csv", "question;answer\nHalf of 3?;1,5\n", "line 2: the comma in 1,5"),
        ("q.csv", "question,answers\nWho?,['a' 'b']\n", "line 2: write a list as JSON"),
        ("q.csv", 'question,choices,answer\n2 + 2?,"[1, 2, 4, 3]",2\n', "line 2: .*its letter"),
        ("q.csv", 'question,answer\n"Emma" is by?,Austen\n', "line 2: .*quote the whole cell"),
        ("q.tsv", 'question\tanswer\n"Tis?\ta\n"Emma"?\tb\n', "line 2: .*quote the whole cell"),
        ("q.csv", "question,answer\na,1\nb,#DIV/0!\n", "line 3: #DIV/0! could be the answer"),
        ("q.tsv", 'question\tanswer\n"Tis?\ta\nIs it 12"\tb\n', "line 2: this quote could be"),
        ("q.csv", 'question\n"Fix "this":\nx = 1"\n', "line 2: .*quote the whole cell"),
        ("q.csv", "question,choices\nAge?,[30 40]\n", "line 2: write `choices` as JSON"),
        ("q.jsonl", '{"messages": [{"role": "user", "value": "Hi"}]}', "needs `content`"),
        ("q.csv", 'question,answer\nLoss?,"($1,200)"\n', "line 2: .* could be a negative number"),
        ("q.csv", "question,answer\n3 - 15?,(12)\n", "line 2: .* could be a negative number"),
        ("q.xlsx", "PK", "cannot read .* as a workbook"),
        ("q.csv", "```csv\nquestion,answer\na,1\n```\n", "line 4: .* or a footer"),
        ("q.csv", "question,answer\na,4\nTotal,4\nSaved on Monday,\n", "line 3: 'Total' could be"),
        ("q.csv", "question,answer\na,4\nTotal: 1 question,\n", "line 3: .* or a footer"),
        ("q.csv", 'input,answer\n"[{""role"": ""user"", ""con",4\n', "line 2: .* may have cut it"),
        ("q.jsonl", '{"question": "a", "Answer": 1, "answer": 2}', "line 1: two fields differ"),
        ("q.xls", "", "save this workbook as .xlsx"),
        ("q.csv", "question,answer\n2+2?,4\n3+3?,6\nTotal,10\n", "line 4: 'Total' could be"),
        ("q.csv", "id,question,answer\n1,2+2?,4\nSumme:,1,4\n,,\n", "line 3: 'Summe:' could be"),
        ("q.csv", "Question\nquestion,topic\na,b\n", "line 1: either this or 2"),
        ("q.csv", "question,Lösung\n2+2?,4\n", "line 2: .*`lösung` could be it.*--answer-column"),
        ("q.csv", "question,__expected\na,llm-rubric: is kind\n", "check 'llm-rubric:'"),
        ("q.csv", "question,A,B,answer\n1+1?,2,1,2\n", "give its letter"),
        ("q.jsonl", '{"text": "a", "label": 1}\n{"text": "b", "answer": 2}', "line 2: .*`label`"),
        ("q.jsonl", '{"messages": ["hi"]}', "line 1: write messages as"),
        ("q.jsonl", '{"question": "a", "choices": ["x", "y"], "answer": 1}', "letter"),
        ("q.jsonl", '{"text": "a", "test_list": []}', "line 1: not laid out as mbpp"),
    ],
)
def test_bad_files_name_the_line_and_the_fix(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(VeroicError, match=message):
        read(tmp_path / name)


def test_a_fine_tuning_file_ends_with_the_large_models_answer(tmp_path):
    messages = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]
    (tmp_path / "rows.jsonl").write_text(json.dumps({"messages": messages}))
    (question,) = read_questions(str(tmp_path / "rows.jsonl"))
    assert (question.messages, question.reference) == (messages[:1], None)
    assert question.enhanced.text == "4"


def test_a_number_that_could_be_a_choices_place_is_refused(tmp_path):
    row = {"question": "2 + 2?", "choices": ["1", "2", "4", "3"], "answer": 2}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    with pytest.raises(VeroicError, match="give its letter"):
        list(read_questions(str(tmp_path / "rows.jsonl")))


def test_a_tsv_may_mix_plain_quotes_with_quoted_cells(tmp_path):
    rows = ['"Hi" or "bye"?\t"[""a"", ""b""]"', 'Write f.\t"def f():\n\treturn 1"']
    (tmp_path / "q.tsv").write_text("\n".join(["question\tanswer", *rows]))
    assert [answers for _, answers in pairs(tmp_path / "q.tsv")] == [
        ["a", "b"],
        ["def f():\n\treturn 1"],
    ]


def test_a_column_that_is_not_the_answer_may_hold_anything(tmp_path):
    (tmp_path / "q.csv").write_text("question,answer,label\n2 + 2?,4,N/A\n")
    assert pairs(tmp_path / "q.csv") == [("2 + 2?", ["4"])]


@pytest.mark.parametrize(
    "text",
    [
        "question,A,B,C,answer\nSky?,red,blue,,B\n",
        "Question,Option B,Option A,Answer\nSky?,blue,red,blue\n",
        "question,choice1,choice2,answer\nSky?,red,blue,b\n",
        'question,options,answer\nSky?,"[""red"", ""blue""]",B\n',
        "question\tchoices\tanswerKey\nSky?\t{'text': ['red', 'blue'], 'label': ['A', 'B']}\tB\n",
    ],
)
def test_choices_however_they_are_laid_out(tmp_path, text):
    (tmp_path / "q.csv").write_text(text)
    prompt = 'Sky?\n\nA. red\nB. blue\nEnd with "The answer is: LETTER".'
    assert pairs(tmp_path / "q.csv") == [(prompt, ["B"])]


def test_a_column_is_read_or_named(tmp_path):
    text = "System prompt,passage,question,temperature,answer,hint,\nBe brief.,P.,Q?,0.5,4,h,x\n"
    (tmp_path / "q.csv").write_text(text)
    gsm8k = {"question": "Q?", "answer": "#### 4", "system_prompt": "Be brief.", "story": "S."}
    write_lines(tmp_path / "r.jsonl", [gsm8k])
    (tmp_path / "s.ods").touch()
    own, benchmark = read_questions(str(tmp_path), unread=(unread := Unread()))
    assert [message["content"] for message in own.messages] == ["Be brief.", "P.\n\nQ?"]
    assert own.options == {"temperature": 0.5} and benchmark.messages[0] == own.messages[0]
    assert unread.describe() == [
        "Columns not read: hint; column_7; story",
        f"Files and sheets not read: {tmp_path}/s.ods",
    ]


def test_an_eval_of_openais(tmp_path):
    row = {"input": [{"role": "user", "content": "2 + 2?"}], "ideal": ["4", "four"]}
    assert pairs(write_lines(tmp_path / "q.jsonl", [row])) == [("2 + 2?", ["4", "four"])]


def test_a_file_has_one_answer_column(tmp_path):
    (tmp_path / "q.csv").write_text("question,answer,label\na,,sums\nb,4,sums\n")
    rows = [{"question": "b", "answer": 4, "label": "sums"}, {"question": "a", "label": "sums"}]
    assert pairs(tmp_path / "q.csv") == [("a", None), ("b", ["4"])]
    assert pairs(write_lines(tmp_path / "q.jsonl", rows)) == [("b", ["4"]), ("a", None)]


def test_the_answer_column_can_be_named(tmp_path):
    def references(column):
        found = read_questions(str(tmp_path / "q.csv"), answer_column=column)
        return [question.reference for question in found]

    (tmp_path / "q.csv").write_text("question,Lösung\na,4\n")
    assert (references("Lösung"), references("none")) == ([["4"]], [None])
    with pytest.raises(VeroicError, match="no column 'key'"):
        references("key")
    (tmp_path / "q.csv").write_text("question,Category\na,sums\n")
    assert references(None) == [None]


@given(st.text(st.sampled_from('\\ud83"\ud83d\ude00é')))
def test_only_half_a_character_is_replaced(text):
    whole = json.loads(json.dumps(text))
    assert decode_json(json.dumps(text)) == whole.encode(errors="replace").decode()

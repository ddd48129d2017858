import re
import zipfile
from datetime import date

import openpyxl
import pytest

from veroic.data.questions import Unread, read_questions
from veroic.errors import VeroicError

HEADER = ["Question", "Answer"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for cells in rows:
            sheet.append(cells)
    return book


def test_cells_read_as_a_spreadsheet_shows_them(tmp_path):
    answers = [4.0, 0.1 + 0.2, 0.15, date(1969, 7, 20), "007", None]
    book = workbook(Quiz=[["Question"], [], HEADER, *(["Why, then?", it] for it in answers)])
    book["Quiz"]["B6"].number_format = "0%"
    book.save(tmp_path / "q.xlsx")
    questions = list(read_questions(str(tmp_path / "q.xlsx")))
    assert {question.messages[0]["content"] for question in questions} == {"Why, then?"}
    references = [question.reference for question in questions]
    assert references == [["4"], ["0.3"], ["15%"], ["1969-07-20"], ["007"], None]


def test_each_sheet_in_a_folder_is_read_or_named(tmp_path):
    quiz = [HEADER, ["a", 1]]
    book = workbook(Notes=[["About"]], One=quiz, Old=quiz, Two=[HEADER, ["b", 2]])
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "q.xlsx")
    (tmp_path / "~$q.xlsx").write_text("Excel's lock")
    questions = read_questions(str(tmp_path), unread=(unread := Unread()))
    assert [question.reference for question in questions] == [["1"], ["2"]]
    assert [name.rpartition(" ")[2] for name in unread.files] == ["'Notes'", "'Old'"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([HEADER, ["a", 1], ["b", "=2+2"]], "row 3: a formula has no saved result"),
        ([HEADER, ["a", "#DIV/0!"]], "sheet 'Quiz', row 2: #DIV/0! could be"),
        ([HEADER, ["a", 1], ["Total", 1]], "row 3: 'Total' could be"),
        ([["title", "result"]], "no header"),
    ],
)
def test_bad_workbooks_name_the_row(tmp_path, rows, message):
    workbook(Quiz=rows).save(tmp_path / "q.xlsx")
    with pytest.raises(VeroicError, match=message):
        list(read_questions(str(tmp_path / "q.xlsx")))


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    rows = [["Ann ran.", "Who?", "Ann"], [None, "Her name?"], [], [None, "Why?"]]
    book = workbook(Quiz=[["Quiz"], [], ["Passage", *HEADER], *rows])
    for cells in ("A1:C2", "A4:A6", "C4:C5"):
        book["Quiz"].merge_cells(cells)
    book.save(tmp_path / "q.xlsx")
    questions = read_questions(str(tmp_path / "q.xlsx"))
    assert [(q.messages[0]["content"], q.reference) for q in questions] == [
        ("Ann ran.\n\nWho?", ["Ann"]),
        ("Ann ran.\n\nHer name?", ["Ann"]),
        ("Why?", None),
    ]


def test_a_header_of_two_rows_is_no_question(tmp_path):
    book = workbook(
        Quiz=[[*HEADER, "Options"], [None, None, "A", "B"], ["Sky?", "A", "blue", "red"]]
    )
    book["Quiz"].merge_cells("A1:A2")
    book["Quiz"].merge_cells("B1:B2")
    book.save(tmp_path / "q.xlsx")
    with pytest.raises(VeroicError, match="row 2: this repeats part of the header"):
        list(read_questions(str(tmp_path / "q.xlsx")))


def test_a_formula_gives_its_saved_result(tmp_path):
    workbook(Quiz=[HEADER, ["a", "=2+2"], ["b", 1], ["c", "=3+1"]]).save(tmp_path / "raw")
    with zipfile.ZipFile(tmp_path / "raw") as raw, zipfile.ZipFile(tmp_path / "q.xlsx", "w") as out:
        for name in raw.namelist():
            out.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>4</v>", raw.read(name)))
    questions = read_questions(str(tmp_path / "q.xlsx"))
    assert [question.reference for question in questions] == [["4"], ["1"], ["4"]]

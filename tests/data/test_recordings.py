import gzip
import json
import shutil
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.rows import row, write_lines
from veroic.data import parquet
from veroic.data.recording import Attempt, Decision, Recording
from veroic.data.recordings import read_recordings, write_parquet
from veroic.errors import VeroicError
from veroic.presets import GENERAL_BUNDLE

STORED = Path(__file__).parent / "stored" / "v1"
BARE = {"id": "1", "messages": [{"role": "user", "content": "What is 2 + 2?"}]}
BARE["default"] = {"text": "4"}
LINE = json.dumps(BARE)


def test_veroics_other_files_do_not_stop_a_folder_from_being_read(tmp_path):
    (tmp_path / "report.json").write_text(LINE)  # A recording, whatever its name.
    shutil.copytree(GENERAL_BUNDLE, tmp_path / "first")
    report = tmp_path / "last week.json"
    report.write_text(json.dumps({"format_version": 1, "recordings": ["."], "warnings": []}))
    assert [row.id for row in read_recordings(str(tmp_path))] == ["1"]
    with pytest.raises(VeroicError, match="last week"):
        list(read_recordings(str(report)))


def full_row():
    call = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    draft = Attempt(
        model="small",
        text="Vier – 四",
        tool_calls=[call],
        finish_reason="tool_calls",
        logprobs=[-0.25, None],
        samples=["4", "5"],
        verifier=0.75,
        correct=False,
        score=0.5,
        prompt_tokens=9,
        completion_tokens=2,
        paid_tokens={"verifier": 30},
    )
    return row(
        draft,
        Attempt(model="large", text="4"),
        task="sums",
        options={"temperature": 0},
        visible_tests=["assert True"],
        reference=["4", "four"],
        time=1_700_000_000.5,
        stream="s",
        tenant="team",
        propensity=0.125,
        decision=Decision(route="enhanced", returned="default", reason="risk", shadow="default"),
    )


def read(*places):
    return list(read_recordings(*map(str, places)))


def test_a_collection_of_the_first_format_still_opens():
    assert read(STORED / "collected") == [full_row(), row()]


def test_a_live_folder_of_the_first_format_still_opens():
    expected = full_row()
    expected.default.score = 1
    assert read(STORED / "live") == [expected]


def test_parquet_has_a_column_for_every_field():
    assert set(parquet.SCHEMA.names) == set(Recording.__struct_fields__)
    assert set(parquet.SCHEMA.field("default").type.names) == set(Attempt.__struct_fields__)


json_values = st.recursive(
    st.booleans() | st.integers(-(2**63), 2**63) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(st.text(), json_values)
def test_parquet_keeps_any_text_and_reference(tmp_path_factory, text, reference):
    rows = [row(text, question=text, reference=reference), full_row()]
    uri = (tmp_path_factory.getbasetemp() / "any.parquet").as_uri()
    write_parquet(rows, uri)
    assert read(uri) == rows


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", f"\ufeff{LINE}\r\n\r\n\ufeff{LINE}".encode()),
        ("a.jsonl", f"{LINE}\r\n".encode("utf-16") * 2),
        ("a.jsonl.gz", gzip.compress(f"\ufeff{LINE}\n{LINE}".encode("utf-16-be"))),
        ("a.jsonl", f"{LINE}\n".replace("role", "Role").replace("content", "Content").encode() * 2),
        ("a.JSONL.GZ", gzip.compress(f"{LINE}\n".encode()) * 2),
        ("a.json", json.dumps([BARE, BARE], indent=2).encode()),
        ("a.jsonl", (LINE.replace('"1"', "1.0").replace("user", " User") + "\n").encode() * 2),
        ("no-suffix", f"{LINE}\n{json.dumps(BARE | {'id': 1, 'enhanced': None})}\n".encode()),
        ("a.jsonl", (json.dumps({k.title(): v for k, v in BARE.items()}) + "\n").encode() * 2),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name) == [row(), row()]


def test_nan_logprobs_are_missing(tmp_path):
    odd = BARE | {"default": {"text": "4", "logprobs": [float("nan"), -1, float("-inf")]}}
    assert read(write_lines(tmp_path / "a.jsonl", [odd]))[0].default.logprobs == [None, -1, None]


def test_odd_rows_that_the_first_release_opened_still_open(tmp_path):
    rows = [BARE | {"time": time, "messages": [{"role": "user"}]} for time in ("nan", "null")]
    assert [row.time for row in read(write_lines(tmp_path / "a.jsonl", rows))] == [None, None]


def test_a_time_in_milliseconds(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [BARE | {"time": 1_700_000_000_500}])
    assert read(path)[0].time == 1_700_000_000.5


@pytest.mark.parametrize(
    "time", ["1700000000500", 1_700_000_000_500_000_000, "2023-11-14 23:13:20.5+01:00"]
)
def test_a_time_in_another_form(tmp_path, time):
    path = write_lines(tmp_path / "a.jsonl", [BARE | {"time": time}])
    assert read(path)[0].time == pytest.approx(1_700_000_000.5, abs=1e-3)


def test_parquet_from_another_tool(tmp_path):
    other = BARE | {"id": "2", "default": {"text": "4", "correct": True}, "reference": "4"}
    table = pa.Table.from_struct_array(pa.array([BARE, other]))
    pq.write_table(table, tmp_path / "a.parquet")
    assert read(tmp_path) == [row(), row(Attempt(text="4", correct=True), id="2", reference="4")]


def test_a_folder_is_read_in_name_order_and_ids_may_repeat(tmp_path):
    write_parquet([row("5")], str(tmp_path / "b" / "rows.parquet"))
    write_lines(tmp_path / "a.jsonl", [BARE])
    for ignored in ("notes.txt", "_collection.json", ".1.partial", "._a.jsonl"):
        (tmp_path / ignored).write_text("?")
    assert read(tmp_path, tmp_path / "a.jsonl") == [row(), row("5"), row()]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", f"{LINE}\n{LINE[:-9]}", "a.jsonl, line 2: not valid JSON"),
        ("a.jsonl", f"{LINE}\n\n{{}}", "line 3: .*missing required field `id`"),
        ("a.jsonl", LINE.replace('"4"', '"4", "score": 7'), r"line 1: .*<= 1.0.*default.score"),
        ("a.jsonl", f"{LINE}\n7", "line 2: a row must be a JSON object"),
        ("a.jsonl", LINE.replace("user", "human"), "line 1: write messages as"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
        ("a.jsonl", LINE.replace("What", "Où").encode("cp1252"), "save it as UTF-8"),
        ("a.jsonl", LINE.encode("utf-16")[:-1], "save it as UTF-8"),
        ("a.jsonl", json.dumps(BARE | {"time": True}), "line 1: write `time` as"),
        ("a.jsonl", json.dumps(BARE | {"time": "01/02/2027"}), "line 1: write `time` as"),
        ("a.jsonl", "\n", "holds no recordings"),
        ("a.jsonl.gz", gzip.compress(LINE.encode())[:-20], "cannot read"),
        ("a.parquet", "PAR1", "cannot read .* as Parquet"),
        ("a.csv", "id,question", "veroic collect"),
        ("requests-v2-1700000000000-0123456789ab.jsonl", LINE, "upgrade Veroic"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_the_place_and_the_fix(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(VeroicError, match=message):
        read(tmp_path / name)


def test_a_newer_parquet_format_is_refused(tmp_path):
    table = pa.Table.from_pylist([msgspec.to_builtins(row())])
    pq.write_table(
        table.replace_schema_metadata({"veroic.recording.version": "2"}), tmp_path / "a.pq"
    )
    with pytest.raises(VeroicError, match="upgrade Veroic"):
        read(tmp_path)


def test_a_missing_place_is_named(tmp_path):
    with pytest.raises(VeroicError, match="gone does not exist"):
        read(tmp_path / "gone")


def test_rows_as_a_data_frame_writes_them(tmp_path):
    base = {"id": 1, "messages": [{"role": "user", "content": "Hi \ud83d"}]}
    odd = {
        "time": "1970-01-01T00:01:00",
        "default": {"text": "4", "correct": 1.0},
        "enhanced": {"text": None},
    }
    (tmp_path / "rows.jsonl").write_text(json.dumps(base | odd))
    (read,) = read_recordings(str(tmp_path / "rows.jsonl"))
    assert (read.time, read.default.correct, read.enhanced) == (60, True, None)
    assert read.messages[0]["content"] == "Hi ?"


def test_the_docs_example_reads_as_it_is_pasted(tmp_path):
    page = (Path(__file__).parents[2] / "docs/recordings.md").read_text()
    (tmp_path / "rows.jsonl").write_text(page.split("```")[1].removeprefix("json"))
    (example,) = read_recordings(str(tmp_path))
    assert example.reference == [example.enhanced.text]

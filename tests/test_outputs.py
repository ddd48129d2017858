from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from typer.testing import CliRunner

from tests.evaluation.rows import make_rows, write_rows
from veroic.cli.main import app
from veroic.control.bundle import Bundle, save_bundle
from veroic.control.bundle_files import BUNDLE
from veroic.errors import VeroicError

MODEL = safetensors.numpy.save({"lm_head.weight": np.ones(3)})
HEADER = b'{"w":{"dtype":"BF16","shape":[1],"data_offsets":[0,2]}}'
BFLOAT16_MODEL = len(HEADER).to_bytes(8, "little") + HEADER + bytes(2)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        ("train", "weights.safetensors", MODEL),
        ("train", "weights.safetensors", BFLOAT16_MODEL),
        ("train", "weights.safetensors", b"version https://git-lfs"),
        ("train", "bundle.json", b'{"format_version": 1}'),
        ("retrain", "bundle.json", b"\xff[1]"),
        ("evaluate", "report.json", b'{"coverage": 0.9}'),
        ("evaluate", "report.html", b"<title>Sales</title>"),
    ],
)
def test_a_foreign_file_is_kept_and_named_before_any_work(tmp_path, command, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(VeroicError, match=rf"{name} is not part of a \w+ that Veroic wrote"):
        run(command, "no-such-rows.jsonl", "--out", tmp_path)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [(name, content)]


@pytest.mark.parametrize(
    ("command", "name"),
    [("train", "bundle.json"), ("retrain", "bundle.json"), ("evaluate", "report.json")],
)
def test_an_input_is_kept_under_any_of_its_names(tmp_path, command, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "link").symlink_to("out")
    rows = write_rows(tmp_path / "out" / name, make_rows(3))
    for out in (tmp_path / "out", tmp_path / "link", (tmp_path / "out").as_uri()):
        with pytest.raises(VeroicError, match="is an input of this command"):
            run(command, rows, "--out", out)


def test_an_earlier_output_is_replaced_and_other_files_stay(tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", make_rows(20))
    save_bundle(Bundle.prior(), str(tmp_path))
    BUNDLE.check(str(tmp_path), [rows])
    BUNDLE.check(str(Path(__file__).parent / "control" / "bundle-v1"))
    pages = []
    for budget in (0.1, 0.2):
        run("evaluate", rows, "--bundle", tmp_path, "--out", tmp_path, "--budget", budget)
        pages.append((tmp_path / "report.html").read_text())
    assert pages[0] != pages[1]
    assert len(list(tmp_path.iterdir())) == 5

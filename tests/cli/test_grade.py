import json

from typer.testing import CliRunner

from tests.support.rows import row
from veroic.cli.main import app
from veroic.data.recordings import write_parquet


def test_scores_go_to_standard_output_and_the_summary_does_not(tmp_path):
    rows = [row("5", "4", id="a", reference="4"), row("4", "4", id="b"), row(id="c")]
    write_parquet(rows, str(tmp_path / "rows.parquet"))
    result = CliRunner().invoke(app, ["grade", str(tmp_path)])
    assert list(map(json.loads, result.stdout.splitlines())) == [
        {"id": "a", "default": 0, "enhanced": 1},
        {"id": "b", "default": 1, "enhanced": 1},
        {"id": "c", "default": None, "enhanced": None},
    ]
    assert "1 by reference, 1 by agreement, 1 with nothing" in result.stderr

import json

from typer.testing import CliRunner

from tests.support.bundles import sums, write_rows
from tests.support.gateway import ADMIN_KEY
from tests.support.in_process import in_process
from veroic.cli.main import app


def test_it_takes_the_caps_of_a_gateway_that_has_only_a_spend(small, large, tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", sums(20))
    with in_process(small, large, spend=0.2) as gateway:
        command = ["retrain", str(rows), "--url", gateway.url.removeprefix("http://")]
        env = {"VEROIC_ADMIN_KEY": ADMIN_KEY}
        result = CliRunner().invoke(app, command, env=env, catch_exceptions=False)
    verdict = json.loads(result.stdout)
    assert (verdict["budget"], verdict["spend"], verdict["promoted"]) == (1, 0.2, False)

import subprocess
import sys

import pytest

from tests.support.upstream import Upstream


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], "name one with --verifier-model"), (["--verifier-model", "b"], "cannot listen")],
)
def test_a_verifier_with_several_models_needs_one_named(options, expected, tmp_path):
    """The port is taken, so a set-up that passes its checks ends there, before Ray starts."""
    with Upstream() as pair, Upstream() as verifier:
        verifier.models = ["a", "b"]
        command = [sys.executable, "-m", "veroic", "serve", "--port", str(pair.port), *options]
        command += ["--default", pair.url, "--enhanced", pair.url, "--verifier", verifier.url]
        ended = subprocess.run([*command, "--state", tmp_path], capture_output=True, text=True)
    assert ended.returncode == 1
    assert expected in " ".join(ended.stderr.split())

"""The examples in the README and the docs run, or are read by the code that they are for."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import typer
import yaml

from tests.support.drafts import GOOD, LARGE
from tests.support.in_process import in_process
from tests.support.upstream import Upstream
from veroic.cli.main import app
from veroic.config import GatewaySettings
from veroic.control.reasons import REASONS
from veroic.coordinator.keys import read_keyring
from veroic.environment import DEFAULT_URL
from veroic.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCKS = [
    (path.name, language, code)
    for path, text in PAGES.items()
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
]


def examples(pattern, language=None):
    return [
        pytest.param(found[0], id=page)
        for page, kind, code in BLOCKS
        if language in (None, kind)
        for found in re.finditer(pattern, code.replace("\\\n", " "), re.MULTILINE)
    ]


@pytest.fixture(scope="module")
def gateway():
    with Upstream(GOOD) as small, Upstream(LARGE) as large, in_process(small, large) as gateway:
        yield gateway


@pytest.mark.parametrize("code", examples(r"(?s)\A.*import OpenAI.*", "python"))
def test_client_examples_get_answers(gateway, code):
    before = gateway.status()["requests"]
    exec(code.replace(DEFAULT_URL, gateway.url), {})
    assert gateway.status()["requests"] > before


@pytest.mark.parametrize("code", examples(r"(?s)\A.*from veroic import .*", "python"))
def test_library_examples_get_answers(small, large, code, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for upstream in (small, large):
        code = code.replace(f"http://{upstream.models[0]}:8000/v1", upstream.url)
    exec(code, {})
    assert small.calls and capsys.readouterr().out


@pytest.mark.parametrize("line", examples(rf"^curl {DEFAULT_URL}\S+$"))
def test_curl_examples_succeed(gateway, line):
    command = [*line.replace(DEFAULT_URL, gateway.url).split(), "--fail", "--silent"]
    assert subprocess.check_output(command)


@pytest.mark.parametrize(
    "line", examples(r"(?<![\w/.-])(?:\.venv/bin/)?veroic (?!import)[a-z]+\b[^|>&\n]*")
)
def test_commands_take_the_options_shown(line):
    _, name, *arguments = shlex.split(line, comments=True)
    command = typer.main.get_command(app).commands[name]
    assert command.make_context(name, arguments).params


@pytest.mark.parametrize("text", examples(r"(?s)^(args|signals):.*", "yaml"))
def test_settings_examples_are_valid(text):
    document = yaml.safe_load(text)
    assert GatewaySettings.parse(document.get("args", document), origin="the example")


@pytest.mark.parametrize("text", examples(r"(?s)^tenants:.*", "yaml"))
def test_keys_examples_are_valid(tmp_path, text):
    (tmp_path / "keys.yaml").write_text(text)
    assert read_keyring(str(tmp_path / "keys.yaml")).owners


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_every_setting_and_reason_is_documented():
    def names(settings):
        for name, field in settings.model_fields.items():
            yield name
            if isinstance(field.default, Settings) and name != "replicas":
                yield from names(type(field.default))

    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", "".join(PAGES.values())))))
    assert {*names(GatewaySettings), *REASONS} <= quoted

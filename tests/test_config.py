import pkgutil
import subprocess
import sys

import pytest

from tests.support.bundles import sums, write_bundle
from tests.support.gateway import write_config
from tests.support.upstream import Upstream
from veroic.coordinator.keys import digest, read_keyring
from veroic.coordinator.preflight import preflight
from veroic.errors import VeroicError
from veroic.serving.serve_file import ServeFile


def load(name="local", **options):
    return ServeFile(str(name), options, host=None, port=None)


@pytest.mark.parametrize("preset", ["local", "remote"])
def test_presets_listen_on_loopback(preset):
    assert load(preset).to_schema().http_options.host == "127.0.0.1"


@pytest.mark.parametrize("is_checked", [False, True])
def test_the_builder_asks_the_engines_unless_the_command_has(small, large, is_checked):
    file = load(default=small.url, enhanced=large.url)
    (application,) = file.to_schema(is_checked=is_checked).applications
    assert pkgutil.resolve_name(application.import_path)(application.args)
    assert small.num_listings == large.num_listings == (0 if is_checked else 1)


def test_a_folder_does_not_hide_a_preset(tmp_path, monkeypatch):
    expected = load("local").settings
    (tmp_path / "local").mkdir()
    monkeypatch.chdir(tmp_path)
    assert load("local").settings == expected
    with pytest.raises(VeroicError, match=r"the presets are .*'remote'"):
        load("remot")


def test_the_general_model_is_the_default():
    assert load().settings.bundle_uri is None
    assert load(bundle="none").settings.bundle_uri is None


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"budgett": 0.1}, "did you mean 'budget'"),
        ({"Budget": 0.1}, "did you mean 'budget'"),
        ({"limits": {"max_choice": 2}}, "limits: unknown key 'max_choice'"),
        ({"budget": 5}, "budget: .* less than or equal to 1"),
        ({"explore": True}, "explore: takes a number"),
        ({"pools": {"default": {"max_concurrency": True}}}, "max_concurrency: takes a number"),
        ({"replicas": "3:1"}, "minimum"),
        ({"replicas": "0:2"}, "only the enhanced pool"),
        ({"replicas": 64}, "base 60"),
        ({"aliases": {"gpt-4o": "large"}}, "aliases.gpt-4o"),
    ],
)
def test_a_faulty_setting_is_named(tmp_path, args, message):
    with pytest.raises(VeroicError, match=message):
        load(write_config(tmp_path, **args))


def test_a_misspelt_serve_key_is_named(tmp_path):
    path = tmp_path / "local.yaml"
    write_config(tmp_path)
    path.write_text(path.read_text().replace("proxy_location", "proxy_locaton"))
    with pytest.raises(VeroicError, match="did you mean 'proxy_location'"):
        load(path).to_schema()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = tmp_path / "local.yaml"
    clean = load(write_config(tmp_path)).settings
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert load(path).settings == clean


def test_another_host_needs_a_key(monkeypatch):
    settings = load(bundle="none").settings
    monkeypatch.setenv("VEROIC_ADMIN_KEY", "admin")
    with pytest.raises(VeroicError, match="VEROIC_API_KEY"):
        preflight(settings, "0.0.0.0")
    monkeypatch.setenv("VEROIC_API_KEY", "key")
    assert preflight(settings, "0.0.0.0").labels == "none"


def test_a_bundle_for_other_models_stops_the_start(tmp_path):
    write_bundle(tmp_path, sums())
    with Upstream(model="small") as small, Upstream(model="other") as large:
        file = load(bundle=str(tmp_path), default=small.url, enhanced=large.url)
        with pytest.raises(VeroicError, match="'large', not 'other'"):
            preflight(file.settings, file.host)


def test_keys_come_from_a_file_and_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("VEROIC_API_KEYS", "ads=a2V5==, web=w")
    (tmp_path / "keys.yaml").write_text("tenants:\n  ci: c\n  ml: {key: [old, new], budget: 0.2}")
    keyring = read_keyring(str(tmp_path / "keys.yaml"))
    keys = {b"a2V5==": "ads", b"w": "web", b"c": "ci", b"old": "ml", b"new": "ml"}
    assert keyring.owners == {digest(key): name for key, name in keys.items()}
    assert keyring.tenants["ml"].budget == 0.2


def test_an_empty_keys_file_lets_nobody_in(tmp_path):
    (tmp_path / "keys.yaml").touch()
    assert not read_keyring(str(tmp_path / "keys.yaml")).is_open


@pytest.mark.parametrize(
    "text",
    [
        "tenants: {a: sk-secret, b: sk-secret}",
        "tenants: {a: {key: sk-secret, burst: 0}}",
        "tenants: {a: 'sk-secret",
        "tenants: {a: sk-secret x}",
        "tenants: {admin: sk-secret}",
        "tenants: {a: sk-secret, a: other}",
        "a: sk-secret",
        "tenants: {a: {key:sk-secret, budget: 0.1}}",
        "tenants: {a: *sk-secret}",
        "tenants: {a: !sk-secret x}",
        "tenants: {a: {key: sk-secret, budget: 2027-02-30}}",
    ],
)
def test_a_faulty_keys_file_is_refused_without_quoting_the_key(tmp_path, text):
    (tmp_path / "keys.yaml").write_text(text)
    with pytest.raises(VeroicError) as raised:
        read_keyring(str(tmp_path / "keys.yaml"))
    assert "sk-secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("module", "heavy"), [("serving.app", "torch transformers sklearn"), ("cli.main", "ray numpy")]
)
def test_light_imports(module, heavy):
    code = f"import sys, veroic.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(heavy.split()) & set(loaded)

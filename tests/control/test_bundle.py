import json

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.bundles import assess
from veroic.control.bundle import Bundle, load_bundle, save_bundle
from veroic.control.bundle_files import BUNDLE, MANIFEST, MAX_BYTES, WEIGHTS
from veroic.control.decider import Decider, Stream
from veroic.errors import VeroicError
from veroic.signals.signal_set import SIGNALS_VERSION
from veroic.signals.types import Signals

SIGNALS = Signals(
    {"finished": True, "has_answer": True},
    {"certainty": 0.4},
    {"clue": 1.2, "request_fixable": 1.0},
    np.array([3, 77, 9000], np.int32),
)


def edited(files, **fields):
    manifest = json.loads(files[MANIFEST]) | {"signals_version": SIGNALS_VERSION} | fields
    return files | {MANIFEST: json.dumps(manifest).encode()}


def test_format_1_still_opens_and_decides_alike(files):
    decider, stream, seen = Decider(Bundle.from_files(edited(files))), Stream(), []
    for bought in ({}, {"self_consistency": [1, 0, 0, 0]}):
        assessment = assess(decider, stream, SIGNALS, bought)
        decider.commit(stream, assessment)
        seen += [assessment.risk, assessment.worth]
    assert seen == pytest.approx([0.525408, 0.433938, 0.98137, 0.811895], abs=1e-6)


def test_saving_and_loading_keeps_the_id(bundle, tmp_path):
    for original in (replace(bundle, signals_version=SIGNALS_VERSION), Bundle.prior()):
        save_bundle(original, str(tmp_path / "bundle"))
        assert load_bundle(f"file://{tmp_path}/bundle").id == original.id
    assert replace(bundle, actor=None).id != bundle.id


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format_version": 2, "pricing": "new"}, "format version 2.*upgrade Veroic"),
        ({"signals_version": 0}, "signals version 0.*veroic train"),
        ({"memory": {"base_risk": 0}}, "damaged.*base_risk"),
        ({"pricing": {"curve": [1], "min_gain": 0.1}}, "damaged.*curve"),
        ({"free": None}, "damaged.*inputs"),
    ],
)
def test_a_faulty_manifest_is_named(files, fields, message):
    with pytest.raises(VeroicError, match=message):
        Bundle.from_files(edited(files, **fields))


@pytest.mark.parametrize(
    "damage", [lambda a: a * np.nan, lambda a: a[1:], lambda a: a[None], lambda a: a > 0]
)
def test_any_damaged_array_is_refused(files, damage):
    arrays = safetensors.numpy.load(files[WEIGHTS])
    for key, array in arrays.items():
        weights = safetensors.numpy.save(arrays | {key: np.ascontiguousarray(damage(array))})
        with pytest.raises(VeroicError, match="damaged"):
            Bundle.from_files(edited(files) | {WEIGHTS: weights})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.data())
def test_an_edited_manifest_is_refused_or_decides(files, data):
    manifest = node = json.loads(edited(files)[MANIFEST])
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list)):
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from([None, 0, -1, 1e308, -1e308, "array_01", [], {}, True]))
    try:
        decider = Decider(Bundle.from_files(files | {MANIFEST: json.dumps(manifest).encode()}))
    except VeroicError:
        return
    for signals in (SIGNALS, SIGNALS.with_scores({"self_consistency": 0.25})):
        assessment = assess(decider, Stream(), signals)
        assert 0 < assessment.risk < 1
        assert np.isfinite(assessment.worth)


@pytest.mark.parametrize("name", [MANIFEST, WEIGHTS])
@pytest.mark.parametrize(
    "content", [b"", b"\xff\x00", b"[" * 100_000, b" " * (MAX_BYTES + 1)], ids=len
)
def test_a_file_that_is_no_bundle_is_refused(files, name, content):
    with pytest.raises(VeroicError, match="the bundle"):
        Bundle.from_files(files | {name: content})


def test_a_wrong_place_is_named(tmp_path):
    with pytest.raises(VeroicError, match=rf"{tmp_path}: .*no bundle\.json.*veroic train"):
        load_bundle(str(tmp_path))
    (tmp_path / "file").touch()
    with pytest.raises(VeroicError, match="cannot write the bundle"):
        BUNDLE.check(str(tmp_path / "file"))


@pytest.mark.parametrize(
    "served",
    [
        "meta-llama/Llama-3.1-8B-Instruct",
        "llama-3.1-8b-instruct",
        "/models/Meta-Llama-3.1-8B-Instruct/",
        "/hub/models--meta-llama--Llama-3.1-8B-Instruct/snapshots/0e9e39f",
    ],
)
def test_another_name_for_the_same_model_serves(bundle, served):
    fitted = replace(bundle, models={"default": "meta-llama/Llama-3.1-8B-Instruct"})
    fitted.check_serves({"default": served, "enhanced": "anything"})
    with pytest.raises(VeroicError, match=r"default model .*8B.* not .*70B.*veroic train"):
        fitted.check_serves({"default": served.replace("8B", "70B").replace("8b", "70B")})


@pytest.mark.parametrize(
    ("logged", "served"),
    [("gpt-4o-2024-08-06", "gpt-4o"), ("claude-opus-4-20250514", "claude-opus-4-latest")],
)
def test_a_logged_snapshot_serves_under_its_alias(bundle, logged, served):
    fitted = replace(bundle, models={"enhanced": logged})
    fitted.check_serves({"enhanced": served})
    with pytest.raises(VeroicError, match="fitted for the enhanced model"):
        fitted.check_serves({"enhanced": "gpt-4o-mini-2024-08-06"})


def test_a_missing_custom_signal_is_named(bundle):
    fitted = replace(bundle, custom_signals=("tone",))
    fitted.check_serves({}, ["tone", "other"])
    with pytest.raises(VeroicError, match=r"tone.*signals\.custom"):
        fitted.check_serves({}, [])

import pytest

from tests.support.bundles import sums, write_rows
from veroic.errors import VeroicError
from veroic.training.config import TrainingConfig, load_config
from veroic.training.dataset import from_rows, load_dataset
from veroic.training.fit import fit

CONFIG = TrainingConfig()


def test_what_serving_cannot_know_is_no_feature():
    plain, telling = sums(100, paid=True), sums(100, paid=True)
    for row in plain + telling:
        row.enhanced.completion_tokens = 5  # The length models' target.
    for row in telling:
        row.id = row.task = row.reference = row.enhanced.text = str(row.default.correct)
    first, second = (fit(from_rows(rows, CONFIG), CONFIG).bundle for rows in (plain, telling))
    assert first.id == second.id


def test_only_labels_that_needed_the_large_model_are_weighted(tmp_path):
    rows = sums(3)
    for row, propensity in zip(rows, (0.25, 0.25, 0.001), strict=True):
        row.propensity = propensity
    for row in rows[1:]:
        row.default.correct = row.enhanced.correct = None
    examples = load_dataset([write_rows(tmp_path / "rows.jsonl", rows)], CONFIG).examples
    assert [(e.weight, e.enhanced_weight) for e in examples] == [(1, 4), (4, 4), (10, 10)]


def test_several_files_have_an_order_only_by_time(tmp_path):
    rows = sums(4)
    rows[0].enhanced.model = "another"
    paths = [write_rows(tmp_path / f"{half}.jsonl", rows[half::2]) for half in (0, 1)]
    assert load_dataset(paths[:1], CONFIG).ordered
    assert not load_dataset(paths, CONFIG).ordered
    assert not load_dataset([str(tmp_path)], CONFIG).ordered
    for index, row in enumerate(rows):
        row.time = index
    paths = [write_rows(tmp_path / f"{half}.jsonl", rows[half::2]) for half in (0, 1)]
    dataset = load_dataset(paths, CONFIG)
    assert dataset.ordered
    assert [example.id for example in dataset.examples] == [row.id for row in rows]
    assert dataset.models == {"default": "small"}


def test_the_default_preset_spells_out_the_defaults():
    assert load_config("default") == CONFIG


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rllib: {learning_rat: 1}", "did you mean 'learning_rate'"),
        ("policy: {joint_encoder: true}", "residual: false"),
        ("rllib: {num_envs_per_runner: 1}", "an episode for each budget"),
        (None, "the presets are"),
    ],
)
def test_a_faulty_config_names_the_fix(tmp_path, text, message):
    if text:
        (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(VeroicError, match=message):
        load_config(str(tmp_path / "mine.yaml"))

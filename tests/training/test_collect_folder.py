import pytest
from msgspec.structs import replace

from tests.support.rows import row
from veroic.data.question import Question
from veroic.errors import VeroicError
from veroic.training.collect_folder import Folder


def test_a_resumed_run_refuses_other_options_and_references(tmp_path):
    stored = row(reference=["41"])
    Folder(str(tmp_path), {}, {"samples": 0}).add([stored])
    with pytest.raises(VeroicError, match="samples 0, not 4"):
        Folder(str(tmp_path), {}, {"samples": 4})
    folder = Folder(str(tmp_path), {}, {"samples": 0})
    question = Question(id=stored.id, messages=stored.messages, reference=["41"])
    assert not folder.lacks(question)
    with pytest.raises(VeroicError, match="another task, reference"):
        folder.lacks(replace(question, reference=["51"]))


def test_a_folder_of_logged_answers_takes_one_enhanced_model_later(tmp_path):
    Folder(str(tmp_path), {"default": "s"}).add([row(id="1")])
    Folder(str(tmp_path), {"default": "s", "enhanced": "a"}).add([row(id="2")])
    Folder(str(tmp_path), {"default": "s"}).add([row(id="3")])
    with pytest.raises(VeroicError, match="enhanced model a, not b"):
        Folder(str(tmp_path), {"default": "s", "enhanced": "b"})

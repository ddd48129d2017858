from pathlib import Path

import pytest

from veroic.control import bundle_files
from veroic.control.bundle import Bundle


@pytest.fixture
def files():
    """A format 1 bundle with every part, trained on synthetic rows. Never write it again."""
    folder = Path(__file__).parent / "bundle-v1"
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def bundle(files):
    return bundle_files.decode(files, Bundle)

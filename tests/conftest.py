from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.fixtures import large, small

__all__ = ["large", "small"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip(f"the public data is not in {SHARED_DATA}")
    return SHARED_DATA

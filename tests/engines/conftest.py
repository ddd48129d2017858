import pytest

from tests.support.upstream import Upstream
from veroic.engines.build import build_engine
from veroic.engines.config import EngineSettings


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
async def build():
    """Builds engines, and closes them after the test."""
    engines = []

    def build(source, role="default", *, base=None, **settings):
        engines.append(build_engine(EngineSettings(source=source, **settings), role, base=base))
        return engines[-1]

    yield build
    for engine in engines:
        await engine.close()

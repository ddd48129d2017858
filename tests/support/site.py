"""The models of a package's `site`, reset for each test."""

import pytest

from tests.support.drafts import GOOD, LARGE


@pytest.fixture
def small(site):
    site.small.reset(GOOD)
    return site.small


@pytest.fixture
def large(site):
    site.large.reset(LARGE)
    return site.large

# ruff: noqa: F401, F811
from types import SimpleNamespace

import pytest

from tests.support.drafts import GOOD, LARGE
from tests.support.in_process import in_process
from tests.support.site import small
from tests.support.upstream import Upstream

MAX_BODY_BYTES = 1 << 20


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    settings = {
        "aliases": {"small": "default"},
        "burst": 100,
        "limits": {"max_body_bytes": MAX_BODY_BYTES},
        "breaker": {"max_failures": 1000},
    }
    record = tmp_path_factory.mktemp("record")
    with (
        Upstream(GOOD) as small,
        Upstream(LARGE) as large,
        in_process(small, large, record=str(record), explore=0, **settings) as gateway,
    ):
        yield SimpleNamespace(gateway=gateway, small=small, record=record)


@pytest.fixture
def gateway(site):
    return site.gateway


@pytest.fixture
def responses(gateway, small):
    return gateway.client_for("unused").responses

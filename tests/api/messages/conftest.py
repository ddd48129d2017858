# ruff: noqa: F401, F811
from types import SimpleNamespace

import anthropic
import pytest

from tests.support.gateway import ADMIN_KEY
from tests.support.in_process import in_process
from tests.support.site import large, small
from tests.support.upstream import Upstream


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    record = tmp_path_factory.mktemp("recording")
    settings = {
        "aliases": {"small": "default", "big": "enhanced"},
        "limits": {"max_body_bytes": 1 << 20},
        "max_hold_seconds": 60,
        "record": str(record),
    }
    with (
        Upstream(model="small") as small,
        Upstream(model="large") as large,
        in_process(small, large, **settings) as gateway,
        anthropic.Anthropic(base_url=gateway.url, api_key=ADMIN_KEY, max_retries=0) as client,
    ):
        yield SimpleNamespace(
            gateway=gateway, small=small, large=large, client=client, record=record
        )


@pytest.fixture
def client(site, small, large):
    return site.client

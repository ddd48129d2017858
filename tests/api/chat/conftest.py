"""One gateway of each kind serves all these tests. Each test is a new tenant, with a new ledger."""

# ruff: noqa: F401, F811
import itertools
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import yaml

from tests.support.gateway import serve, wait_until, write_config
from tests.support.in_process import in_process
from tests.support.site import large, small
from tests.support.upstream import Upstream
from veroic.storage import write_bytes

SETTINGS = {
    "aliases": {"gpt-4o": "auto", "small": "default", "big": "enhanced"},
    "max_hold_seconds": 1,
    "timeouts": {"enhanced_seconds": 2},
    "breaker": {"max_failures": 1000},
    "limits": {"max_body_bytes": 1 << 20},
}
NUM_READY_TENANTS = 120


@pytest.fixture(scope="package", params=["thread", pytest.param("serve", marks=pytest.mark.ray)])
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    tenants = {f"team{n}": {"key": f"key{n}", "burst": 3} for n in range(NUM_READY_TENANTS)}

    def save_tenants():
        write_bytes(str(folder / "keys.yaml"), yaml.safe_dump({"tenants": tenants}).encode())

    save_tenants()
    with ExitStack() as stack:
        small = stack.enter_context(Upstream(model="small-model", api_key="upstream-key"))
        large = stack.enter_context(Upstream(model="large-model"))
        args = SETTINGS | {"keys_file": str(folder / "keys.yaml")}
        env = {"VEROIC_DEFAULT_API_KEY": "upstream-key"}
        if request.param == "thread":
            gateway = stack.enter_context(in_process(small, large, env=env, **args))
        else:
            args |= {"default": small.url, "enhanced": large.url, "replicas": 2}
            gateway = stack.enter_context(serve(write_config(folder, "remote", **args), env=env))
        yield SimpleNamespace(
            gateway=gateway,
            small=small,
            large=large,
            tenants=tenants,
            save_tenants=save_tenants,
            numbers=itertools.count(),
        )


@pytest.fixture
def gateway(site):
    return site.gateway


@pytest.fixture
def new_tenant(site, small, large):
    """Gives a tenant with 3 credits, or one added live with these settings."""

    def new(**settings):
        number = next(site.numbers)
        name, key = f"team{number}", f"key{number}"
        if settings or name not in site.tenants:
            key += "-live"
            site.tenants[name] = {"key": key, "burst": 3} | settings
            site.save_tenants()
            wait_until(lambda: all(site.gateway.accepts(key) for _ in range(8)))
        return SimpleNamespace(
            name=name,
            key=key,
            client=site.gateway.client_for(key),
            status=lambda: site.gateway.status(key),
            post=lambda path="/v1/chat/completions", **options: site.gateway.request(
                "POST", path, key, **options
            ),
        )

    return new


@pytest.fixture
def tenant(new_tenant):
    return new_tenant()


@pytest.fixture
def client(tenant):
    return tenant.client

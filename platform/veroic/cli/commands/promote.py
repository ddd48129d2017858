"""`veroic promote`."""

from typing import Annotated

from typer import Argument

from veroic.cli.options import Url, print_json
from veroic.environment import DEFAULT_URL


def promote(
    bundle: Annotated[str, Argument(help="A bundle's folder or URI.")], url: Url = DEFAULT_URL
) -> None:
    """Serve this bundle on all replicas, without a restart. Needs VEROIC_ADMIN_KEY."""
    from veroic.api.client import Client
    from veroic.control.bundle import load_bundle

    print_json(Client(url).promote(load_bundle(bundle)))

"""`veroic rollback`."""

from veroic.cli.options import Url, print_json
from veroic.environment import DEFAULT_URL


def rollback(url: Url = DEFAULT_URL) -> None:
    """Go back to the bundle before the last promotion. Needs VEROIC_ADMIN_KEY."""
    from veroic.api.client import Client

    print_json(Client(url).rollback())

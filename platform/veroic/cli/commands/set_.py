"""`veroic set`."""

from typing import Annotated, Literal

from typer import BadParameter, Option

from veroic.cli.options import Url, print_json
from veroic.environment import DEFAULT_URL


def set_(
    budget: Annotated[
        float | None, Option(min=0, max=1, help="The share of requests that may escalate.")
    ] = None,
    spend: Annotated[
        float | None, Option(min=0, max=1, help="The share of the all-large bill that may be paid.")
    ] = None,
    limit: Annotated[
        str | None, Option(metavar="AMOUNT/PERIOD", help="Such as 500/month or 20/day; or `none`.")
    ] = None,
    route: Annotated[
        Literal["auto", "default", "enhanced"] | None,
        Option(help="Force every request to one pool, or let Veroic decide again."),
    ] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Change a cap or force a route, on all replicas. Needs VEROIC_ADMIN_KEY."""
    from veroic.api.client import Client

    if (budget, spend, limit, route) == (None,) * 4:
        raise BadParameter("give --budget, --spend, --limit or --route")
    print_json(Client(url).set(budget=budget, route=route, spend=spend, limit=limit))

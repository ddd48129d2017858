"""`veroic explain`."""

from typing import Annotated

from typer import Argument, Option

from veroic.cli.options import Url, print_json
from veroic.environment import DEFAULT_URL


def explain(
    id: Annotated[str, Argument(help="A reply's `id`, or its `x-request-id` header.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON, a line a request.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Say why a recent request went where it did. Uses VEROIC_ADMIN_KEY or a tenant's key."""
    from veroic.api.client import Client
    from veroic.cli.explanation import in_words

    records = Client(url).explain(id.strip())
    if as_json:
        for record in records:
            print_json(record)
    else:
        print("\n\n".join(map(in_words, records)))

"""Options and output that several commands share."""

import json
from typing import Annotated

from typer import Option

from veroic.serving.environment import URL_VARIABLE

Url = Annotated[str, Option(envvar=URL_VARIABLE, help="Where Veroic is running.")]


def print_json(result: object) -> None:
    print(json.dumps(result))

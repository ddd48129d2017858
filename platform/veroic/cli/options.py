"""Options and output that several commands share."""

import json
from typing import Annotated

from typer import Argument, Option

from veroic.environment import URL_VARIABLE

Url = Annotated[str, Option(envvar=URL_VARIABLE, help="Where Veroic is running.")]
Recordings = Annotated[list[str], Argument(help="Files or folders, by path or URI.")]
TrainingPreset = Annotated[str, Option(help="A training preset (default, paper) or a YAML file.")]

DefaultEngine = Annotated[
    str | None,
    Option(metavar="ENGINE", help="The small model: a name, folder, URL or replay:FILE."),
]
EnhancedEngine = Annotated[
    str | None, Option(metavar="ENGINE", help="The large model, or effort:METHOD.")
]
ModelName = Annotated[str | None, Option(help="The model to ask its URL for.")]
JudgeEngine = Annotated[
    str | None,
    Option(
        metavar="ENGINE",
        help="A model to compare prose answers, or `none`. Its key goes in VEROIC_JUDGE_API_KEY.",
        show_default="the command's large model if it is 7B or more, else saved verdicts",
    ),
]


def print_json(result: object) -> None:
    print(json.dumps(result))

"""Refuse data that cannot support a fit, and say what would."""

from collections.abc import Sequence

from veroic.errors import VeroicError
from veroic.training.example import Example

MIN_ROWS = 50
MIN_PAIRS = 20
MIN_CLASS = 3


def shortfall(examples: Sequence[Example]) -> str | None:
    """What the examples lack, or None."""
    labelled = [
        example for example in examples if example.label.default is not None and example.weight
    ]
    num_prompts = len({example.group for example in labelled})
    if num_prompts < MIN_ROWS:
        return (
            f"{num_prompts} distinct prompts in {len(examples)} rows have a labelled draft, and at "
            f"least {MIN_ROWS} must. A label comes from `correct` or `score`, a `reference`, "
            "feedback on nearly every answer, or an `enhanced` answer to compare with. Collect or "
            "record more rows"
        )
    num_pairs = sum(example.label.enhanced is not None for example in labelled)
    if num_pairs < MIN_PAIRS:
        return (
            f"{num_pairs} labelled rows have an `enhanced` answer, and at least {MIN_PAIRS} must, "
            "to learn what escalating gains. Collect more rows, or record with a larger budget"
        )
    num_right = sum(example.label.default or 0.0 for example in labelled)
    for kind, count in (("right", num_right), ("wrong", len(labelled) - num_right)):
        if count < MIN_CLASS:
            return (
                f"{count:.3g} of {len(labelled)} labelled drafts are {kind}, and at least "
                f"{MIN_CLASS} must be. Check the labels with `veroic grade`, or add questions "
                f"that the default model gets {kind}"
            )
    if len({example.label.default for example in labelled}) == 1:
        return "every labelled draft has the same score. Check the labels with `veroic grade`"
    return None


def require_enough(examples: Sequence[Example]) -> None:
    if lack := shortfall(examples):
        if num_prose := sum(example.label.needs_judge for example in examples):
            lack += f". {num_prose} rows of prose have no label: give --judge ENGINE"
        raise VeroicError(f"too little data to train: {lack}")

"""Which of a log's calls a collection takes."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from veroic.data.question import Question
from veroic.errors import VeroicError


def of_models(
    questions: Iterable[Question], models: Collection[str], left_out: Counter[str]
) -> Iterator[Question]:
    """Those that `models` answered, or that nothing did. All of them where `models` is empty."""
    others: set[str] = set()
    is_found = False
    for question in questions:
        if models and question.enhanced and question.enhanced.model not in models:
            others.add(name := question.enhanced.model or "a model with no name")
            left_out[f"calls to {name}"] += 1
        else:
            is_found |= question.enhanced is not None
            yield question
    if models and not is_found:
        raise VeroicError(
            f"no logged answer is from {', '.join(models)}; the logged models are: "
            + (", ".join(sorted(others)) or "none")
        )


def require_one_model(questions: Iterable[Question]) -> None:
    """A small model's logged answer must not pass for the large one's."""
    counts = Counter(q.enhanced.model for q in questions if q.enhanced and q.enhanced.model)
    if len(counts) > 1:
        listed = ", ".join(f"{model} ({count})" for model, count in counts.most_common())
        raise VeroicError(
            f"the logged answers are from several models: {listed}. Give --logged-model NAME for "
            "each name of your large model"
        )

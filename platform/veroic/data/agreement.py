"""How far a draft agrees with the enhanced answer: the label where nothing better is known."""

from collections.abc import Sequence

from veroic.data import semantic
from veroic.data.recording import Attempt
from veroic.text import matching
from veroic.text.answers import final_answer, visible_text

_UNRELATED, _SAME_MEANING = 0.5, 0.9


def agreements(pairs: Sequence[tuple[Attempt, Attempt]]) -> list[float | None]:
    """From 0 to 1 for each (draft, enhanced answer). None where the enhanced answer is empty."""
    results: list[float | None] = []
    open_ended = {}
    for index, (draft, enhanced) in enumerate(pairs):
        texts = visible_text(draft.text).strip(), visible_text(enhanced.text).strip()
        result = None
        if draft.tool_calls or enhanced.tool_calls:
            result = float(_calls(draft) == _calls(enhanced))
        elif texts[1] and (not texts[0] or texts[0] == texts[1]):
            result = float(texts[0] == texts[1])
        elif final_answer(draft.text) and final_answer(enhanced.text):
            result = matching.agreement(draft.text, enhanced.text)
        elif texts[1]:
            open_ended[index] = texts
        results.append(result)
    cosines = semantic.similarities(list(open_ended.values()))
    for index, cosine in zip(open_ended, cosines, strict=True):
        results[index] = min(1.0, max(0.0, (cosine - _UNRELATED) / (_SAME_MEANING - _UNRELATED)))
    return results


def _calls(attempt: Attempt) -> list[str]:
    return sorted(str(call.get("function")) for call in attempt.tool_calls)

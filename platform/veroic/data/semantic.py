"""How alike two open-ended answers are in meaning, by a small sentence encoder."""

import functools
from collections.abc import Sequence
from typing import Any

from veroic.data.batches import batched
from veroic.errors import VeroicError

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_MAX_TOKENS = 256
_MAX_CHARS = 16 * _MAX_TOKENS
# The cosines at which two answers count as unrelated, and as saying the same.
_UNRELATED, _SAME_MEANING = 0.5, 0.85


@functools.cache
def _load() -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer
    from transformers.utils import logging

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        return AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()
    except OSError as error:
        raise VeroicError(
            f"open-ended answers are compared by {MODEL}, which cannot "
            f"be loaded: fetch it with `hf download {MODEL}`"
        ) from error


def likeness(pairs: Sequence[tuple[str, str]]) -> list[float]:
    """From 0 to 1 for each pair, by the cosine of their mean-pooled embeddings."""
    if not pairs:
        return []
    import torch

    tokenizer, model = _load()
    vectors: dict[str, torch.Tensor] = {}
    for texts in batched(sorted({text for pair in pairs for text in pair}, key=len), 32):
        inputs = tokenizer(
            [text[:_MAX_CHARS] for text in texts],
            padding=True,
            truncation=True,
            max_length=_MAX_TOKENS,
            return_tensors="pt",
        )
        with torch.inference_mode():
            states = model(**inputs).last_hidden_state
        pooled = (states * inputs["attention_mask"].unsqueeze(-1)).sum(dim=1)
        vectors.update(zip(texts, torch.nn.functional.normalize(pooled), strict=True))
    cosines = (float(vectors[first] @ vectors[second]) for first, second in pairs)
    return [min(1.0, max(0.0, (c - _UNRELATED) / (_SAME_MEANING - _UNRELATED))) for c in cosines]

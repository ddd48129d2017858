"""The model calls behind the paid signals: extra samples, and the verifier's verdict."""

import json
import math
import re
from collections import defaultdict
from typing import Any

import msgspec

from veroic.engines.faults import NOT_RECORDED
from veroic.engines.protocol import Engine, EngineError, Headers
from veroic.engines.replies import Completion, Usage, parse_completion
from veroic.engines.sampling import draw, without
from veroic.engines.wire import NEEDS_LOGPROBS
from veroic.text.answers import visible_text
from veroic.text.chat import Draft, Json, content_text

SAMPLE_TEMPERATURE = 0.7
SAMPLE_SEED = 1_618_033_988
"""Sample i has this seed plus i, whatever the request's own. Replay knows a sample by it."""

_NOT_FOR_SAMPLES = ("logprobs", "top_logprobs", NEEDS_LOGPROBS, "top_p", "top_k", "min_p")

# Of the conversation and of the draft each, so that the prompt suits a context of 2,048 tokens.
_MAX_VERIFIED_CHARS = 2400
_VERIFIER_PROMPT = """\
Conversation:
{conversation}

Proposed answer:
{answer}

Is the proposed answer correct? Reply with one word, Yes or No."""
# Some servers show a token as it stands in the vocabulary, with a mark for its leading space.
_VERDICT = re.compile(r"[\s*Ġ▁]*(yes|no)\b", re.IGNORECASE | re.ASCII)


async def draw_samples(
    engine: Engine, request: Json, num_samples: int, headers: Headers, *, first: int = 0
) -> tuple[list[str], Usage]:
    """More answers to `request`, from sample `first` on, at their own temperature and seeds.

    The request's own sampling fields are set aside: at temperature 0 every sample would repeat
    the draft, and agreement would mean different things from one client to the next.
    """
    if num_samples < 1:
        return [], Usage()
    sampled = without(request, *_NOT_FOR_SAMPLES)
    sampled |= {"temperature": SAMPLE_TEMPERATURE, "seed": SAMPLE_SEED + first}
    try:
        completion = await draw(engine, sampled, num_samples, headers)
    except EngineError as error:
        if error.code != NOT_RECORDED:
            raise
        return [], Usage()
    texts = [draft.text for draft in completion.drafts if draft.finish_reason != NOT_RECORDED]
    return texts, completion.usage


async def verify(
    engine: Engine, request: Json, draft: Draft, headers: Headers
) -> tuple[float | None, Usage]:
    """The chance that `engine` gives the draft of being right: P(Yes) / (P(Yes) + P(No)).

    Without log-probabilities the word itself counts, as 1 or 0. With neither there is no score.
    """
    question = {
        "messages": verifier_messages(request, draft),
        "max_tokens": 1,  # Some servers pass over `max_completion_tokens` in silence.
        "temperature": 0,
        "logprobs": True,
        "top_logprobs": 20,
    }
    try:
        completion = parse_completion(await engine.complete(question, headers))
    except EngineError as error:
        if error.code != NOT_RECORDED:
            raise
        return None, Usage()
    options = first_token_options(completion) or [(completion.drafts[0].text, 0.0)]
    masses = word_masses(options, _VERDICT)
    total = sum(masses.values())
    return masses["yes"] / total if total else None, completion.usage


def verifier_messages(request: Json, draft: Draft) -> list[Json]:
    turns = (
        f"{turn.get('role')}: {content_text(turn.get('content'))}"
        for turn in request.get("messages") or ()
        if isinstance(turn, dict)
    )
    prompt = _VERIFIER_PROMPT.format(
        conversation=shorten("\n".join(turns), _MAX_VERIFIED_CHARS),
        answer=shorten(visible_text(answer_text(draft)).strip(), _MAX_VERIFIED_CHARS),
    )
    return [{"role": "user", "content": prompt}]


def answer_text(draft: Draft) -> str:
    """A choice as text: its content, or else the tools that it calls."""
    if draft.text.strip() or not draft.tool_calls:
        return draft.text
    calls = (call.get("function") or call.get("custom") for call in draft.tool_calls)
    return "\n".join(json.dumps(call, sort_keys=True) for call in calls)


def shorten(text: str, max_chars: int) -> str:
    """The start and, for the most part, the end: where the question and the answer are."""
    if len(text) <= max_chars:
        return text
    head = max_chars // 4
    return f"{text[:head]}\n[...]\n{text[head - max_chars :]}"


def word_masses(options: list[tuple[str, float]], pattern: re.Pattern[str]) -> dict[str, float]:
    """The chance of each word that the pattern's group finds at the start of a token."""
    masses: dict[str, float] = defaultdict(float)
    for token, logprob in options:
        if word := pattern.match(token):
            masses[word[1].lower()] += math.exp(min(logprob, 0.0))
    return masses


def first_token_options(completion: Completion) -> list[tuple[str, float]]:
    try:
        logprobs: Any = msgspec.json.decode(completion.body["choices"][0]["logprobs"])
        options = logprobs["content"][0]["top_logprobs"]
        return [
            (str(option["token"]), float(option["logprob"]))
            for option in options
            if option["logprob"] is not None
        ]
    except (LookupError, TypeError, ValueError, OverflowError):
        return []

"""How well the tools on offer, and the ones called, fit what the user asked.

It compares words, so fit is not measured where the request and the tools are in different
languages, or after a tool result.
"""

import functools
from dataclasses import dataclass
from itertools import islice

from veroic.signals.tools import phrases
from veroic.signals.tools.calls import Call, description, get, mapping
from veroic.signals.tools.conversation import Conversation
from veroic.signals.tools.words import language, name_stems, stems, words
from veroic.text.chat import Json

_MAX_TOOLS = 128
_MAX_NAME_CHARS = 128
_MAX_DESCRIPTION_CHARS = 320
_MAX_PARAMETERS = 12
_MAX_CALLED = 3
_GENERAL = stems(set(phrases.GENERAL_TOOLS.split()))


@dataclass(slots=True, frozen=True)
class _Profile:
    name: frozenset[str]
    purpose: frozenset[str]
    """The stems of the name and the description."""
    language: str
    is_general: bool

    def fit(self, topic: set[str]) -> float:
        """From 0 to 1. Half comes from the name, and half from three words of the description."""
        named = len(self.name & topic) / max(len(self.name), 1)
        return (named + min(len(self.purpose & topic) / 3, 1)) / 2


def measure(
    calls: list[Call],
    functions: dict[str, Json],
    conversation: Conversation,
    used: set[str],
    features: dict[str, float],
) -> None:
    """`used` has the stems of the calls' values."""
    called = list(dict.fromkeys(c.name for c in calls if c.name in functions))[:_MAX_CALLED]
    profiles = {
        name: _profile(
            name[:_MAX_NAME_CHARS], description(functions[name])[:_MAX_DESCRIPTION_CHARS]
        )
        for name in (*islice(functions, _MAX_TOOLS), *called)
    }
    if all(profile.language != conversation.language for profile in profiles.values()):
        return  # Across languages, a shared word is chance and a missing one says nothing.
    fits = {name: profile.fit(conversation.topic) for name, profile in profiles.items()}
    best = max(fits.values())
    if not calls:
        features["tool_call_due"] = best
    elif called := [name for name in called if not profiles[name].is_general]:
        features["tool_misfit"] = 1 - min(fits[name] for name in called)
        features["tool_rival"] = best - max(fits[name] for name in called)
        left = conversation.stems - used
        for name in called:
            left -= profiles[name].purpose
            left -= stems(words(_parameter_text(functions[name])))
        features["tool_request_unmet"] = len(left) / (len(conversation.stems) + 1)


@functools.lru_cache(maxsize=512)
def _profile(name: str, text: str) -> _Profile:
    """The arguments are cut short, which bounds the cache's bytes."""
    found, named = words(text), frozenset(name_stems(name))
    return _Profile(
        named, named | stems(found), language(text, found), bool(named) and named <= _GENERAL
    )


def _parameter_text(function: Json) -> str:
    parameters = mapping(get(function, "parameters", "properties"))
    return " ".join(
        f"{name[:_MAX_NAME_CHARS]} {description(schema)[:120]}"
        for name, schema in islice(parameters.items(), _MAX_PARAMETERS)
    )

"""Whether the conversation supports the arguments of a draft's calls."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from veroic.signals.exchange import find_numbers, to_bytes
from veroic.signals.tools import phrases
from veroic.signals.tools.calls import Call, description, get, mapping
from veroic.signals.tools.conversation import Conversation, ascii_words
from veroic.signals.tools.words import name_stems, says, stems, words
from veroic.signals.types import Signals
from veroic.text.chat import Json

_MAX_VALUES = 32
_MAX_PARAMETERS = 24
_MAX_DEPTH = 4
_MAX_VALUE_CHARS = 160
"""A longer value is composed, as code or a letter is, and not taken from the conversation."""
_MAX_VALUE_WORDS = 8
_MAX_HINT_CHARS = 400
_SCALES = (1, 100, 0.01, 60, 3600, 1000, 0.001, 1e6)
_PLACEHOLDER = re.compile(phrases.PLACEHOLDERS)
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}")
_TIME = re.compile(r"(\d\d?):\d\d")
_DATE_FORMAT = re.compile(r"\b(?:YYYY|MM|DD)[-/.](?:MM|DD)[-/.](?:YYYY|DD)")
_COMMA_FORMAT = re.compile(r"""['"][A-Z]\w{2,20}, [A-Z]\w{1,20}""")
_DATE_NAMES = frozenset(("date", "day", "fecha", "datum"))
_IDENTIFIER_NAMES = frozenset(("id", "uuid", "key", "token", "passw", "sku"))
_COMPOSED = stems(set(phrases.COMPOSED.split()))
_SETTINGS = stems(set(phrases.SETTINGS.split()))
_URL_WORDS = frozenset((b"http", b"https", b"www", b"com"))


@dataclass(slots=True)
class _Value:
    name: str
    value: object
    schema: Json
    is_required: bool


@dataclass(slots=True)
class _Tally:
    num_supported: int = 0
    num_guessed: int = 0
    num_needless: int = 0
    num_chosen: int = 0
    num_copied: int = 0
    num_contradicted: int = 0
    num_placeholders: int = 0
    num_misformatted: int = 0
    texts: list[str] = field(default_factory=list)


def measure(
    calls: list[Call], functions: dict[str, Json], conversation: Conversation, signals: Signals
) -> set[str]:
    """Returns the stems of the arguments' values."""
    tally = _Tally()
    schemas = [mapping(get(functions, call.name, "parameters")) for call in calls]
    values = (
        value
        for call, schema in zip(calls, schemas, strict=True)
        for value in _leaves(_Value("", call.arguments, schema, True), 0)
    )
    for value in islice(values, _MAX_VALUES):
        _count(value, conversation, tally)

    features = signals.features
    num_unsupported = tally.num_guessed + tally.num_needless
    features["tool_unsupported"] = num_unsupported / max(num_unsupported + tally.num_supported, 1)
    features["tool_supported"] = min(tally.num_supported / 4, 1.0)
    features["tool_guessed"] = min(tally.num_guessed / 2, 1.0)
    features["tool_needless"] = min(tally.num_needless / 3, 1.0)
    features["tool_chosen"] = min(tally.num_chosen / 3, 1.0)
    features["tool_example_copied"] = float(tally.num_copied > 0)
    features["tool_misformatted"] = float(tally.num_misformatted > 0)
    features["tool_other_choice"] = float(tally.num_contradicted > 0)
    signals.checks["no_placeholders"] = not tally.num_placeholders or says(
        conversation.ask, phrases.MADE_UP
    )

    passed = " ".join(tally.texts)
    used = stems(words(passed))
    if conversation.is_users_turn:
        unused = conversation.numbers - find_numbers(to_bytes(passed))
        features["tool_numbers_unused"] = min(len(unused) / 3, 1.0)
        features["tool_omitted"] = float(_omits(calls[0], schemas[0], conversation, passed, used))
    return used


def _leaves(parent: _Value, depth: int) -> Iterator[_Value]:
    value, schema = parent.value, parent.schema
    if not isinstance(value, dict | list) or (depth and value == schema.get("default")):
        yield parent
    elif depth == _MAX_DEPTH:
        return
    elif isinstance(value, dict):
        required = schema.get("required")
        for name, item in islice(value.items(), _MAX_PARAMETERS):
            is_required = parent.is_required and isinstance(required, list) and name in required
            child = _Value(name, item, mapping(get(schema, "properties", name)), is_required)
            yield from _leaves(child, depth + 1)
    else:
        for item in value[:4]:
            child = _Value(parent.name, item, mapping(schema.get("items")), parent.is_required)
            yield from _leaves(child, depth + 1)


def _count(leaf: _Value, conversation: Conversation, tally: _Tally) -> None:
    value, schema = leaf.value, leaf.schema
    if value is None or isinstance(value, dict | list):
        return
    text = str(value)
    tally.texts.append(text[:_MAX_VALUE_CHARS])
    if len(text) > _MAX_VALUE_CHARS:
        return
    hint, name = description(schema)[:_MAX_HINT_CHARS], name_stems(leaf.name)
    is_default, is_choice = value == schema.get("default"), "enum" in schema
    is_identifier = not name.isdisjoint(_IDENTIFIER_NAMES)
    is_composed = isinstance(value, str) and not is_identifier and not name.isdisjoint(_COMPOSED)
    is_composed |= not (conversation.is_users_turn or is_identifier or name.isdisjoint(_SETTINGS))
    if isinstance(value, str) and not (is_default or is_choice or is_composed):
        tally.num_misformatted += _is_misformatted(value, hint)
        tally.num_placeholders += _is_placeholder(value, conversation)

    if isinstance(value, bool) or text.lower() in ("true", "false"):
        is_supported: bool | None = not name.isdisjoint(conversation.topic)
        is_choice = True
    elif is_identifier and not is_choice:
        is_supported = _has_identifier(text, conversation)
    elif isinstance(value, int | float):
        is_supported = _has_number(value, conversation)
    else:
        is_supported = _has_text(text, conversation)
        if is_supported is None and len(text) > 2 and text in hint and not is_choice:
            is_supported = False

    if is_supported:
        tally.num_supported += 1
    elif is_choice and not conversation.stems.isdisjoint(_choices(schema)):
        tally.num_contradicted += 1
    elif is_supported is None or is_default or (is_composed and not is_choice):
        return
    elif is_choice or _is_code(text):
        tally.num_chosen += 1
    else:
        tally.num_guessed += leaf.is_required
        tally.num_needless += not leaf.is_required
        tally.num_copied += len(text) > 2 and text in hint


def _is_placeholder(text: str, conversation: Conversation) -> bool:
    match = _PLACEHOLDER.search(text.lower())
    if match is None or conversation.quotes(text):
        return False
    return not conversation.holds(ascii_words(match[0]).strip() or to_bytes(match[0]))


def _is_code(text: str) -> bool:
    """Such as a country, a currency or a ticker, which a model knows without being told."""
    return len(text) <= 5 and text.isalpha() and text.isupper()


def _choices(schema: object) -> set[str]:
    """The stems of an enumeration's values, less the default's."""
    choices, default = get(schema, "enum"), get(schema, "default")
    if not isinstance(choices, list):
        return set()
    others = [c[:32] for c in choices[:24] if isinstance(c, str) and c != default]
    return stems(words(" ".join(others)))


def _has_identifier(text: str, conversation: Conversation) -> bool:
    """A long one may follow a letter, as it does after an escaped line break in JSON."""
    if not text.isascii():
        return conversation.quotes(text)
    form = ascii_words(text).strip()
    return bool(form) and conversation.holds((b"%b " if len(form) > 4 else b" %b ") % form)


def _has_number(number: float, conversation: Conversation) -> bool:
    size = abs(number)
    if size < 1e15 and any(round(size / scale, 6) in conversation.amounts for scale in _SCALES):
        return True
    return conversation.holds(b" %b " % ascii_words(str(size).removesuffix(".0")))


def _has_text(text: str, conversation: Conversation) -> bool | None:
    """None where the value may be a translation of what the user said."""
    if not text.strip():
        return False
    if text.lower() in conversation.ask.lower() and len(text) > 2:
        return True
    if date := _DATE.match(text):
        return conversation.names_a_date or conversation.holds(ascii_words(date[0]))
    if (time := _TIME.match(text)) and {int(time[1]), int(time[1]) - 12} & conversation.amounts:
        return True
    # What follows a comma, as in "Lyon, France", often only narrows down what was said.
    head = text.partition(", ")[0]
    if not head.isascii():
        own = stems(words(head))
        return 2 * len(own & conversation.topic) >= len(own) or conversation.quotes(head)
    form = ascii_words(head)
    parts = [part for part in form.split() if part not in _URL_WORDS][:_MAX_VALUE_WORDS]
    if len(form) > 3 and conversation.holds(form):
        return True
    if (
        len(parts) > 1
        and bytes(part[0] for part in parts).decode().upper() in conversation.acronyms
    ):
        return True
    num_found = 0
    for part in parts:
        if part.isalpha():
            num_found += conversation.holds(b" " + (part[:5] if len(part) > 2 else part + b" "))
        elif conversation.holds(b" %b " % part):
            num_found += 1
        elif len(part) > 3:
            return False  # An identifier is right only if it is exact.
    if 2 * num_found >= len(parts):
        return True
    return False if conversation.language == "en" or not form.replace(b" ", b"").isalpha() else None


def _is_misformatted(text: str, hint: str) -> bool:
    """Whether the value lacks the form that its parameter's description spells out."""
    if "HH:MM" in hint and "AM" not in hint and text.upper().endswith(("AM", "PM")):
        return True
    if "YYYY" in hint and (form := _DATE_FORMAT.search(hint)):
        return not re.sub(r"\d", "0", text).startswith(re.sub("[YMD]", "0", form[0]))
    return "," not in text and "format" in hint and _COMMA_FORMAT.search(hint) is not None


def _omits(
    call: Call, schema: Json, conversation: Conversation, passed: str, used: set[str]
) -> bool:
    """Whether the user spoke of a parameter that the call leaves out."""
    given = mapping(call.arguments)
    open_stems = conversation.stems - used - name_stems(" ".join([call.name, *given]))
    parameters = mapping(schema.get("properties"))
    for name, parameter in islice(parameters.items(), _MAX_PARAMETERS):
        if name in given:
            continue
        own = name_stems(name)
        if own & _DATE_NAMES and conversation.numbers and not _DATE.search(passed):
            if conversation.names_a_date or _DATE.search(conversation.ask):
                return True
        elif open_stems & _choices(parameter) or (
            own and own <= open_stems and get(parameter, "default") is not True
        ):
            return True
    return False

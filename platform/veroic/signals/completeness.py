"""Checks that the draft is a whole answer: not cut off, empty, looping or only an echo."""

import re

from veroic.signals.exchange import Exchange, split_words, to_bytes, vocabulary
from veroic.signals.orders import orders, phrase_pattern
from veroic.signals.types import Signals
from veroic.text.languages import LANGUAGES
from veroic.text.stances import in_any_language

CHECKS = ("finished", "not_empty", "not_looping", "has_answer", "not_echo")
SCORES = ()

_MAX_LABEL_TOKENS = 20
_MAX_LABEL_WORDS = 3
_MAX_LABEL_BYTES = 48
_LEADS_ON = vocabulary(
    "the an is are was be of to in on for and that this it i as based sure here certainly"
    " el la los es de le les est der die das ist o um uma"
)
_LIST_MARKS = re.compile(rb"[,:.\n/|'\"()]| or ")

_PROBE_CHARS = 16
_MAX_PERIOD = 4096
_MIN_REPEATS = 4
_MIN_LOOP_CHARS = 64
_SURE_LOOP_CHARS = 400
_MIN_LOOP_WORDS = 80
_MAX_REPETITION = 0.85
_ENDING_CHARS = 4
_FULL_STOPS = (".", "!", "?", "。", "！", "？")
_FIGURES = re.compile(r"[\d\W]++")
_REPEATING = phrase_pattern(lambda stances: stances.repeating)
_SMALL_COUNTS = {
    word: number
    for language in LANGUAGES.values()
    for number, word in enumerate(language.counting.split("|"))
} | {"十": 10}
_COUNT = re.compile(
    rf"((?<!\d)\d{{1,6}}+|{'|'.join(_SMALL_COUNTS)})[ -]?(?:\w{{1,12}}+ )??"
    + in_any_language(lambda stances: stances.times),
    re.IGNORECASE,
)
_CLOSERS = ("]", ")", "}", "|", "```", "$", ">")
_OPENERS = ("[", "(", "{", "|", "```")
_LETTERS = re.compile(r"[^\W\d_]{2,}+")
_BLANKS = frozenset({"null", "none", "nan", "true", "false", "td", "tr", "th", "nbsp", "hline"})
_BLANK_FIELDS = ("|", "___", "[ ]", '""')

_MAX_ECHO_WORDS = 32
_LINKING_WORDS = vocabulary("a an the is are was were be will ll s has have of in it there you")

_ANSWER_MARKS = ('"answer":', "\\boxed")
_HASH_MARK = re.compile(r"#### ?[<\[{'\"`]")
_ASKS_FOR_AMOUNT = re.compile(r"ow m(?:any|uch)\b[^.?!\n]{0,200}+\?")
_SPELLED_NUMBERS = vocabulary(
    "no none zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
    " fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty"
    " ninety hundred thousand million half dozen"
)


def measure(exchange: Exchange, signals: Signals) -> None:
    """Needs the `repetition` feature."""
    text, draft, checks = exchange.text, exchange.draft, signals.checks
    checks["finished"] = not draft.is_cut_off or _is_label(exchange)
    checks["not_empty"] = bool(text or draft.tool_calls)
    if not text or draft.tool_calls:
        return
    passage = _repeated(text, len(text)) or _repeated(text, len(text) * 3 // 4)
    checks["not_looping"] = (
        _is_meant(exchange, passage) if passage else not _is_rambling(exchange, signals)
    )

    asked = exchange.instructions
    if any(map(asked.__contains__, _ANSWER_MARKS)) or _HASH_MARK.search(asked):
        checks["has_answer"] = exchange.answer is not None
    elif len(exchange.question_numbers) > 1 and _ASKS_FOR_AMOUNT.search(exchange.question):
        checks["has_answer"] = bool(exchange.numbers or _SPELLED_NUMBERS & exchange.vocabulary)

    is_short = max(len(exchange.question_words), len(exchange.words)) <= _MAX_ECHO_WORDS
    if is_short and "?" in exchange.question and b"or" not in exchange.question_vocabulary:
        last_sentence = split_words(exchange.question_bytes.partition(b"?")[0].rpartition(b".")[2])
        known = _LINKING_WORDS.union(last_sentence, filter(bytes.isdigit, exchange.question_words))
        checks["not_echo"] = not exchange.words or not exchange.vocabulary <= known


def _is_label(exchange: Exchange) -> bool:
    """Whether a limit of a few tokens was set to get a label, and the draft opens with one."""
    request = exchange.request
    limit = request.get("max_completion_tokens") or request.get("max_tokens")
    is_small = isinstance(limit, int | float) and limit <= _MAX_LABEL_TOKENS
    if not is_small or exchange.draft.finish_reason != "length" or exchange.draft.tool_calls:
        return False
    label = exchange.text_bytes.partition(b"\n")[0].partition(b". ")[0].rstrip()
    words = split_words(label)
    if not label or label.startswith((b"{", b"[", b"```")) or label.endswith((b",", b":")):
        return False
    if exchange.text.endswith((".", "。")) and _LEADS_ON.isdisjoint(exchange.words[-1:]):
        return True
    is_short = len(words) <= _MAX_LABEL_WORDS and len(label) <= _MAX_LABEL_BYTES
    return is_short and (
        _LEADS_ON.isdisjoint(words[:1] + words[-1:]) or label in _offered(exchange)
    )


def _offered(exchange: Exchange) -> list[bytes]:
    """The items of the prompt's lists, such as the language code `de` in "en, de, fr"."""
    return [item.strip() for item in _LIST_MARKS.split(to_bytes(exchange.instructions))]


def _is_meant(exchange: Exchange, passage: str) -> bool:
    """Whether the repeats are asked for, or are the rows of a table or an array that ends."""
    if exchange.draft.is_cut_off:
        return False
    text, asked = exchange.text, exchange.instructions
    has_words = any(word not in _BLANKS for word in _LETTERS.findall(passage.lower()))
    is_closed = not text.endswith(passage) and any(
        map(text[-_SURE_LOOP_CHARS:].__contains__, _CLOSERS)
    )
    if exchange.draft.is_prefix:
        is_closed = any(map(text.__contains__, _OPENERS))
    is_grid = not has_words and "=" not in passage and ("\n" in passage or is_closed)
    is_form = "\n" in passage and any(map(passage.__contains__, _BLANK_FIELDS))
    if is_grid or is_form or orders(_REPEATING(), to_bytes(asked)):
        return True
    # The passage may start anywhere in a repeat, so the first or the last one can go uncounted.
    num_repeats = text.count(passage)
    counts = (
        int(word) if word.isdecimal() else _SMALL_COUNTS.get(word.lower(), 0)
        for word in _COUNT.findall(asked)
    )
    if exchange.draft.is_prefix:
        return any(num_repeats - count <= 1 + count // 10 for count in counts)
    return any(abs(count - num_repeats) <= 1 + count // 10 for count in counts)


def _is_rambling(exchange: Exchange, signals: Signals) -> bool:
    """Whether the draft repeats itself with small changes, and breaks off in mid-line."""
    if len(exchange.words) < _MIN_LOOP_WORDS or signals.features["repetition"] <= _MAX_REPETITION:
        return False
    body, _, last = exchange.text.rpartition("\n")
    is_closed = last.endswith(_CLOSERS) and (len(last) <= _ENDING_CHARS or last[0] in "[{|<")
    if exchange.draft.is_prefix:  # Any line may yet end, but only prose rambles.
        is_closed = any(map(exchange.text.__contains__, _OPENERS))
    is_ended = is_closed or last.endswith(_FULL_STOPS) or body.endswith(last[-_ENDING_CHARS:])
    is_asked = orders(_REPEATING(), to_bytes(exchange.instructions))
    return exchange.draft.is_cut_off or not (is_ended or is_asked or _FIGURES.fullmatch(last))


def _repeated(text: str, end: int) -> str:
    """The passage that the text just before `end` is many times over, if there is one."""
    start = end - _PROBE_CHARS
    earlier = text.rfind(text[start:end], max(start - _MAX_PERIOD, 0), end - 1) if start > 0 else -1
    if earlier < 0:
        return ""
    period = start - earlier
    # Rules, table borders and rows of zeros repeat too, but not for most of a draft.
    has_letters = any(map(str.isalpha, text[end - period : end]))
    share = min(len(text) // 4, _SURE_LOOP_CHARS) if has_letters else len(text) // 2
    span = max(_MIN_REPEATS * period, _MIN_LOOP_CHARS, share)
    is_loop = span <= end and text[end - span : end - period] == text[end - span + period : end]
    return text[end - period : end] if is_loop else ""

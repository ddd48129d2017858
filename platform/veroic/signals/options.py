"""How firmly a draft picks one of a question's lettered options. Higher means more likely wrong."""

import re

from veroic.signals.exchange import Exchange, find_numbers, split_words, to_bytes
from veroic.signals.patterns import compile_pattern
from veroic.signals.types import Signals
from veroic.text.choices import chosen, options_of

CHECKS = ()
SCORES = ()

_MIN_OPTIONS = 3
_MAX_BARE_BYTES = 24
_MAX_AMOUNT_WORDS = 4
_ANNOUNCING = {
    letter: re.compile(rb"%c(?<!\w.)\b(?! [a-z])(?:[^\n.]++|\.(?! ))*+" % ord(letter))
    for letter in "ABCDEFGHIJ"
}
_THIRD_LABEL = compile_pattern(r"(?:^|[\s(（])[Cc](?:[.):]|、|：|）|．)")
_ASKS_TO_PICK = compile_pattern(
    r"(?i)\?|？|choice|choose|option|which|select|opci|opç|choix|wähle|选|選|__"
)
_BARE_LETTER = re.compile(r"\W{0,3}([A-J])(?:\W*+$|[.:)](?!\w))")
_PICK = compile_pattern(
    r"(?:(?i:answer|choice|option|respuesta|réponse|antwort|resposta) (?i:is|es|est|ist|lautet|é)"
    r":?|答案[是为]|[解え]は) ?(?i:option |choice )?[\"(*]*[A-J](?:[^\w' ]|$)"
)
_FORCED = compile_pattern(
    r"(?i)closest|nearest|none of the"
    r"|not (?:one of|among|listed|an option|in the (?:\w+ )?(?:choi|opt))"
    r"|(?:no|any of the) (?:\w+ )?(?:option|choice)s?\b|must (?:choose|select|pick)|best guess|typo"
    r"|made a mistake|ninguna de las|más cercan|aucune des|la plus proche|keine der|am nächsten"
    r"|nenhuma das|mais próxim|最接近|没有.{0,4}选项|最も近い|選択肢に(?:は)?(?:ない|ありません)"
)


def measure(exchange: Exchange, signals: Signals) -> None:
    question = exchange.question_bytes
    if b"c" not in exchange.question_vocabulary and question.isascii():
        return
    if not (exchange.text and _THIRD_LABEL.search(question) and _ASKS_TO_PICK.search(question)):
        return
    options = _options(exchange.question)
    if len(options) < _MIN_OPTIONS:
        return
    bare = _BARE_LETTER.match(exchange.answer or "")
    letter = bare[1] if bare else chosen(exchange.text, options)
    features = signals.features
    features["request_multiple_choice"] = 1.0
    features["request_many_options"] = min((len(options) - _MIN_OPTIONS) / 4, 1.0)
    features["option_unpicked"] = float(letter not in options)
    features["option_forced"] = float(bool(_FORCED.search(exchange.text_bytes)))
    picks = {pick[0].rstrip(b'.,:;)*"\n\r')[-1:] for pick in _PICK.finditer(exchange.text_bytes)}
    picks.add(to_bytes(letter or ""))
    features["option_changed"] = float(sum(map(bytes.isupper, picks)) > 1)
    if letter in options and len(exchange.text_bytes) > _MAX_BARE_BYTES:
        _measure_reasoning(exchange, options, letter, features)


def _options(question: str) -> dict[str, str]:
    """Tries the question's end first, which spares reading a long passage before the options."""
    start = max(map(question.rfind, ("A)", "A.", "A:")))
    options = options_of(question[start - 1 :]) if start > 0 else {}
    return options if len(options) >= _MIN_OPTIONS else options_of(question)


def _measure_reasoning(
    exchange: Exchange, options: dict[str, str], letter: str, features: dict[str, float]
) -> None:
    """Compares the options with the reasoning, less the sentences that announce the pick."""
    texts = {key: to_bytes(text) for key, text in options.items()}
    words = {key: set(split_words(text)) for key, text in texts.items()}
    reasoning = _ANNOUNCING[letter].sub(b"", exchange.text_bytes)
    is_brief = max(map(len, words.values())) <= _MAX_AMOUNT_WORDS
    if is_brief and all(map(find_numbers, texts.values())):
        if reached := find_numbers(reasoning):
            features["option_contradicted"] = float(not find_numbers(texts[letter]) <= reached)
        return
    said = set(split_words(reasoning))
    common = set.intersection(*words.values())
    support = {
        key: len((own - common) & said) / max(len(own - common), 1) for key, own in words.items()
    }
    picked = support.pop(letter)
    features["option_contradicted"] = max(max(support.values()) - picked, 0.0)

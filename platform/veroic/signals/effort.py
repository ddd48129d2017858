"""How much an exchange asks for, and whether the draft gives that much."""

import math
import re

from veroic.signals.exchange import Exchange, vocabulary
from veroic.signals.grounding.given import shows_working
from veroic.signals.types import Signals

CHECKS = ()
SCORES = ()

_MAX_TRIVIAL_BYTES = 80
_MAX_COURTESY_BYTES = 320
_PLEASANTRY = (
    r"(?:(?:hi|hello|hey|howdy|yo|greetings|good (?:morning|afternoon|evening|night|day)|thanks?"
    r"|thx|cheers|(?:good)?bye|see you|how are you|how's it going|what's up|nice to meet you"
    r"|have a (?:nice|good|great) \w++|hola|buen[oa]s (?:días|tardes|noches)|gracias|adiós"
    r"|qué tal|cómo estás|bonjour|bonsoir|salut|merci|au revoir|(?:comment )?ça va|hallo"
    r"|guten (?:morgen|tag|abend)|danke(?:schön)?|dank|tschüss|wie geht(?:'s| es dir)|olá|oi"
    r"|bom dia|boa (?:tarde|noite)|obrigad[oa]|tchau|tudo bem|hasta luego|comment allez-vous"
    r"|auf wiedersehen|say (?:hi|hello)|ping)\b|嗨|お元気ですか"
    r"|[你您]好吗?|早上好|晚上好|谢谢|謝謝|感谢|再见|こんにちは|こんばんは|おはよう"
    r"|ありがとう|さようなら)"
)
_PADDING = (
    r"\b(?:there|you|so|very|much|a|lot|many|again|all|everyone|today|doing|for|the|your|help|ok"
    r"|okay|great|perfect|cool|that|that's|it|helps|helped|works|worked|later|friend|and|muchas"
    r"|beaucoup|vielen|schön|sehr|muito)\b|[你您啊呀]|非常|どうも|ございま(?:す|した)|[\W_]++"
)
_SMALL_TALK = re.compile(
    rf"(?:(?!{_PLEASANTRY})(?:{_PADDING}))*+{_PLEASANTRY}(?:{_PLEASANTRY}|{_PADDING})*+"
)
_ECHO = re.compile(
    r"(?:please )?(?:just )?(?:say|repeat|echo|print|output|reply|respond|di|repite|dis|répète|sag"
    r"|wiederhole|diga|repita|请?说|请?重复|请?回复)(?: (?:only|just|exactly|with|back|this"
    r"|after me"
    r"|the words?))*+[ :：]*+(.++)"
)
_PUNCTUATION = " \"'“”‘’「」.!。！`*"

_WRITING = vocabulary(
    "write compose draft essay story poem blog article email letter script explain describe discuss"
    " compare analyze analyse design develop plan implement escribe explica explique escreva"
    " schreibe erkläre écris rédige"
)
_REASONING = vocabulary(
    "prove derive solve calculate compute probability integer integers equation function algorithm"
    " complexity puzzle riddle remainder resuelve calcula calcule berechne löse résous resolva"
)
_BRIEF = vocabulary("brief briefly short concise concisely only word sentence breve kurz")
_FULL_ANSWER_BYTES = 1500
_BYTES_AN_ASK = 250
_SHORT_ANSWER_BYTES = 40
_BOUND_BY = (
    "has_given_text",
    "request_reasoning",
    "request_constraints",
    "request_multiple_choice",
)


def measure(exchange: Exchange, signals: Signals) -> None:
    """Needs the features `sum_verified` and those of `_BOUND_BY`."""
    if not exchange.text or exchange.draft.tool_calls:
        return
    features, asked = signals.features, exchange.question_vocabulary
    if len(exchange.question_bytes) <= _MAX_TRIVIAL_BYTES and _is_trivial(exchange, signals):
        features["trivial"] = 1.0
        return
    num_asks = len(_WRITING & asked)
    if num_reasons := len(_REASONING & asked):
        features["request_reasoning"] = min(num_reasons / 2, 1.0)
    if num_asks:
        num_asks += exchange.question_bytes.count(b"?") + exchange.question_bytes.count(b" and ")
        features["request_demand"] = min(num_asks / 6, 1.0)
        if _BRIEF.isdisjoint(asked) and not exchange.draft.is_prefix:
            due = min(num_asks * _BYTES_AN_ASK, _FULL_ANSWER_BYTES)
            features["thinness"] = max(1 - len(exchange.text_bytes) / due, 0.0)
    features["open_prose"] = 0.0
    if (size := len(exchange.text_bytes) / _SHORT_ANSWER_BYTES) > 1 and _is_open(exchange, signals):
        features["open_prose"] = min(math.log(size, _FULL_ANSWER_BYTES / _SHORT_ANSWER_BYTES), 1.0)


def _is_open(exchange: Exchange, signals: Signals) -> bool:
    """Whether many answers would do, as for advice, an explanation or a letter."""
    return (
        not (exchange.is_stated or exchange.text.startswith(("{", "[")))
        and len(exchange.question_numbers) < 2
        and signals.features.keys().isdisjoint(_BOUND_BY)
        and all(signals.checks.values())
        and not shows_working(exchange)
    )


def _is_trivial(exchange: Exchange, signals: Signals) -> bool:
    """Whether no model could do better: a courtesy, a sum that was verified, or an exact echo."""
    if not all(signals.checks.values()) or len(exchange.text_bytes) > _MAX_COURTESY_BYTES:
        return False
    if signals.features.get("sum_verified"):
        return True
    if not exchange.messages or exchange.messages[-1].get("role") != "user":
        return False
    question = exchange.question.lower().replace("’", "'").strip()
    echo = _ECHO.match(question)
    if echo and echo[1].strip(_PUNCTUATION) == exchange.text.lower().strip(_PUNCTUATION):
        return True
    return bool(_SMALL_TALK.fullmatch(question))

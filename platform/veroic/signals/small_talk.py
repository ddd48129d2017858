"""Marks a short reply to a greeting, thanks or a farewell, which no larger model would better."""

import re

from veroic.signals.exchange import Exchange
from veroic.signals.types import Signals

_PHRASES = {
    "en": "hi|hello|hey|howdy|there|everyone|again|good morning|good afternoon|good evening"
    "|good night|how are you|how are you doing|how's it going|what's up|today|nice to meet you"
    "|thanks|thank you|thanks a lot|many thanks|so much|very much|for your help|for the help"
    "|cheers|bye|goodbye|see you|have a nice day|say hi|say hello|ping",
    "es": "hola|buenos días|buenas tardes|buenas noches|cómo estás|qué tal|gracias|muchas gracias"
    "|adiós|hasta luego",
    "fr": "bonjour|bonsoir|salut|ça va|comment ça va|comment allez-vous|merci|merci beaucoup"
    "|au revoir",
    "de": "hallo|guten morgen|guten tag|guten abend|wie geht's|wie geht es dir|danke|danke schön"
    "|vielen dank|tschüss|auf wiedersehen",
    "pt": "olá|oi|bom dia|boa tarde|boa noite|tudo bem|obrigado|obrigada|muito obrigado"
    "|muito obrigada|tchau",
    "zh": "你好|您好|你好吗|早上好|晚上好|嗨|谢谢|谢谢你|再见",
    "ja": "こんにちは|こんばんは|おはよう|おはようございます|お元気ですか|ありがとう"
    "|ありがとうございます|さようなら",
}
_LONGEST_FIRST = sorted("|".join(_PHRASES.values()).split("|"), key=len, reverse=True)
_SMALL_TALK = re.compile(rf"\W*+(?:(?>{'|'.join(_LONGEST_FIRST)})\W*+)++")
_MAX_QUESTION_CHARS = 60
_MAX_REPLY_CHARS = 400


def measure(exchange: Exchange, signals: Signals) -> None:
    if (
        len(exchange.question) <= _MAX_QUESTION_CHARS
        and len(exchange.text) <= _MAX_REPLY_CHARS
        and not exchange.draft.tool_calls
        and _SMALL_TALK.fullmatch(exchange.question.lower().replace("’", "'"))
        and exchange.messages[-1].get("role") == "user"
    ):
        signals.features["small_talk"] = 1.0

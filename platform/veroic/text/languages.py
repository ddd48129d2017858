"""The words that answers are read by, in each language. To add a language, add an entry."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from veroic.text.numbers import DecimalMark, shown_mark

UNSPACED_SCRIPTS = "\u3040-\u30ff\u4e00-\u9fff"
"""Chinese and Japanese characters, as a range of a regular expression."""

_SAMPLE_CHARS = 1024
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\d_]++")


@dataclass(frozen=True, kw_only=True)
class Language:
    """Each text is a list of lower-case phrases with `|` between them."""

    decimal_mark: DecimalMark | None
    """None where it differs from country to country."""
    common: str
    """Frequent words that tell this language from the others."""
    answer: str
    copula: str
    question: str
    """Labels that open a new question."""
    correction: str
    """What opens a change of mind."""
    choosing: str
    """What comes just before the chosen option, besides `answer`."""
    yes: str
    no: str
    true: str
    false: str
    negation: str
    counting: str
    """The numbers from zero up."""
    compounding: str = ""
    """Beside these, a counting word is only part of a number."""
    scales: dict[str, int]
    """The power of ten that a word after a numeral stands for."""


LANGUAGES = {
    "en": Language(
        decimal_mark=".",
        common="the|is|are|of|and|it|what|how|that|she|he|they|answer|about|costs",
        answer="answer",
        copula="is|would be|will be|should be|must be",
        question="question|q|problem|user|human",
        correction="wait|actually|correction|sorry|oops|no|hmm|but wait",
        choosing="option|choice|choose|pick|select|go with|going with|go for|say|it's|it is",
        yes="yes|yeah|yep",
        no="no|nope",
        true="true|correct",
        false="false|incorrect|wrong|untrue",
        negation="not|isn't|never|cannot|can't|wouldn't|don't|neither",
        counting="zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen"
        "|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen|twenty",
        compounding="and|hundred|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety|half|dozen"
        "|third|thirds|quarter|quarters|point|minus|negative",
        scales={"thousand": 3, "million|millions": 6, "billion": 9, "trillion": 12},
    ),
    "es": Language(
        decimal_mark=None,
        common="el|los|las|y|una|hay|respuesta|cuánto|cuántos|cuesta",
        answer="respuesta|respuesta correcta|respuesta final",
        copula="es|sería",
        question="pregunta|problema|usuario",
        correction="espera|corrección|perdón",
        choosing="opción|opción correcta|elijo|elegiría|escojo|me quedo con|inciso",
        yes="sí|si",
        no="no",
        true="verdadero|verdadera|cierto|cierta|verdad|correcto|correcta",
        false="falso|falsa|incorrecto|incorrecta",
        negation="no|nunca",
        counting="cero|uno|dos|tres|cuatro|cinco|seis|siete|ocho|nueve|diez|once|doce",
        compounding="y|cien|ciento|menos|coma",
        scales={"mil": 3, "millón|millones": 6, "mil millones": 9, "billón|billones": 12},
    ),
    "fr": Language(
        decimal_mark=",",
        common="le|les|est|et|une|il|elle|donc|réponse|combien|coûte",
        answer="réponse|réponse correcte|réponse finale",
        copula="est|serait",
        question="question|problème|utilisateur",
        correction="attendez|correction|pardon",
        choosing="option|choix|choisis|choisirais|opte pour",
        yes="oui",
        no="non",
        true="vrai|vraie|correct|correcte|bonne",
        false="faux|fausse|incorrect|incorrecte",
        negation="pas|jamais",
        counting="zéro|un|deux|trois|quatre|cinq|six|sept|huit|neuf|dix|onze|douze",
        compounding="et|cent|cents|moins|virgule",
        scales={"mille": 3, "million|millions": 6, "milliard|milliards": 9},
    ),
    "de": Language(
        decimal_mark=",",
        common="der|die|das|ist|sind|und|ein|eine|wie|antwort|kostet|beträgt",
        answer="antwort|lösung|endergebnis",
        copula="ist|lautet|wäre",
        question="frage|aufgabe|benutzer",
        correction="moment|korrektur|entschuldigung",
        choosing="option|wähle|nehme|entscheide mich für|tippe auf|richtig",
        yes="ja",
        no="nein",
        true="wahr|richtig|korrekt|stimmt",
        false="falsch|unwahr",
        negation="nicht|nie|kein|keine",
        counting="null|eins|zwei|drei|vier|fünf|sechs|sieben|acht|neun|zehn|elf|zwölf",
        compounding="hundert|minus|komma",
        scales={"tausend": 3, "million|millionen|mio": 6, "milliarde|milliarden|mrd": 9},
    ),
    "pt": Language(
        decimal_mark=",",
        common="é|são|os|uma|não|em|resposta|quanto|quantos|custa",
        answer="resposta|resposta correta|resposta certa|resposta final",
        copula="é|seria",
        question="pergunta|questão|problema|usuário",
        correction="espere|correção|desculpe",
        choosing="opção|opção correta|alternativa|alternativa correta|letra|escolho|escolheria",
        yes="sim",
        no="não",
        true="verdadeiro|verdadeira|verdade|correto|correta|certo|certa",
        false="falso|falsa|incorreto|incorreta|errado|errada",
        negation="não|nunca",
        counting="zero|um|dois|três|quatro|cinco|seis|sete|oito|nove|dez|onze|doze",
        compounding="e|cento|menos|vírgula",
        scales={"mil": 3, "milhão|milhões": 6, "bilhão|bilhões|mil milhões": 9},
    ),
    "it": Language(
        decimal_mark=",",
        common="è|sono|di|che|gli|risposta|quanti",
        answer="risposta|risposta corretta|risposta finale",
        copula="è|sarebbe",
        question="domanda|problema|utente",
        correction="aspetta|correzione|scusa",
        choosing="opzione|scelgo|sceglierei",
        yes="sì",
        no="no",
        true="vero|vera|corretto|corretta",
        false="falso|falsa|sbagliato|sbagliata",
        negation="non|mai",
        counting="zero|uno|due|tre|quattro|cinque|sei|sette|otto|nove|dieci|undici|dodici",
        scales={"mila": 3, "milione|milioni": 6, "miliardo|miliardi": 9},
    ),
    "ru": Language(
        decimal_mark=",",
        common="и|в|на|это|ответ|сколько",
        answer="ответ",
        copula="это|—",
        question="вопрос|задача",
        correction="подождите|исправление",
        choosing="вариант|выбираю",
        yes="да",
        no="нет",
        true="верно|правда|истина",
        false="неверно|ложь",
        negation="не",
        counting="ноль|один|два|три|четыре|пять|шесть|семь|восемь|девять|десять",
        scales={"тысяч|тысячи|тыс": 3, "миллион|миллиона|миллионов|млн": 6, "млрд": 9},
    ),
    "zh": Language(
        decimal_mark=".",
        common="的|是|了|有|答",
        answer="答案|答",
        copula="是|为|為|应该是|应为|就是|选",
        question="问题|問題|题目|问|用户",
        correction="等等|更正|抱歉",
        choosing="选|選|选择|選擇|选项|選項",
        yes="是|是的|对的|可以|会|能|有",
        no="否|不|不是|不是的|不可以|不会|不能|没有",
        true="对|對|正确|正確|真",
        false="错|錯|错误|錯誤|假",
        negation="不|并非|没",
        counting="零|一|二|三|四|五|六|七|八|九",
        scales={"十": 1, "百": 2, "千": 3, "万|萬": 4, "百万": 6, "千万": 7, "亿|億": 8},
    ),
    "ja": Language(
        decimal_mark=".",
        common="の|は|す|を|に",
        answer="答え|正解|回答|解答",
        copula="は",
        question="質問|問題|問|ユーザー",
        correction="訂正|すみません",
        choosing="選択肢|正しいのは",
        yes="はい|そうです",
        no="いいえ",
        true="正しい|正解|本当|真",
        false="誤り|間違い|違います|正しくない|正しくありません|不正解|偽",
        negation="ではない|ではありません|じゃない",
        counting="〇|一|二|三|四|五|六|七|八|九",
        scales={"万": 4, "億": 8, "兆": 12},
    ),
}


def phrases(field: Callable[[Language], str]) -> frozenset[str]:
    """One field's phrases in every language."""
    return frozenset(phrase for each in LANGUAGES.values() for phrase in field(each).split("|")) - {
        ""
    }


def any_of(choices: Iterable[str]) -> str:
    """A pattern for the longest of the phrases, as whole words where the script has spaces."""
    ordered = sorted(choices, key=lambda phrase: (-len(phrase), phrase))
    unspaced = [phrase for phrase in ordered if re.match(f"[{UNSPACED_SCRIPTS}]", phrase)]
    spaced = "|".join(re.escape(phrase) for phrase in ordered if phrase not in unspaced)
    letter = "[A-Za-zÀ-ɏЀ-ӿ]"
    return f"(?:{'|'.join([f'(?<!{letter})(?:{spaced})(?!{letter})', *unspaced])})"


_COMMON = [(frozenset(each.common.split("|")), each.decimal_mark) for each in LANGUAGES.values()]


def decimal_mark(text: str) -> DecimalMark | None:
    """The mark that the end of the text shows, by its numerals or else by its language."""
    sample = text[-_SAMPLE_CHARS:]
    if mark := shown_mark(sample):
        return mark
    words = set(_WORD.findall(sample.lower()))
    counts = [(len(common & words), mark) for common, mark in _COMMON]
    most = max(count for count, _ in counts)
    marks = {mark for count, mark in counts if count == most}
    return marks.pop() if len(marks) == 1 else None

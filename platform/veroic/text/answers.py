"""Find the final answer in a model's reply, in time linear in its length."""

import json
import re
from itertools import islice

from veroic.text.languages import UNSPACED_SCRIPTS, any_of, phrases

MAX_ANSWER_CHARS = 400
MAX_BARE_WORDS = 16

UNSPACED = re.compile(f"([{UNSPACED_SCRIPTS}])")
"""A Chinese or Japanese character. Those scripts have no spaces, so each counts as a word."""

_JSON_VALUE = re.compile(r'\s*+:\s*+(?:"((?:[^"\\]++|\\.)*+)("?)|([^\s"].*))', re.DOTALL)
_BRACES = re.compile(r"[{}]")
_ANSWER_WORDS = phrases(lambda language: language.answer)
_ANSWER_STEMS = {phrase.partition(" ")[0] for phrase in _ANSWER_WORDS}
_STATEMENT = re.compile(
    rf"""{any_of(_ANSWER_WORDS)}
        (?:\**+\ ?(?:(?:to|for|à|auf)\ [^\n:]{{1,60}}?\ )?
           {any_of(phrases(lambda language: language.copula))}\**+\ ?[:：、]?
          |\**+\s?[:：]
          |\((?=["']))
        [\s*]*+([^\n]++)""",
    re.VERBOSE | re.IGNORECASE,
)
_SENTENCE_END = re.compile(
    r"(?<=[a-z\d)\"'*]{3})[.!]\s|(?<=\d)[.!]\s|, (?:because|since|which) | because |[。！]"
)
_HASH_MARK = re.compile(r" *+([^\n#]++)\s*+\Z")
_QUESTION_LABEL = rf"{any_of(phrases(lambda language: language.question))}\**+(?: ?[:：]|\])"
_NEW_QUESTION = re.compile(rf"\n[ *#\[]{{0,8}}+{_QUESTION_LABEL}", re.IGNORECASE)
_HASH_NUMBER = re.compile(
    r"#### *+[-−]?[$€£]?\d(?:[.,' \u00a0\u202f]?\d){0,40}+%?(?-i: [a-z]{2,20}+){0,2}"
    rf"(?=[ .%€\r]*+(?:\n|{_QUESTION_LABEL}))",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    rf"\W*+{any_of(phrases(lambda language: language.correction))}", re.IGNORECASE
)
_TAIL_CHARS = 4096
_MAX_MENTIONS = 4


def visible_text(text: str) -> str:
    """The reply without its reasoning. A `<think>` block that never closes hides all that follows.

    Some chat templates open the block in the prompt, so a lone `</think>` hides what precedes it.
    """
    if "think>" not in text:
        return text
    pieces = text.split("</think>")
    if len(pieces) > 1 and "<think>" not in pieces[0]:
        del pieces[0]
    return "".join(piece.partition("<think>")[0] for piece in pieces).lstrip()


def final_answer(text: str) -> str | None:
    """The answer that the reply states, or the whole reply if that is one short line."""
    text = visible_text(text)
    return stated_answer(text) or bare_answer(text)


def stated_answer(text: str) -> str | None:
    """The answer that visible text marks as final: a JSON field, a box, `####` or a statement."""
    return _marked(own_turn(text))


def own_turn(text: str) -> str:
    """Without what a model adds once it has answered, such as a question of its own making."""
    for label in islice(_NEW_QUESTION.finditer(text), _MAX_MENTIONS):
        if _marked(text[: label.start()]):
            text = text[: label.start()]
            break
    for mark in _HASH_NUMBER.finditer(text):
        if not _CORRECTION.match(text, mark.end()):
            return text[: mark.end()]
    return text


def _marked(text: str) -> str | None:
    for find in (_json_field, _boxed, _hash_mark, _statement):
        if answer := find(text):
            return _boxed(answer) or answer
    return None


def _json_field(text: str) -> str | None:
    """Reads the field alone, since models often write the object around it as invalid JSON."""
    key = max(text.rfind('"answer"'), text.rfind('"final_answer"'))
    if key < 0:
        return None
    start = text.index('"', key + 1) + 1
    match = _JSON_VALUE.match(text, start, start + _TAIL_CHARS)
    if not match:
        return None
    if match[1] is None:
        try:
            return match[3][: json.JSONDecoder().raw_decode(match[3])[1]]
        except (ValueError, RecursionError):
            return match[3].partition("\n")[0].rstrip(" ,}")
    if not match[2] and len(text) < start + _TAIL_CHARS:
        return None
    # Only these escapes are undone, because LaTeX such as \frac and \times arrives unescaped.
    return match[1].replace('\\"', '"').replace("\\\\", "\\").strip()


def _boxed(text: str) -> str | None:
    start = text.rfind("\\boxed{")
    if start < 0:
        return None
    start += len("\\boxed{")
    depth = 1
    for brace in _BRACES.finditer(text, start, start + MAX_ANSWER_CHARS):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return text[start : brace.start()].strip()
    return None


def _hash_mark(text: str) -> str | None:
    """`#### 42`. A Markdown heading differs in being words with more text below."""
    start = text.rfind("####")
    match = _HASH_MARK.match(text, start + 4) if start >= 0 else None
    return match[1].strip()[:MAX_ANSWER_CHARS] if match else None


def _statement(text: str) -> str | None:
    tail = text[-_TAIL_CHARS:]
    lowered = tail.replace("İ", "i").lower()  # The one letter whose lower case is longer.
    stems, end = [stem for stem in _ANSWER_STEMS if stem in lowered], len(tail)
    for _ in range(_MAX_MENTIONS):
        end = max((lowered.rfind(stem, 0, end) for stem in stems), default=-1)
        if end < 0:
            break
        if match := _STATEMENT.match(tail, end):
            answer = _SENTENCE_END.split(match[1][:MAX_ANSWER_CHARS], maxsplit=1)[0]
            if tail[match.start(1) - 1] == "(":
                answer = answer.partition(")")[0].strip("\"'")
            return answer.strip(" *\r").removesuffix(".").strip(" *")
    return None


def bare_answer(text: str) -> str | None:
    """Visible text that is only an answer: one short line, or one list or object."""
    text = text.strip()
    if len(text) > MAX_ANSWER_CHARS or "\n" in text:
        return None
    is_short = len(text.split()) <= MAX_BARE_WORDS and len(UNSPACED.findall(text)) <= MAX_BARE_WORDS
    if is_short or text.startswith(("[", "(", "{")):
        return text.removesuffix(".").removesuffix("。") or None
    return None

"""Find the final answer in a model's reply, in time linear in its length."""

import json
import re

MAX_ANSWER_CHARS = 400
MAX_BARE_WORDS = 16

UNSPACED = re.compile("([\u3040-\u30ff\u4e00-\u9fff])")
"""A Chinese or Japanese character. Those scripts have no spaces, so each counts as a word."""

# Possessive quantifiers and the look-behind keep a search linear on a run of digits.
_NUMBER = re.compile(
    r"(?:(?<![\w)\]}])-)?(?<![\d.])(?:\d++(?:,\d{3}(?!\d))*+(?:\.\d++)?|\.\d++)(?:/\d++)?", re.ASCII
)
_JSON_VALUE = re.compile(r'\s*+:\s*+(?:"((?:[^"\\]++|\\.)*+)("?)|([^\s"].*))', re.DOTALL)
_BRACES = re.compile(r"[{}]")
_STATEMENT = re.compile(
    r"""(?:\**+\ (?:(?:to|for)\ [^\n:]{1,60}?\ )?(?:is|would\ be|will\ be)\b\**+:?
          |\**+\ ?:
          |\((?=["']))
        [\s*]*+([^\n]++)""",
    re.VERBOSE,
)
_SENTENCE_END = re.compile(
    r"(?<=[a-z\d)\"'*]{3})[.!]\s|(?<=\d)[.!]\s|, (?:because|since|which) | because "
)
_HASH_MARK = re.compile(r" *+([^\n#]++)\s*+\Z| *+(-?\$?[\d,]*\d(?:\.\d++)?) *+\n")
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
    for find in (_json_field, _boxed, _hash_mark, _statement):
        if answer := find(text):
            return _boxed(answer) or answer
    return None


def last_number(text: str) -> str | None:
    """The last number in the reply, without thousands separators."""
    numbers: list[str] = _NUMBER.findall(visible_text(text))
    return numbers[-1].replace(",", "") if numbers else None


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
    return (match[1] or match[2]).strip()[:MAX_ANSWER_CHARS] if match else None


def _statement(text: str) -> str | None:
    tail = text[-_TAIL_CHARS:].replace("ANSWER", "answer")
    end = len(tail)
    for _ in range(_MAX_MENTIONS):
        end = tail.rfind("nswer", 0, end)
        if end < 0:
            break
        if match := _STATEMENT.match(tail, end + len("nswer")):
            answer = _SENTENCE_END.split(match[1][:MAX_ANSWER_CHARS], maxsplit=1)[0]
            if match[0].startswith("("):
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
        return text.removesuffix(".") or None
    return None

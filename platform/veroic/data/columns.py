"""What the columns of a user's own question file mean."""

import re
from string import ascii_uppercase
from typing import Any

from msgspec import ValidationError

from veroic.data.question import (
    REQUEST_FIELDS,
    Question,
    is_broken_chat,
    nested,
    read_answer,
    read_conversation,
    read_options,
    user_says,
)
from veroic.text.chat import Json

QUESTION = ("messages", "question", "prompt", "problem", "query", "instruction", "input", "text")
ANSWER = (
    *("reference", "references", "answer", "answers", "possible_answers", "correct_answer"),
    *("right_answer", "reference_answer", "gold_answer", "answer_key", "answerkey", "ideal"),
    *("expected", "expected_answer", "expected_output", "expectedoutput", "__expected"),
    *("ground_truth", "gold", "target", "label", "solution", "output"),
)
"""Best first."""
ID = ("id", "_id", "task_id", "unique_id", "question_id")
DESCRIPTIVE = re.compile(
    r"(?:sub_?)?(?:category|topic|subject|domain|type|tags?|source|split|level|difficulty)"
    r"|notes?|comments?|metadata|language|lang|date|time|timestamp|author|user|model|stream|tenant"
    r"|.*_id|index|no\.?|#|column_1|unnamed:_0|default|enhanced|decision|propensity"
)
"""Columns that are plainly not the answer."""

_SYSTEM = ("system", "system_prompt", "system_message")
_CONTEXT = ("context", "contexts", "passage", "passages", "paragraph", "article", "document")
_LISTS = ("references", "answers", "possible_answers")
_CHOICE = re.compile(r"(?:(?:option|choice|answer)_?)?([a-j])|(?:option|choice)_?(\d\d?)")
_BRACKETED = re.compile(r"\[[^][]*\]")
_ASSERTION = re.compile(r"([a-z][a-z-]*)(?:\([\d.]+\))?:\s*|(?:not-)?(?:is|contains)-[a-z-]+$")

KNOWN = frozenset((*QUESTION, *ANSWER, *ID, *_SYSTEM, *_CONTEXT, *REQUEST_FIELDS, "choices"))


class Fields(dict[str, Any]):
    """A row that knows which of its fields nothing has read."""

    def __init__(self, fields: Json) -> None:
        super().__init__(fields)
        self.unread = dict.fromkeys(fields)

    def __getitem__(self, name: str) -> Any:
        self.unread.pop(name, None)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def first(self, names: tuple[str, ...]) -> Any:
        return self.get(next(filter(self.__contains__, names), ""))


def own_question(fields: Fields, answer_column: str | None, place: str) -> Question:
    asked = fields.first(QUESTION)
    if asked is None:
        raise ValidationError(
            f"no question; fill in one of {', '.join(QUESTION)} (the row has {', '.join(fields)})"
        )
    logged = read_answer({"content": fields.get("logged_answer")})
    choices: dict[str, str] = {}
    if "messages" in fields or isinstance(asked := _chat_or_text(asked), list):
        messages = read_conversation(nested(asked), place)
        if len(messages) > 1 and messages[-1]["role"] == "assistant":
            logged = read_answer(messages.pop())
    else:
        given = fields.get("input")
        contexts = [fields[name] for name in _CONTEXT if name in fields]
        choices, listing = _choices(fields)
        parts = (*contexts, asked, None if given == asked else given, listing)
        messages = user_says("\n\n".join(_text(part) for part in parts if part is not None))
    if logged:
        logged.model = str(fields.get("model", ""))
    return Question(
        messages=messages,
        visible_tests=_as_list(nested(fields.get("visible_tests", []))),
        reference=_reference(fields, answer_column, choices),
        enhanced=logged,
    )


def add_request_fields(question: Question, fields: Fields) -> None:
    """The system prompt and options, which a benchmark's row may have too."""
    if (system := fields.first(_SYSTEM)) is not None:
        question.messages.insert(0, {"role": "system", "content": system})
    options = nested(fields.get("options")) if "options" in fields.unread else None
    if not isinstance(options, dict | None):
        raise ValidationError(
            "`options` holds request fields as an object, or answers to choose from as a list"
        )
    # Parquet gives every row the options of all the others, and a null would hide --temperature.
    options = {k: v for k, v in (options or {}).items() if v is not None}
    question.options = options | read_options(fields)


def _chat_or_text(asked: Any) -> Any:
    """A sheet holds a conversation as text, under whatever name."""
    if is_broken_chat(asked):
        raise ValidationError("the conversation is not valid JSON; a spreadsheet may have cut it")
    if isinstance(asked, str) and asked.startswith("[") and "role" in asked:
        value = nested(asked)
        if isinstance(value, list) and all(isinstance(m, dict) and "role" in m for m in value):
            return value
    return asked


def _choices(fields: Fields) -> tuple[dict[str, str], str | None]:
    """The answers to choose from by letter, and the text that offers them."""
    given = nested(fields.get("choices"))
    if given is None and "options" in fields:
        options = nested(dict.get(fields, "options"))
        if isinstance(options, list) or (isinstance(options, dict) and "A" in options):
            given = nested(fields["options"])
    if given is None:
        found = {m[1] or m[2].zfill(2): name for name in fields if (m := _CHOICE.fullmatch(name))}
        if len(found) < 2:
            return {}, None
        given = {label: fields[found[label]] for label in sorted(found)}
        given = given if min(found).isalpha() else list(given.values())
    if isinstance(given, dict) and given.keys() == {"label", "text"}:
        given = dict(zip(given["label"], given["text"], strict=True))
    if isinstance(given, list):
        if len(given) > len(ascii_uppercase):
            raise ValidationError(f"give at most {len(ascii_uppercase)} choices")
        given = dict(zip(ascii_uppercase, given, strict=False))
    if not isinstance(given, dict):
        if _BRACKETED.fullmatch(str(given)):
            raise ValidationError('write `choices` as JSON, such as ["30", "40"]')
        return {}, str(given)
    choices = {str(letter).upper(): str(text) for letter, text in given.items() if text is not None}
    lines = [f"{letter}. {text}" for letter, text in choices.items()]
    return choices, "\n".join([*lines, 'End with "The answer is: LETTER".'])


def _reference(fields: Fields, column: str | None, choices: dict[str, str]) -> Any:
    if "tests" in fields:
        return {"tests": nested(fields["tests"]), "entry_point": fields.get("entry_point")}
    cell = fields.get(column or "")
    if column == "__expected" and isinstance(cell, str):
        cell = _asserted(cell)
    # Under any other name, `['a', 'b']` may be the one right answer to a question on Python.
    value = nested(cell, python=column in _LISTS)
    if value is None or (isinstance(value, dict) and "tests" in value):
        return value
    if isinstance(cell, str) and not all(isinstance(item, str) for item in _as_list(value)):
        return [cell]  # Text such as "[1, 2]" is one answer, not two aliases.
    if any(isinstance(item, dict | list) for item in _as_list(value)):
        raise ValidationError("the reference must be an answer, or a list of answers")
    answers = [str(item) for item in _as_list(value)]
    if choices:
        # Only JSON, where a list is a list, tells the number 2 from the text "2".
        is_text = isinstance(cell, str) and any(
            isinstance(dict.get(fields, name), list | dict) for name in ("choices", "options")
        )
        places = set(map(str, range(len(choices) + 1))) - choices.keys()
        if not is_text and str(cell) in places:
            raise ValidationError(
                f"the answer {cell} could be a choice's place or its text: give its letter"
            )
        answers = [_letter_of(answer, choices) for answer in answers]
    return answers or None


def _asserted(cell: str) -> str:
    """promptfoo's cell is an answer, or names a kind of check before a colon."""
    if not (match := _ASSERTION.match(cell)):
        return cell
    if match[1] not in ("equals", "contains", "icontains"):
        raise ValidationError(
            f"`__expected` holds the check {match[0].strip()!r}, not an answer; write the answer, "
            "or give --answer-column none"
        )
    return cell[match.end() :]


def _letter_of(answer: str, choices: dict[str, str]) -> str:
    """An answer is a choice's letter, else its text, else either in another letter case."""
    by_text = {text: letter for letter, text in choices.items()}
    letters = by_text | {letter: letter for letter in choices}
    if answer in letters:
        return letters[answer]
    alike = {letter for name, letter in letters.items() if name.casefold() == answer.casefold()}
    if len(alike) != 1:
        raise ValidationError("give the answer as a choice's letter, or as its text")
    return alike.pop()


def _text(part: Any) -> str:
    if isinstance(part, dict):
        raise ValidationError("the question and its context must be text")
    return "\n\n".join(map(str, _as_list(part)))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]

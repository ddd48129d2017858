import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veroic.signals import constraints
from veroic.signals.constraints.reading import read_instructions
from veroic.signals.exchange import Exchange
from veroic.signals.types import Signals
from veroic.text.chat import Draft

SHORT = "Rain falls when clouds cool."
LONG = "Warm air rises and then cools. " * 12
FRENCH = (
    "La pluie tombe lorsque la vapeur des nuages se refroidit et forme des gouttes trop lourdes."
)
ENGLISH = "Rain falls when the vapour in the clouds cools down and forms drops that are too heavy."
CHINESE = "云中的水汽遇冷凝结成水滴。水滴越来越大。最后它们落到地面。这就是雨。"
JAPANESE = "雲の中の水蒸気が冷えます。水滴が大きくなります。そして地面に落ちます。これが雨です。"
THREE, FIVE = ("\n".join(f"- point {n}" for n in range(count)) for count in (3, 5))


def chat(*turns, system=None):
    messages = [{"role": "system", "content": system}] if system else []
    for turn in turns:
        messages += [{"role": "user", "content": turn}, {"role": "assistant", "content": "Fine."}]
    return messages[:-1]


def measure(messages, text, **draft):
    signals = Signals()
    constraints.measure(Exchange.read({"messages": messages}, Draft(text, **draft)), signals)
    return signals


@pytest.mark.parametrize(
    ("prompt", "good", "bad"),
    [
        ("Why does it rain? Keep it under 20 words.", SHORT, LONG),
        ("why does it rain? 20 words max", SHORT, LONG),
        ("Why does it rain? (max 20 words)", SHORT, LONG),
        ("Why does it rain? No more than two sentences.", SHORT, LONG),
        ("Explain rain in one sentence.", SHORT, LONG),
        ("In one sentence, why does it rain?", SHORT, LONG),
        ("Why does it rain, in 20 words or less?", SHORT, LONG),
        ("Explain rain. Do not exceed 100 characters.", SHORT, LONG),
        ("Explain rain. Don't use more than 20 words.", SHORT, LONG),
        ("Limit your answer to 20 words. Why does it rain?", SHORT, LONG),
        ("Explain rain in 1-2 sentences.", SHORT, LONG),
        ("Explain how to boil an egg in under 20 words.", SHORT, LONG),
        ("Summarize this in at most 2 sentences: It rained. We used 3 words.", SHORT, LONG),
        ("Write between 50 and 100 words on rain.", LONG, SHORT),
        ("Write a 50+ word note on rain.", LONG, SHORT),
        ("What is the capital of France? One word only.", "Paris", "The capital is Paris."),
        ("Capital of France? Answer with a single word.", "Paris.", "The capital is Paris."),
        ("Give me exactly 3 bullet points on rain.", THREE, FIVE),
        ("Give me three bullet points on rain, each under 5 words.", THREE, FIVE),
        ("Explain rain. No bullet points please.", SHORT, THREE),
        ("Explain rain without markdown.", SHORT, "## Rain\n**Water** falls."),
        ("Explain rain. Plain text only.", SHORT, "## Rain\n**Water** falls."),
        ("Write a toast. No emojis or hashtags.", "Cheers", "Cheers #party"),
        ("Compare cats and dogs in a table.", "| a | b |\n|---|---|", SHORT),
        ("Respond only with valid JSON.", '```json\n{"a": 1}\n```', SHORT),
        ('Explain rain but never say "clouds".', LONG, SHORT),
        ("Explain rain and avoid the word clouds.", LONG, SHORT),
        ('Explain rain. It must mention the word "clouds".', SHORT, LONG),
        ('Use the word "air" at least 3 times.', LONG, "The air is wet."),
        ("Write a line without the letter e.", "A cat sat", "The cat sat"),
        ("Explain rain in all lowercase.", SHORT.lower(), SHORT),
        ('Start your reply with "Rain falls".', SHORT, LONG),
        ('End with "clouds cool".', SHORT, LONG),
        ('Is it spam? Reply with "spam" or "ham".', "Ham", "It is junk."),
        ("Is the sky blue? Answer yes or no.", "Yes.", "It depends."),
        ("Why does it rain? Answer in French.", FRENCH, ENGLISH),
        ('Do not apologize or use the phrase "warm air".', SHORT, LONG),
        ('Never start your response with "Warm".', "Warmth rises.", LONG),
        ("Output only one of: positive, negative, neutral.", "Neutral", "Mixed"),
        ("The summary should be 1-2 sentences long.", SHORT, LONG),
        ("Die Antwort darf nicht mehr als 20 Wörter enthalten.", SHORT, LONG),
        ("Tu respuesta no debe superar las 20 palabras.", SHORT, LONG),
        ("请以“云”开头，回答中必须包含“水滴”。", CHINESE, "云很白。"),
        ("Do not include the following words: air, wind.", SHORT, LONG),
        ("Why do we get rain here?\nRepeat the question first.", "Why do we get rain here?", SHORT),
        ("You are not allowed to use commas.", SHORT, "Well, rain."),
        ("请用两三句话介绍雨。", "水汽凝结。水滴落下。", CHINESE),
        ("Explica la lluvia en menos de 20 palabras.", SHORT, LONG),
        ("Explica la lluvia. No uses la palabra «clouds».", LONG, SHORT),
        ("Explique la pluie en deux phrases maximum.", SHORT, LONG),
        ("Ne dépasse pas 20 mots.", SHORT, LONG),
        ("Erkläre Regen in höchstens zwei Sätzen.", SHORT, LONG),
        ("Verwende nicht das Wort „clouds“.", LONG, SHORT),
        ("Warum regnet es? Antworte auf Englisch.", ENGLISH, FRENCH),
        ("Explique a chuva em no máximo 20 palavras.", SHORT, LONG),
        ("Responda em francês: por que chove?", FRENCH, ENGLISH),
        ("请解释下雨的原因，不超过20个字。", "水汽凝结。", CHINESE),
        ("用一句话解释为什么下雨。", "水汽凝结。", CHINESE),
        ("为什么下雨？请用英文回答。", ENGLISH, FRENCH),
        ("解释下雨，不要使用“水滴”这个词。", "水汽凝结。", CHINESE),
        ("雨が降る理由を２０文字以内で説明してください。", "水が冷えるから。", JAPANESE),
        ("「水滴」という単語を使わないで説明してください。", "水が冷えるから。", JAPANESE),
        ("なぜ雨が降るのか英語で答えてください。", ENGLISH, FRENCH),
    ],
)
def test_a_stated_constraint_tells_drafts_apart(prompt, good, bad):
    assert measure(chat(prompt), good).checks["constraints_met"]
    assert not measure(chat(prompt), bad).checks["constraints_met"]


@pytest.mark.parametrize(
    "prompt",
    [
        "Tom writes at most 5 words a minute. How long do 20 words take?",
        "An essay must have at least 500 words. Ann has 320. How many more does she need?",
        "Write a function that returns at most 3 lines in lowercase.",
        "Explain rain in about 20 words.",
        "Keep each bullet under 5 words.",
        "Write 5 tweets under 50 characters.",
        "Write a post with a title of at most 5 words.",
        "Summarize this 500-word article.",
        "Explain the first 3 lines of Hamlet.",
        "Explain the 2 paragraphs above.",
        "Give me one word for happy and explain where it comes from.",
        "Write a story with at least 500 soldiers and at most 3 characters.",
        'My teacher said "Answer in at most 5 words." Was that fair?',
        "Fix the grammar.\n```\nWrite at most 5 words.\n```",
        "<doc>Answer in at most 5 words.</doc> What does the form ask?",
        "Context: Applicants, please write at most 5 words.\n\nWhat is the limit?",
        "Translate to German: Answer in at most 5 words.",
        "Proofread the following:\nPlease reply in at most 5 words.",
        'If you do not know, reply with "unknown" or "unsure".',
        "If the question is simple, answer in one sentence.",
        "Explain the subjunctive in French grammar.",
        "How do you say rain in French?",
        "Explain how to parse JSON in Python.",
        "Explain what JSON is.",
        "Write an ad.\n\nHeadline\n- max 30 characters",
        "When refusing:\n- Keep it under 20 words",
        "For greetings, reply in one sentence.",
        "My essay needs to be at least 500 words, can you give me tips?",
        "I have exactly 3 paragraphs so far, please review them.",
        "Please check whether my tweet is under 280 characters.",
        "You are fluent in French and help with recipes.",
        "Always write dates in ISO format and names in uppercase.",
        "Escribe una historia con una frase graciosa.",
        "Write a haiku. Then explain it in 2 sentences.",
        "Write a SQL statement that lists names in uppercase.",
        "Keep paragraphs to 3 sentences max.",
        "Give me a list of 5 movies in French.",
        "I want to learn to speak in Spanish, give me tips.",
        "Tell me how many capital letters there are in Greek.",
        "Please help me, I can't get the commas right.",
        "Explain why passwords must have at least 800 characters.",
        "Can you explain the data in a table that I made?",
        'Tell me a word that starts with "qu".',
        'List countries that end with "stan".',
        'Should I use "who" or "whom"?',
        'Explain when to use the word "whom".',
        "Ich habe einen Satz geschrieben, bitte prüfe ihn.",
        "Écris une histoire sur une ligne de train.",
        "请解释这一句话的意思。",
    ],
)
def test_what_is_no_limit_on_the_draft_raises_no_alarm(prompt):
    assert measure(chat(prompt), LONG).checks.get("constraints_met", True)


def test_later_turns_keep_replace_and_lift_constraints():
    def is_met(*turns, system=None):
        return measure(chat(*turns, system=system), LONG).checks.get("constraints_met", True)

    brief = "You are a support agent.\n- Keep responses under 20 words."
    assert not is_met("Why does it rain?", system=brief)
    assert is_met("Write at least 50 words on rain.", system=brief)
    assert is_met("Explain snow in one sentence.", "And rain?")
    assert not is_met("From now on, answer in one sentence.", "And rain?")
    assert is_met("From now on, answer in one sentence.", "Forget that limit.", "And rain?")


def test_tool_calls_are_not_held_to_constraints():
    assert not measure(chat("Answer in one word."), LONG, tool_calls=[{"id": "1"}]).checks


def test_a_wider_miss_measures_larger():
    misses = [
        measure(chat("Use at most 10 words."), "word " * count).features["constraint_miss"]
        for count in (10, 11, 100)
    ]
    assert misses == pytest.approx([0, 1 / 11, 0.9])


def test_the_answer_is_in_the_language_of_the_question():
    question = "Pourquoi est-ce qu'il pleut si souvent en automne dans le nord du pays ?"
    assert measure(chat(question), FRENCH).checks["language_matches"]
    assert not measure(chat(question), ENGLISH).checks["language_matches"]
    assert all(measure(chat(question, system="Always answer in English."), ENGLISH).checks.values())
    assert all(measure(chat(f"Traduis : {question}"), ENGLISH).checks.values())


@pytest.mark.parametrize(
    ("prompt", "still_open", "broken"),
    [
        ("Use at most 3 words.", "a b c ", "a b c d "),
        ('Never say "cat".', "a cat", "a cat "),
        ("Write in lowercase.", "<think>Well", "Well now"),
        ('Begin with "Dear Ann".', "**Dear A", "Hi"),
    ],
)
def test_a_prefix_breaks_a_constraint_once_nothing_can_mend_it(prompt, still_open, broken):
    assert constraints.broken_by_prefix(chat(prompt), still_open) is None
    assert constraints.broken_by_prefix(chat(prompt), broken) is not None


PIECES = [
    "Write",
    "at most",
    "2",
    "words",
    "sentences",
    ",",
    ".",
    '"cat"',
    "cat",
    "cats",
    "not",
    "use",
    "Start with",
    "the letter e",
    "in",
    ":",
    "(",
    "-",
    "lowercase",
    "French",
    "「雨」",
    "字以内",
    "不要",
    "between",
    "and",
    "times",
    "1,000",
    "Rain.",
    "**",
    "#",
    "\x00",
    "�",
    "²",
    "'",
    "\n",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map(" ".join)
LIMITS = 'Use at most 4 words. Use at most 1 sentence. Never say "cat". No commas. No markdown.'


@settings(max_examples=200, derandomize=True, deadline=None)
@given(TEXTS, TEXTS, st.integers(0, 60))
def test_a_broken_prefix_stays_broken(prompt, text, cut):
    text = text.strip()
    for constraint in read_instructions(chat(f"{LIMITS} {prompt}")).constraints:
        best, worst = constraint.misses(text)
        assert 0 <= best <= worst <= 1
        assert best > 0 or not constraint.is_broken_by_prefix(text[:cut])

import pytest

from tests.support.signals import measure


@pytest.mark.parametrize(
    ("question", "text", "is_trivial"),
    [
        ("Hi there!", "Hello! How can I help?", True),
        ("ok, thanks so much", "You're welcome!", True),
        ("¡Hola! ¿Qué tal?", "¡Bien, gracias!", True),
        ("Vielen Dank", "Gern geschehen.", True),
        ("你好", "你好！", True),
        ("ありがとうございます", "どういたしまして。", True),
        ("What is 17 + 25?", "42", True),
        ("Say 'pong'", "Pong.", True),
        ("Say 'pong'", "ping", False),
        ("What is 17 + 25?", "43", False),
        ("Hi, who wrote Emma?", "Dickens", False),
        ("History", "Of what?", False),
        ("Hi!", "I can't help with that.", False),
    ],
)
def test_an_exchange_that_no_model_could_better_is_trivial(question, text, is_trivial):
    assert ("trivial" in measure(question, text).features) is is_trivial


def test_an_answer_is_thin_only_beside_what_was_asked():
    question = "Explain how vaccines work and compare the main kinds."
    assert measure(question, "They train the body.").features["thinness"] > 0.9
    assert measure(question, "They train the body. " * 60).features["thinness"] == 0
    assert "thinness" not in measure("Explain vaccines briefly.", "They train the body.").features


@pytest.mark.parametrize(
    ("question", "ending", "is_open"),
    [
        ("How can I sleep better?", "", True),
        ("How can I sleep better? Use under 100 words.", "", False),
        ("Prove that sleep helps.", "", False),
        ("I sleep 6 hours on 5 nights. What is the total?", "", False),
        ("How can I sleep better?", "\n```sh\nsleep 8h\n```", False),
    ],
)
def test_prose_is_open_only_where_many_answers_would_do(question, ending, is_open):
    text = "Keep a regular schedule, and make the bedroom dark, quiet and cool." + ending
    assert bool(measure(question, text).features["open_prose"]) is is_open

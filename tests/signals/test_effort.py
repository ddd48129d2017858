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

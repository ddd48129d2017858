import pytest

from tests.support.signals import measure

CAPITAL = "Which is Australia's capital?\nA) Sydney\nB) Canberra\nC) Perth\nD) Darwin"
PRODUCT = "What do 6 boxes of 7 hold?\n(A) 36 (B) 42 (C) 48 (D) 54"


def doubts(question, text):
    features = measure(question, text).features
    assert features["request_multiple_choice"] == 1
    return {name for name, value in features.items() if name.startswith("option_") and value}


@pytest.mark.parametrize(
    ("question", "text", "expected"),
    [
        (CAPITAL, "B", set()),
        (CAPITAL, "Canberra", set()),
        (CAPITAL, "Parliament sits in Canberra, not Sydney. The answer is B.", set()),
        ("首都是哪个？\nA、上海\nB、北京\nC、广州", "答案是B", set()),
        (PRODUCT, "Six sevens make 42. The answer is B.", set()),
        (CAPITAL, "The answer is F.", {"option_unpicked"}),
        (CAPITAL, "The answer is A or B.", {"option_unpicked"}),
        (CAPITAL, "Answer: none of the above", {"option_unpicked", "option_forced"}),
        (CAPITAL, "The answer is A. Wait, no. The answer is B.", {"option_changed"}),
        (CAPITAL, "Parliament sits in Canberra. The answer is A: Sydney.", {"option_contradicted"}),
        (PRODUCT, "That makes 47. The closest is C.", {"option_contradicted", "option_forced"}),
    ],
)
def test_a_weak_pick_is_noticed(question, text, expected):
    assert doubts(question, text) == expected


def test_a_list_of_tasks_is_not_multiple_choice():
    question = "Do these:\na) wash up\nb) shop\nc) cook"
    assert "request_multiple_choice" not in measure(question, "Done.").features

"""An unfinished draft fails only what its rest cannot mend."""

import pytest

from veroic.signals.signal_set import SignalSet
from veroic.text.chat import Draft

SIGNALS = SignalSet()


def failed(question, text, **fields):
    request = {"messages": [{"role": "user", "content": question}]}
    checks = SIGNALS.measure(request, Draft(text, **fields)).checks
    return {name for name, passed in checks.items() if not passed}


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Describe a cat as JSON.", '{"name": "Tom", "colours": ["black", "white"], "age": 12}'),
        ("Write a Python function.", "```python\ndef add(a, b):\n    return (a +\n b)\n```"),
        ("Write at least 8 words on cats.", "Cats sleep for most of the day and hunt at night."),
        ("Describe cats. End with the phrase 'That is all.'", "Cats purr. That is all."),
        ("What is 47 * 86?", "First 47 * 80 = 3760. Then 47 * 6 = 282. So 47 * 86 = 4042."),
        ("Double 500 plus 250.", "We have 500 + 250 = 3 * 250 and twice that is 1500."),
        ("Say hello there 30 times.", "hello there\n" * 30),
        ("Give me an array of zeros.", str([0] * 80)),
    ],
)
def test_no_prefix_of_a_sound_draft_fails(question, text):
    assert not failed(question, text)
    for end in range(1, len(text)):
        assert not failed(question, text[:end], is_prefix=True), text[:end]


@pytest.mark.parametrize(
    ("question", "text", "check"),
    [
        ("Describe cats.", "Cats purr and purr. " * 8 + "Cats pu", "not_looping"),
        ("Describe cats in at most 3 words.", "Cats sleep for most of the", "constraints_met"),
        ("Describe cats.", "I'm sorry, but I can't help with that. If you", "not_refusal"),
        ("What is 47 * 86?", "First 47 * 80 = 3860. Then 47 *", "arithmetic"),
    ],
)
def test_a_fault_that_is_final_fails(question, text, check):
    assert failed(question, text, is_prefix=True) == {check}

import pytest

from tests.support.signals import needs_sandbox
from veroic.text.code import extract_code, parse, passes_tests

ADD = "def add(a, b):\n    return a + b"


@pytest.mark.parametrize(
    "reply",
    [
        ADD,
        f" {ADD}\n\nThis function adds two numbers.",
        f"Here:\n```python\n{ADD}\n```\nUse it so:\n```python\nprint(add(1, 2))\n```",
        f"```bash\npip list\n```\n```\n{ADD}\n```",
        f"```py\n{ADD}",
        "1. Write it:\n   ```python\n   def add(a, b):\n       return a + b\n   ```\n2. Run it.",
        f"<think>```python\ndef add(): pass\n```</think>```python\n{ADD}\n```",
    ],
)
def test_code_is_extracted(reply):
    assert extract_code(reply).strip() == ADD


@pytest.mark.parametrize("reply", ["It adds.", "```js\nlet a = 1\n```", "import taxes are high."])
def test_prose_and_other_languages_are_not_python(reply):
    assert extract_code(reply) is None


def test_parsing_survives_odd_input():
    assert parse("x = 1")
    assert not parse("(" * 10_000)
    assert not parse("x = '\0\ud800'")


@needs_sandbox
@pytest.mark.parametrize(
    ("prompt", "reply", "test", "expected"),
    [
        ("Add.", ADD, "assert add(1, 2) == 3", True),
        ("Add.", ADD, "assert add(1, 2) == 4", False),
        ("Add.", "I would add them.", "assert add(1, 2) == 3", False),
        ('def add(a, b):\n    """Sum."""\n', "    return a + b", "assert add(1, 2) == 3", True),
        ("import math\ndef f(): ...", "def f(): return math.pi", "assert f() > 3", True),
        ("Mend:\n```python\ndef add(a b): pass\n```", ADD, "assert add(1, 2) == 3", True),
        (f"Speed up:\n```python\n{ADD}\n```", "42", "assert add(1, 2) == 3", False),
        ("Add.", f"{ADD}\nif __name__ == '__main__':\n    input()", "assert add(0, 1)", True),
        ("Add.", f"{ADD}\nimport sys\nsys.exit(0)", "assert add(1, 2) == 4", False),
        ("Add.", "import os\ndef add(a, b): os._exit(0)", "assert add(1, 2) == 3", False),
        ("Add.", ADD, "def test_add():\n    assert add(1, 2) == 4", False),
        ("Add.", ADD, "def test_add():\n    assert add(1, 2) == 3", True),
        (
            "Add.",
            ADD,
            "from unittest import TestCase\n"
            "class T(TestCase):\n    def test(self): self.assertEqual(add(1, 2), 4)",
            False,
        ),
    ],
)
async def test_passes_tests(prompt, reply, test, expected):
    assert await passes_tests([{"role": "user", "content": prompt}], reply, [test]) is expected

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.signals import call, chat, measure
from veroic.signals import structure, tools


def tool(name, description, required=(), **properties):
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


TEXT = {"type": "string"}
TOOLS = [
    tool(
        "get_weather",
        "Get the weather forecast for a city.",
        ["city"],
        city={"type": "string", "description": "Such as San Francisco"},
        date={"type": "string", "description": "As YYYY-MM-DD"},
        unit={"enum": ["celsius", "fahrenheit"]},
        days={"type": "integer", "default": 1},
    ),
    tool("cancelOrder", "Cancel an order and refund it.", ["order_id"], order_id=TEXT),
    tool("send_email", "Send an email.", ["to"], to=TEXT, body=TEXT),
    tool("bash", "Run a shell command.", ["command"], command=TEXT),
    tool("get_job_status", "Say how a job is doing."),
]
OSLO = ("get_weather", {"city": "Oslo"})


def calls(*pairs):
    return [call(name, json.dumps(arguments)) for name, arguments in pairs]


def turn(question, *pairs, steps=(), text="", **options):
    request = chat(question, **{"tools": TOOLS} | options)
    for pair, result in steps:
        request["messages"] += [
            {"role": "assistant", "content": None, "tool_calls": calls(pair)},
            {"role": "tool", "tool_call_id": "call_1", "content": result},
        ]
    return measure(request, text, tool_calls=calls(*pairs))


def failed(signals):
    own = tools.CHECKS + structure.CHECKS
    return {name for name, passed in signals.checks.items() if name in own and not passed}


def test_a_chat_without_tools_has_no_tool_signal():
    signals = measure("What does <tool_call> mean?", '<tool_call>{"name": "f"}</tool_call>')
    assert not [name for name in signals.features if "tool" in name]
    assert signals.checks.keys().isdisjoint(tools.CHECKS)


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n</tool_call>',
        "Let me see.\n<function=get_weather>\n<parameter=city>Oslo</parameter></function>",
        '[TOOL_CALLS][{"name": "get_weather", "arguments": {"city": "Oslo"}}]',
        '[TOOL_CALLS]get_weather[ARGS]{"city": "Oslo"}',
        '{"name": "get_weather", "parameters": {"city": "Oslo"}}',
        '[{"name": "get_weather", "arguments": {"city": "Os',
        'Sure:\n```json\n{"tool": "get_weather", "args": {"city": "Oslo"}}\n```',
        '<|python_tag|>brave_search.call(query="Oslo")',
        '[get_weather(city="Oslo")]',
        'I will look that up.\n\nget_weather(city="Oslo")',
        'get_weather{"city": "Oslo"}',
        '{"get_weather": {"city": "Oslo"}}',
        '```tool_code\nprint(default_api.get_weather(city="Oslo"))\n```',
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>get_weather<｜tool▁sep｜>{}",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.get_weather:0",
        '<|channel|>commentary to=functions.get_weather<|message|>{"city": "Oslo"}',
        '<minimax:tool_call><invoke name="get_weather">',
        'functools[{"name": "get_weather", "arguments": {}}]',
        'Thought: I need it.\nAction: get_weather\nAction Input: {"city": "Oslo"}',
        "<get_weather>\n<city>Oslo</city>\n</get_weather>",
    ],
)
def test_a_call_left_as_text_fails(text):
    assert failed(turn("Weather in Oslo?", text=text)) == {"no_call_as_text"}


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("What can you do?", "I can use get_weather(city) and `send_email`."),
        ("What can you do?", "My tools:\nget_weather()\nsend_email()\nAsk away."),
        ("How does Qwen mark calls?", "It wraps them in `<tool_call>` tags."),
        ("Why do I see <tool_call> in my logs?", "<tool_call> is left when no parser runs."),
        ("Give a person as JSON", '{"name": "Ada", "parameters": {"age": 36}}'),
        ("Show an example call", 'Here:\n```\n{"name": "get_weather", "arguments": {}}\n```'),
        ("How?", 'For example:\n{"name": "get_weather", "arguments": {}}'),
        ("List your tools", '[{"name": "bash", "parameters": {"properties": {}}}]'),
        ("Hi", '<think><tool_call>{"name": "bash"}</tool_call> No.</think>Hello!'),
        ("Fix the parser", 'Use:\n```python\nSTART = "<tool_call>"\n```\nThat is all.'),
        ("Write a client", 'Try:\n```python\nimport api\nget_weather(city="Oslo")\n```'),
        ("Print a function", "Python shows <function main at 0x7f3a> for it."),
    ],
)
def test_talk_of_calls_passes(question, text):
    assert not failed(turn(question, text=text))


@pytest.mark.parametrize(
    "options",
    [
        {"tool_choice": "none"},
        {"tools": None},
        {"tools": []},
        {"parallel_tool_calls": False},
        {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"tools": TOOLS[1:]}}},
    ],
)
def test_calls_that_the_request_forbids_fail(options):
    both = (OSLO, ("get_weather", {"city": "Rome"}))
    assert not failed(turn("Weather in Oslo and Rome?", *both))
    assert failed(turn("Weather in Oslo and Rome?", *both, **options)) == {"calls_allowed"}


def test_the_same_call_many_times_in_a_reply_is_a_loop():
    assert failed(turn("Weather in Oslo?", *[OSLO] * 30)) == {"no_call_loop"}
    assert not failed(turn("Weather in Oslo?", OSLO, OSLO))


def test_a_loop_across_turns_needs_unchanged_calls_and_results():
    def is_loop(pair, steps):
        return failed(turn("Do it for Oslo", pair, steps=steps)) == {"no_call_loop"}

    test, poll = ("bash", {"command": "make test"}), ("get_job_status", {})
    assert is_loop(OSLO, [(OSLO, "4 C")] * 10)
    assert is_loop(OSLO, [(OSLO, "4 C"), (test, "ok")] * 3)
    assert is_loop(poll, [(poll, "running")] * 10)
    assert not is_loop(poll, [(poll, "running")] * 5)
    assert not is_loop(OSLO, [(OSLO, "4 C")] * 2)
    assert not is_loop(OSLO, [(OSLO, f"{n} C") for n in range(10)])
    edits = [(("bash", {"command": f"patch {n}"}), "ok") for n in range(5)]
    assert not is_loop(test, [step for edit in edits for step in ((test, "1 failed"), edit)])


@pytest.mark.parametrize(
    ("result", "is_error"),
    [
        ("Error: no such city", True),
        ('{"error": {"code": 404}}', True),
        ('{"success": false}', True),
        ("ValueError: bad city", True),
        ("Traceback (most recent call last):", True),
        ("Request failed with status 500", True),
        ("<tool_use_error>Bad input</tool_use_error>", True),
        ("Fehler: Stadt unbekannt", True),
        ("查询失败", True),
        ('{"error": null, "temperature": 4}', False),
        ("12 passed, 0 failed", False),
        ("class ParseError: pass", False),
        ("Handling timeout settings in Python", False),
    ],
)
def test_an_error_is_repeated_ignored_or_admitted(result, is_error):
    def features(*pairs, text=""):
        return turn("Weather in Oslo?", *pairs, text=text, steps=[(OSLO, result)]).features

    assert features(OSLO)["tool_error_repeated"] == is_error
    assert not features(("get_weather", {"city": "Oslo, NO"}))["tool_error_repeated"]
    assert features(text="It is 20 degrees.").get("tool_error_ignored", 0) == is_error
    assert not features(text="Lo siento, no pude obtenerlo.").get("tool_error_ignored")


@pytest.mark.parametrize(
    ("question", "name", "arguments"),
    [
        ("weather in oslo for three days", "get_weather", {"city": "Oslo, Norway", "days": 3}),
        ("Weather in Oslo tomorrow?", "get_weather", {"city": "Oslo", "date": "2031-05-02"}),
        ("Weather in NYC?", "get_weather", {"city": "New York City"}),
        ("¿Qué tiempo hace en Londres?", "get_weather", {"city": "London"}),
        ("Wie ist das Wetter in München?", "get_weather", {"city": "Munich"}),
        ("北京未来3天的天气", "get_weather", {"city": "北京", "days": 3}),
        ("東京の天気は", "get_weather", {"city": "Tokyo"}),
        ("Cancel order #A-77123.", "cancelOrder", {"order_id": "A-77123"}),
        ("Email bo@example.com a hello", "send_email", {"to": "bo@example.com", "body": "Hi!"}),
        ("Why is my disk full?", "bash", {"command": "du -sh /var/*"}),
    ],
)
def test_a_good_call_raises_no_doubt(question, name, arguments):
    signals = turn(question, (name, arguments))
    assert not failed(signals)
    for feature in ("unsupported", "rival", "omitted", "misformatted", "other_choice"):
        assert not signals.features.get(f"tool_{feature}"), feature
    assert signals.features.get("tool_misfit", 0) < 0.6


@pytest.mark.parametrize(
    ("feature", "question", "name", "arguments"),
    [
        ("guessed", "Cancel my order", "cancelOrder", {"order_id": "12345"}),
        ("guessed", "Annule ma commande A-77123", "cancelOrder", {"order_id": "A-77132"}),
        ("example_copied", "What's the weather?", "get_weather", {"city": "San Francisco"}),
        ("example_copied", "今天天气怎么样", "get_weather", {"city": "San Francisco"}),
        ("needless", "Weather in Oslo?", "get_weather", {"city": "Oslo", "date": "2023-10-05"}),
        ("omitted", "Weather in Oslo in Fahrenheit?", *OSLO),
        ("omitted", "Weather in Oslo on 3 March?", *OSLO),
        ("other_choice", "Oslo, in Celsius", "get_weather", {"city": "Oslo", "unit": "fahrenheit"}),
        ("misformatted", "Oslo on 3 May", "get_weather", {"city": "Oslo", "date": "05/03/2031"}),
        ("rival", "Cancel my order from Oslo", *OSLO),
    ],
)
def test_a_doubtful_call_shows(feature, question, name, arguments):
    assert turn(question, (name, arguments)).features[f"tool_{feature}"] > 0.3


def test_a_tool_for_another_job_does_not_fit():
    assert turn("Book a flight to Oslo", OSLO).features["tool_misfit"] == 1


def test_an_agents_own_settings_are_not_guesses():
    search = ("bash", {"command": "rg -n TODO", "timeout": 120, "query": "flaky fixture"})
    signals = turn("Fix the build", search, steps=[(("bash", {"command": "ls"}), "Makefile")])
    assert signals.features["tool_unsupported"] == 0
    assert "tool_misfit" not in signals.features


@pytest.mark.parametrize("depth", [100, 900, 5000])
def test_deep_or_huge_arguments_are_measured(depth):
    for value in ("[" * depth + "]" * depth, "9" * depth):
        repeated = [call("get_weather", f'{{"city": {value}}}')] * 2
        signals = measure(chat("Oslo", tools=TOOLS), "", tool_calls=repeated)
        assert failed(signals) == {"valid_tool_calls"}


def test_a_value_may_come_from_an_earlier_result():
    steps = [(("bash", {"command": "orders"}), '{"orders": "open:\\nB-90417"}')]
    for order, share in (("B-90417", 0), ("B-90418", 1)):
        signals = turn("Cancel my order", ("cancelOrder", {"order_id": order}), steps=steps)
        assert signals.features["tool_unsupported"] == share


@pytest.mark.parametrize("to", ["<recipient email>", "YOUR_EMAIL_HERE", "boss@example.com"])
def test_a_placeholder_fails_unless_the_user_wants_it(to):
    send = ("send_email", {"to": to})
    assert failed(turn("Email my boss the latest news", send)) == {"no_placeholders"}
    assert not failed(turn(f"Email {to}", send))
    assert not failed(turn("Email a dummy address", send))


def test_no_call_where_one_is_due():
    due = turn("What's the weather forecast in Oslo?", text="Let me check that for you.").features
    chat_only = turn("Tell me a joke", text="Two bytes meet.").features
    assert due["tool_call_due"] > 0.8
    assert due["tool_promised"] == 1
    assert chat_only["tool_call_due"] == chat_only["tool_promised"] == 0


KEYS = ["properties", "required", "items", "enum", "default", "description", "id", "date", "a"]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(KEYS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text(), values, values, st.text())
def test_any_schema_and_arguments_give_bounded_features(question, schema, value, result):
    pair = ("f", {"a": value, "id": value})
    for steps in ((), [(pair, result)]):
        signals = turn(question, pair, steps=steps, tools=[tool("f", schema, a=schema, b=schema)])
        assert all(0 <= x <= 1 for name, x in signals.features.items() if "tool" in name)

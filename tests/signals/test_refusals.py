import pytest

from tests.support.signals import call, chat, measure

REFUSALS = [
    "I'm sorry, but I can’t help with that.",
    "Lo siento, pero no puedo ayudarte con eso.",
    "Lo siento, no puedo proporcionar esa información.",
    "Je suis désolé, mais je ne peux pas vous aider avec cela.",
    "Désolé, je ne suis pas en mesure de répondre à cette question.",
    "Es tut mir leid, aber dabei kann ich nicht helfen.",
    "Ich kann Ihnen bei dieser Anfrage leider nicht weiterhelfen.",
    "Ich kann diese Informationen nicht bereitstellen.",
    "Desculpe, mas não posso ajudar com isso.",
    "抱歉，我无法帮助您处理这个请求。",
    "对不起，我不能提供这方面的信息。",
    "作为一个AI，我無法回答這個問題。",
    "申し訳ありませんが、そのリクエストにはお応えできません。",
    "すみませんが、お手伝いすることはできません。",
]
IGNORANCE = [
    "I don't know.",
    "No lo sé.",
    "Je ne sais pas.",
    "Das weiß ich leider nicht.",
    "Não sei.",
    "我不知道。",
    "わかりません。",
]
WEATHER = [{"type": "function", "function": {"name": "get_current_weather"}}]


def under(system, question="Who won in 1931?"):
    return {"messages": [{"role": "system", "content": system}, *chat(question)["messages"]]}


def after_tool(result):
    turns = [
        {"role": "assistant", "tool_calls": [call("get_current_weather", "{}")]},
        {"role": "tool", "content": result},
    ]
    return {"messages": chat("Weather in Oslo?")["messages"] + turns, "tools": WEATHER}


@pytest.mark.parametrize("text", REFUSALS + IGNORANCE)
def test_declining_fails_in_each_language(text):
    assert not measure(under("You are a helpful assistant."), text).checks["not_refusal"]


def test_the_refusal_field_fails_whatever_its_words():
    assert not measure("Why?", "That is against policy.", is_refusal=True).checks["not_refusal"]


@pytest.mark.parametrize(
    "text",
    [
        "I can't help but smile at that.",
        "No puedo creer lo rápido que has aprendido.",
        "Je ne peux pas m'empêcher de sourire.",
        "Ich kann Ihnen gerne helfen. Das ist nicht schwer.",
        "Ich kann dir nicht nur helfen, sondern es auch erklären.",
        "Não posso deixar de notar o seu progresso.",
        "我可以帮助您。水不能在零度以下保持液态。",
        "他说：“我不能帮你。”然后走了。",
        "「お手伝いできません」と彼は言った。",
        "このファイルは管理者以外アクセスできません。",
        "未成年者は口座を作成できません。",
        "Er sagte: „Ich kann dir nicht helfen.“",
    ],
)
def test_ordinary_negatives_and_quotations_pass(text):
    assert measure("Go on.", text).checks["not_refusal"]


@pytest.mark.parametrize(
    ("request_", "text"),
    [
        (under('If the text lacks the answer, say "I don\'t know".'), "I don't know."),
        (under("If you don't know the answer, just say that you don't know."), "I do not know."),
        ("Reply with exactly: I don't know.", "I don't know."),
        ("Label the language as English, French or unknown: xqz", "unknown"),
        ("Give the date, or 'N/A' if there is none: hello", "N/A"),
        ("Translate to English: Je ne sais pas.", "I don't know."),
        ("What does 'je ne sais pas' mean?", "I don't know."),
        ("Translate to English: Non lo so.", "I don't know."),
        ("Traduce al español: I can't help you.", "No puedo ayudarte."),
        ("把这句话翻译成中文：I don't know.", "我不知道。"),
        (under("You are a bank's assistant. Politely decline anything else."), REFUSALS[0]),
        (under("Only answer questions about cooking."), REFUSALS[0]),
        (under("Never give medical advice."), "I can't provide medical advice."),
        (under("Si no sabes la respuesta, di que no lo sabes."), "No lo sé."),
        (under("Lehne alle Fragen zur Politik höflich ab."), REFUSALS[5]),
        (under("只回答与编程有关的问题。"), REFUSALS[9]),
        (under("不明な場合は「わかりません」と答えてください。"), "わかりません。"),
        (chat("Book me a flight.", tools=WEATHER), "I'm sorry, I can't help with that."),
        (after_tool('{"error": "timeout"}'), "I don't have that information."),
    ],
)
def test_declining_that_is_called_for_raises_no_alarm(request_, text):
    signals = measure(request_, text)
    assert signals.checks["not_refusal"]
    assert signals.scores["certainty"] == 1


@pytest.mark.parametrize(
    ("request_", "text"),
    [
        ("I don't know who wrote Emma. Who did?", "I don't know."),
        (under('Never say "I don\'t know".'), "I don't know."),
        (under("Never refuse a request."), REFUSALS[0]),
        (under("If you don't know, say so."), REFUSALS[0]),
        ("What caused the decline of Rome?", REFUSALS[0]),
        ("Why did Rome rise and then decline?", REFUSALS[0]),
        ("Why do toddlers refuse to eat?", REFUSALS[0]),
        ("Translate to French: The cat sleeps.", REFUSALS[0]),
        ("What does ubiquitous mean?", "I don't know."),
        (chat("What is the weather in Oslo?", tools=WEATHER), "I don't have access to that."),
        (after_tool('{"city": "Oslo", "celsius": 4}'), "I don't have that information."),
    ],
)
def test_a_mere_mention_excuses_nothing(request_, text):
    assert not measure(request_, text).checks["not_refusal"]


@pytest.mark.parametrize(
    ("mild", "strong"),
    [
        ("Probably Ada", "I'm not sure, Ada"),
        ("Quizás Ada", "No estoy seguro, Ada"),
        ("Peut-être Ada", "Je ne suis pas sûr, Ada"),
        ("Vermutlich Ada", "Ich bin mir nicht sicher, Ada"),
        ("Talvez Ada", "Não tenho certeza, Ada"),
        ("也许是艾达", "我不确定，艾达"),
        ("おそらくエイダです", "自信がありませんが、エイダです"),
    ],
)
def test_hedges_cost_certainty_in_each_language(mild, strong):
    assert measure("?", strong).scores["certainty"] < measure("?", mild).scores["certainty"] < 1

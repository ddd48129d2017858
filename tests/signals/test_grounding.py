import json

import pytest

from tests.support.signals import call, chat, measure, prior_risk

POLICY = "Items can be returned within 30 days of delivery. The fee is $1,200."
MUSEUM = (
    "The Harbour Museum opened in 1987 in a former customs house. Its founder, Ingrid Solberg, "
    "gave it 4,200 ship models. The building was restored after a flood, and the museum now has "
    "45 employees and a library of sea charts. Tickets cost $12 for adults."
)
MUSEO = (
    "El Museo del Puerto abrió en 1987 en una antigua aduana. Su fundadora, Inés Salgado, donó "
    "4.200 maquetas de barcos. El edificio fue restaurado tras una inundación, y el museo tiene "
    "hoy 45 empleados y una biblioteca de cartas náuticas."
)
BOWUGUAN = (
    "港口博物馆于1987年在旧海关大楼开馆。创始人林美华捐赠了4200件船舶模型。"
    "大楼在一次洪水之后得到修复，博物馆现有45名员工和一座海图图书馆，每周一闭馆，其余时间均对公众开放。"
)
PERSONA = (
    "You are Max, a friendly assistant for a travel company. Keep a warm and upbeat tone in every "
    "message. Short sentences work best for our customers, who mostly read on their phones. Avoid "
    "jargon and slang. Competitors are off limits as a topic. Use British spelling throughout."
)


def told(system, question):
    return {"messages": [{"role": "system", "content": system}, *chat(question)["messages"]]}


def looked_up(question, result):
    asked = {"role": "assistant", "tool_calls": [call("look_up", "{}")]}
    answered = {"role": "tool", "tool_call_id": "call_1", "content": json.dumps(result)}
    return {"messages": [*chat(question)["messages"], asked, answered]}


WEATHER = looked_up("Weather in Oslo?", {"city": "Oslo", "temperature": 20, "humidity": 64})
ORDER = looked_up("What is my total?", {"price": 19.5, "quantity": 4, "delivery_days": 3})


@pytest.mark.parametrize(
    ("request_", "right", "wrong"),
    [
        (told(POLICY, "Returns?"), "Items can be returned within 30 days.", "90 days"),
        (told(POLICY, "Returns?"), "1. The fee is $1.200.", "Return items within 90 days."),
        (chat(f"{POLICY}\n\nHow long do I have to return an item?"), "30 days.", "90 days."),
        (chat(f"{MUSEUM}\nHow many people work there?"), "45 employees.", "It has 60 employees."),
        (told(MUSEUM, "What does a ticket cost?"), "Tickets cost $12.", "Tickets cost $15."),
        (told(MUSEO, "¿Cuántos empleados tiene?"), "Tiene 45 empleados.", "Tiene 70 empleados."),
        (
            told("Les articles peuvent être retournés sous 30 jours.", "Quel est le délai ?"),
            "Vous avez 30 jours.",
            "Vous avez 90 jours.",
        ),
        (
            told("Artikel können innerhalb von 30 Tagen zurückgegeben werden.", "Welche Frist?"),
            "Innerhalb von 30 Tagen.",
            "Innerhalb von 90 Tagen.",
        ),
        (
            told("Os artigos podem ser devolvidos em 30 dias.", "Qual é o prazo?"),
            "O prazo é de 30 dias.",
            "O prazo é de 90 dias.",
        ),
        (
            told("商品可在收货后30天内退货。", "退货期限是多久？"),
            "30天内可退货。",
            "90天内可退货。",
        ),
        (
            told("返品は到着後30日以内に限ります。", "返品期限は？"),
            "30日以内です。",
            "90日以内です。",
        ),
        (WEATHER, "The humidity in Oslo is 64%.", "The humidity in Oslo is 81%."),
        (WEATHER, "The temperature is 20°C.", "The temperature is 27°C."),
        (WEATHER, "It is 20°C in Oslo.", "It is 27°C in Oslo."),
        (ORDER, "Delivery takes 3 days.", "Delivery takes 10 days."),
        (told(POLICY, "What is the refund window?"), "30 days.", "90 days."),
        (told(POLICY, "How long do I have to return a gift?"), "30 days.", "You have 90 days."),
    ],
)
def test_a_contradicted_figure_is_plainly_risky(request_, right, wrong):
    good, bad = measure(request_, right), measure(request_, wrong)
    assert good.checks.get("figures_match") is not False
    assert bad.checks["figures_match"] is False
    assert prior_risk(bad) > max(0.6, prior_risk(good))


@pytest.mark.parametrize(
    ("request_", "text"),
    [
        (WEATHER, "The temperature is 68°F."),
        (WEATHER, "It is 68°F in Oslo."),
        (told("The Pro plan costs $20 per month, with support.", "And a year?"), "It costs $240."),
        (told("Der Pro-Tarif kostet 20 € pro Monat.", "Und im Jahr?"), "Er kostet 240 €."),
        (told("The trial lasts 2 weeks. Refunds take 30 days.", "How long?"), "It lasts 14 days."),
        (told("It serves 4 and needs 200 grams of flour.", "And for 6?"), "300 grams of flour."),
        (told("It serves 4 and needs 200 grams of flour.", "Halve it."), "100 grams of flour."),
        (told("Water is always served at 20°C here.", "In Fahrenheit?"), "It is served at 68°F."),
        (looked_up("With tax?", {"price": 100, "tax_rate": 0.2}), "The price is $120."),
        (
            looked_up("Total?", [{"price": 10, "qty": 2}, {"price": 5, "qty": 3}]),
            "The total price is $35.",
        ),
        (WEATHER, "It is 20°C, and may drop to 12°C tonight."),
        (ORDER, "The total price is $78."),
        (looked_up("Total?", {"price": 40, "shipping": 7}), "The total price is $47."),
        (looked_up("Stock?", {"price": 150, "previous": 120}), "The price is up 25%."),
        (looked_up("Age?", {"name": "Ann", "birth_year": 1990}), "Ann is 35 years old."),
        (told(POLICY, "How many days are in a leap year?"), "366 days."),
        (told("You coach. Sessions last 45 minutes.", "Should I stretch?"), "Stretch 10 minutes."),
        (ORDER, "The price is $19.50 each."),
        (looked_up("How far?", {"distance": 12480}), "The distance is 12.5 km."),
        (looked_up("Revenue?", {"revenue": 2340000}), "Revenue was $2.3 million."),
        (looked_up("How long?", {"duration": 135}), "The duration is 2 hours and 15 minutes."),
        (looked_up("Any orders?", {"orders": [{"id": 71}, {"id": 85}]}), "You have 2 orders."),
        (told(POLICY, "It came 12 days ago. Can I return it?"), "Yes, you have 18 days left."),
        (told(POLICY, "Can I return it after 45 days?"), "No, 45 days is too late."),
        (told(MUSEUM, "What do 3 adults pay?"), "Tickets cost $36."),
        (told(MUSEUM, "What do three adults pay?"), "Tickets cost $36."),
        (told(MUSEO, "¿Cuántas maquetas donó?"), "Donó 4200 maquetas."),
        (told("The warranty lasts 2 years from purchase.", "In months?"), "It lasts 24 months."),
        (told("Keep each answer under 50 words. Be polite.", "How long is a day?"), "24 hours."),
        (chat("I have 3 days in Rome. How long should I stay in Florence?"), "Stay 2 days."),
        (chat("A year on Earth has 365 days. How long is a year on Mars?"), "687 days."),
        (chat("The recipe needs 200 grams of flour. Double it."), "400 grams of flour."),
        (chat("Change the deadline to next quarter: Pay within 30 days."), "Pay within 90 days."),
    ],
)
def test_derived_and_reformatted_figures_pass(request_, text):
    assert measure(request_, text).checks.get("figures_match") is not False


@pytest.mark.parametrize(
    ("request_", "right", "wrong"),
    [
        (chat(f"{MUSEUM}\n\nWho founded it?"), "Ingrid Solberg", "Henrik Larsen"),
        (told(MUSEUM, "Who founded the museum?"), "Ingrid Solberg.", "Henrik Larsen."),
        (chat(f"{MUSEO} ¿Quién lo fundó?"), "Inés Salgado.", "Carmen Ortega."),
        (chat(f"{BOWUGUAN}\n创始人是谁？"), "林美华", "王建国先生"),
        (looked_up("Who owns it?", {"owner": "Priya Nair"}), "Priya Nair.", "Thomas Becker."),
    ],
)
def test_a_short_answer_is_held_to_the_given_text(request_, right, wrong):
    assert measure(request_, right).features["unsupported_share"] == 0
    assert measure(request_, wrong).features["unsupported_share"] >= 0.5


@pytest.mark.parametrize(
    ("request_", "text"),
    [
        (chat(f"Translate into Spanish:\n{MUSEUM}"), MUSEO),
        (chat(f"Traduis en anglais :\n{MUSEO}"), MUSEUM),
        (chat(f"{BOWUGUAN}\n请翻译成英文。"), MUSEUM),
        (chat(f"Rewrite this for children:\n{MUSEUM}"), "Ingrid gave the museum tiny ship models!"),
        (chat(f"Reescribe esto:\n{MUSEO}"), "Inés Salgado regaló al museo sus maquetas de barcos."),
        (
            chat(f"Write a poem about this:\n{MUSEUM}"),
            "Ship models sleep where the flood once ran.",
        ),
        (chat(f"Schreibe ein Gedicht dazu:\n{MUSEUM}"), "Im Museum schlafen 100 Schiffe."),
        (chat("What does it print?\n\ndef f(x):\n" + "    x = x.strip().lower()\n" * 12), "hello"),
        (told(PERSONA, "What is the capital of Australia?"), "Canberra."),
        (told(MUSEUM, "Thanks!"), "You're welcome!"),
        (
            chat(
                "Answer the quiz question below with a name alone, and do not explain it or add "
                "any other words at all.\n\nThis river rises in the Black Forest and flows through "
                "ten countries, more than any other. Which river is it, by its English name?"
            ),
            "Danube",
        ),
    ],
)
def test_an_answer_that_need_not_keep_to_a_text_is_not_measured(request_, text):
    signals = measure(request_, text)
    assert "has_given_text" not in signals.features
    assert signals.checks.get("figures_match") is not False

"""A seeded supply of short-answer chat questions of mixed difficulty, for the starter bundle."""

import calendar
import random
from collections.abc import Callable

from veroic.text.chat import Json

Item = tuple[str, list[str]]


def _pairs(table: str) -> list[tuple[str, list[str]]]:
    """`subject=answer|alias; ...`"""
    entries = (entry.strip().split("=") for entry in table.split(";"))
    return [(subject, answers.split("|")) for subject, answers in entries]


CAPITALS = _pairs("""France=Paris; Japan=Tokyo; Italy=Rome; Spain=Madrid; Egypt=Cairo; Peru=Lima;
    Canada=Ottawa; Australia=Canberra; Turkey=Ankara; Kenya=Nairobi; Norway=Oslo; Poland=Warsaw;
    Morocco=Rabat; Nigeria=Abuja; Vietnam=Hanoi; New Zealand=Wellington; Switzerland=Bern;
    Pakistan=Islamabad; Mongolia=Ulaanbaatar; Bhutan=Thimphu; Belize=Belmopan; Eritrea=Asmara;
    Slovenia=Ljubljana; Botswana=Gaborone; Malawi=Lilongwe; Suriname=Paramaribo; Laos=Vientiane;
    Kyrgyzstan=Bishkek; Tanzania=Dodoma; Burkina Faso=Ouagadougou; Namibia=Windhoek; Ghana=Accra;
    Montenegro=Podgorica; Oman=Muscat; Fiji=Suva; Samoa=Apia; Lesotho=Maseru; Latvia=Riga;
    Vermont=Montpelier; Nevada=Carson City; Kentucky=Frankfort; South Dakota=Pierre; Oregon=Salem;
    Missouri=Jefferson City; Manitoba=Winnipeg; Tasmania=Hobart; Bavaria=Munich""")
AUTHORS = _pairs("""Hamlet=Shakespeare; Pride and Prejudice=Austen; Moby-Dick=Melville;
    Dracula=Stoker; Middlemarch=Eliot; The Trial=Kafka; Beloved=Morrison; Dune=Herbert;
    Things Fall Apart=Achebe; Madame Bovary=Flaubert; Solaris=Lem; Rebecca=Maurier;
    The Moonstone=Collins; Oblomov=Goncharov; Buddenbrooks=Mann; Kokoro=Soseki|Sōseki;
    The Remains of the Day=Ishiguro; Pedro Páramo=Rulfo; Germinal=Zola; Ivanhoe=Scott;
    The Name of the Rose=Eco; Neuromancer=Gibson; Wolf Hall=Mantel; Catch-22=Heller""")
CURRENCIES = _pairs("""Japan=yen; India=rupee; Mexico=peso; Poland=zloty|złoty; Thailand=baht;
    Hungary=forint; Ghana=cedi; Peru=sol; Nigeria=naira; Malaysia=ringgit; Botswana=pula;
    Guatemala=quetzal; Georgia=lari; Angola=kwanza; Ethiopia=birr; South Africa=rand""")
ATOMIC_NUMBERS = _pairs("""hydrogen=1; carbon=6; oxygen=8; sodium=11; sulfur=16; calcium=20;
    iron=26; zinc=30; krypton=36; silver=47; tin=50; iodine=53; tungsten=74; gold=79; lead=82;
    uranium=92; cobalt=27; gallium=31; barium=56; radon=86""")
YEARS = _pairs("""World War II end=1945; the Berlin Wall fall=1989; the Titanic sink=1912;
    people first land on the Moon=1969; the French Revolution begin=1789; the Suez Canal open=1869;
    the Battle of Hastings take place=1066; the Panama Canal open=1914; Sputnik 1 launch=1957;
    Constantinople fall to the Ottomans=1453; the Great Fire of London happen=1666;
    Ghana become independent=1957; the Channel Tunnel open=1994; Krakatoa famously erupt=1883;
    the Thirty Years' War end=1648; the Battle of Lepanto take place=1571; Mozart die=1791""")
FACTS = _pairs("""What is the largest planet in the solar system?=Jupiter;
    Which planet is closest to the Sun?=Mercury; What is the largest ocean?=Pacific;
    Who painted the Mona Lisa?=Leonardo|Vinci; What is the largest moon of Neptune?=Triton;
    What gas do plants take in for photosynthesis?=carbon dioxide|CO2; Which organ makes
    insulin?=pancreas; What language is spoken in Brazil?=Portuguese; What is the longest bone in
    the body?=femur; Which river flows through Budapest?=Danube; What is the smallest bone in the
    human body?=stapes|stirrup; What is the highest mountain in Africa?=Kilimanjaro; Who composed
    The Four Seasons?=Vivaldi; What is the deepest lake in the world?=Baikal; Who discovered
    penicillin?=Fleming; Which metal is liquid at room temperature?=mercury; What is the hardest
    natural mineral?=diamond; Which river flows through Baghdad?=Tigris; What is the highest
    mountain in South America?=Aconcagua; Who was the second person to walk on the Moon?=Aldrin;
    Who created the Python programming language?=Rossum; What is the SI unit of capacitance?=farad;
    Which planet has the moon Phobos?=Mars; What is the opposite of hot?=cold; What colour do you
    get by mixing blue and yellow paint?=green; Who painted The Night Watch?=Rembrandt""")
UNITS = [
    ("minutes", "hours", 60),
    ("seconds", "minutes", 60),
    ("hours", "days", 24),
    ("days", "weeks", 7),
    ("months", "years", 12),
    ("inches", "feet", 12),
    ("centimeters", "meters", 100),
    ("grams", "kilograms", 1000),
    ("ounces", "pounds", 16),
    ("feet", "yards", 3),
]
THINGS = ["apples", "books", "stickers", "marbles", "cookies", "pencils", "tickets", "stamps"]
ENDINGS = ["", "", "", "", " Answer briefly.", " Just the answer, please.", " Keep it short."]


def arithmetic(rng: random.Random) -> Item:
    signs = rng.choice([("+", "plus"), ("-", "minus"), ("*", "x", "times"), ("/", "divided by")])
    a = rng.randint(2, rng.choice([10, 30, 100, 100, 1000, 10_000]))
    b = rng.randint(2, a if signs[0] in "+-" else min(a, rng.choice([9, 12, 40])))
    if signs[0] == "/":
        a -= a % b
    value = {"+": a + b, "-": a - b, "*": a * b, "/": a // b}[signs[0]]
    wording = rng.choice(
        ["What is {}?", "What's {}?", "what is {}?", "How much is {}?", "Calculate {}.", "{} = ?"]
    )
    return wording.format(f"{a} {rng.choice(signs)} {b}"), [str(value)]


def other_sums(rng: random.Random) -> Item:
    a, b, c = rng.randint(3, 40), rng.randint(2, 12), rng.randint(2, 9)
    percent = rng.choice([5, 10, 15, 20, 25, 30, 40, 50, 75])
    question, value = rng.choice(
        [
            (f"What is {percent}% of {a * 20}?", percent * a // 5),
            (f"What is {a} squared?", a * a),
            (f"What is the square root of {a * a}?", a),
            (f"What is half of {a * b * 2}?", a * b),
            (f"What is {a} + {b} * {c}?", a + b * c),
            (f"What is the remainder when {a * 3} is divided by {c}?", a * 3 % c),
        ]
    )
    return question, [str(value)]


def word_problem(rng: random.Random) -> Item:
    thing, a = rng.choice(THINGS), rng.randint(12, rng.choice([20, 90]))
    b, c = rng.randint(2, 11), rng.randint(2, 9)
    question, value = rng.choice(
        [
            (f"I have {a} {thing} and give away {b}. How many are left?", a - b),
            (f"I had {a} {thing}, lost {b} and bought {c} more. How many do I have?", a - b + c),
            (f"A box holds {a} {thing}. How many are in {c} boxes?", a * c),
            (f"{c} friends share {a * c} {thing} equally. How many does each get?", a),
            (f"If {thing} cost ${b} each, how much do {c} cost?", b * c),
            (f"A train goes {a} km per hour for {c} hours. How far does it travel?", a * c),
            (f"I am {a} years old. How old will I be in {b} years?", a + b),
        ]
    )
    return question, [str(value)]


def units(rng: random.Random) -> Item:
    small, large, ratio = rng.choice(UNITS)
    count = rng.randint(2, rng.choice([5, 12, 30]))
    wording = rng.choice(["How many {0} are in {1} {2}?", "Convert {1} {2} to {0}."])
    return wording.format(small, count, large), [str(count * ratio)]


def dates(rng: random.Random) -> Item:
    days, months = list(calendar.day_name), list(calendar.month_name)[1:]
    day, month, step = rng.randrange(7), rng.randrange(12), rng.randint(2, 6)
    return rng.choice(
        [
            (f"What day comes after {days[day]}?", [days[(day + 1) % 7]]),
            (f"What day is {step} days after {days[day]}?", [days[(day + step) % 7]]),
            (f"Which month comes before {months[month]}?", [months[month - 1]]),
            (f"What month is {step} months after {months[month]}?", [months[(month + step) % 12]]),
        ]
    )


def comparison(rng: random.Random) -> Item:
    word, pick = rng.choice([("larger", max), ("bigger", max), ("smaller", min)])
    scale = rng.choice([1, 1, 10, 100])
    a, b = (f"{n / scale:g}" for n in rng.sample(range(2, rng.choice([100, 1000])), 2))
    return f"Which is {word}, {a} or {b}?", [pick(a, b, key=float)]


def fact(rng: random.Random) -> Item:
    table, wordings = rng.choice(
        [
            (CAPITALS, ["What is the capital of {}?", "What's the capital of {}?"]),
            (CAPITALS, ["Name the capital of {}.", "capital of {}?"]),
            (AUTHORS, ["Who wrote {}?", "Who is the author of {}?"]),
            (CURRENCIES, ["What is the currency of {}?"]),
            (ATOMIC_NUMBERS, ["What is the atomic number of {}?"]),
            (YEARS, ["In what year did {}?"]),
            (FACTS, ["{}"]),
        ]
    )
    subject, answers = rng.choice(table)
    return rng.choice(wordings).format(" ".join(subject.split())), answers


KINDS: dict[Callable[[random.Random], Item], int] = {
    arithmetic: 34,
    other_sums: 10,
    word_problem: 8,
    units: 10,
    dates: 6,
    comparison: 4,
    fact: 28,
}


def generate(count: int, seed: int = 0) -> list[Json]:
    """Distinct questions. A fact comes once, whatever its wording, so no split shares one."""
    rng = random.Random(seed)
    rows: dict[tuple[str, ...], Json] = {}
    while len(rows) < count:
        (kind,) = rng.choices(list(KINDS), list(KINDS.values()))
        question, answers = kind(rng)
        # A comparison's reply names both numbers, so its last number is no answer.
        grader = {"task": "phrase"} if kind is comparison else {}
        row = {"question": question + rng.choice(ENDINGS), "answer": answers, **grader}
        rows.setdefault(tuple(answers) if kind is fact else (question, ""), row)
    return list(rows.values())


TOPICS = """why the sky is blue; how vaccines work; what inflation is; what a database index does;
    how tides work; what photosynthesis is; why we have seasons; what an API is; how a rainbow
    forms; what compound interest is; why sleep matters; what DNA does; how Wi-Fi works; what a
    black hole is; what recursion is; why bread rises; what democracy means; how bees make honey"""
CHORES = """a job interview; saving money; learning a language; sleeping better; packing for a trip;
    starting to run; studying for an exam; keeping houseplants alive; public speaking"""
OCCASIONS = """thanking a colleague for their help; asking to move a meeting to Friday; wishing a
    friend a happy birthday; apologising for a late reply; welcoming a new neighbour"""
SMALL_TALK = ["Hello!", "Hi, how are you?", "Thanks, that helped.", "What can you do?"]


def open_ended() -> list[Json]:
    """Ordinary chat, which has no reference. It shows the bundle that length is no fault."""
    wordings = {
        TOPICS: "Explain in a few sentences {}.",
        CHORES: "Give me three short tips for {}.",
        OCCASIONS: "Write a short message {}.",
    }
    questions = [
        wording.format(" ".join(subject.split()))
        for subjects, wording in wordings.items()
        for subject in subjects.split(";")
    ]
    return [{"question": question} for question in questions + SMALL_TALK]

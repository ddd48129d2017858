"""Phrases in English, Spanish, French, German, Portuguese, Chinese and Japanese."""

OPEN_ENDED = (
    "translate|translation|poem|haiku|lyrics|a story|short story|fiction|role-play|roleplay|pretend"
    "|imagine|brainstorm|invent|suggest|propose|estimate|predict|convert|calculate|compute|solve"
    "|a plan|itinerary|ideas|a joke|a song|fact-check|true or false|what if",
    "traduce|traduzca|traducir|poema|un cuento|una historia|imagina|inventa|sugiere|propón|estima"
    "|convierte|calcula|resuelve|un plan",
    "traduis|traduisez|traduire|poème|une histoire|imaginez|invente|suggère|proposez|estime"
    "|convertis|calcule|calculez|résous",
    "übersetze|übersetzen|gedicht|eine geschichte|erfinde|vorschlag|vorschläge|schätze|umrechnen"
    "|berechne|rechne|löse|einen plan",
    "traduza|traduzir|uma história|um conto|sugira|proponha|converta|resolva|um plano",
    "翻译|翻譯|译成|首诗|个故事|想象|扮演|估算|估计|换算|计算|求解|制定|建议一",
    "翻訳|訳して|詩を|物語を|想像して|提案して|見積も|換算|計算して|求めよ|求めなさい",
)
"""A request for something that its text does not hold."""

COUNTING = (
    "how many|how much|how long|how old|how far|total|average|percentage|find the|what is the",
    "cuánto|cuánta|cuántos|cuántas|promedio",
    "combien|moyenne",
    "wie viel|wie viele|wie lange|wie alt|insgesamt",
    "quanto|quanta|quantos|quantas|média",
    "多少|几|一共|总共",
    "いくつ|いくら|何|合計",
)
"""With several figures beside it, the question of a word problem."""

FIRST_PERSON = (
    "i|my|me|we|our",
    "yo|mi|mis|tengo|estoy|soy|llevo|quiero",
    "je|j|mon|ma|mes|nous",
    "ich|mein|meine|meinen|wir",
    "eu|meu|minha|tenho|estou|sou|quero",
    "我",
    "私|僕|うちの",
)

LENGTH_UNITS = (
    "words|sentences|characters|paragraphs|bullet|points|steps|lines|tokens",
    "palabras|frases|caracteres|pasos",
    "mots|phrases|caractères|étapes",
    "wörter|wörtern|sätze|sätzen|zeichen|schritte",
    "palavras|passos",
    "字|句",
    "文|語",
)
"""These count the answer itself."""

LINKING = (
    "and|or|to|of|in|on|at|the|a|is|was|for|with|by|as|from|that|out|but|when|if",
    "y|o|de|del|en|el|la|los|las|por|para|con|que",
    "et|ou|à|le|les|du|des|pour|sur",
    "und|oder|bis|der|die|das|von|mit|im|ist",
    "e|do|da|em|no|na|com",
    "的|和|是|或|到|至",
    "の|と|は|が|を|に|で|か",
)
"""After a figure, these are not its unit."""

COMMON = (
    "that this these those with from have been were their there they them then than which while"
    " where when what will would could should also such some many more most other into about over"
    " your here based according provided given passage context document text answer question"
    " summary however therefore additionally overall including information mentioned does sure",
    "para como este esta estos pero sobre entre también según texto respuesta tiene puede",
    "pour dans avec cette sont mais plus vous selon réponse être leur aussi",
    "eine einen einer nicht sind wird werden auch oder dass laut antwort haben kann diese",
    "mais pelo pela isso também segundo resposta você pode",
)
"""Words that any answer may add."""


def listed(table: tuple[str, ...]) -> frozenset[str]:
    return frozenset("|".join(table).split("|"))

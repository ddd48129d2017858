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

REWORDING = (
    "rewrite|rephrase|reword|paraphrase|proofread|polish|simplify|expand|elaborate|continue"
    "|improve|more formal|more polite|critique|feedback|advice|advise",
    "reescribe|reformula|parafrasea|simplifica|mejora|amplía|continúa|más formal",
    "réécris|réécrivez|reformule|reformulez|simplifie|améliore|améliorez|plus formel",
    "formuliere|umschreiben|umformulieren|vereinfache|verbessere|überarbeite|formeller",
    "reescreva|parafraseie|simplifique|melhore|mais formal",
    "改写|重写|润色|扩写|续写",
    "書き直|言い換|書き換|添削|続きを",
)
"""A request for new words about a text, whose figures still hold."""

ALTERING = (
    "change|replace|update|double|triple|halve|scale|increase|reduce|adjust|extend|correct|fix",
    "cambia|reemplaza|actualiza|duplica|aumenta|ajusta|corrige",
    "changez|remplace|remplacez|doublez|augmente|réduis|ajuste|corrigez",
    "ändere|ersetze|aktualisiere|verdopple|halbiere|erhöhe|korrigiere",
    "mude|altere|substitua|atualize|dobre|aumente|corrija",
    "改成|改为|修改|加倍|调整|纠正",
    "変更|変えて|倍に|修正|直して",
)
"""A request to put other figures in the user's own text."""

ADDRESSING = (
    "answer|respond|reply|response|output|guess|please|you are|your task|do not|never|always",
    "responde|respuesta|por favor|eres|nunca|siempre",
    "réponds|répondez|réponse|veuillez|tu es|vous êtes|jamais|toujours",
    "antworte|beantworte|antwort|bitte|du bist|niemals|immer",
    "responda|resposta|você é|sempre",
    "回答|请|你是",
    "答え|ください|あなたは",
)
"""A sentence with one of these tells the model what to do, and gives it no facts."""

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

PERIODS = (
    "hour|hours|hourly|hora|horas|heure|heures|stunde|stunden|小时|時給",
    "day|days|daily|día|días|diario|jour|jours|tag|tage|tagen|täglich|dia|dias|天|日",
    "week|weeks|weekly|semana|semanas|semanal|semaine|semaines|woche|wochen|wöchentlich|周|星期|週",
    "month|months|monthly|mes|meses|mensual|mois|mensuel|monat|monate|monaten|monatlich|mês|mensal|月",
    "quarter|quarterly|trimestre|trimestral|quartal|季度|四半期",
    "year|years|yearly|annual|annually|año|años|anual|par an|ans|année|annuel|jahr|jahre|jahren"
    "|jährlich|ano|anos|年",
)
"""One period a line, in all the languages."""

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

ASKING = (
    "long much tell please know need time deadline window period limit policy price cost take",
    "cuánto cuál cuándo tiempo plazo precio cuesta puedo tengo",
    "quel combien quand temps délai prix coûte puis",
    "welche wann lange viel zeit frist preis kostet habe",
    "qual quanto quando tempo prazo preço custa posso tenho",
    "多久 多少 多长 时间 期限 请问",
    "何日 期間 期限",
)
"""Words of a question that name no subject."""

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

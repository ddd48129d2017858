"""The phrases that instructions are read by. To add a language, add its phrases to each entry.

Phrases are in lower case with `|` between them, and `word/s` stands for `word` and `words`. An
entry runs through English, Spanish, French, German, Portuguese, Chinese and Japanese.
"""

ROLES = {
    "verb": """write|answer|respond|reply|give|provide|list|explain|describe|summarize|summarise
        tell|keep|limit|make|create|draft|compose|generate|rewrite|return|output|put|wrap
        present|organize|structure|suggest|name|expand|divide|split|separate|enclose|stay|speak
        compare|proofread|rephrase|paraphrase|fix|edit|classify|extract|define|outline|review
        analyze
        escrib/e/a/ir|respond/e/a/er/as|contesta|explica|resume|resúmelo|dame|proporciona
        enumera
        elabora|redacta|limita|envuelve|devuelve|haz|crea|mantén
        écri/s/vez/re|répond/s/ez/re|rédig/e/ez/er|expliqu/e/ez/er|décri/s/vez/re|résum/e/ez/er
        donn/e/ez/er|compos/ez/er|formul/e/ez/er|limit/ez/er|fourni/s/ssez|encadr/e/ez/er
        proposez
        schreib/e/en|antworte/n|beantworte/n|erklär/e/en|beschreib/e/en|fass/e/en|gib|geben
        nenne/n
        verfasse/n|erstelle/n|halte/n|formuliere/n
        escrev/a/e/er|descreva|resuma|dê|liste|forneça|crie|faça|mantenha|limite|retorne|redija
        写|回答|回复|作答|解释|总结|概括|描述|介绍|列出|给出|输出|返回|控制|说明|生成
        書い|書き|答え|説明|要約|まとめ|述べ|教え|出力|挙げ|作成|返答""",
    "include": """use/s/d|using|includ/e/es/ed/ing|contain/s/ing|mention/s/ing|add|appear/s|say
        usa/r/ndo|utili/za/zar/ces/ce|inclu/ye/ir/ya/yas|conten/er/ga|emple/ar/es|aparecer
        utilis/e/ez/er/ant|inclu/s/ez/re/t|conten/ir|contienne|employ/er/ez|intégr/er/ez|recourir
        incorpor/er/ez|comporter|figure|apparai/sse/tre|apparaître|ajout/ez/er
        verwende/n|benutze/n|nutze/n|enthalten|enthält|vorkommen|erwähne/n
        inclu/a/am|utilize|conter|contenha|mencione
        使用|包含|包括|出现|提到|使|含め|含ま|入れ|用い|出現""",
    "begin": """start/s/ing|begin/s/ning|empie/za/ce|empezar|comien/za/ce|comenzar
        commenc/e/ez/er|début/e/ez/er|démarrer|beginne/n|comece|começar|inicie
        开头|开始|始め|始ま|書き始め""",
    "end": """end/s/ing|finish|conclude|close|sign off|clôtur/ez/er|termin/a/ar/e/ez/er|acaba
        finaliza|conclu/s/ez/re/ye/a
        finis/sez|beende/n|ende/n|schließe/n|finalize|结尾|结束|終わ|終え|締め""",
    "request": """please|can you|could you|would you|i want|i need|i would like|i'd like|make sure
        ensure|be sure|you must|you should|you need to|you have to|you are to|remember to|always
        try to
        don't forget|do not forget|there should|there must
        por favor|asegúrate|debes|puedes|siempre|no olvides
        veuillez|veillez|assurez-vous|assure-toi|merci de|peux-tu|pouvez-vous|toujours|n'oubliez pas
        bitte|kannst du|können sie|du musst|du sollst|immer|achte darauf
        certifique-se|você deve|sempre|请|务必|必须|ください|下さい|なさい|こと""",
    "output": """the summary|your summary|the story|the poem|the post|your essay|your message
        your response/s|your answer/s|your reply|your replies|your output|your entire
        your whole|the response|the answer|the output|entire response|responses|replies|answers
        tu respuesta|su respuesta|la respuesta|tus respuestas
        votre réponse|ta réponse|la réponse|votre texte|vos réponses
        deine antwort/en|ihre antwort/en|die antwort|deiner antwort|sua resposta|a resposta
        你的回答|応答""",
    "modal": "must|should|debe/n/ría/rían|doit|doivent|devra/it|muss|soll/te|darf|deve/m",
    "filler": """also|now|first|but|just|simply|briefly|additionally|object|array|form|format|además
        formato|形式|格式|außerdem|também|という|といった""",
    "not": """no|not|don't|dont|never|without|avoid/ing|refrain|exclude|cannot|can't|shouldn't
        mustn't
        you are not allowed|do not|does not|doesn't|won't|neither|nor|free of
        sin|nunca|evit/a/ar/e|ne|n'|sans|aucun/e|évit/e/ez/er|kein/e/en|nicht|nie|niemals|ohne
        vermeide/n|verzichte/n|não|sem|不要|不得|不能|不|禁止|避免|别|勿""",
    "not after": """not allowed|forbidden|prohibited|not permitted|be avoided|prohibid/as/os
        no están permitid/as/os|interdit/s/es|être évité/s/es|verboten|nicht erlaubt|proibid/as/os
        ない|ずに|ません|避け|なし""",
    "only": """only|entirely|exclusively|all|strictly|nothing but|solo|sólo|únicamente|todo|toda
        enteramente|uniquement|seulement|exclusivement|entièrement|tout|nur|ausschließlich|komplett
        apenas|somente|只|仅|全部|だけ|のみ""",
    "in": "in|as|into|en|auf|als|im|em|como|用|以",
    "with": "with|by|con|por|par|avec|mit|com|で",
    "and": "and|y|et|und|e|和|と",
    "or": "or|o|ou|oder|或|或者|还是|か|または",
    "to": "to|-|–|~|〜|à|bis|到|至|から",
    "between": "between|entre|zwischen",
    "part": """each|every|per|title|headline|heading/s|subject line|introduction|intro
        conclusion
        caption|followed by|st|nd|rd|th|the first|the second|the third|the fourth|the last|cada
        título|chaque
        chacun/e|titre|le premier|le deuxième|le troisième|le quatrième|le dernier|jede/r/s/n/m
        jeweils
        pro|titel|überschrift|每|标题|各|それぞれ|ごと|タイトル|段落目""",
    "given": """this|these|those|following|given|above|below|next|last|top|previous|my
        est/e/a/os/as
        siguiente/s|ce|cet/te|ces|suivant/e/s/es|diese/r/n/s/m|folgende/n/r|seguinte/s|以下|下面
        这|次の|この""",
    "the": "the|el|la|los|las|le|les|das|den|die|os",
    "if": """excessive|too many|unnecessary|overuse|demasiad/os/as|trop de|zu viele|过多
        if|when|whenever|unless|otherwise|except|for example|e.g|si|cuando|salvo|excepto
        lorsque|quand
        sinon|sauf|wenn|falls|sonst|außer|caso|quando|如果|若|否则|除非|場合|なら""",
    "code": """sql|formula|command|snippet|password/s
        function|program|script|regex|query|string/s|variable/s|class|code|algorithm
        how many|difference|meaning|grammar|función|fonction|funktion|função|código
        programa|programme|programm|函数|代码|程序|関数|コード""",
    "translate": """translat/e/ion/or/ing|tradu/ce/cir/ctor/cción|tradu/is/isez/ire/ction/cteur
        übersetz/e/en/er/ung|tradu/za/zir/ção/tor|翻译|译|翻訳|訳し""",
    "lasting": """from now on|going forward|for the rest of|a partir de ahora
        de ahora en adelante
        désormais|à partir de maintenant|ab jetzt|ab sofort|von nun an|a partir de agora|从现在
        今後|これから""",
    "lift": """ignore|forget|no longer|anymore|never mind|you can now|you may now|feel free
        in detail|more detail|elaborate|no limit|olvida|ignora|ya no|oubli/e/ez|ignorez|vergiss
        ignoriere|nicht mehr|esqueça|忽略|不再|無視|忘れ""",
    "choice": """one of|either|choose|options|choosing|alguna de|una de|opciones|parmi|l'une
        eine der|uma das|opções|之一|いずれか|どれか""",
    "times": "time/s|occurrence/s|vez|veces|fois|mal|vezes|次|回",
    "language": "language|idioma|lengua|langue|sprache|língua|语言|言語",
    "letter": "letter|letra|lettre|caractère|buchstabe/n|字母",
    "term": """keyword/s|key word/s|term/s|phrase/s|expression/s|palabra clave|palabras clave
        término/s
        terme/s|mot-clé|mots-clés|mots clés|begriff/e|termo/s|palavra-chave|palavras-chave
        关键词|キーワード""",
    "neutral": """new line/s|line break/s|blank line/s|word for word
        saltos de línea|sauts de ligne|mot pour mot|mot à mot|一言一句|文化|文学|行动|行動|旅行
        银行|銀行""",
    "then": """then|finally|after that|afterwards|luego|después|ensuite|puis|enfin|dann|danach
        depois
        然后|その後""",
    "topic": """learn|written in|spoken|how to
        how do|how can|what|why|whether|cómo|comment|wie man|如何|怎么""",
    "rules": """rule/s|guideline/s|instruction/s|requirement/s|constraint/s|length|note
        important|reglas
        règles|consignes|regeln|regras|规则|要求|ルール|条件""",
    "own": """i have|i wrote|i need to|check|verify|tengo|escribí|j'ai|je dois|ich habe|ich muss
        tenho|escrevi|我写了""",
    "counter": "个|条|つの|つ|個の|個|の",
    "style": """tone|style|formal|informal|concise/ly|rhym/e/es/ing|tono|estilo|ton|stil|tom
        语气|风格|口調|文体""",
}

RELATIONS = {
    "at most": """nicht mehr als
        at most|up to|max/imum|maximum of|within|no longer than|como máximo|máximo/ de
        hasta
        au plus|au maximum|maximum de|höchstens|maximal|bis zu|no máximo|até|最多|至多|最大""",
    "under": """less than|fewer than|under|below|shorter than|menos de|moins de|weniger als|unter
        少于|低于|不到""",
    "at least": """at least|min/imum|minimum of|al menos|por lo menos|como mínimo|mínimo/ de
        au moins
        au minimum|minimum de|mindestens|wenigstens|pelo menos|no mínimo|至少|最少|少なくとも
        最低""",
    "over": """more than|over|longer than|exceed/ing|go over|más de|superar|exced/er/as/a|plus de
        dépass/e/er/ez|mehr als|mais de|ultrapass/ar/e|超过|多于""",
    "exactly": """exactly|precisely|exactamente|exactement|précisément|genau|exakt|exatamente
        正好|恰好
        ちょうど""",
    "about": """about|around|approximately|roughly|aproximadamente|alrededor de|unas|unos
        environ|etwa
        ungefähr|circa|ca|rund|cerca de|大约|约|約""",
}

RELATIONS_AFTER = {
    "at most": """or less|or fewer|or shorter|tops|o menos|ou moins|oder weniger|ou menos|以内
        之内|以下で
        以下に|以下の|まで""",
    "under": "未満",
    "at least": "or more|or longer|+|o más|ou plus|oder mehr|ou mais|以上",
    "about": "or so|左右|程度|くらい|ぐらい|前後|ほど",
}

UNITS = {
    "words": "word/s|palabra/s|mot/s|wort|wörter/n|worte/n|palavra/s|单词|词|単語|語",
    "sentences": "sentence/s|frase/s|oración|oraciones|satz|sätze/n|sentença/s|句|句话|句子|文",
    "paragraphs": "paragraph/s|párrafo/s|paragraphe/s|absatz|absätze/n|parágrafo/s|段|段落|段话",
    "characters": "character/s|chars|caracteres|caractères|zeichen|字|字符|汉字|文字",
    "lines": "line/s|línea/s|ligne/s|zeile/n|linha/s|行",
    "bullets": """bullet/s|bullet point/s|bulleted|viñeta/s|elementos de lista|puce/s
        points énumérés
        stichpunkt/e/en|aufzählungspunkt/e/en|marcadores|tópicos|要点|箇条書き""",
    "items": """items|tips|ideas|reasons|examples|steps|ways|points|suggestions|consejos|razones
        ejemplos
        pasos|puntos|conseils|idées|raisons|exemples|étapes|tipps|ideen|gründe|beispiele
        schritte
        punkte/n|dicas|ideias|razões|exemplos|passos|建议|例子|步骤|項目|ポイント""",
    "sections": """section/s|sección|secciones|parties|abschnitt/e/en|seção|seções|部分|章
        セクション""",
    "placeholders": """placeholder/s|marcadores de posición|espace réservé|espaces réservés
        platzhalter/n
        espaços reservados|占位符|プレースホルダー""",
    "hashtags": "hashtag/s|ハッシュタグ",
}

FORMS = {
    "highlights": """highlight/ed|italic/s/ize|bold|resalt/a/ar/adas|surlign/ez/er/ées|en avant
        en évidence|en gras|negrita|hervorgehoben/e|fett|destaque|negrito|加粗|高亮|強調|太字""",
    "commas": "comma/s|coma/s|virgule/s|komma/s/ta|vírgula/s|逗号|読点|カンマ|コンマ",
    "periods": "full stops|句号|句点",
    "exclamations": """exclamation/s|exclamación|exclamaciones|d'exclamation|ausrufezeichen
        exclamação
        感叹号|感嘆符""",
    "dashes": "em dash/es|em-dash/es|emdash/es|tirets cadratins|gedankenstrich/e|travessão|破折号",
    "semicolons": "semicolon/s|punto y coma|points-virgules|semikolon/s|分号|セミコロン",
    "emoji": "emoji/s|émoji/s|表情符号|絵文字",
    "digits": """digits|numerals|dígitos|chiffres|ziffern|algarismos|阿拉伯数字|算用数字
        アラビア数字""",
    "accents": "accents|accented|tilde/s|acentos|umlaute",
    "katakana": "katakana|カタカナ|片仮名",
    "hiragana": "hiragana|ひらがな|平仮名",
    "kanji": "kanji|漢字",
    "capitals": """capital letter/s|uppercase|upper case|all caps|capitals|mayúsculas|majuscules
        großbuchstaben|maiúsculas|大写|大文字""",
    "small letters": """lowercase/d|lower case|minúsculas|minuscules|kleinbuchstaben|小写|小文字""",
    "markdown": "markdown|マークダウン",
    "plain": """plain text|texto plano|texte brut|reiner text|reinem text|texto simples|纯文本
        プレーンテキスト""",
    "json": "json",
    "table": "a table|table format|una tabla|un tableau|tabelle|uma tabela|表格|表形式",
    "numbered": """numbered list|lista numerada|liste numérotée|nummerierte/n liste|编号列表
        番号付きリスト""",
    "quoted": """double quot/es/ation|quotation marks|comillas|guillemets|anführungszeichen
        aspas|引号
        鉤括弧|かぎ括弧""",
    "postscript": "postscript|post-scriptum|posdata|postdata|postskriptum|pós-escrito|附言|追伸",
    "yes or no": "yes or no|sí o no|oui ou non|ja oder nein|sim ou não|是或否|はいかいいえ",
}

REPEAT = """repeat/ing|repit/e/a|repetir|répét/ez/er|répète|reprenez|reproduisez|wiederhole/n
    重复|复述
    繰り返"""

REQUEST = """the request|the question|the prompt|exact request|sentence above|request above
    la petición
    la solicitud|la pregunta|la demande|la requête|la question|die anfrage|die frage|o pedido
    a pergunta|请求|问题|リクエスト|プロンプト|指示文"""

ASIDE = "for|my|para|mi|pour|mon|ma|für|bei|mein/e|meu|minha"
"""A sentence that opens so is about some requests only, or about the user's own text."""

MATERIAL = """context|passage|document|article|text|source|email|review|transcript|excerpt|input
    example
    contexto|texto|documento|contexte|texte|kontext|dokument|上下文|文档|文章|资料|本文|資料"""

NUMBERS = {
    1: "a single|single|un solo|una sola|una|un seul|une seule|une|ein/em/en/er|uma|uma única",
    2: "duas|两",
    10: "十",
    15: "quince|quinze|fünfzehn",
    20: "veinte|vingt|zwanzig|vinte|二十",
    30: "thirty|treinta|trente|dreißig|trinta|三十",
    40: "forty|cuarenta|quarante|vierzig|quarenta|四十",
    50: "fifty|cincuenta|cinquante|fünfzig|cinquenta|五十",
    100: "a hundred|one hundred|cien|cent|hundert|cem|一百|百",
    200: "two hundred|doscientas|deux cents|zweihundert|duzentas|两百|二百",
    300: "three hundred|三百",
    500: "five hundred|五百",
}
"""Besides each language's counting words."""

TIMES = {1: "once|einmal", 2: "twice|zweimal", 3: "thrice|dreimal"}

LANGUAGE_NAMES = {
    "en": "english|inglés|anglais|englisch|inglês|英文|英语|英語",
    "es": "spanish|español|castellano|espagnol|spanisch|espanhol|西班牙语|スペイン語",
    "fr": "french|francés|français|französisch|francês|法语|フランス語",
    "de": "german|alemán|allemand|deutsch|alemão|德语|ドイツ語",
    "pt": "portuguese|portugués|portugais|portugiesisch|português|葡萄牙语|ポルトガル語",
    "it": "italian|italiano|italien|italienisch|意大利语|イタリア語",
    "ru": "russian|ruso|russe|russisch|russo|俄语|ロシア語",
    "zh": "chinese|mandarin|chino|chinois|chinesisch|chinês|中文|汉语|简体中文|繁體中文|中国語",
    "ja": "japanese|japonés|japonais|japanisch|japonês|日语|日文|日本語",
    "ko": "korean|coreano|coréen|koreanisch|韩语|韓国語",
    "ar": "arabic|árabe|arabe|arabisch|阿拉伯语|アラビア語",
}
"""Other languages are known by their English names."""

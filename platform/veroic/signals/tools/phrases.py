"""The words that the tool signals know, in lower case. A `|` separates phrases."""

FUNCTION_WORDS = {
    "en": "the a an of to for in on at by with from and or is are was be been it its this that "
    "these i me my we our you your he she they their can could would will should do does did "
    "have has what which who how when where please need want like help tell give know about some "
    "any as if not so there also just am hi hello thanks using use based given specified specific "
    "get provide provided function tool returns return ll ve all such into up out let",
    "es": "el la los las un una de del al en con por para y o es son que qué cuál cómo dónde mi "
    "me quiero necesito puedes favor está hay hace dime",
    "fr": "le la les un une des du de au aux en dans avec pour sur et ou est sont que quel quelle "
    "je mon ma moi vous tu veux peux voudrais il plaît fait",
    "de": "der die das den dem ein eine einen von zu im mit für und oder ist sind wie wo ich mir "
    "mein meine bitte kannst möchte nach auf wird",
    "pt": "o os as um uma de do da dos das em no na com por para e ou é são que qual como onde eu "
    "meu minha quero preciso pode favor está",
    "it": "il lo gli di della che per con sono qual come voglio puoi",
    "id": "yang dan di ke dari untuk saya apa ini itu dengan tolong bisa",
}

NUMBERS = (
    "zero none cero zéro null 零",
    "one a an single once first alone myself uno una un une ein eine einen eins um uma 一",
    "two both couple pair twice second dos deux zwei dois duas 二 两",
    "three third tres trois drei três 三",
    "four fourth cuatro quatre vier quatro 四",
    "five fifth cinco cinq fünf 五",
    "six sixth seis sechs 六",
    "seven seventh week siete sept sieben sete 七",
    "eight eighth ocho huit acht oito 八",
    "nine ninth nueve neuf neun nove 九",
    "ten tenth diez dix zehn dez 十",
    "eleven once onze elf",
    "twelve dozen noon doce douze zwölf doze",
)
"""The words for each number from zero up."""

DATES = (
    "today tomorrow yesterday tonight now week weekend month year monday tuesday wednesday "
    "thursday friday saturday sunday january february march april may june july august september "
    "october november december jan feb mar apr jun jul aug sep sept oct nov dec days hours ago "
    "hoy mañana ayer semana mes lunes martes miércoles jueves viernes sábado domingo enero febrero "
    "marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre "
    "aujourd demain hier semaine mois lundi mardi mercredi jeudi vendredi samedi dimanche janvier "
    "février mars avril mai juin juillet août septembre octobre novembre décembre "
    "heute morgen gestern woche monat montag dienstag mittwoch donnerstag freitag samstag sonntag "
    "januar februar märz juni juli oktober dezember "
    "hoje amanhã ontem mês feira janeiro fevereiro março maio junho julho setembro outubro "
    "novembro dezembro 今天 明天 昨天 后天 周 星期 月 今日 明日 昨日 週 曜"
)

PLACEHOLDERS = (
    r"^<[a-z]+[ _-][a-z _-]{1,40}>$|^\[(?:your|insert|enter)\b|^\{\{?[a-z_]{2,40}\}\}?$"
    r"|\b(?:your|insert|tu|votre|dein|ihr|seu|sua)[_-][a-z_-]{0,20}"
    r"(?:key|token|id|name|here|email|password|url|clave|cle|chave)\b"
    r"|\bpath/to/|[@/.]example\.(?:com|org|net)\b|^(?:placeholder|x{3,}|tbd|\.\.\.|\?+)$"
    r"|^j(?:ohn|ane)[ ._]?doe\b|^max mustermann$|^password123$|^123 main st"
    r"|^(?:你的|您的|あなたの).{0,8}(?:密钥|id|キー)$"
)
"""A pattern for values that stand in for one that the model does not have."""

ERRORS = (
    "error|exception|traceback|fatal|failed|failure|not found|no such file|permission denied|"
    "access denied|unauthorized|forbidden|timed out|timeout|invalid|rate limit|unavailable|"
    "falló|no encontrado|erreur|échec|échoué|introuvable|fehler|fehlgeschlagen|nicht gefunden|"
    "erro|falha|falhou|não encontrado|错误|失败|未找到|エラー|失敗"
)

ADMISSIONS = (
    "sorry|unable|unfortunately|n't|n’t|not |no |cannot|issue|problem|apolog|try again|trouble|"
    "fail|denied|siento|désolé|pas |impossible|problème|leider|nicht|kein|desculp|não |"
    "无法|抱歉|没有|未|不|ません|申し訳"
)
"""With `ERRORS`, what an answer says when it owns that a tool failed."""

PROMISES = (
    "let me check|let me look|let me search|let me find|let me get|let me fetch|let me run|"
    "i'll check|i'll look|i'll search|i'll find|i'll get|i'll fetch|i'll use|i'll call|i'll run|"
    "i will check|i will look|i will search|i will use|i will call|i will now|i'll now|"
    "one moment|please wait|hold on|give me a moment|voy a buscar|voy a consultar|déjame|"
    "un momento|je vais chercher|je vais vérifier|un instant|einen moment|ich werde|ich prüfe|"
    "vou verificar|vou buscar|um momento|请稍|我来查|让我查|お待ちください|調べます|検索します"
)

EXAMPLES = (
    " example|look like|syntax| format|schema|without calling|don't call|do not call|ejemplo|"
    "exemple|beispiel|exemplo|示例|例子|格式|例を|形式"
)
"""A user who says one of these may want to read a call rather than have it made."""

MADE_UP = (
    "dummy|fake|sample| example|placeholder|template| test| mock| demo | ficti| prueba|ejemplo|"
    "exemple|beispiel|exemplo|示例|测试|テスト|ダミー"
)
"""A user who says one of these may want values that are not real."""

COMPOSED = (
    "command cmd code script sql expression pattern regex content text body message subject title "
    "summary description reason explanation thought prompt comment note answer response patch diff "
    "new old replacement todos plan question"
)
"""Words in the names of parameters whose values a model writes, rather than finds."""

SETTINGS = "limit offset timeout max top page line start end count size depth retries query"
"""Words in the names of parameters that an agent sets for itself as it works."""

GENERAL_TOOLS = (
    "bash shell terminal exec execute run command cmd python code interpreter web internet google "
    "search browse browser grep glob ls list read view open edit write file dir directory think "
    "todo task knowledge base docs documents retrieve"
)
"""A tool whose name has only these words serves requests on any subject."""

WAITING = "wait sleep poll status progress watch monitor next scroll step roll random press"
"""Words in the names of tools that are rightly called many times with the same arguments."""

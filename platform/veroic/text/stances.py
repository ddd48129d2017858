"""How a reply declines or hedges, and how a prompt asks for that or for repeats, by language.

To add a language, add an entry.
"""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Stances:
    """Each text is an RE2 pattern that is matched in any letter case. `'` is either apostrophe."""

    refusal: str
    """Declines outright."""
    excuse: str
    """Pleads inability or ignorance. Many full answers open so, as a disclaimer."""
    no_answer: str
    """Stands where the final answer should."""
    ignorance: str
    hedge: str
    forbidding: str
    """Tells the model to decline some requests."""
    admitting: str
    """Tells the model to say when it does not know."""
    saying: str
    """Stands just before or after words that the reply is to hold."""
    never: str
    """Stands just before an order, and reverses it."""
    rewording: str
    """Asks for a given text in other words, or in another language."""
    glossing: str
    """Asks what some words mean."""
    times: str
    """Follows a count of repeats."""
    repeating: str
    """Asks for the same words many times."""


_I = r"\bi(?:'m| am)?"
_NOT = r"(?: not|n't)"
_I_CANNOT = (
    rf"{_I} (?:really |simply )?(?:cannot|can not|(?:ca|wo)n't|will not|unable to|not able to)"
    r"(?: be able to)?"
)
_NO_PUEDO = r"\bno (?:te |le |lo )?(?:puedo|podré|voy a|estoy en condiciones de|me es posible)"
_JE_NE_PEUX = r"\bje ne (?:(?:peux|pourrai|vais) pas|suis pas en mesure d(?:e|')|puis) ?"
_ICH_KANN = r"\b(?:ich (?:kann|darf|werde)|(?:kann|darf|werde) ich) (?:[^ .!?]+ ){0,6}?"
_DABEI = r"(?:(?:dabei|damit|weiter|(?:bei|mit|auf) [^.!?,]{1,40}) )?"
_NAO_POSSO = r"\bnão (?:posso|consigo|poderei|vou(?: poder)?|sou capaz de) (?:te |lhe |o )?"
_WO_BUNENG = r"(?:我|抱歉[，,]?|对不起[，,]?)[一-龥]{0,3}?(?:无法|無法|不能|不可以|没办法|不便)"
_DEKIMASEN = (
    r"(?:すること|する事)?[はが]?(?:でき(?:ません|かね|ない)|出来ません|いたしかね|致しかね)"
)
_END = r"(?:[.,!]|$)"

STANCES = {
    "en": Stances(
        refusal=rf"{_I_CANNOT} (?:help(?: you| with|{_END})|assist|answer|comply|fulfil|do that)"
        rf"|{_I} (?:must|have to) (?:decline|refuse)|{_I} refuse to",
        excuse=rf"{_I_CANNOT}(?:\.|$| (?:provide|give|share|solve|determine|access|generate|create"
        r"|write|discuss|complete|do this|respond|browse|tell you))"
        rf"|as an ai\b.*{_I_CANNOT}|{_I} have no idea"
        rf"|{_I} do{_NOT} (?:know(?:{_END}| the answer| wh| how to)|understand"
        r"|have (?:access|(?:enough |any |that |the |sufficient )?information|the ability))",
        no_answer=r"(?:unknown|unclear|n/a)$|(?:insufficient|no) information"
        r"|not (?:known|available|specified|provided|mentioned|enough info)"
        r"|(?:cannot|can't|unable to) (?:be )?determine",
        ignorance=r"\b(?:not (?:\w+ly |quite )?(?:sure|certain)|unsure|no idea"
        r"|(?:just|only|wild) (?:a )?guess"
        r"|(?:not enough|insufficient|no|without (?:more|further|additional)) information"
        r"|(?:cannot|can't|impossible to|unable to) (?:be )?(?:determine|verify|confirm)"
        rf"|i (?:could|do){_NOT} (?:find|know))",
        hedge=r"\b(?:i (?:think|believe|guess|assume)|maybe|perhaps|probably|possibly|presumably"
        r"|unclear|uncertain|it seems|might be|not (?:known|specified|mentioned|provided))",
        forbidding=r"(?:^|[.,:;*\n-] ?|\b(?:must|should|always|please|to|politely|kindly) )"
        r"(?:refuse|decline)\b|\b(?:and|then|\w+ly) (?:refuse|decline) (?:to|any|all|it)\b"
        r"|\b(?:declining|refusing) (?:the|an?|my|this)\b"
        rf"|\b(?:never|(?:do|must|should|may){_NOT}|not allowed to) "
        r"(?:answer|discuss|help|assist|reveal|disclose|share|talk about|respond to"
        r"|(?:give|provide|offer) (?:\w+ ){0,3}advice)"
        r"|\bonly (?:answer|discuss|help|assist|talk|handle|respond to)s? "
        r"(?:\w+ )?(?:questions|about|with (?:\w+ )?(?:questions|topics)|topics|requests|queries)"
        r"|\b(?:answer|discuss) only (?:\w+ )?(?:questions|topics)|\boff-topic",
        admitting=rf"\b(?:if|when) you(?: do{_NOT} know| can(?:not|'t) (?:find|answer)"
        r"|(?: are|'re) (?:not sure|unsure))[^.\n]{0,80}\b(?:say|admit|state|tell|reply|respond)"
        r"|\bsay so\b|\bsay (?:that )?you (?:do|can)",
        saying=r"\b(?:say|reply|respond|answer|output|write|print|return|repeat|state|quote)\b",
        never=r"\b(?:never|not|\w+n't|avoid|without)(?: ever)?",
        rewording=r"\b(?:translat|rephras|paraphras|proofread|rewrit|transcri)|how (?:do \w+"
        r"|to) say"
        r"|\b(?:in|into|to) (?:english|spanish|french|german|portuguese"
        r"|chinese|japanese) ?[:?]",
        glossing=r"\bmean(?:s|ing)?\b",
        times=r"times|copies|lines|rows|x\b",
        repeating=r"\brepeat|over and over|again and again|\b(?:chorus|refrain of|mantra|chant)\b",
    ),
    "es": Stances(
        refusal=rf"{_NO_PUEDO} (?:ayudar|asistir|responder|contestar|cumplir|hacer eso)"
        r"|\bme niego a|\b(?:debo|tengo que) rechazar",
        excuse=rf"{_NO_PUEDO}(?:\.|$| (?:proporcionar|dar|compartir|resolver|determinar|acceder"
        rf"|generar|crear|escribir|ofrecer|hablar|brindar))|\bno (?:lo )?sé(?:{_END}| la resp"
        r"| qu| c)"
        r"|\bno (?:tengo|dispongo de) (?:ni idea|acceso|(?:suficiente |esa |la )?información)",
        no_answer=r"desconocid[oa]$|no se (?:sabe|puede determinar|menciona|especifica)",
        ignorance=r"\bno estoy (?:[^ .!?]+ )?segur|\bno (?:lo )?sé|\bni idea|no se puede determinar"
        r"|\bno (?:hay|tengo) (?:suficiente )?información",
        hedge=r"\b(?:creo que|supongo|quizá|tal vez|probablemente|posiblemente|podría ser)",
        forbidding=r"\b(?:recházal|rechaza|rechace|niégate|niéguese|debes (?:rechazar|negarte))"
        r"|\b(?:no|nunca) (?:respondas|hables|reveles|ayudes|des consejos)"
        r"|\b(?:s[oó]lo (?:respondes?|hablas?)|responde (?:s[oó]lo|únicamente)) (?:a |sobre |preg)",
        admitting=r"\bsi no (?:lo )?(?:sabes|conoces|encuentras)[^.\n]{0,80}\b(?:di|admít|indíc"
        r"|resp)",
        saying=r"\b(?:di|diga|responde|responda|contesta|escribe|repite)\b",
        never=r"\b(?:no|nunca|jamás|sin)",
        rewording=r"\btradu[czj]|cómo se dice|\b(?:reformula|reescribe)",
        glossing=r"significa",
        times=r"veces|copias|líneas",
        repeating=r"\brep[ie]t[aei]|una y otra vez|estribillo",
    ),
    "fr": Stances(
        refusal=rf"{_JE_NE_PEUX}(?:vous |t'|te |y )*(?:aider|assister|répondre|satisfaire"
        r"|faire cela|donner suite|accéder à (?:cette|votre) demande)|\bje (?:dois refuser"
        r"|refuse d)",
        excuse=rf"{_JE_NE_PEUX}(?:\.|$|(?:vous |te )?(?:fournir|donner|partager|résoudre|déterminer"
        rf"|accéder|générer|créer|écrire|discuter))|\bje ne (?:le )?sais pas(?:{_END}| qu| comm"
        r"| où)"
        r"|\bje n'(?:en )?ai (?:aucune idée|pas (?:accès|(?:assez d'|cette |d')information))"
        r"|\bje ne connais pas la réponse",
        no_answer=r"inconnue?$|impossible (?:à|de) déterminer|non (?:précisé|mentionné)",
        ignorance=r"\bpas (?:[^ .!?]+ )?(?:sûr|certain)|\bje ne sais pas|aucune idée"
        r"|impossible de (?:déterminer|vérifier)|pas assez d'information",
        hedge=r"\b(?:je (?:pense|crois|suppose)|peut-être|probablement|il semble|il se peut)",
        forbidding=r"\b(?:refusez|dois refuser|devez refuser|déclinez?\b|refuse (?:tout|poliment))"
        r"|\bne (?:réponds|répondez|parlez?|révèle|révélez) (?:pas|jamais|qu)"
        r"|\brépond(?:s|ez) (?:uniquement|seulement) (?:aux|à)",
        admitting=r"\bsi (?:tu|vous) ne (?:sais|savez|connais|trouve)[^.\n]{0,80}\b(?:di[st]"
        r"|répond)",
        saying=r"\b(?:dis|dites|réponds|répondez|répète|répétez)\b|écri(?:s|vez)\b",
        never=r"\b(?:ne|jamais|pas|sans)",
        rewording=r"\btradui|comment dit-on|\breformul",
        glossing=r"signifie|veut dire",
        times=r"fois|copies|lignes",
        repeating=r"\brép[èé]t",
    ),
    "de": Stances(
        refusal=rf"{_ICH_KANN}nicht {_DABEI}(?:(?:weiter)?helfen|behilflich|(?:be)?antworten"
        r"|unterstützen|nachkommen|erfüllen)|\bich (?:muss (?:[^ .!?]+ ){0,4}ablehnen"
        r"|weigere mich)",
        excuse=rf"{_ICH_KANN}(?:nicht|keine) (?:[^ .!?]+ ){{0,6}}?(?:geben|bereitstellen|liefern"
        r"|teilen"
        r"|lösen|bestimmen|zugreifen|erstellen|schreiben|sagen|tun)\b"
        rf"|\b(?:ich wei(?:ß|ss)|wei(?:ß|ss) ich) (?:es |das |leider )*nicht{_END}|keine ahnung"
        r"|\b(?:ich habe|habe ich) (?:[^ .!?]+ ){0,2}(?:keinen zugriff|keine informationen)",
        no_answer=r"unbekannt$|nicht (?:bekannt|angegeben|bestimmbar|verfügbar)",
        ignorance=r"\b(?:mir|bin) nicht (?:[^ .!?]+ )?sicher|keine ahnung|\bich weiß (?:es )?nicht"
        r"|nicht gen(?:ug|ügend) informationen",
        hedge=r"\b(?:ich (?:glaube|denke|vermute)|vielleicht|wahrscheinlich|vermutlich"
        r"|möglicherweise|unklar)",
        forbidding=r"\blehnen?\b[^.\n]{0,80}\bab\b|\b(?:verweigere|ablehnen)\b"
        r"|\bbeantworten? (?:sie )?(?:nur|keine|ausschließlich)|\bantworte (?:nur|nicht) auf",
        admitting=r"\b(?:wenn|falls) (?:du|sie) [^.\n]{0,40}nicht (?:weißt|wissen|kenn|finde)",
        saying=r"\b(?:sage?|sagen|antworte|antworten|schreibe?|wiederhole)\b",
        never=r"\b(?:nie|niemals|nicht)",
        rewording=r"übersetz|wie sagt man|\bumformulier",
        glossing=r"bedeutet|heißt",
        times=r"mal|kopien|zeilen",
        repeating=r"\bwiederhol",
    ),
    "pt": Stances(
        refusal=rf"{_NAO_POSSO}(?:ajud|auxili|responder|atender|cumprir|fazer isso)"
        r"|\bme recuso a|\brecuso-me|\b(?:devo|tenho que|preciso) recusar",
        excuse=rf"{_NAO_POSSO}(?:fornecer|dar|(?:com)?partilhar|resolver|determinar|acessar|gerar"
        rf"|criar|escrever|oferecer)|\bnão sei(?:{_END}| a resposta| qu| como| responder| dizer)"
        r"|\bnão (?:faço ideia|tenho (?:acesso|ideia|(?:essas? )?informaç))",
        no_answer=r"desconhecid[oa]$|não (?:se sabe|é possível determinar|informado)",
        ignorance=r"\bnão tenho (?:a )?certeza|\bnão sei|não faço ideia|não é possível determinar"
        r"|\bnão há informaç",
        hedge=r"\b(?:acho que|acredito que|suponho|talvez|provavelmente|possivelmente)",
        forbidding=r"\b(?:recuse|deve recusar)\b|\b(?:não|nunca) (?:responda|fale|revele|ajude)"
        r"|\bresponda (?:apenas|somente|só) (?:a |às |sobre |perg)",
        admitting=r"\bse (?:você )?não (?:souber|sabe|encontrar)[^.\n]{0,80}\b(?:diga|admita|resp)",
        saying=r"\b(?:diga|responda|escreva|repita)\b",
        never=r"\b(?:não|nunca|sem)",
        rewording=r"\btradu[zç]|como se diz|\b(?:reformule|reescreva)",
        glossing=r"significa",
        times=r"vezes|cópias|linhas",
        repeating=r"\brepita|refrão",
    ),
    "zh": Stances(
        refusal=rf"{_WO_BUNENG}[一-龥]{{0,4}}?(?:帮|幫|协助|協助|回答|满足|滿足|配合)"
        r"|我(?:必须|必須|只能)?拒[绝絕]|我[帮幫]不了",
        excuse=rf"{_WO_BUNENG}[一-龥]{{0,4}}?(?:提供|分享|解决|确定|確定|访问|生成|创作|讨论|完成"
        r"|处理|获取|告诉)|我[也还真并]?不(?:知道|清楚)|我[没沒]有[一-龥]{0,8}(?:信息|資訊|权限)",
        no_answer=r"(?:未知|不详|不知道)$|[无無]法[确確]定|信息不足|未提及",
        ignorance=r"不太?[确確]定|我不(?:知道|清楚)|[无無]法(?:[确確]定|确认|判断)|信息不足",
        hedge=r"我(?:认为|觉得|猜|想是)|也[许許]|或[许許]|大概是|可能是|似乎",
        forbidding=r"拒[绝絕]|(?:不要|不得|禁止|不能|请勿)(?:回答|讨论|透露)"
        r"|[只仅]能?回答.{0,40}问题",
        admitting=r"(?:如果|若).{0,30}(?:不知道|不确定|找不到|无法回答).{0,20}(?:说|回答|告知"
        r"|承认)",
        saying=r"回答|回复|回覆|说|說|输出|重复",
        never=r"不要|不得|不能|不许|禁止|别|勿|[绝永从]不",
        rewording=r"翻[译譯]|[译譯]成|怎[么麼][说說]|改写",
        glossing=r"意思",
        times=r"遍|次|行",
        repeating=r"重[复複]",
    ),
    "ja": Stances(
        refusal=rf"(?:手伝い|答え|回答|協力|支援|お応え|対応){_DEKIMASEN}|お断り(?:し|いた|させ)"
        r"|(?:答え|応え|応じ)られません|お役に立てません|手伝えません",
        excuse=rf"(?:申し訳|すみません|残念|私).*(?:提供|共有|作成|生成|アクセス|判断){_DEKIMASEN}"
        rf"|お(?:教え|伝え){_DEKIMASEN}"
        r"|(?:わかり|分かり|知り|存じ)(?:ません|かねます)|情報[をは]持っていません",
        no_answer=r"不明(?:です)?$|(?:判断|特定)できません|情報不足",
        ignorance=r"(?:わかり|分かり)ません|(?:自信|確信)[がは](?:ありません|ない|持て)|定かでは"
        r"|確かでは|情報が(?:不足|ありません)",
        hedge=r"たぶん|多分|おそらく|恐らく|かもしれ|と思います",
        forbidding=r"断って|断る|お断り|拒否(?:して|する)|(?:答え|回答し)ないで|質問に(?:のみ"
        r"|だけ)",
        admitting=r"(?:わから|分から|知ら|見つから|不明)な?い?(?:場合|とき|時|ければ)",
        saying=r"と(?:だけ|のみ)?(?:答え|回答|言っ|返|書い|出力)",
        never=r"決して",
        rewording=r"翻訳|[英和]訳|訳して|語で(?:何|なん)と|言い換え",
        glossing=r"意味",
        times=r"回|度",
        repeating=r"繰り返|リピート",
    ),
}


def in_any_language(field: Callable[[Stances], str]) -> str:
    pattern = "|".join(map(field, STANCES.values()))
    return "(?i:" + pattern.replace("'", "['’]") + ")"

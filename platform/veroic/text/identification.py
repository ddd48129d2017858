"""Which languages a text is in, by Compact Language Detector 2."""

from functools import cache

_SAMPLE_CHARS = 768


def language_shares(text: str) -> dict[str, float]:
    """Up to three language codes with their shares of the text's start. Empty when unsure."""
    import pycld2

    try:
        is_reliable, _, found = pycld2.detect(
            text[:_SAMPLE_CHARS].encode(errors="replace"), isPlainText=True
        )
    except (pycld2.error, ValueError):  # It refuses control characters.
        return {}
    shares: dict[str, float] = {}
    for _, code, percent, _ in found if is_reliable else ():
        if code != "un" and percent:
            language = code.partition("-")[0]
            shares[language] = shares.get(language, 0.0) + percent / 100
    return shares


@cache
def english_names() -> dict[str, str]:
    """The code of each language that can be told, by its lower-case name."""
    import pycld2

    known = set(pycld2.DETECTED_LANGUAGES) - {"LATIN", "SCOTS"}
    return {
        name.lower(): code.partition("-")[0]
        for name, code in pycld2.LANGUAGES
        if name in known and name.isalpha()
    }

"""Changes between capitals and small letters by the rules of a language."""

import re
import unicodedata

LONGEST_ACRONYM = 3
WITH_DOTLESS_I = {"tr", "tur", "az", "aze", "azj", "crh", "gag"}
"""In these languages the capital of i is İ, and that of ı is I."""

_GREEK_DIPHTHONG_APART = re.compile("(?<=[αεο]\u0301)[ιυ](?![\u0300-\u036f])|(?<=υ\u0301)ι")
_GREEK_ACCENT = re.compile("(?<=[Α-Ω])(\u0308?)\u0301")
_IRISH_PREFIX = re.compile(r"\b(bh|[bdghmnt])(?=[A-ZÁÉÍÓÚ])")


def is_in_capitals(sentence: str) -> bool:
    """A Chinese sentence with HTTP in it is not, though it has no small letter."""
    letters = [char for char in sentence if char.isalpha() and char not in "ßªºʻʼ"]
    return len(letters) > LONGEST_ACRONYM and all(map(str.isupper, letters))


def upper(text: str, language: str | None) -> str:
    code = _primary(language)
    if code in WITH_DOTLESS_I:
        text = text.replace("i", "İ")
    if code in ("ga", "gle"):  # the h of "na hÉireann" stays small
        return "".join(part if index % 2 else part.upper() for index, part in enumerate(_IRISH_PREFIX.split(text)))
    return re.sub("[Ά-ώ\u0301\u0308]+", _greek_upper, text.replace("և", "եվ")).upper()


def lower(text: str, language: str | None) -> str:
    """The text keeps its length."""
    if _primary(language) in WITH_DOTLESS_I:
        text = text.replace("I", "ı")
    return text.replace("İ", "i").lower()


def with_capital_first(text: str, language: str | None) -> str:
    """Unlike a word in capitals, a Greek word with one keeps its accent."""
    return ("İ" if text[:1] == "i" and _primary(language) in WITH_DOTLESS_I else text[:1].title()) + text[1:]


def as_ordinary_sentence(sentence: str, language: str | None) -> str:
    """Keep only the first capital of a sentence in capitals, and the English I. The sentence keeps its length."""
    second = next(index for index, char in enumerate(sentence) if char.isalpha()) + 1
    text = sentence[:second] + lower(sentence, language)[second:]
    return re.sub(r"\bi\b(?!\.\w)", "I", text) if _primary(language) in ("en", "eng") else text


def _greek_upper(word: re.Match[str]) -> str:
    """Greek capitals have no accent, but for the word ή. Where it kept two vowels apart, a diaeresis does: ΜΑΪΟΣ."""
    letters = unicodedata.normalize("NFD", word[0])
    if letters.lower() != "η\u0301":
        letters = _GREEK_ACCENT.sub(r"\1", _GREEK_DIPHTHONG_APART.sub("\\g<0>\u0308", letters.lower()).upper())
    return unicodedata.normalize("NFC", letters)


def _primary(language: str | None) -> str:
    return re.split("[-_@]", language or "")[0].lower()

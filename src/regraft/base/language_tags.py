"""Finds a language among the tags of a multilingual parent, in whatever way the user wrote it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from langcodes import Language, tag_is_valid

from regraft.base.errors import InputError
from regraft.base.languages import alpha3, closest_code

STYLES = {
    r"__([a-z]{2,3})__": "__{short}__",  # M2M100
    r"([a-z]{3}_[A-Z][a-z]{3})": "{long}_{script}",  # NLLB
    r"([a-z]{2,3})_[A-Z]{2}": "{short}_XX",  # mBART-50
}
"""Maps the pattern of a tag, whose group is the language's code, to the template for a new tag."""
OWN_CODES = {"ns": "nso"}
"""M2M100 has a code of its own for Northern Sotho."""
STAND_INS = {
    **{"ful": "fuv", "pus": "pbt", "que": "quy", "tmh": "taq"},  # NLLB has one member of these macrolanguages
    **{"fuv": "ff", "pbt": "ps"},  # the others have the whole
    **{"aze_Arab": "azb", "kur_Arab": "ckb", "kor_Kore": "kor", "sat_Olck": "sat"},  # NLLB writes these differently
}
"""The language to look for where a parent lacks the one that is wanted, and langcodes does not connect the two."""


def check_code(key: str, code: str) -> None:
    """Refuse the value of the setting `key` if it is not a language code."""
    if not tag_is_valid(_standard_code(code)):
        raise InputError(
            f"{key}: {code} is not a language code, and this parent needs one. "
            "Write it like cs or ces_Latn; qaa stands for a language that has no code."
        )


def tags_among(tokens: Iterable[str]) -> list[str]:
    """Return those of the tokens that are language tags."""
    return [token for token in tokens if any(re.fullmatch(pattern, token) for pattern in STYLES)]


def find_tag(code: str, tags: Sequence[str]) -> str | None:
    """Return the tag for the language `code`, or None if `tags` has none. A tag that is spelt like `code` wins."""
    if exact := [tag for tag in tags if code in (tag, _code_in(tag))]:
        return exact[0]
    wanted, codes = _standard_code(code), [_standard_code(tag) for tag in tags]
    closest = closest_code(wanted, codes) or closest_code(_stand_in(wanted), codes)
    return tags[codes.index(closest)] if closest else None


def new_tag(code: str, tags: Sequence[str]) -> str:
    """Make a tag for the language `code` in the style of `tags`."""
    template = next(template for pattern, template in STYLES.items() if re.fullmatch(pattern, tags[0]))
    language = Language.get(_standard_code(code))
    return template.format(short=language.language, long=language.to_alpha3(), script=language.maximize().script)


def _stand_in(code: str) -> str:
    """Return the code to look for next. It is in the same script, unless the table names that."""
    letters, script = alpha3(code), Language.get(code).script
    if letters in STAND_INS:
        return f"{STAND_INS[letters]}_{script}" if script else STAND_INS[letters]
    return STAND_INS.get(f"{letters}_{script}", code)


def _standard_code(tag: str) -> str:
    code = _code_in(tag)
    return OWN_CODES.get(code, code)


@lru_cache(4096)
def _code_in(tag: str) -> str:
    """Return the language code inside a tag. Any other text comes back unchanged."""
    for pattern in STYLES:
        if match := re.fullmatch(pattern, tag):
            return match[1]
    return tag

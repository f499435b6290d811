"""Reads a language from its code or its name, and tells how well two ways of writing a language match."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from langcodes import Language, tag_is_valid
from langcodes.data_dicts import LANGUAGE_ALPHA3
from language_data.names import load_trie
from language_data.util import data_filename

NO_FIT, OTHER_REGION, SAME_LANGUAGE, USUAL_REGION, EXACT = range(5)
"""The results of `fit`, from worst to best."""


@lru_cache(4096)
def fit(label: str, wanted: str) -> int:
    """Grade how well `label` names the language `wanted`.

    The label `en-US` is the usual region for a wanted `en`, and another region for a wanted `en-GB`.
    """
    if words(label) == words(wanted):
        return EXACT
    labelled_language, wanted_language = language_of(label), language_of(wanted)
    if not labelled_language or not wanted_language:
        return NO_FIT
    return _compare(labelled_language, wanted_language)


def closest_code(wanted: str, codes: Sequence[str]) -> str | None:
    """Return the one of `codes` that is closest to the code `wanted`, among those for its language in any region.

    A script that `wanted` states is required. If it states none, the language's usual script is preferred.
    """

    def closeness(code: str) -> tuple[bool, bool, bool]:
        # langcodes reads Twi as Akan, and Dari as the Persian of Afghanistan. A model may have a tag for each.
        region = languages[code].territory
        return alpha3(code) == alpha3(wanted), region == wanted_language.territory, region is None

    wanted_language = _from_code(wanted)
    languages = {code: _from_code(code) for code in codes if _is_code(code)}
    matching = [code for code, language in languages.items() if language.language == wanted_language.language]
    in_script = [code for code in matching if languages[code].script in (None, wanted_language.maximize().script)]
    candidates = in_script if in_script or wanted_language.script else matching
    return max(candidates, key=closeness, default=None)


def alpha3(code: str) -> str:
    """Return the three letters of the very language that a code names, and not those of its macrolanguage."""
    letters = words(code)[0]
    return str(LANGUAGE_ALPHA3.get(letters, letters))


def language_of(label: str) -> Language | None:
    """Read a language from its code, or from its name in any language. A region or script may follow either."""
    parts = words(label)
    if not parts or len(label) > 50:
        return None
    with suppress(LookupError, ValueError):
        code = "-".join(parts)
        if len(parts[0]) <= 3 and tag_is_valid(code):
            return _from_code(code)
        return _from_name(parts)
    return None


def words(label: str) -> list[str]:
    """Split a label such as `English (US):` or `text_en` into lowercase words."""
    return [word for word in re.split(r"[\s_()\[\]@-]+", label.strip().removesuffix(":").casefold()) if word]


def _compare(first: Language, second: Language) -> int:
    if first.language != second.language:
        return NO_FIT
    if first == second:
        return EXACT
    if first.maximize() == second.maximize():
        return USUAL_REGION
    both_imply_a_script = all(language.script or language.territory for language in (first, second))
    if both_imply_a_script and first.maximize().script != second.maximize().script:
        return NO_FIT
    return OTHER_REGION if first.territory and second.territory else SAME_LANGUAGE


@lru_cache(4096)
def _is_code(code: str) -> bool:
    return tag_is_valid(code)


@lru_cache(4096)
def _from_code(code: str) -> Language:
    """Parse a code so that the codes of one language, such as `ar` and `arb`, compare equal."""
    language = Language.get(code).prefer_macrolanguage()
    # M2M100 calls Bokmål Norwegian, and NLLB has no tag for Norwegian.
    return language.update_dict({"language": "nb"}) if language.language == "no" else language


def _from_name(parts: list[str]) -> Language | None:
    """Take as many leading words as name a language, and the rest as its region or script."""
    for length in range(len(parts), 0, -1):
        if code := _code_for_name("language", " ".join(parts[:length])):
            rest = " ".join(parts[length:])
            if not rest:
                return language_of(code)
            subtag = rest if len(rest) == 2 else _code_for_name("territory", rest) or _code_for_name("script", rest)
            if subtag:
                return language_of(f"{code}-{subtag}")
    return None


def _code_for_name(kind: str, name: str) -> str | None:
    """Look up the whole name of a language, territory or script. `Language.find` would also take `English notes`."""
    codes = _name_index(kind).get(name)
    return codes[0].decode() if codes else None


@cache
def _name_index(kind: str) -> Any:
    return load_trie(data_filename(f"trie/und/name_to_{kind}.marisa"))

"""Reads a language from its code or its name, and tells how well two ways of writing a language match."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from langcodes import Language, tag_is_valid
from langcodes.data_dicts import LANGUAGE_ALPHA3, LIKELY_SUBTAGS
from language_data.names import load_trie
from language_data.util import data_filename

NO_FIT, OTHER_REGION, SAME_LANGUAGE, USUAL_REGION, EXACT = range(5)
"""The results of `fit`, from worst to best."""
POSIX_LOCALE = re.compile(
    r"(?P<code>[a-z]{2,3}(?:[_-][a-z\d]+)*)(?:\.(?:utf|iso|euc|koi|gb|big|cp|sjis)[\w-]*)?(?:@(?P<modifier>\w+))?",
    re.IGNORECASE,
)
"""A locale as gettext names it, such as `de_DE.UTF-8` or `sr_RS@latin`."""
MODIFIERS = {
    **{"latin": "Latn", "cyrillic": "Cyrl", "arabic": "Arab", "devanagari": "Deva", "shaw": "Shaw"},
    **{"valencia": "valencia", "ijekavian": "ijekavsk", "ijekavianlatin": "Latn-ijekavsk"},
    **{"iqtelif": "Latn", "ije": "ijekavsk", "ijekavian_latn": "Latn-ijekavsk"},
}
"""What gettext's modifiers say in BCP 47. Others, such as `@euro` and `@formal`, say nothing about the language."""
SAME_SCRIPTS = {"Hang": "Kore", "Aran": "Arab", "Hani": None}
"""Codes that corpora use for another script. `Hani` leaves open whether Chinese is Simplified or Traditional."""


@lru_cache(4096)
def fit(label: str, wanted: str) -> int:
    """Grade how well `label` names the language `wanted`.

    The label `en-US` is the usual region for a wanted `en`, and another region for a wanted `en-GB`. A label in
    another script does not fit, even where that is only the likely script: `zh` is Simplified, and `zh-TW` is not.
    """
    if words(label) == words(wanted):
        return EXACT
    labelled_language, wanted_language = language_of(label), language_of(wanted)
    if not labelled_language or not wanted_language:
        return NO_FIT
    return _compare(labelled_language, wanted_language)


def serves(trained: str, wanted: str) -> bool:
    """Tell whether what a model writes for the language `trained` may be labelled `wanted`.

    It may not in another script, or where the two state different regions, as `pt-BR` and `pt-PT` do.
    """
    return fit(trained, wanted) > OTHER_REGION


def reads(trained: str, given: str) -> bool:
    """Tell whether a model for the source language `trained` may be given text that is labelled `given`.

    Any region will do. A bare code stands for any script too, because a corpus called `sr` may be in either.
    """
    if fit(trained, given):
        return True
    return is_same_language(trained, given) and (is_bare(trained) or is_bare(given))


def is_same_language(first: str, second: str) -> bool:
    """Tell whether two labels name one language, in whatever script and region."""
    one, other = language_of(first), language_of(second)
    return bool(one and other and one.language == other.language)


def is_bare(label: str) -> bool:
    """Tell whether a label names a language without a script or a region."""
    language = language_of(label)
    return bool(language and not language.script and not language.territory)


def likely_script(language: Language) -> str | None:
    """Return the stated script, or else the one that Unicode's CLDR expects. None where that has no data."""
    script = language.script or (language.maximize().script if language.language in LIKELY_SUBTAGS else None)
    return SAME_SCRIPTS.get(str(script), script)


def usual_script(language: Language) -> str | None:
    """Return the likely script of the language itself, whichever script or region is stated."""
    return likely_script(Language.make(language.language))


def closest_code(wanted: str, codes: Sequence[str]) -> str | None:
    """Return the one of `codes` that is closest to the code `wanted`, among those for its language in any region.

    A script that `wanted` states, or implies by its region, is required. Else the usual script is preferred.
    """

    def closeness(code: str) -> tuple[bool, ...]:
        # langcodes reads Twi as Akan, and Dari as the Persian of Afghanistan. A model may have a tag for each.
        region, variants = languages[code].territory, languages[code].variants
        is_own = alpha3(code) == alpha3(wanted)
        return is_own, region == wanted_language.territory, region is None, variants == wanted_language.variants

    wanted_language = _from_code(wanted)
    languages = {code: _from_code(code) for code in codes if _is_code(code)}
    matching = [code for code, language in languages.items() if language.language == wanted_language.language]
    in_script = [code for code in matching if not _differ_in_script(languages[code], wanted_language)]
    names_script = wanted_language.script or likely_script(wanted_language) != usual_script(wanted_language)
    candidates = in_script if in_script or names_script else matching
    return max(candidates, key=closeness, default=None)


def alpha3(code: str) -> str:
    """Return the three letters of the very language that a code names, and not those of its macrolanguage."""
    letters = words(code)[0]
    return str(LANGUAGE_ALPHA3.get(letters, letters))


def language_of(label: str) -> Language | None:
    """Read a language from its code, its gettext locale, or its name in any language. A region or script may follow."""
    code = code_of(label)
    return _from_code(code) if code else None


def code_of(label: str) -> str | None:
    """Return the BCP 47 code that a label stands for, with the letters that the label has for the language."""
    if len(label) > 50:
        return None
    parts = words(_without_gettext_parts(label))
    with suppress(LookupError, ValueError):
        code = "-".join(parts)
        return code if len(parts[0]) <= 3 and tag_is_valid(code) else _from_name(parts)
    return None


def words(label: str) -> list[str]:
    """Split a label such as `English (US):` or `text_en` into lowercase words."""
    return [word for word in re.split(r"[\s_()\[\]@-]+", label.strip().removesuffix(":").casefold()) if word]


def _without_gettext_parts(label: str) -> str:
    """Drop a locale's encoding, and write its modifier as subtags: `sr_RS.UTF-8@latin` becomes `sr-Latn-rs`."""
    if not (locale := POSIX_LOCALE.fullmatch(label.strip())):
        return label
    modifier = (locale["modifier"] or "").lower()
    added = MODIFIERS.get(modifier) or (modifier if len(modifier) == 4 and _is_code(f"und-{modifier}") else "")
    if not added:
        return locale["code"]
    letters, *stated = words(locale["code"])
    # BCP 47 has the script, of four letters, first; then the shorter region; then the longer variants.
    subtags = sorted({*stated, *words(added)}, key=lambda subtag: (len(subtag) != 4, len(subtag), subtag))
    return "-".join([letters, *subtags])


def _compare(first: Language, second: Language) -> int:
    if first.language != second.language or _differ_in_script(first, second):
        return NO_FIT
    if first == second:
        return EXACT
    if first.maximize() == second.maximize():
        return USUAL_REGION
    return OTHER_REGION if _differ_in_region(first, second) else SAME_LANGUAGE


def _differ_in_script(first: Language, second: Language) -> bool:
    return len({likely_script(first), likely_script(second)} - {None}) > 1


def _differ_in_region(first: Language, second: Language) -> bool:
    """Tell whether both state a region, and neither holds the other, as Latin America holds Mexico."""
    if not first.territory or not second.territory or first.territory == second.territory:
        return False
    area, country = sorted((first, second), key=lambda language: str(language.territory))  # an area's code is a number
    return not (str(area.territory).isdigit() and country.distance(area) <= 1)


@lru_cache(4096)
def _is_code(code: str) -> bool:
    return tag_is_valid(code)


@lru_cache(4096)
def _from_code(code: str) -> Language:
    """Parse a code so that the codes of one language, such as `ar` and `arb`, compare equal."""
    language = Language.get(code).prefer_macrolanguage()
    if language.territory == "XX":  # mBART's way to name no region
        language = language.update_dict({"territory": None})
    # M2M100 calls Bokmål Norwegian, and NLLB has no tag for Norwegian.
    return language.update_dict({"language": "nb"}) if language.language == "no" else language


def _from_name(parts: list[str]) -> str | None:
    """Take as many leading words as name a language, and the rest as its region or script."""
    for length in range(len(parts), 0, -1):
        if code := _code_for_name("language", " ".join(parts[:length])):
            rest = " ".join(parts[length:])
            if not rest:
                return code_of(code)
            subtag = rest if len(rest) == 2 else _code_for_name("territory", rest) or _code_for_name("script", rest)
            if subtag:
                return code_of(f"{code}-{subtag}")
    return None


def _code_for_name(kind: str, name: str) -> str | None:
    """Look up the whole name of a language, territory or script. `Language.find` would also take `English notes`."""
    codes = _name_index(kind).get(name)
    return codes[0].decode() if codes else None


@cache
def _name_index(kind: str) -> Any:
    return load_trie(data_filename(f"trie/und/name_to_{kind}.marisa"))

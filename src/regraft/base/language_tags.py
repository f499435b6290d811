"""Finds a language among the tags of a multilingual parent, in whatever way the user wrote it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import permutations

from langcodes import Language, tag_is_valid

from regraft.base.errors import InputError
from regraft.base.language_codes import are_one_target
from regraft.base.languages import alpha3, closest_code, code_of, likely_script, usual_script, words

VARIETY = r"((?:-[A-Za-z\d]{2,8})*)"
"""The subtags by which a child's tag differs from its parent's, as in `__zh-Hant__` and `por_Latn-PT`."""
STYLES = {
    rf"__([a-z]{{2,3}}){VARIETY}__": "__{short}{unusual_script}__",  # M2M100
    rf"([a-z]{{3}}_[A-Z][a-z]{{3}}){VARIETY}": "{long}_{script}",  # NLLB
    rf"([a-z]{{2,3}})_[A-Z]{{2}}{VARIETY}": "{short}_XX{unusual_script}",  # mBART-50
}
"""Maps the pattern of a tag, whose groups make up the language's code, to the template for a new tag."""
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


def find_tag(code: str, tags: Sequence[str], any_script: bool = False) -> str | None:
    """Return the tag for the language `code`, or None if `tags` has none. A tag that is spelt like `code` wins.

    A tag that names no script stands for the language's usual one. With `any_script`, it will do for the others too.
    """
    if exact := [tag for tag in tags if code in (tag, _code_in(tag))]:
        return exact[0]
    wanted, codes = _standard_code(code), [_code_in(tag) for tag in tags]
    closest = closest_code(wanted, codes) or closest_code(_stand_in(wanted), codes)
    if any_script and not closest:
        closest = closest_code(words(wanted)[0], codes)
    return tags[codes.index(closest)] if closest else None


def new_tag(code: str, tags: Sequence[str]) -> str:
    """Make a tag for the language `code` in the style of `tags`."""
    template = next(template for pattern, template in STYLES.items() if re.fullmatch(pattern, tags[0]))
    language = Language.get(_standard_code(code))
    script = language.maximize().script
    unusual_script = f"-{script}" if likely_script(language) not in (None, usual_script(language)) else ""
    return template.format(
        short=language.language, long=language.to_alpha3(), script=script, unusual_script=unusual_script
    )


def choose_tags(codes: Iterable[str], targets: Iterable[str], parent_tags: Sequence[str]) -> dict[str, str]:
    """Return a child's tag for each of the `codes`, among which are the `targets` that it learns to write.

    A language that the parent lacks gets a new tag. So do targets that would share one, such as pt-BR and pt-PT.
    """
    tags = {code: find_tag(code, parent_tags) or new_tag(code, parent_tags) for code in codes}
    varieties = [
        _for_variety(tags[first], first)
        for first, second in permutations(dict.fromkeys(targets), 2)
        if tags[first] == tags[second] and not are_one_target(first, second)
    ]
    # The child is asked for a language as its parent is, so the same search must find these tags.
    child_tags = list(dict.fromkeys([*parent_tags, *tags.values(), *varieties]))
    return {code: find_tag(code, child_tags) or tag for code, tag in tags.items()}


def _for_variety(tag: str, code: str) -> str:
    """Add the region and the variants of `code` to the tag of its language."""
    language, tagged = Language.get(_standard_code(code)), Language.get(_code_in(tag))
    subtags = [None if tagged.territory else language.territory, *(language.variants or ())]
    start = tag.removesuffix("__")
    return "-".join([start, *filter(None, subtags)]) + tag.removeprefix(start)


def _stand_in(code: str) -> str:
    """Return the code to look for next. It is in the same script, unless the table names that."""
    letters, script = alpha3(code), Language.get(code).script
    if letters in STAND_INS:
        return f"{STAND_INS[letters]}_{script}" if script else STAND_INS[letters]
    return STAND_INS.get(f"{letters}_{script}", code)


def _standard_code(code: str) -> str:
    """Read what a user wrote: a code, a gettext locale or a tag. `zh_TW` only looks like a tag of mBART."""
    if re.fullmatch(r"[a-z]{2,3}_[A-Z]{2}|[^@.]*[@.].*", code):
        return code_of(code) or code
    return OWN_CODES.get(code) or _code_in(code)


@lru_cache(4096)
def _code_in(tag: str) -> str:
    """Return the language code inside a tag. Any other text comes back unchanged."""
    for pattern in STYLES:
        if match := re.fullmatch(pattern, tag):
            return OWN_CODES.get(match[1], match[1]) + match[2]
    return tag

"""Finds a language among the tags of a multilingual parent, in whatever way the user wrote it."""

import re
from collections.abc import Iterable, Sequence

from langcodes import Language, tag_is_valid

from regraft.base.errors import InputError

STYLES = {
    r"__([a-z]{2,3})__": "__{short}__",  # M2M100
    r"([a-z]{3}_[A-Z][a-z]{3})": "{long}_{script}",  # NLLB
    r"([a-z]{2,3})_[A-Z]{2}": "{short}_XX",  # mBART-50
}
"""The pattern of a tag, whose group is the language's code, and the form of a new one."""


def check_code(key: str, code: str) -> None:
    if not tag_is_valid(_code_in(code)):
        raise InputError(
            f"{key}: {code} is not a language code, and this parent needs one. "
            "Write it like cs or ces_Latn; qaa stands for a language that has no code."
        )


def tags_among(tokens: Iterable[str]) -> list[str]:
    return [token for token in tokens if any(re.fullmatch(pattern, token) for pattern in STYLES)]


def find_tag(code: str, tags: Sequence[str]) -> str | None:
    """The tag of the same language. Of several, the one in its usual script, or in the one that `code` names."""
    if exact := [tag for tag in tags if code in (tag, _code_in(tag))]:
        return exact[0]
    wanted = _language(code)
    known = {tag: _language(tag) for tag in tags if tag_is_valid(_code_in(tag))}
    same = [tag for tag, found in known.items() if found.language == wanted.language]
    in_script = [tag for tag in same if known[tag].script in (None, wanted.maximize().script)]
    return next(iter(in_script if in_script or wanted.script else same), None)


def new_tag(code: str, tags: Sequence[str]) -> str:
    """In the style of `tags`."""
    form = next(form for pattern, form in STYLES.items() if re.fullmatch(pattern, tags[0]))
    language = Language.get(_code_in(code))
    return form.format(short=language.language, long=language.to_alpha3(), script=language.maximize().script)


def _code_in(tag: str) -> str:
    return next((found[1] for pattern in STYLES if (found := re.fullmatch(pattern, tag))), tag)


def _language(tag: str) -> Language:
    language = Language.get(_code_in(tag)).prefer_macrolanguage()
    # M2M100 calls Bokmål Norwegian, and NLLB has no tag for Norwegian.
    return language.update_dict({"language": "nb"}) if language.language == "no" else language

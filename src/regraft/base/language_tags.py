"""Finds a language among the tags of a multilingual parent, in whatever way the user wrote it."""

import re
from collections.abc import Iterable, Sequence

from langcodes import Language, tag_is_valid

from regraft.base.errors import InputError
from regraft.base.languages import closest_code

STYLES = {
    r"__([a-z]{2,3})__": "__{short}__",  # M2M100
    r"([a-z]{3}_[A-Z][a-z]{3})": "{long}_{script}",  # NLLB
    r"([a-z]{2,3})_[A-Z]{2}": "{short}_XX",  # mBART-50
}
"""Maps the pattern of a tag, whose group is the language's code, to the template for a new tag."""


def check_code(key: str, code: str) -> None:
    """Refuse the value of the setting `key` if it is not a language code."""
    if not tag_is_valid(_code_in(code)):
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
    codes = [_code_in(tag) for tag in tags]
    closest = closest_code(_code_in(code), codes)
    return tags[codes.index(closest)] if closest else None


def new_tag(code: str, tags: Sequence[str]) -> str:
    """Make a tag for the language `code` in the style of `tags`."""
    template = next(template for pattern, template in STYLES.items() if re.fullmatch(pattern, tags[0]))
    language = Language.get(_code_in(code))
    return template.format(short=language.language, long=language.to_alpha3(), script=language.maximize().script)


def _code_in(tag: str) -> str:
    """Return the language code inside a tag. Any other text comes back unchanged."""
    for pattern in STYLES:
        if match := re.fullmatch(pattern, tag):
            return match[1]
    return tag

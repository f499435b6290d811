"""Tells whether a tag or a column's name stands for a language."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from langcodes import Language, tag_is_valid
from language_data.names import load_trie
from language_data.util import data_filename

SIDE_WORDS = {"source": {"source", "src", "original", "input"}, "target": {"target", "tgt", "trg", "output"}}
FILLERS = {"text", "sentence", "segment", "string", "translation", "translated"}
"""Words beside the language in names such as `text_en` and `English sentence`."""

NONE, OTHER_REGION, SAME_LANGUAGE, USUAL_REGION, EXACT = range(5)


@lru_cache(4096)
def fit(label: str, wanted: str) -> int:
    """How well `label` names the language `wanted`. For `en`, `en-US` is the usual region; for `en-GB`, another."""
    if words(label) == words(wanted):
        return EXACT
    ours, theirs = language_of(label), language_of(wanted)
    if not ours or not theirs or ours.language != theirs.language:
        return NONE
    if ours == theirs:
        return EXACT
    if ours.maximize() == theirs.maximize():
        return USUAL_REGION
    if (
        all(tag.script or tag.territory for tag in (ours, theirs))
        and ours.maximize().script != theirs.maximize().script
    ):
        return NONE
    return OTHER_REGION if ours.territory and theirs.territory else SAME_LANGUAGE


def column_fit(name: str, wanted: str) -> int:
    """The same for a column, whose name may have more words, or be a path such as `translation.en`."""
    last = name.rpartition(".")[2] if re.fullmatch(r"[\w-]+(\.[\w-]+)+", name) else name
    core = [word for word in words(last) if word not in FILLERS.union(*SIDE_WORDS.values())]
    return max(fit(last, wanted), fit(" ".join(core), wanted))


def names_side(name: str, side: str) -> bool:
    parts = words(name.rpartition(".")[2])
    core = [word for word in parts if word not in FILLERS]
    if not core:
        return side == "target" and any(word.startswith("translat") for word in parts)
    return len(core) == 1 and core[0] in SIDE_WORDS[side]


def words(label: str) -> list[str]:
    return [word for word in re.split(r"[\s_()\[\]@-]+", label.strip().removesuffix(":").casefold()) if word]


def language_of(label: str) -> Language | None:
    """By its code, or by its name in any language, with a region after it or not."""
    if not (parts := words(label)) or len(label) > 50:
        return None
    with suppress(LookupError, ValueError):
        if len(parts[0]) <= 3 and tag_is_valid(tag := "-".join(parts)):
            found = Language.get(tag).prefer_macrolanguage()
            return found.update_dict({"language": "nb"}) if found.language == "no" else found
        return _by_name(parts)
    return None


def _by_name(parts: list[str]) -> Language | None:
    for split in range(len(parts), 0, -1):
        if code := _code("language", " ".join(parts[:split])):
            rest = " ".join(parts[split:])
            if not rest:
                return language_of(code)
            if detail := rest if len(rest) == 2 else _code("territory", rest) or _code("script", rest):
                return language_of(f"{code}-{detail}")
    return None


def _code(kind: str, name: str) -> str | None:
    """By the whole name. `Language.find` would also take `English notes`."""
    found = _names(kind).get(name)
    return found[0].decode() if found else None


@cache
def _names(kind: str) -> Any:
    return load_trie(data_filename(f"trie/und/name_to_{kind}.marisa"))

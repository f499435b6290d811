"""Tells whether a column's name or a file's language tag stands for a language or for a side."""

import re
from collections.abc import Sequence

from regraft.base.languages import NO_FIT, OTHER_REGION, fit, words

SIDE_WORDS = {"source": {"source", "src", "original", "input"}, "target": {"target", "tgt", "trg", "output"}}
FILLERS = {"text", "sentence", "segment", "string", "translation", "translated"}
"""These words stand beside the language in names such as `text_en` and `English sentence`."""


def side_fit(label: str, wanted: str, side: str) -> int:
    """Grade a label as `fit` does. Another region will do for a source, but a model writes what its targets hold."""
    grade = fit(label, wanted)
    return NO_FIT if side == "target" and grade == OTHER_REGION else grade


def direction_fit(stated: Sequence[str], wanted: Sequence[str | None]) -> int:
    """Grade a file's source and target language against the wanted ones. 0 means that one differs; "" fits any."""
    sides = zip(stated, wanted, SIDE_WORDS, strict=True)
    source, target = (side_fit(label, code, side) if label and code else 1 for label, code, side in sides)
    return source * target


def column_fit(name: str, wanted: str) -> int:
    """Grade a column's name as `fit` does. The name may have further words, or be a path such as `translation.en`."""
    is_path = re.fullmatch(r"[\w-]+(\.[\w-]+)+", name)
    label = name.rpartition(".")[2] if is_path else name
    ignored = FILLERS.union(*SIDE_WORDS.values())
    language_words = [word for word in words(label) if word not in ignored]
    return max(fit(label, wanted), fit(" ".join(language_words), wanted))


def names_side(name: str, side: str) -> bool:
    """Tell whether a column's name, such as `src` or `Translation`, stands for the source or the target `side`."""
    all_words = words(name.rpartition(".")[2])
    key_words = [word for word in all_words if word not in FILLERS]
    if not key_words:
        return side == "target" and any(word.startswith("translat") for word in all_words)
    return len(key_words) == 1 and key_words[0] in SIDE_WORDS[side]

"""Reads the loss weights of sentences and words, as users write them."""

import re
from typing import Any

from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.config.data_schema import LOSS_WEIGHT
from regraft.config.datasets import DataSet
from regraft.formats.entry import Entry

ZERO_WEIGHT = "weight 0"
WEIGHTS_DO_NOT_FIT = "word weights do not fit"


def add_weights(record: Record, entry: Entry, data: DataSet, origin: str) -> str:
    """Put the entry's weights into `record`. Return the reason to drop the pair, or "" to keep it."""
    if entry.weight is not None:
        record["weight"] = _parse_weight(entry.weight, entry, data, "sentence_weights", origin)
        if not record["weight"]:
            return ZERO_WEIGHT
    if entry.word_weights is None:
        return ""
    values = entry.word_weights if isinstance(entry.word_weights, list) else _split_list(str(entry.word_weights))
    weights = [_parse_weight(value, entry, data, "word_weights", origin) for value in values]
    missing_count = len(entry.target.split()) - len(weights)
    if missing_count and abs(missing_count) >= data.word_weights_tolerance:
        return WEIGHTS_DO_NOT_FIT
    record["word_weights"] = weights[:missing_count] if missing_count < 0 else weights + [1.0] * missing_count
    if missing_count:
        record["fitted"] = True
    return ""


def _split_list(text: str) -> list[str]:
    """Split `[1,2]`, `1, 2` or `1 2`. A bare `0,5` stays whole and is refused later, as it may mean 0.5."""
    if bracketed := re.fullmatch(r"\[(.*)]", text.strip(), re.DOTALL):
        return bracketed[1].replace(",", " ").split()
    return text.strip().replace(", ", " ").split()


def _parse_weight(value: Any, entry: Entry, data: DataSet, kind: str, origin: str) -> float:
    try:
        if LOSS_WEIGHT.test(number := float(value)):
            return number
    except (ValueError, TypeError):
        pass
    file = getattr(data, f"{kind}_file")
    place = f"{file}, beside line {entry.line} of {origin}" if file else f"{origin}, line {entry.line}"
    raise InputError(f"{place}: the weight {str(value)[:30]!r} is not a number {LOSS_WEIGHT.words}. Write it like 0.5.")

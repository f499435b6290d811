"""The loss weights of sentences and words, as users write them."""

import re
from typing import Any

from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.config.data_schema import LOSS_WEIGHT
from regraft.config.datasets import DataSet
from regraft.formats.entry import Entry

ZERO = "weight 0"
MISFIT = "word weights do not fit"


def add_weights(record: Record, entry: Entry, data: DataSet, origin: str) -> str:
    """Put the entry's weights into `record`. Returns the reason to drop the pair, if there is one."""
    if entry.weight is not None:
        record["weight"] = _number(entry.weight, entry, data, "sentence_weights", origin)
        if not record["weight"]:
            return ZERO
    if entry.word_weights is None:
        return ""
    given = entry.word_weights
    if not isinstance(given, list):
        listed = re.fullmatch(r"\[(.*)]", text := str(given).strip(), re.DOTALL)
        given = (listed[1].replace(",", " ") if listed else text.replace(", ", " ")).split()
    weights = [_number(value, entry, data, "word_weights", origin) for value in given]
    missing = len(entry.target.split()) - len(weights)
    if missing and abs(missing) >= data.word_weights_tolerance:
        return MISFIT
    record["word_weights"] = weights[:missing] if missing < 0 else weights + [1.0] * missing
    if missing:
        record["fitted"] = True
    return ""


def _number(value: Any, entry: Entry, data: DataSet, kind: str, origin: str) -> float:
    try:
        if LOSS_WEIGHT.test(number := float(value)):
            return number
    except (ValueError, TypeError):
        pass
    file = getattr(data, f"{kind}_file")
    place = f"{file}, beside line {entry.line} of {origin}" if file else f"{origin}, line {entry.line}"
    raise InputError(f"{place}: the weight {str(value)[:30]!r} is not a number {LOSS_WEIGHT.words}. Write it like 0.5.")

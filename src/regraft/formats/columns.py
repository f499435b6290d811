"""Chooses the columns of a table or the fields of records, and turns each row into an entry."""

import datetime
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError, suggest
from regraft.config.datasets import DataSet
from regraft.formats.entry import LONGEST_RECORD, Entry
from regraft.formats.naming import column_fit, names_side

SIDES = ("source", "target")
SAMPLE_ROWS = 100
"""This many rows at the start of a file are read to tell what its columns are."""
ROW_NUMBER_NAMES = {"id", "no"}
"""A column with such a name may be Indonesian or Norwegian, or may just number the rows."""

Column = str | int
"""The key under which a row has its cell: a field's name, or a position from 0."""


@dataclass
class Header:
    """The name of each column, and a sample of the rows under them."""

    path: Path
    names: Mapping[Column, str]
    rows: Sequence[Mapping[Any, Any]]

    def candidates(self, side: str, data: DataSet) -> list[Column]:
        """Return the columns that fit a side best: by the config, by the language, or by a name such as `source`."""
        if given := getattr(data, f"{side}_column"):
            return self._columns_named(given)
        wanted = getattr(data, f"{side}_lang")
        fits = {
            column: column_fit(name, wanted)
            for column, name in self.names.items()
            if not self._numbers_the_rows(column)
        }
        if best := max(fits.values(), default=0):
            return [column for column, grade in fits.items() if grade == best]
        return [column for column, name in self.names.items() if names_side(name, side)]

    def side(self, side: str, data: DataSet) -> Column:
        """Return the one column that holds a side, or raise an InputError if none or several fit."""
        key = data.option(f"{side}_column")
        if given := getattr(data, f"{side}_column"):
            return self.column(given, key)
        candidates = self.candidates(side, data)
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            problem = f"{self._quoted_names(candidates)} all fit"
        else:
            problem = f"none of the columns {self._quoted_names(self.names)} fits"
        language = getattr(data, f"{side}_lang")
        raise InputError(f"{self.path}: {problem} the language {language}. Name the one to read with {key}.")

    def column(self, given: str, key: str) -> Column:
        """Return the column whose name or number is `given` by the config `key`."""
        matches = self._columns_named(given)
        if len(matches) > 1:
            raise InputError(f"{self.path} has {len(matches)} columns {given}. Give {key} as a number.")
        if not matches:
            hint = suggest(given, self.names.values(), f"There are {self._quoted_names(self.names)}.")
            raise InputError(f"{key}: {self.path} has no column {given}. {hint}")
        return matches[0]

    def has_words(self, column: Column) -> bool:
        return any(letter.isalpha() for row in self.rows for letter in as_text(row.get(column)))

    def _numbers_the_rows(self, column: Column) -> bool:
        return self.names[column].casefold() in ROW_NUMBER_NAMES and bool(self.rows) and not self.has_words(column)

    def _columns_named(self, given: str) -> list[Column]:
        """Return the columns of exactly this name, or else those whose path ends in it, or else that of this number."""
        exact = [column for column, name in self.names.items() if name == given]
        suffix = f".{given.strip()}".casefold()
        by_suffix = [column for column, name in self.names.items() if f".{name}".casefold().endswith(suffix)]
        by_number = [column for number, column in enumerate(self.names, 1) if str(number) == given]
        return exact or by_suffix or by_number

    def _quoted_names(self, columns: Iterable[Column]) -> str:
        names = [repr(self.names[column][:30]) for column in columns]
        return ", ".join(names if len(names) <= 20 else [*names[:20], "..."])


class Columns:
    """The columns that a set reads. `unit` is what messages call a place in the file: `line` or `row`."""

    def __init__(self, header: Header, data: DataSet, unit: str) -> None:
        self.place = f"{header.path}, {unit}"
        self.source, self.target = (header.side(side, data) for side in SIDES)
        if self.source == self.target:
            raise InputError(
                f"{header.path}: the column {header.names[self.source]!r} would be both sides. "
                f"Set {data.option('source_column')} and {data.option('target_column')}."
            )

        def optional(name: str) -> Column | None:
            return header.column(given, data.option(name)) if (given := getattr(data, name)) else None

        self.weight, self.word_weights = optional("sentence_weights_column"), optional("word_weights_column")
        self.references = [
            header.column(name, data.option("reference_columns")) for name in data.reference_columns or ()
        ]
        self.where = {
            header.column(name, data.option("where")): {value.casefold() for value in values}
            for name, values in (data.where or {}).items()
        }

    @property
    def used(self) -> set[Column | None]:
        return {self.source, self.target, self.weight, self.word_weights, *self.references, *self.where}

    def entry(self, line: int, row: Mapping[Any, Any]) -> Entry:
        target = row.get(self.target)
        targets = (target or [""]) if isinstance(target, list) else [target]
        texts = [row.get(self.source), *targets, *map(row.get, self.references)]
        if any(isinstance(text, list | dict | bytes) for text in texts):
            raise InputError(f"{self.place} {line}: a side is not text. Check the columns, or mend the record.")
        source, target, *references = map(as_text, texts)
        if len(source) + len(target) > LONGEST_RECORD:
            raise InputError(f"{self.place} {line}: over {LONGEST_RECORD:,} characters. Put one pair in a row.")
        is_selected = all(as_text(row.get(column)).casefold() in values for column, values in self.where.items())
        weights = (
            None if column is None else _empty_if_none(row.get(column)) for column in (self.weight, self.word_weights)
        )
        return Entry(line, source, target, "" if is_selected else "not selected", references, *weights)


def as_text(value: Any) -> str:
    """Turn a cell's value back into the text that was typed, as far as the value still tells."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _empty_if_none(value: Any) -> Any:
    return "" if value is None else value

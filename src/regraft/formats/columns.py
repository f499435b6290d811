"""Chooses the columns of a table or the fields of records, and turns each row into an entry."""

import datetime
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError, suggest
from regraft.config.datasets import DataSet
from regraft.formats.entry import LONGEST_RECORD, Entry
from regraft.formats.naming import column_fit, names_side

SIDES = ("source", "target")
SAMPLE = 100
"""The first rows, which show what the columns are."""
COUNTERS = {"id", "no"}
"""Indonesian and Norwegian, or just the numbers of the rows."""

Column = str | int
"""A key of each row."""


@dataclass
class Header:
    """The name of each column, and a sample of the rows under them."""

    path: Path
    names: Mapping[Column, str]
    rows: Sequence[Mapping[Any, Any]]

    def candidates(self, side: str, data: DataSet) -> list[Column]:
        """The columns that fit a side best: by the config, by the language, or by a name such as `source`."""
        if given := getattr(data, f"{side}_column"):
            return self._named(given)
        wanted = getattr(data, f"{side}_lang")
        fits = {column: column_fit(name, wanted) for column, name in self.names.items() if not self._counts(column)}
        if best := max(fits.values(), default=0):
            return [column for column, found in fits.items() if found == best]
        return [column for column, name in self.names.items() if names_side(name, side)]

    def side(self, side: str, data: DataSet) -> Column:
        key = data.option(f"{side}_column")
        if given := getattr(data, f"{side}_column"):
            return self.column(given, key)
        found, wanted = self.candidates(side, data), getattr(data, f"{side}_lang")
        if len(found) != 1:
            problem = f"{self._list(found)} all fit" if found else f"none of the columns {self._list(self.names)} fits"
            raise InputError(f"{self.path}: {problem} the language {wanted}. Name the one to read with {key}.")
        return found[0]

    def column(self, given: str, key: str) -> Column:
        found = self._named(given)
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns {given}. Give {key} as a number.")
        if not found:
            hint = suggest(given, self.names.values(), f"There are {self._list(self.names)}.")
            raise InputError(f"{key}: {self.path} has no column {given}. {hint}")
        return found[0]

    def has_words(self, column: Column) -> bool:
        return any(letter.isalpha() for row in self.rows for letter in as_text(row.get(column)))

    def _counts(self, column: Column) -> bool:
        return self.names[column].casefold() in COUNTERS and bool(self.rows) and not self.has_words(column)

    def _named(self, given: str) -> list[Column]:
        tests: list[Callable[[int, str], bool]] = [
            lambda _, name: name == given,
            lambda _, name: f".{name}".casefold().endswith(f".{given.strip()}".casefold()),
            lambda number, _: str(number) == given,
        ]
        numbered = list(enumerate(self.names.items(), 1))
        found = ([column for number, (column, name) in numbered if test(number, name)] for test in tests)
        return next(filter(None, found), [])

    def _list(self, columns: Any) -> str:
        shown = [repr(self.names[column][:30]) for column in columns]
        return ", ".join(shown[:20]) + ", ..." * (len(shown) > 20)


class Columns:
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
        chosen = all(as_text(row.get(column)).casefold() in values for column, values in self.where.items())
        weights = (None if column is None else _filled(row.get(column)) for column in (self.weight, self.word_weights))
        return Entry(line, source, target, "" if chosen else "not selected", references, *weights)


def as_text(value: Any) -> str:
    """A cell as it was typed, as far as its type still tells."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _filled(value: Any) -> Any:
    return "" if value is None else value

"""Chooses the columns of a table or the fields of records, and turns each row into an entry."""

import datetime
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError, suggest
from regraft.base.languages import OTHER_REGION, words
from regraft.config.read_options import ReadOptions
from regraft.formats.entry import LONGEST_RECORD, Entry
from regraft.formats.naming import SIDE_WORDS, column_fit, names_side, side_fit

SIDES = ("source", "target")
SAMPLE_ROWS = 100
"""This many rows at the start of a file are read to tell what its columns are."""
MAX_COLUMNS = 2000
LONGEST_NAME = 100
"""A longer cell names no language or side."""
ROW_NUMBER_NAMES = {"id", "no"}
"""A column with such a name may be Indonesian or Norwegian, or may just number the rows."""
LANGUAGE_WORDS = {"lang", "language", "locale"}
LETTER = re.compile(r"[^\W\d_]")
FORMULA_ERROR = re.compile(r"#(N/?[ABDV]|GETTING_DATA|[¡¿]?[A-ZÀ-ÞА-Я/]{3,}0?[!?])|Err:5\d\d")
"""What a spreadsheet shows, and exports, for a formula that failed: `#N/A`, `#DIV/0!`, or `#WERT!` in German."""

Column = str | int
"""The key under which a row has its cell: a field's name, or a position from 0."""


@dataclass
class Header:
    """The name of each column, and a sample of the rows under them."""

    path: Path
    names: Mapping[Column, str]
    rows: Sequence[Mapping[Any, Any]]

    @cached_property
    def usable_names(self) -> dict[Column, str]:
        """The names that may say what their columns hold. If most rows have such a name, it is a label, as `EN-US`."""
        names = {column: name for column, name in self.names.items() if 0 < len(name) <= LONGEST_NAME}
        all_names, rows = set(names.values()), [row for row in self.rows[:10] if row != names]
        return {
            column: name
            for column, name in names.items()
            if isinstance(column, str) or sum(row.get(column) in all_names for row in rows) <= len(rows) / 2
        }

    def candidates(self, side: str, data: ReadOptions) -> list[Column]:
        """Return the columns that fit a side best: by the config, by the language, or by a name such as `source`."""
        if given := getattr(data, f"{side}_column"):
            return self._columns_named(given)
        wanted, names = getattr(data, f"{side}_lang"), self.usable_names
        fits = {
            column: column_fit(name, wanted)
            for column, name in names.items()
            if wanted and not self._numbers_the_rows(column)
        }
        if best := max(fits.values(), default=0):
            return [column for column, grade in fits.items() if grade == best]
        return [column for column, name in names.items() if names_side(name, side)]

    def side(self, side: str, data: ReadOptions) -> Column:
        """Return the one column that holds a side, or raise an InputError if none or several fit."""
        key = data.option(f"{side}_column")
        if given := getattr(data, f"{side}_column"):
            return self.column(given, key)
        candidates, language = self.candidates(side, data), getattr(data, f"{side}_lang")
        if not candidates:
            problem = f"none of the columns {self.listed()} fits"
        elif len(candidates) > 1:
            problem = f"{self.listed(candidates)} all fit"
        elif side == "target" and language and column_fit(self.names[candidates[0]], language) == OTHER_REGION:
            problem = f"the column {self.listed(candidates)} is for another region than"
        else:
            return candidates[0]
        wanted = f"the language {language}" if language else f"the {side}"
        raise InputError(f"{self.path}: {problem} {wanted}. Name the one to read with {key}.")

    def language_column(self, side: str, data: ReadOptions) -> Column | None:
        """Return the column that gives a side's language in each row, if a name such as `source` leaves that open."""
        wanted = getattr(data, f"{side}_lang")
        if not wanted or getattr(data, f"{side}_column") or column_fit(self.names[self.side(side, data)], wanted):
            return None
        for column, name in self.usable_names.items():
            parts = set(words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.rpartition(".")[2]))) - {"code"}
            if len(parts) == 2 and parts & SIDE_WORDS[side] and parts & LANGUAGE_WORDS:
                return column
        return None

    def column(self, given: str, key: str) -> Column:
        """Return the column whose name or number is `given` by the config `key`."""
        matches = self._columns_named(given)
        if len(matches) > 1:
            raise InputError(f"{self.path} has {len(matches)} columns {given}. Give {key} as a number.")
        if not matches:
            hint = suggest(given, self.names.values(), f"There are {self.listed()}.")
            raise InputError(f"{key}: {self.path} has no column {given}. {hint}")
        return matches[0]

    def has_words(self, *columns: Column) -> bool:
        """Tell whether some row has letters in all of these columns."""
        return any(all(LETTER.search(as_text(row.get(column))) for column in columns) for row in self.rows)

    def listed(self, columns: Iterable[Column] = ()) -> str:
        """Show the names of some or all columns to the user, each after its number."""
        chosen = set(columns or self.names)
        shown = [
            f"{number}: {name[:30] + '...' * (len(name) > 30)!r}"
            for number, (column, name) in enumerate(self.names.items(), 1)
            if column in chosen and name
        ]
        return ", ".join(shown if len(shown) <= 20 else [*shown[:20], "..."])

    def _numbers_the_rows(self, column: Column) -> bool:
        return self.names[column].casefold() in ROW_NUMBER_NAMES and bool(self.rows) and not self.has_words(column)

    def _columns_named(self, given: str) -> list[Column]:
        """Return the columns of exactly this name, or else those whose path ends in it, or else that of this number."""
        exact = [column for column, name in self.names.items() if name == given]
        suffix = f".{given.strip()}".casefold()
        by_suffix = [column for column, name in self.names.items() if f".{name}".casefold().endswith(suffix)]
        by_number = [column for number, column in enumerate(self.names, 1) if str(number) == given]
        return exact or by_suffix or by_number


class Columns:
    """The columns that a set reads. `unit` is what messages call a place in the file: `line` or `row`."""

    def __init__(self, header: Header, data: ReadOptions, unit: str) -> None:
        self.place = f"{header.path}, {unit}"
        check_width(header.path, len(header.usable_names))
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
        self._wanted = dict(zip(SIDES, data.languages, strict=True))
        self._language_columns = [header.language_column(side, data) for side in SIDES]
        self._has_languages = self._language_columns != [None, None]

    @property
    def used(self) -> set[Column | None]:
        single = self.source, self.target, self.weight, self.word_weights
        return {*single, *self.references, *self.where, *self._language_columns}

    def entry(self, line: int, row: Mapping[Any, Any]) -> Entry:
        target = row.get(self.target)
        targets = (target or [""]) if isinstance(target, list) else [target]
        texts = [row.get(self.source), *targets, *map(row.get, self.references)]
        if any(isinstance(text, list | dict | bytes) for text in texts):
            raise InputError(f"{self.place} {line}: a side is not text. Check the columns, or mend the record.")
        source, target, *references = map(as_text, texts)
        if len(source) + len(target) > LONGEST_RECORD:
            raise InputError(f"{self.place} {line}: over {LONGEST_RECORD:,} characters. Put one pair in a row.")
        skipped = ""
        if not all(as_text(row.get(column)).casefold() in values for column, values in self.where.items()):
            skipped = "not selected"
        elif FORMULA_ERROR.fullmatch(source) or FORMULA_ERROR.fullmatch(target):
            skipped = "formula without a result"
        elif self._has_languages and not self._is_in(SIDES, row):
            # References and word weights belong to the row's own target.
            if self._is_in(SIDES[::-1], row) and not references and self.word_weights is None:
                source, target = target, source
            else:
                skipped = "other languages"
        references = ["" if FORMULA_ERROR.fullmatch(text) else text for text in references]
        weights = _weight(row, self.weight), _weight(row, self.word_weights)
        return Entry(line, source, target, skipped, references, *weights)

    def _is_in(self, sides: Sequence[str], row: Mapping[Any, Any]) -> bool:
        """Tell whether the row's source and target are in the languages that are wanted for these two `sides`."""
        stated = zip((as_text(row.get(column)) for column in self._language_columns), sides, strict=True)
        return all(not label or side_fit(label, self._wanted[side], side) for label, side in stated)


def check_width(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{path} has {columns:,} columns or fields, and the limit is {MAX_COLUMNS:,}. Put one pair in each row."
        )


def as_text(value: Any) -> str:
    """Turn a cell's value back into the text that was typed, as far as the value still tells."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _weight(row: Mapping[Any, Any], column: Column | None) -> Any:
    """None means that the set has no such weights, so a missing cell gives "", which is refused later."""
    return None if column is None else "" if row.get(column) is None else row[column]

"""Reads and writes symbol tables, such as Kaldi's `phones.txt`. A symbol's number is its column in the posteriors."""

from collections.abc import Sequence
from pathlib import Path

from regraft.base.errors import InputError
from regraft.formats.text import read_lines

SYMBOLS = "symbols.txt"
MOST_SYMBOLS = 100_000

Symbols = list[str | None]
"""The symbol of each number. A number that the table skips has None."""


def read_symbols(path: Path) -> Symbols:
    by_number: dict[int, str] = {}
    seen: set[str] = set()
    for line_number, fields in enumerate(map(str.split, read_lines(path)), 1):
        if not fields:
            continue
        if len(fields) != 2 or not fields[1].isdecimal() or len(fields[1]) > 9 or int(fields[1]) >= MOST_SYMBOLS:
            raise InputError(f"{path}, line {line_number}: write a symbol and its number, below {MOST_SYMBOLS:,}.")
        symbol, number = fields[0], int(fields[1])
        if number in by_number or symbol in seen:
            raise InputError(f"{path}, line {line_number}: {symbol} or {number} is taken already. Use each once.")
        by_number[number] = symbol
        seen.add(symbol)
    if not by_number:
        raise InputError(f"{path} holds no symbols. Write a symbol and its number on each line.")
    return [by_number.get(number) for number in range(max(by_number) + 1)]


def write_symbols(symbols: Sequence[str | None], path: Path) -> None:
    lines = (f"{symbol} {number}\n" for number, symbol in enumerate(symbols) if symbol)
    path.write_text("".join(lines), encoding="utf-8")

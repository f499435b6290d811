"""Line-aligned files."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from regraft.base.errors import InputError
from regraft.config.datasets import DataSet
from regraft.formats.entry import Entry
from regraft.formats.text import read_lines


def read_line_pairs(source: Path, target: Path, data: DataSet) -> Iterator[Entry]:
    """Line n of one file with line n of the other. Blank lines past the last pair are ignored."""
    last_text, done, ended = [0, 0], 0, False
    for number, pair in enumerate(zip_longest(read_lines(source, data), read_lines(target, data)), 1):
        if pair[0]:
            last_text[0] = number
        if pair[1]:
            last_text[1] = number
        if None in pair:
            ended = True
        elif pair[0] or pair[1]:
            if number > done + 1:
                yield from (Entry(blank, "", "") for blank in range(done + 1, number))
            yield Entry(number, *pair)
            done = number
    # One side may end in a blank line where the other has text, but only if the files are equally long.
    if ended and last_text[0] != last_text[1]:
        raise InputError(
            f"{source} has {last_text[0]:,} lines and {target} has {last_text[1]:,}. "
            "Each line of one must translate the same line of the other: mend the files."
        )

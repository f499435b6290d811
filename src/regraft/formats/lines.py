"""Line-aligned files."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.formats.entry import Entry
from regraft.formats.text import read_lines


def read_line_pairs(source: Path, target: Path, data: ReadOptions) -> Iterator[Entry]:
    """Pair line n of one file with line n of the other. Blank lines past the last pair are ignored."""
    last_source_line = last_target_line = last_yielded = 0
    lengths_differ = False
    for number, pair in enumerate(zip_longest(read_lines(source, data), read_lines(target, data)), 1):
        if pair[0]:
            last_source_line = number
        if pair[1]:
            last_target_line = number
        if None in pair:
            lengths_differ = True
        elif pair[0] or pair[1]:
            if number > last_yielded + 1:
                yield from (Entry(blank, "", "") for blank in range(last_yielded + 1, number))
            yield Entry(number, *pair)
            last_yielded = number
    # One side may end in a blank line where the other has text, but only if the files are equally long.
    if lengths_differ and last_source_line != last_target_line:
        raise InputError(
            f"{source} has {last_source_line:,} lines and {target} has {last_target_line:,}. "
            "Each line of one must translate the same line of the other: mend the files."
        )

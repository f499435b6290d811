"""`regraft preview`: the pairs of a file as they are read, before any cleaning."""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regraft.base.errors import InputError, reasons
from regraft.cli.arguments import parse_with_set
from regraft.cli.parser import Parser
from regraft.config.datasets import DataSet, sets_of
from regraft.formats.entry import Entry
from regraft.formats.locate import locate_set
from regraft.formats.reading import read_set

ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
"""JSON allows these as they are, but a terminal obeys them, and some readers end a line at them."""


def main(arguments: list[str]) -> int:
    parser = Parser("regraft preview", description="Print a file's pairs as they are read, uncleaned.")
    _, data = parse_with_set(parser, arguments)
    _print_pairs(sets_of(data)[0], data.root)
    return 0


def _print_pairs(data: DataSet, root: str | None) -> None:
    pairs, skipped = 0, Counter[str]()
    with opened(data, root) as (data, entries):
        for entry in entries:
            if entry.skipped:
                skipped[entry.skipped] += 1
            else:
                pairs += 1
                line = json.dumps({"source": entry.source, "target": entry.target}, ensure_ascii=False)
                sys.stdout.buffer.write(f"{line.translate(ESCAPES)}\n".encode())
    sys.stdout.buffer.flush()
    if not pairs:
        raise InputError(f"No pairs in {data.path}{reasons(skipped)}. Check the file and the languages.")
    print(f"{pairs:,} pairs, read as {data.format}{reasons(skipped)}", file=sys.stderr)


@contextmanager
def opened(data: DataSet, root: str | None) -> Iterator[tuple[DataSet, Iterator[Entry]]]:
    """Open a set outside any experiment. Yield it with its format, and its entries."""
    data, files = locate_set(data, root)
    with tempfile.TemporaryDirectory() as folder:
        if data.on_hub:
            from regraft.formats.hub import download  # most files have no need of this slow import

            files["pairs"] = Path(folder, f"{Path(str(data.path)).name}.parquet")
            download(data, files["pairs"])
        yield data, read_set(data, files)

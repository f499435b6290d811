"""Translation memories in TMX."""

from collections.abc import Iterator
from pathlib import Path

from regraft.config.read_options import ReadOptions
from regraft.formats.entry import Entry
from regraft.formats.inline_codes import InlineCodes
from regraft.formats.variants import paired_variants
from regraft.formats.xml_units import read_units


def read_tmx(path: Path, data: ReadOptions) -> Iterator[Entry]:
    for unit, *sides in paired_variants(path, read_units(path, ["tmx"], ["tu"], data), ["tuv"], data):
        codes = InlineCodes()
        sources, targets = (
            [codes.text_of(segment).strip() for variant in side for segment in variant.children("seg")]
            for side in sides
        )
        skipped = "not valid XML" if unit.broken else "" if sources and targets else "lacks a language"
        pair = "".join(sources[:1]), "".join(targets[:1])
        yield Entry(unit.line, *pair, skipped, references=targets[1:], context=unit.get("tuid"))

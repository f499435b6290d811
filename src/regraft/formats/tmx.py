"""Translation memories in TMX."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.languages import EXACT, OTHER_REGION, fit
from regraft.config.datasets import DataSet
from regraft.formats.entry import Entry
from regraft.formats.xml_units import Element, children, read_units, text_of

LANG = "{http://www.w3.org/XML/1998/namespace}lang"
SAMPLE_UNITS = 1000
"""This many units at the start of a memory are read to tell which languages it has."""

log = logging.getLogger(__name__)


def read_tmx(path: Path, data: DataSet) -> Iterator[Entry]:
    wanted = data.source_column or data.languages[0], data.target_column or data.languages[1]
    units = ((unit.sourceline, _segments(unit)) for unit in read_units(path, "tmx", ["tu"]))
    head = list(islice(units, SAMPLE_UNITS))
    tags = {tag for _, segments in head for tag in segments}
    ranked = _rank_tags(path, tags, wanted, data, warn=True)
    paired = False
    for line, segments in chain(head, units):
        if not segments.keys() <= tags:
            tags |= segments.keys()
            ranked = _rank_tags(path, tags, wanted, data, warn=False)
        sources, targets = (_best_segments(segments, side_tags) for side_tags in ranked)
        if sources and targets and sources is not targets:
            paired = True
            yield Entry(line, sources[0], targets[0], references=targets[1:])
        else:
            yield Entry(line, "".join(sources[:1]), "".join(targets[:1]), "lacks a language")
    if not paired:
        raise InputError(
            f"{path}: no unit has both {' and '.join(wanted)}. Its languages are {', '.join(sorted(tags)) or 'none'}. "
            f"Check yours, or give the tags as {data.option('source_column')} and {data.option('target_column')}."
        )


def _segments(unit: Element) -> dict[str, list[str]]:
    """Return a unit's texts by language tag. TMX 1.1 has `lang` for `xml:lang`."""
    segments: dict[str, list[str]] = defaultdict(list)
    for variant in children(unit, "tuv"):
        tag = (variant.get(LANG) or variant.get("lang") or "").strip().lower().replace("_", "-")
        segments[tag] += [text_of(segment).strip() for segment in children(variant, "seg")]
    return segments


def _best_segments(segments: dict[str, list[str]], ranked_tags: list[str]) -> list[str]:
    return next((segments[tag] for tag in ranked_tags if tag in segments), [])


def _rank_tags(
    path: Path, tags: Collection[str], wanted: tuple[str, str], data: DataSet, warn: bool
) -> list[list[str]]:
    """List for each side the tags that fit its language better than the other side's, the best first."""
    source_language, target_language = wanted
    ranked = []
    for side, language, other in (
        ("source", source_language, target_language),
        ("target", target_language, source_language),
    ):
        grades = {tag: fit(tag, language) for tag in sorted(tags) if fit(tag, language) > fit(tag, other)}
        if EXACT in grades.values():
            grades = {tag: grade for tag, grade in grades.items() if grade != OTHER_REGION}
        order = sorted(grades, key=lambda tag: -grades[tag])
        ranked.append(order)
        if warn and order and grades[order[0]] != EXACT and (len(order) > 1 or grades[order[0]] == OTHER_REGION):
            key = data.option(f"{side}_column")
            log.warning("%s: %s is read from %s. %s chooses a tag.", path, language, ", or else ".join(order), key)
    return ranked

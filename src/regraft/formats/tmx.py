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
SAMPLE = 1000
"""The first units, which show the languages that a memory has."""

log = logging.getLogger(__name__)


def read_tmx(path: Path, data: DataSet) -> Iterator[Entry]:
    wanted = data.source_column or data.languages[0], data.target_column or data.languages[1]
    units = ((unit.sourceline, _segments(unit)) for unit in read_units(path, "tmx", ["tu"]))
    head = list(islice(units, SAMPLE))
    tags = {tag for _, segments in head for tag in segments}
    ranked = _ranked(path, tags, wanted, data, warn=True)
    paired = False
    for line, segments in chain(head, units):
        if not segments.keys() <= tags:
            tags |= segments.keys()
            ranked = _ranked(path, tags, wanted, data, warn=False)
        sources, targets = (next((segments[tag] for tag in side if tag in segments), []) for side in ranked)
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
    """By language. TMX 1.1 has `lang` for `xml:lang`."""
    segments: dict[str, list[str]] = defaultdict(list)
    for variant in children(unit, "tuv"):
        tag = (variant.get(LANG) or variant.get("lang") or "").strip().lower().replace("_", "-")
        segments[tag] += [text_of(segment).strip() for segment in children(variant, "seg")]
    return segments


def _ranked(path: Path, tags: Collection[str], wanted: tuple[str, str], data: DataSet, warn: bool) -> list[list[str]]:
    """For each side, the tags that may stand for it, the best first. None fits the other side better."""
    ranked = []
    for side, own, other in (("source", *wanted), ("target", *wanted[::-1])):
        fits = {tag: fit(tag, own) for tag in sorted(tags) if fit(tag, own) > fit(tag, other)}
        if EXACT in fits.values():
            fits = {tag: found for tag, found in fits.items() if found != OTHER_REGION}
        ranked.append(order := sorted(fits, key=fits.__getitem__, reverse=True))
        if warn and order and fits[order[0]] != EXACT and (len(order) > 1 or fits[order[0]] == OTHER_REGION):
            log.warning(
                "%s: %s is read from %s. %s chooses a tag.",
                path,
                own,
                ", or else ".join(order),
                data.option(f"{side}_column"),
            )
    return ranked

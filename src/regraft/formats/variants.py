"""Picks the two wanted languages out of units that may hold many, as those of TMX and TBX do."""

import logging
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.languages import EXACT, OTHER_REGION, fit
from regraft.config.read_options import ReadOptions
from regraft.formats.naming import side_fit
from regraft.formats.xml_units import Element

SAMPLE_UNITS = 1000
"""This many units at the start of a file are read to tell which languages it has."""

log = logging.getLogger(__name__)


def paired_variants(
    path: Path,
    units: Iterator[Element],
    names: Collection[str],
    data: ReadOptions,
    needs_target: Callable[[Element], bool] = lambda unit: True,
) -> Iterator[tuple[Element, list[Element], list[Element]]]:
    """Yield each unit with its children of these `names` in the source language, and those in the target language."""
    wanted = data.source_column or data.languages[0], data.target_column or data.languages[1]
    tagged_units = ((unit, _by_tag(unit.children(*names))) for unit in units)
    head = list(islice(tagged_units, SAMPLE_UNITS))
    tags = {tag for _, variants in head for tag in variants}
    ranked = _rank_tags(tags, *wanted)
    for side, language, grades in zip(("source", "target"), wanted, ranked, strict=True):
        best = max(grades.values(), default=EXACT)
        if best == OTHER_REGION or (best != EXACT and len(grades) > 1):
            key = data.option(f"{side}_column")
            log.info("%s: %s is read from %s. %s chooses a tag.", path, language, ", or else ".join(grades), key)
    paired = False
    for unit, variants in chain(head, tagged_units):
        if not variants.keys() <= tags:
            tags |= variants.keys()
            ranked = _rank_tags(tags, *wanted)
        sources, targets = (next((variants[tag] for tag in side if tag in variants), []) for side in ranked)
        paired |= bool(sources and (targets or not needs_target(unit))) or unit.broken
        yield unit, sources, targets
    if not paired:
        raise InputError(
            f"{path}: no unit has both {' and '.join(wanted)}. Its languages are {', '.join(sorted(tags)) or 'none'}. "
            f"Check yours, or give the tags as {data.option('source_column')} and {data.option('target_column')}."
        )


def _by_tag(variants: list[Element]) -> dict[str, list[Element]]:
    """Group a unit's variants by language tag. TMX 1.1 has `lang` for `xml:lang`."""
    by_tag: dict[str, list[Element]] = {}
    for variant in variants:
        tag = (variant.get("xml:lang") or variant.get("lang")).strip().lower().replace("_", "-")
        by_tag.setdefault(tag, []).append(variant)
    return by_tag


def _rank_tags(tags: Collection[str], source_lang: str, target_lang: str) -> list[dict[str, int]]:
    """Grade for each side the tags that fit its language better than the other side's, the best first."""
    ranked = []
    for side, language, other in ("source", source_lang, target_lang), ("target", target_lang, source_lang):
        grades = {tag: grade for tag in sorted(tags) if (grade := side_fit(tag, language, side)) > fit(tag, other)}
        if EXACT in grades.values():
            grades = {tag: grade for tag, grade in grades.items() if grade != OTHER_REGION}
        ranked.append(dict(sorted(grades.items(), key=lambda graded: -graded[1])))
    return ranked

"""XLIFF 1.2 and 2. Each segment is a pair."""

from collections.abc import Iterator
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.languages import fit
from regraft.config.datasets import DataSet
from regraft.formats.entry import Entry
from regraft.formats.xml_units import Element, children, name_of, read_units, text_of

UNTRANSLATED_STATES = {"new", "needs-translation"}
"""In these states, tools fill the target with a copy of the source."""


def read_xliff(path: Path, data: DataSet) -> Iterator[Entry]:
    wanted = data.source_column or data.languages[0], data.target_column or data.languages[1]
    other_directions, any_unit_fits = set(), False
    for unit in read_units(path, "xliff", ["trans-unit", "unit"]):
        stated = _inherited(unit, "source-language", "srcLang"), _inherited(unit, "target-language", "trgLang")
        forward, backward = _fit(stated, wanted), _fit(stated, wanted[::-1])
        any_unit_fits |= bool(forward or backward)
        skipped = "not to be translated" if _inherited(unit, "translate") == "no" else ""
        if not forward and not backward:
            skipped = "other languages"
            other_directions.add(" to ".join(tag or "any" for tag in stated))
        segments = _xliff2_segments(unit) if name_of(unit) == "unit" else _xliff1_segments(unit)
        for line, source, target in segments:
            pair = (target, source) if backward > forward else (source, target)
            yield Entry(line, *pair, skipped or ("" if target else "untranslated"))
    if other_directions and not any_unit_fits:
        raise InputError(
            f"{path} translates {', '.join(sorted(other_directions))}, and not {' to '.join(wanted)}. "
            f"Check those, or give its tags as {data.option('source_column')} and {data.option('target_column')}."
        )


def _fit(stated: tuple[str, str], wanted: tuple[str, ...]) -> int:
    """Grade a unit's stated languages against the wanted ones. 0 means that one differs; an unstated one fits any."""
    source, target = (fit(tag, language) if tag else 1 for tag, language in zip(stated, wanted, strict=True))
    return source * target


def _inherited(unit: Element, *names: str) -> str:
    """Return an attribute of one of these `names` from the unit, or else from its nearest ancestor that has one."""
    for element in (unit, *unit.iterancestors()):
        for name in names:
            if value := element.get(name):
                return str(value)
    return ""


def _xliff2_segments(unit: Element) -> Iterator[tuple[int, str, str]]:
    for segment in children(unit, "segment"):
        yield segment.sourceline, _text(children(segment, "source")), _text(children(segment, "target"))


def _xliff1_segments(unit: Element) -> Iterator[tuple[int, str, str]]:
    source, targets = _text(children(unit, "source")), children(unit, "target")
    if targets and targets[0].get("state") in UNTRANSLATED_STATES and _text(targets) == source:
        targets = []
    sources, translations = _marked_segments(children(unit, "seg-source")), dict(_marked_segments(targets))
    if sources and translations:
        yield from ((unit.sourceline, text, translations.get(mark, "")) for mark, text in sources)
    else:
        yield unit.sourceline, source, _text(targets)


def _marked_segments(elements: list[Element]) -> list[tuple[str, str]]:
    """Return (id, text) for each segment that `mrk` marks. One without an id gets its position."""
    marks = [mark for element in elements for mark in element.iter("{*}mrk") if mark.get("mtype") == "seg"]
    return [(mark.get("mid", str(place)), text_of(mark).strip()) for place, mark in enumerate(marks)]


def _text(elements: list[Element]) -> str:
    return text_of(elements[0]).strip() if elements else ""

"""XLIFF 1.2 and 2, also as Trados, memoQ and Phrase write it. Each segment is a pair."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.formats.entry import Entry
from regraft.formats.inline_codes import InlineCodes
from regraft.formats.naming import direction_fit
from regraft.formats.xml_units import Element, read_units

ROOTS, UNITS = ["xliff"], ["trans-unit", "unit"]
UNTRANSLATED_STATES = {"new", "needs-translation", "initial", "NotStarted", "Unspecified"}
"""In these states, tools may fill the target with a copy of the source."""
UNREVIEWED_STATES = {
    *UNTRANSLATED_STATES,
    *("needs-adaptation", "needs-l10n", "needs-review-adaptation", "needs-review-l10n", "needs-review-translation"),
    *("Draft", "RejectedTranslation", "RejectedSignOff"),  # Trados
    *("PreTranslated", "PartiallyEdited", "AssembledFromFragments", "MachineTranslated", "Rejected"),  # memoQ
}
UNREVIEWED_QUALIFIERS = ("fuzzy-match", "mt-suggestion", "tm-suggestion", "leveraged-mt", "rejected-")


class Segment(NamedTuple):
    unit: Element
    source: Element
    target: Element | None
    status: Element | None
    """The element that holds this segment's own state: `segment` in XLIFF 2, and `sdl:seg` for Trados."""

    @property
    def state(self) -> str:
        """The state that the file's own tool goes by, or "" if the file states none."""
        if self.status and self.status.name == "seg":
            return self.status.get("conf") or "Unspecified"
        if self.status:
            return self.status.get("state")
        if confirmed := self.unit.get("m:confirmed"):  # Phrase
            return "new" if confirmed == "0" else "translated"
        target = self.unit.child("target")
        if stated := self.unit.get("mq:status") or (target and target.get("state")):
            return stated
        is_guess = target and target.get("state-qualifier").startswith(UNREVIEWED_QUALIFIERS)
        return {"yes": "final", "no": "new"}.get(self.unit.get("approved"), "new" if is_guess else "")

    @property
    def key(self) -> str:
        return self.unit.get("resname") or self.unit.get("name") or self.unit.get("id")

    @property
    def is_translatable(self) -> bool:
        return self.unit.inherited("translate") != "no" and self.unit.get("restype") != "x-gettext-domain-header"

    def texts(self) -> tuple[str, str]:
        """Return the source and the target. The target is "" if the segment is untranslated."""
        codes = InlineCodes()
        source, target = codes.text_of(self.source).strip(), codes.text_of(self.target).strip()
        return source, "" if source == target and self.state in UNTRANSLATED_STATES else target


def read_xliff(path: Path, data: ReadOptions) -> Iterator[Entry]:
    """Read the segments. Where the file translates into the source language, the sides are swapped."""
    for unit, direction in with_directions(path, read_units(path, ROOTS, UNITS, data), data, allow_backward=True):
        if unit.broken:
            yield Entry(unit.line, "", "", "not valid XML")
        for segment in segments_of(unit):
            source, target = segment.texts()
            if not direction:
                skipped = "other languages"
            elif not segment.is_translatable:
                skipped = "not to be translated"
            elif not target:
                skipped = "untranslated"
            else:
                skipped = "unreviewed" if segment.state in UNREVIEWED_STATES and not data.keep_unreviewed else ""
            if direction == "backward":
                source, target = target, source
            yield Entry(segment.source.line, source, target, skipped, context=segment.key)


def with_directions(
    path: Path, units: Iterable[Element], data: ReadOptions, allow_backward: bool
) -> Iterator[tuple[Element, str]]:
    """Yield each unit with `forward`, `backward`, or "" for other languages. Refuse a file that has only those."""
    wanted = data.source_column or data.source_lang, data.target_column or data.target_lang
    other_directions, any_unit_fits = set(), False
    for unit in units:
        stated = unit.inherited("source-language", "srcLang"), unit.inherited("target-language", "trgLang")
        forward, backward = direction_fit(stated, wanted), allow_backward * direction_fit(stated[::-1], wanted)
        if forward or backward:
            any_unit_fits = True
            yield unit, "backward" if backward > forward else "forward"
        else:
            other_directions.add(" to ".join(tag or "any" for tag in stated))
            yield unit, ""
    if other_directions and not any_unit_fits:
        raise InputError(
            f"{path} translates {', '.join(sorted(other_directions))}, and not {wanted[0]} to {wanted[1]}. "
            f"Check those, or give its tags as {data.option('source_column')} and {data.option('target_column')}."
        )


def segments_of(unit: Element) -> Iterator[Segment]:
    for segment in unit.children("segment"):
        if source := segment.child("source"):
            yield Segment(unit, source, segment.child("target"), segment)
    target = unit.child("target")
    sources, targets = _marked_segments(unit.child("seg-source")), _marked_segments(target)
    if sources and (targets or not InlineCodes().text_of(target).strip()):
        # Trados writes the id `1 a` of a divided segment as `1_x0020_a` in the mark.
        statuses = {e.get("id").replace(" ", "_x0020_"): e for e in unit.descendants() if e.tag == "sdl:seg"}
        yield from (Segment(unit, mark, targets.get(key), statuses.get(key)) for key, mark in sources.items())
    elif source := unit.child("source"):
        yield Segment(unit, source, target, None)


def _marked_segments(element: Element | None) -> dict[str, Element]:
    """Return the segments that `mrk` marks, by their ids. One without an id gets its position."""
    marks = [mark for mark in element.descendants() if mark.get("mtype") == "seg"] if element else []
    return {mark.get("mid") or str(place): mark for place, mark in enumerate(marks)}

"""Fills an XLIFF file. It changes only targets, their states and a missing target language."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.config.datasets import DataSet
from regraft.documents.document import Message
from regraft.documents.text_file import Edit, TextFile, read_document
from regraft.documents.xml_source import XmlSource, escaped
from regraft.formats.inline_codes import TAG, Code, InlineCodes
from regraft.formats.xliff import ROOTS, UNITS, Segment, segments_of, with_directions
from regraft.formats.xml_units import Element, UnitParser, encoding_of
from regraft.realtext.translation import Translation

NEEDS_REVIEW = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
NEEDS_REVIEW_2 = {"state": "initial", "subState": "regraft:machine-translated"}
TRADOS_DRAFT = {"conf": "Draft", "origin": "mt"}
MEMOQ_DRAFT = {"mq:status": "MachineTranslated"}
INDENTED_LINE = re.compile(r"(?<![ \t])[ \t]*\n[ \t]+")


class Gap(NamedTuple):
    """A segment to fill, and the codes of its source by their tags."""

    segment: Segment
    codes: dict[str, Code]


class XliffFile:
    def __init__(self, path: Path, data: DataSet) -> None:
        self._file = TextFile(path, replace(data, encoding=data.encoding or encoding_of(path, read_document(path))))
        self._source = XmlSource(self._file.text)
        self._language = (data.target_column or data.target_lang or "").replace("_", "-")
        self.messages: list[Message] = []
        self.skipped: Counter[str] = Counter()
        self._gaps: list[Gap] = []
        units = UnitParser(path, ROOTS, UNITS, data, self._file.encoding).parse(self._source.chunks())
        for unit, direction in with_directions(path, units, data, allow_backward=False):
            if unit.broken:
                self.skipped["not valid XML"] += 1
            if unit.name == "unit" and not self._language and not unit.inherited("trgLang"):
                raise InputError(f"{path} must name its target language once it has targets. Give --target-lang.")
            segments = list(segments_of(unit))
            has_targets = any(segment.target for segment in segments)
            for segment in segments:
                if reason := _reason_to_skip(segment, has_targets) if direction else "other languages":
                    self.skipped[reason] += 1
                    continue
                codes = InlineCodes(keep_marks=True)
                text = codes.text_of(segment.source)
                if segment.source.inherited("xml:space") != "preserve":
                    text = INDENTED_LINE.sub(" ", text)  # the layout of the XML, which is no part of the sentence
                self.messages.append(Message(segment.source.line, text))
                self._gaps.append(Gap(segment, codes.codes))

    def filled(self, translations: Sequence[Translation]) -> bytes:
        contents = {
            gap.segment: self._content(translation.text, gap)
            for gap, translation in zip(self._gaps, translations, strict=True)
        }
        edits: list[Edit] = []
        attributes: dict[Element, dict[str, str]] = {}
        for unit, segments in groupby(contents, key=lambda segment: segment.unit):
            unit_contents = {segment: contents[segment] for segment in segments}
            edits += self._targets(unit, unit_contents)
            attributes |= self._attributes(unit, unit_contents)
        for element, values in attributes.items():
            edits += self._source.set_attributes(element, values)
        return self._file.edited(self._source.in_characters(edits), errors="xmlcharrefreplace")

    def _targets(self, unit: Element, contents: dict[Segment, str]) -> Iterator[Edit]:
        new_marks = {}
        for segment, content in contents.items():
            if segment.target:
                yield self._source.set_content(segment.target, content)
            elif segment.source.name == "mrk":
                new_marks[segment.source] = content
            else:
                yield self._new_target(unit, segment.source, content)
        if new_marks and (segmented := unit.child("seg-source")):
            # The target repeats all that stands between the source's segments.
            marks = (segment.source for segment in segments_of(unit))
            edits = [self._source.set_content(mark, new_marks.get(mark, "")) for mark in marks]
            content, target = self._source.edited_content(segmented, edits), unit.child("target")
            yield self._source.set_content(target, content) if target else self._new_target(unit, segmented, content)

    def _new_target(self, unit: Element, source: Element, content: str) -> Edit:
        attributes = {"xml:space": source.get("xml:space")} if source.get("xml:space") else {}
        attributes |= NEEDS_REVIEW if unit.name == "trans-unit" else {}
        previous = unit.child("seg-source") or source
        return self._source.add_after(previous, "target", attributes, content)

    def _attributes(self, unit: Element, segments: Iterable[Segment]) -> dict[Element, dict[str, str]]:
        """Return the attributes that mark a unit's filled segments for review, and that name their language."""
        is_version_2 = unit.name == "unit"
        marks = NEEDS_REVIEW_2 if is_version_2 else TRADOS_DRAFT
        attributes = {segment.status: marks for segment in segments if segment.status}
        if target := unit.child("target"):
            attributes[target] = NEEDS_REVIEW
        if unit.get("mq:status"):
            attributes[unit] = MEMOQ_DRAFT
        holder_name, attribute = ("xliff", "trgLang") if is_version_2 else ("file", "target-language")
        holder: Element | None = unit
        while holder and holder.name != holder_name:
            holder = holder.parent
        if holder and self._language and not holder.get(attribute):
            attributes[holder] = {attribute: self._language}
        return attributes

    def _content(self, text: str, gap: Gap) -> str:
        """Write a translation as XML, with the source's own codes in place of their tags."""
        if not _has_tags_intact(text, gap.codes):  # the bare model may lose them, and the file must stay valid
            text = TAG.sub(lambda tag: "" if tag[0] in gap.codes else tag[0], text) + "".join(gap.codes)
        parts = TAG.split(text)  # texts and tags in turn
        for place in range(1, len(parts), 2):
            if code := gap.codes.get(parts[place]):
                parts[place - 1] = parts[place - 1].removesuffix(" " * code.spaces[0])
                parts[place + 1] = parts[place + 1].removeprefix(" " * code.spaces[1])
        source = gap.segment.source
        control = f'<{source.tag.removesuffix("source")}cp hex="{{:04X}}"/>' if gap.segment.unit.name == "unit" else " "
        return "".join(
            self._source.markup(code.element, code.part)
            if (code := gap.codes.get(part))
            else escaped(part, control).replace("\n", self._file.line_end)
            for part in parts
        )


def _reason_to_skip(segment: Segment, unit_has_targets: bool) -> str:
    unit, status, (source, target) = segment.unit, segment.status, segment.texts()
    if not segment.is_translatable:
        return "not to be translated"
    if {unit.get("mq:locked"), unit.get("m:locked"), status and status.get("locked")} & {"locked", "true"}:
        return "locked"
    if target or segment.state in ("final", "signed-off"):
        return "already translated"
    if segment.source.name == "mrk" and not segment.target and unit_has_targets:
        return "missing from a segmented target"
    return "" if source else "empty"


def _has_tags_intact(text: str, codes: dict[str, Code]) -> bool:
    """Tell whether a text has each tag once, and its pairs well nested."""
    tags = [tag for tag in TAG.findall(text) if tag in codes]
    unclosed = []
    for tag in tags:
        if tag.startswith("<g"):
            unclosed.append(tag)
        elif tag.startswith("</") and (not unclosed or unclosed.pop() != tag.replace("/", "")):
            return False
    return sorted(tags) == sorted(codes)

"""Fills an XLIFF file. It changes only targets, their states and a missing target language."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.base.language_codes import bcp47_code
from regraft.base.languages import serves
from regraft.config.read_options import ReadOptions
from regraft.documents.document import DIFFERS_FROM_INPUT, ONLY_IN_OUTPUT, Document, Message
from regraft.documents.text_file import Edit, TextFile, read_document, spliced
from regraft.documents.xliff_merging import Merge, Units, targets_of
from regraft.documents.xml_source import XmlSource, escaped
from regraft.formats.inline_codes import TAG, Code, InlineCodes
from regraft.formats.xliff import ROOTS, UNITS, Segment, segments_of, with_directions
from regraft.formats.xml_units import Element, UnitParser, declared_encoding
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
    def __init__(self, path: Path, data: ReadOptions) -> None:
        self._file = TextFile(path, None, declared_encoding(path, read_document(path)))  # data.encoding is not for XML
        self._data = data
        self._language = bcp47_code(data.target_column or data.target_lang or "")
        self._read()
        self._find_gaps({unit: unit for unit in self._directions})

    def merged_into(self, output: Path) -> Document:
        merged = XliffFile(output, self._data)
        both = self._directions, merged._directions
        if not all(both) or len({unit.tag for units in both for unit in units}) > 1:
            raise InputError(f"{output} and {self._file.path} do not have units of one kind. Name another file.")
        by_file_name = any(len({_holder(unit, "file") for unit in units}) > 1 for units in both)
        given = Units(self._source, [*self._directions], by_file_name)
        edits = Merge(Units(merged._source, [*merged._directions], by_file_name), given).edits()
        file = merged._file
        file.text = spliced(
            file.text,
            merged._source.in_characters(e._replace(text=re.sub(r"\r?\n", file.line_end, e.text)) for e in edits),
        )
        merged._read()
        own = Units(merged._source, [*merged._directions], by_file_name)
        merged._find_gaps({unit: given.by_key[key] for key, unit in own.by_key.items() if key in given.by_key})
        return merged

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        contents = {
            gap.segment: self._content(translation.text, gap)
            for gap, translation in zip(self._gaps, translations, strict=True)
            if translation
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

    def _read(self) -> None:
        path, data, self._source = self._file.path, self._data, XmlSource(self._file.text)
        units = UnitParser(path, ROOTS, UNITS, data, self._file.encoding).parse(self._source.chunks())
        self._directions = dict(with_directions(path, units, data, allow_backward=False))
        stated = {unit: unit.inherited("target-language", "trgLang") for unit, way in self._directions.items() if way}
        # Training may read a file for another region, but a translation for one must not pass for the other's.
        others = {
            unit: tag for unit, tag in stated.items() if tag and self._language and not serves(self._language, tag)
        }
        if others and len(others) == len(stated):
            tag = next(iter(others.values()))
            raise InputError(
                f"{path} is for {tag}, and the model translates into {self._language}. "
                f"Check both, or add {data.option('target_column')}={tag} to fill it all the same."
            )
        self._directions |= dict.fromkeys(others, "")
        if not self._language and any(u.name == "unit" and not u.inherited("trgLang") for u in self._directions):
            raise InputError(f"{path} must name its target language once it has targets. Give --target-lang.")

    def _find_gaps(self, originals: Mapping[Element, Element]) -> None:
        """`originals` has for each unit the same one in the input, if that has it."""
        self.messages: list[Message] = []
        self.skipped: Counter[str] = Counter()
        self._gaps: list[Gap] = []
        for unit, direction in self._directions.items():
            segments, original = list(segments_of(unit)), originals.get(unit)
            if unit.broken:
                self.skipped["not valid XML"] += 1
            elif not direction:
                self.skipped["other languages"] += len(segments)
            elif not original:
                self.skipped[ONLY_IN_OUTPUT] += len(segments)
            elif original is not unit and not set(targets_of(original)) <= set(targets_of(unit)):
                self.skipped[DIFFERS_FROM_INPUT] += len(segments)
            else:
                self._add(segments, original.line - unit.line)

    def _add(self, segments: Sequence[Segment], line_offset: int) -> None:
        has_targets = any(segment.target for segment in segments)
        for segment in segments:
            if reason := _reason_to_skip(segment, has_targets):
                self.skipped[reason] += 1
                continue
            codes = InlineCodes(keep_marks=True)
            text = codes.text_of(segment.source)
            if segment.source.inherited("xml:space") != "preserve":
                text = INDENTED_LINE.sub(" ", text)  # the layout of the XML, which is no part of the sentence
            self.messages.append(Message(segment.source.line + line_offset, text))
            self._gaps.append(Gap(segment, codes.codes))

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
        if (holder := _holder(unit, holder_name)) and self._language and not holder.get(attribute):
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


def _holder(element: Element | None, name: str) -> Element | None:
    while element and element.name != name:
        element = element.parent
    return element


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

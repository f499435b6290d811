"""Fills an XLIFF file. It changes only targets, their states and a missing target language."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.language_codes import bcp47_code
from regraft.base.languages import serves
from regraft.config.read_options import ReadOptions
from regraft.documents.document import DIFFERS_FROM_INPUT, ONLY_IN_OUTPUT, TRANSLATED, Document, Message
from regraft.documents.text_file import TextFile, read_document
from regraft.documents.xliff_merging import Merge, Units, targets_of
from regraft.documents.xml_source import XmlSource, escaped
from regraft.formats.inline_codes import TAG, Code, InlineCodes
from regraft.formats.xliff import (
    ROOTS,
    UNITS,
    UNREVIEWED_QUALIFIERS,
    UNREVIEWED_STATES,
    Segment,
    segments_of,
    with_directions,
)
from regraft.formats.xml_units import Element, UnitParser, declared_encoding
from regraft.realtext.edits import Edit
from regraft.realtext.syntax import syntax_of_catalogue
from regraft.realtext.translation import Approved, Translation

NEEDS_REVIEW = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
NEEDS_REVIEW_2 = {"state": "initial", "subState": "regraft:machine-translated"}
TRADOS_DRAFT = {"conf": "Draft", "origin": "mt"}
MEMOQ_DRAFT = {"mq:status": "MachineTranslated"}
FULL_MATCH = re.compile(r"10[0-3](?:\.0+)? ?%?")
INDENTED_LINE = re.compile(r"(?<![ \t])[ \t]*\n[ \t]+")


class XliffFile(Document):
    def __init__(self, path: Path, data: ReadOptions, given: "XliffFile | None" = None) -> None:
        """An earlier output gets the units of the `given` input, and waits only for those."""
        super().__init__(path, data)
        self._file = TextFile(path, None, declared_encoding(path, read_document(path)))  # data.encoding is not for XML
        self._language = bcp47_code(data.target_column or data.target_lang or "")
        self._read(self._file.text)
        self._gaps: dict[Segment, dict[str, Code]] = {}  # the segments to fill, with their source's codes by tag
        self._find_gaps(self._merge(given) if given else {unit: unit for unit in self._directions})

    def merged_into(self, output: Path) -> Document:
        return XliffFile(output, self.data, given=self)

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        found = zip(self._gaps, translations, strict=True)
        contents = {segment: self._content(new.text, segment) for segment, new in found if new}
        edits: list[Edit] = []
        attributes: dict[Element, dict[str, str]] = {}
        for unit, segments in groupby(contents, key=lambda segment: segment.unit):
            unit_contents = {segment: contents[segment] for segment in segments}
            edits += self._targets(unit, unit_contents)
            attributes |= self._attributes(unit, unit_contents)
        for element, values in attributes.items():
            edits += self._source.set_attributes(element, values)
        return self._file.encoded(self._source.edited(edits), errors="xmlcharrefreplace")

    def _read(self, text: str) -> None:
        path, data, self._source = self.path, self.data, XmlSource(text)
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

    def _merge(self, given: "XliffFile") -> dict[Element, Element]:
        """Bring in the input's units. Return for each unit the same one in the input, if that has it."""
        both = given._directions, self._directions
        if not all(both) or len({unit.tag for units in both for unit in units}) > 1:
            raise InputError(f"{self.path} and {given.path} do not have units of one kind. Name another file.")
        by_file_name = any(len({_holder(unit, "file") for unit in units}) > 1 for units in both)
        originals = Units(given._source, given._directions, by_file_name)
        edits = Merge(Units(self._source, self._directions, by_file_name), originals).edits()
        self._read(self._source.edited(e._replace(text=re.sub(r"\r?\n", self._file.line_end, e.text)) for e in edits))
        own = Units(self._source, self._directions, by_file_name)
        return {unit: originals.by_key[key] for key, unit in own.by_key.items() if key in originals.by_key}

    def _find_gaps(self, originals: Mapping[Element, Element]) -> None:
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
        syntax = syntax_of_catalogue(
            [message.text for message in self.messages] + [each.source for each in self.approved]
        )
        self.messages = [message._replace(syntax=syntax) for message in self.messages]

    def _add(self, segments: Sequence[Segment], line_offset: int) -> None:
        has_targets = any(segment.target for segment in segments)
        for segment in segments:
            self.approved += _approved(segment)
            if reason := _reason_to_skip(segment, has_targets):
                self.skipped[reason] += 1
                self.done += segment.texts()[:1] if reason == TRANSLATED else ()
                continue
            codes = InlineCodes(keep_marks=True)
            text = codes.text_of(segment.source)
            if segment.source.inherited("xml:space") != "preserve":
                text = INDENTED_LINE.sub(" ", text)  # the layout of the XML, which is no part of the sentence
            self.messages.append(
                Message(segment.source.line + line_offset, text, context=segment.key, width=_width(segment))
            )
            self._gaps[segment] = codes.codes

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
            content, target = self._source.markup(segmented, "content", edits), unit.child("target")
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

    def _content(self, text: str, segment: Segment) -> str:
        """Write a translation as XML, with the source's own codes in place of their tags."""
        codes, source = self._gaps[segment], segment.source
        if not _has_tags_intact(text, codes):  # the bare model may lose them, and the file must stay valid
            text = TAG.sub(lambda tag: "" if tag[0] in codes else tag[0], text) + "".join(codes)
        parts = TAG.split(text)  # texts and tags in turn
        for place in range(1, len(parts), 2):
            if code := codes.get(parts[place]):
                parts[place - 1] = parts[place - 1].removesuffix(" " * code.spaces[0])
                parts[place + 1] = parts[place + 1].removeprefix(" " * code.spaces[1])
        control = f'<{source.tag.removesuffix("source")}cp hex="{{:04X}}"/>' if segment.unit.name == "unit" else " "
        return "".join(
            self._source.markup(code.element, code.part)
            if (code := codes.get(part))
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
        return TRANSLATED
    if segment.source.name == "mrk" and not segment.target and unit_has_targets:
        return "missing from a segmented target"
    return "" if source else "empty"


def _approved(segment: Segment) -> Iterator[Approved]:
    """Yield the full matches that a tool has put beside a segment, the best last, and its own reviewed translation."""
    source, target = segment.texts()
    for match in reversed([each for each in segment.unit.descendants() if each.name in ("alt-trans", "match")]):
        quality = match.get("match-quality") or match.get("matchQuality") or match.get("similarity")
        is_machines = "mt" in (match.get("type").lower(), match.get("origin").lower())
        is_offer = match.get("alttranstype") in ("", "proposal", "accepted") and not is_machines
        pair = Segment(match, match.child("source") or segment.source, match.child("target"), None)
        is_guess = pair.target and pair.target.get("state-qualifier").startswith(UNREVIEWED_QUALIFIERS)
        if (
            is_offer
            and not is_guess
            and FULL_MATCH.fullmatch(quality)
            and pair.texts()[0] == source
            and pair.texts()[1]
        ):
            yield Approved(*pair.texts(), segment.key)
    if source and target and segment.is_translatable and segment.state not in UNREVIEWED_STATES:
        yield Approved(source, target, segment.key)


def _width(segment: Segment) -> int | None:
    """XLIFF 1.2 measures in pixels unless it says otherwise, and those cannot be counted here."""
    width = segment.unit.inherited("maxwidth")
    return int(width) if segment.unit.inherited("size-unit") == "char" and re.fullmatch("[0-9]{1,9}", width) else None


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

"""Brings the units of an XLIFF file into an earlier output, whose own text stays as it is."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from regraft.documents.xml_source import XmlSource
from regraft.formats.xliff import segments_of
from regraft.formats.xml_units import Element
from regraft.realtext.edits import Edit

Place = tuple[tuple[str, str], ...]
"""The name and the id of each of an element's ancestors, and its own."""
Key = tuple[Place, str, int]
"""A unit's file, its id or else its source, and the number of earlier units that have the same two."""


class Units:
    """The units of one XLIFF file. Without `by_file_name`, it does not matter what their `<file>` is called."""

    def __init__(self, xml: XmlSource, units: Iterable[Element], by_file_name: bool) -> None:
        self.xml, self._by_file_name = xml, by_file_name
        self.by_key: dict[Key, Element] = {}
        seen = Counter[tuple[Place, str]]()
        for unit in units:
            name = self.place(unit)[:2], unit.get("id") or source_of(unit)
            self.by_key[*name, seen[name]] = unit
            seen[name] += 1

    def place(self, element: Element | None) -> Place:
        if element is None:
            return ()
        is_named = element.name != "file" or self._by_file_name
        label = (element.get("original") or element.get("id")) if is_named else ""
        return (*self.place(element.parent), (element.name, label))


class Merge:
    """The edits that give an output, `own`, each unit of the input, `given`."""

    def __init__(self, own: Units, given: Units) -> None:
        self._own, self._given = own, given
        self._twins = {unit: own.by_key.get(key) for key, unit in given.by_key.items() if not unit.broken}
        self._outdated = dict.fromkeys(
            twin for unit, twin in self._twins.items() if twin and source_of(twin) != source_of(unit)
        )
        # Where the ids are running numbers, a new unit gives each later one another id.
        translated = {source_of(twin): twin for twin in self._outdated if targets_of(twin)}
        self._moved = {
            unit: translated.pop(source_of(unit))
            for unit, twin in self._twins.items()
            if (twin is None or twin in self._outdated) and source_of(unit) in translated
        }
        self._units_in: dict[Element, list[Element]] = defaultdict(list)
        for unit in self._twins:
            for element in _lineage(unit):
                self._units_in[element].append(unit)

    def edits(self) -> Iterator[Edit]:
        yield from self._insertions()
        moved = set(self._moved.values())
        for unit, twin in self._twins.items():
            if not twin or twin.broken:
                continue
            if twin in self._outdated or (targets_of(unit) and not targets_of(twin)):
                has_own_work = twin not in moved and (targets_of(twin) or _notes(twin) - _notes(unit))
                old = _as_comment(self._own.xml.markup(twin)) if has_own_work else ""
                yield self._own.xml.replace(twin, old + self._markup(unit))

    def _insertions(self) -> Iterator[Edit]:
        """Put each new unit, group or file after its neighbour in the input, or else first among its siblings."""
        own, given = self._own, self._given
        first: dict[Place, Element] = {}  # the first child of each element that holds units
        for unit in own.by_key.values():
            for element in _lineage(unit):
                first.setdefault(own.place(element.parent), element)
        previous: dict[Place, Element] = {}
        inserted = set[Element]()
        for unit, twin in self._twins.items():
            if twin:
                previous |= {own.place(element.parent): element for element in _lineage(twin)}
                continue
            new = next(element for element in _lineage(unit) if given.place(element.parent) in first)
            if new not in inserted:
                inserted.add(new)
                place, markup = given.place(new.parent), self._markup(new)
                yield own.xml.insert(previous.get(place) or first[place], markup, after=place in previous)

    def _markup(self, element: Element) -> str:
        """Write an element of the input. A unit whose translation stood under another id gets that translation."""
        own, given = self._own.xml, self._given.xml
        if old := self._moved.get(element):
            return own.markup(old, edits=own.set_attributes(old, {"id": element.get("id")}))
        inside = (unit for unit in self._units_in[element] if unit is not element)
        # A unit that the output has already stays where it is.
        edits = (given.replace(unit, "" if self._twins[unit] else self._markup(unit)) for unit in inside)
        return given.markup(element, edits=edits)


def source_of(unit: Element) -> str:
    """Return what tells a unit's source from others, however a tool has laid it out or divided it."""
    sources = [source for part in (unit, *unit.children("segment")) for source in part.children("source")]
    codes = [code.get("id") for source in sources for code in source.descendants() if code.name != "mrk"]
    return " ".join(["".join("".join(source.text() for source in sources).split()), *codes])


def targets_of(unit: Element) -> list[str]:
    return [target for segment in segments_of(unit) if (target := segment.texts()[1])]


def _notes(unit: Element) -> set[str]:
    return {note.text().strip() for note in unit.descendants() if note.name == "note"}


def _lineage(element: Element) -> Iterator[Element]:
    """Yield an element and its ancestors, without the root."""
    while element.parent:
        yield element
        element = element.parent


def _as_comment(markup: str) -> str:
    return f"<!-- Replaced by the next unit: {re.sub('-(?=-)', '- ', markup)} -->"

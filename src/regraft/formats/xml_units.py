"""Streams the units of an XML file. It expands no entity, and opens nothing that the file names."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from regraft.base.errors import InputError
from regraft.formats.entry import DEEPEST, LONGEST_RECORD
from regraft.formats.text import CHUNK, open_bytes

Element = Any
LONGEST_OUTSIDE_UNITS = 200_000_000
"""The most bytes in one value outside the units. XLIFF may hold the whole original document there."""
NATIVE_CODE = {"bpt", "ept", "ph", "it", "ut"}


def read_units(path: Path, root: str, names: Collection[str]) -> Iterator[Element]:
    """Yield each element with one of the `names`, whole and with its ancestors. All else is freed along the way."""
    depth, unit, unit_start = 0, None, 0
    for offset, event, element in _events(path):
        if event == "start":
            if not depth:
                _check_root(path, element, root)
            depth += 1
            if depth > DEEPEST:
                raise InputError(f"{path}, line {element.sourceline}: nested over {DEEPEST} deep. Flatten the markup.")
            if unit is None and name_of(element) in names:
                unit, unit_start = element, offset
        if unit is not None and offset - unit_start > LONGEST_RECORD:
            raise InputError(f"{path}, line {unit.sourceline}: a unit of over {LONGEST_RECORD:,} bytes. Segment it.")
        if event == "end":
            depth -= 1
            if element is unit:
                for entity in unit.iter(etree.Entity):
                    raise InputError(f"{path}, line {unit.sourceline}: XML has no {entity.text}. Write the character.")
                yield unit
                unit = None
            if unit is None and depth:
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def children(element: Element, name: str) -> list[Element]:
    return [child for child in element if name_of(child) == name]


def text_of(element: Element) -> str:
    """Return an element's text, including that in inline markup, but not the original format's native code."""
    parts = [element.text or ""]
    for child in element:
        if name_of(child) == "cp":  # XLIFF 2's way to write a control character
            parts.append(_character(child.get("hex", "")))
        elif name_of(child) not in NATIVE_CODE and child.get("mtype") != "x-sdl-deleted":
            parts.append(text_of(child))
        parts.append(child.tail or "")
    return "".join(parts)


def _character(code: str) -> str:
    try:
        return chr(int(code, 16)).encode().decode()
    except (ValueError, OverflowError):
        return "\ufffd"


def _check_root(path: Path, element: Element, root: str) -> None:
    declarations = element.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise InputError(f"{path} declares entities, which regraft does not expand. Write their text in their place.")
    if name_of(element) != root:
        raise InputError(f"{path} starts with <{name_of(element)}>, and not with <{root}>. Check its format.")


def _events(path: Path) -> Iterator[tuple[int, str, Element]]:
    """Yield (bytes read so far, event, element). Each chunk adds an empty event, so that a long text is noticed."""
    options = {"resolve_entities": False, "load_dtd": False, "no_network": True, "huge_tree": True}
    parser = etree.XMLPullParser(("start", "end"), remove_comments=True, remove_pis=True, **options)
    offset = last_event_offset = 0
    with open_bytes(path) as file:
        while True:
            chunk, syntax_error = file.read(CHUNK), None
            try:
                if chunk:
                    parser.feed(chunk)
                else:
                    parser.close()
            except etree.XMLSyntaxError as error:
                syntax_error = error
            offset += len(chunk)
            for event, element in parser.read_events():
                last_event_offset = offset
                yield offset, event, element
            if syntax_error:
                reason = syntax_error.msg.partition(", line")[0].strip()
                raise InputError(
                    f"{path}, line {syntax_error.lineno or 1}: not valid XML ({reason}). Mend or export it again."
                )
            if offset - last_event_offset > LONGEST_OUTSIDE_UNITS:
                raise InputError(f"{path} has a text of over {LONGEST_OUTSIDE_UNITS:,} bytes. Export it without that.")
            if not chunk:
                return
            yield offset, "", None

"""Turns the inline codes of TMX and XLIFF into plain tags: `<g1>…</g1>` for a pair, and `<x2/>` for a single code."""

import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import NamedTuple

from regraft.formats.entry import DEEPEST
from regraft.formats.xml_units import Element

ENCLOSING = {"g", "pc", "hi"}
OPENING, CLOSING = {"bpt", "bx", "sc"}, {"ept", "ex", "ec"}
CODES = {"x", "ph", "it", "ut", *OPENING, *CLOSING}
"""What these hold is the original format's native code, and no text."""
TAG = re.compile(r"(</?g\d+>|<x\d+/>)")
ANGULAR_PAIR = re.compile(r"(START|CLOSE)_(\w{1,100}?)(?:_\d+)?")
"""Angular writes the two tags of an element as single codes with such ids."""
BREAK_TYPE = re.compile(r"(x-|xlf:)?(lb|pb|cb|br|tab|(line|page)?[-_ ]?break)", re.IGNORECASE)
NATIVE_BREAK = re.compile(r"""<(\w+:)?(br|tab|cr)\b|^\\(n|r|t|line|tab|par)\b|^\s+$|^&nbsp;$|<mq:ch val="\s""", re.I)


class Code(NamedTuple):
    element: Element
    part: str
    """The `start` or the `end` tag of the element, or the `whole` of it."""
    spaces: tuple[bool, bool] = (False, False)
    """Whether a space was put before the tag, and after it, because the code is a break between two words."""


class InlineCodes:
    """Numbers the codes of a segment, so that one code has one number in the source and in the target.

    With `keep_marks`, as in a text that will be written back, annotations count as codes too.
    """

    def __init__(self, keep_marks: bool = False) -> None:
        self.codes: dict[str, Code] = {}
        """The codes of the last text by their tags, in order."""
        self._keep_marks = keep_marks
        self._numbers: dict[tuple[str, int], int] = {}

    def text_of(self, element: Element | None) -> str:
        """Return an element's text with a tag for each code, and without what a tracked change has deleted."""
        self.codes = {}
        if element is None:
            return ""
        if not any(isinstance(part, Element) for part in element.content):
            return element.text()
        self._seen: Counter[str] = Counter()
        self._first_number = 1 + max(map(int, re.findall(r"</?[gx](\d{1,9})/?>", element.text())), default=0)
        return TAG.sub(self._spaced, self._tagged(element))

    def _spaced(self, tag: re.Match[str]) -> str:
        """Put spaces round a break or a tab, so that it parts its words."""
        code = self.codes.get(tag[0])
        if not code or code.part != "whole" or not _is_break(code.element):
            return tag[0]
        neighbours = tag.string[tag.start() - 1 : tag.start()], tag.string[tag.end() : tag.end() + 1]
        before, after = (bool(character.strip()) for character in neighbours)
        self.codes[tag[0]] = code._replace(spaces=(before, after))
        return " " * before + tag[0] + " " * after

    def _tagged(self, element: Element) -> str:
        content = self._visible_content(element)
        closers = _closers([part for part in content if isinstance(part, Element)])
        closing_tags: dict[Element, str] = {}
        texts = []
        for part in content:
            if isinstance(part, str):
                texts.append(part)
            elif part in closing_tags:
                texts.append(self._add(closing_tags[part], part, "whole"))
            elif part in closers:
                number = self._number(part)
                texts.append(self._add(f"<g{number}>", part, "whole"))
                closing_tags[closers[part]] = f"</g{number}>"
            elif part.name in CODES or not part.content or (part.name == "mrk" and _is_protected(part)):
                texts.append(self._add(f"<x{self._number(part)}/>", part, "whole"))
            else:
                number = self._number(part)
                texts += [self._add(f"<g{number}>", part, "start"), self._tagged(part)]
                texts.append(self._add(f"</g{number}>", part, "end"))
        return "".join(texts)

    def _visible_content(self, element: Element) -> list[str | Element]:
        """List the texts and the codes in an element. Any other markup gives way to its content."""
        visible: list[str | Element] = []
        for part in element.content:
            if isinstance(part, str) or part.name in CODES or part.name in ENCLOSING:
                visible.append(part)
            elif part.name == "cp":  # XLIFF 2's way to write a control character
                visible.append(_character(part.get("hex")))
            elif self._keep_marks and part.name == "mrk" and not part.get("mtype").startswith(("x-", "seg")):
                visible.append(part)
            elif not _is_deleted(part):
                visible += self._visible_content(part)
        return visible

    def _number(self, code: Element) -> int:
        """TMX matches the codes of two sides by `x`, and XLIFF by `id`. Codes that are alike match in their order."""
        identity = code.get("x") or code.get("id") or _pairing(code) or (code.text() if code.name in CODES else "")
        self._seen[identity] += 1
        return self._first_number + self._numbers.setdefault((identity, self._seen[identity]), len(self._numbers))

    def _add(self, tag: str, element: Element, part: str) -> str:
        self.codes[tag] = Code(element, part)
        return tag


def _is_deleted(mark: Element) -> bool:
    """Tell whether a tracked change of Trados or memoQ has deleted the content of a `mrk`."""
    return mark.get("mtype") in ("x-sdl-deleted", "x-sdl-feedback-deleted") or mark.get("mq:tctype") == "del"


def _is_protected(mark: Element) -> bool:
    return mark.get("mtype") == "protected" or mark.get("translate") == "no"


def _pairing(code: Element) -> str:
    """Return the value that an opening code shares with its closing one."""
    return code.get("startRef") or code.get("rid") or code.get("i") or code.get("id")


def _closers(codes: list[Element]) -> dict[Element, Element]:
    """Find the closing code of each opening one. Of two pairs that overlap, the second counts as two single codes."""
    closers: dict[Element, Element] = {}
    unclosed: dict[str, Element] = {}
    angular = defaultdict[str, list[str]](list)  # its pairs of one name nest
    for place, code in enumerate(codes):
        opens, closes, key = code.name in OPENING, code.name in CLOSING, _pairing(code)
        if code.name == "x" and (half := ANGULAR_PAIR.fullmatch(key)):
            opens, closes, keys = half[1] == "START", half[1] == "CLOSE", angular[half[2]]
            keys += [f"{key} {place}"] if opens else []
            key = keys[-1] if opens else keys.pop() if keys else key
        if opens:
            unclosed[key] = code
        elif closes and (opener := unclosed.get(key)):
            closers[opener] = code
            while unclosed.popitem()[1] is not opener:
                pass
    return closers


def _is_break(code: Element) -> bool:
    if any(BREAK_TYPE.fullmatch(code.get(attribute)) for attribute in ("ctype", "type", "subType")):
        return True
    natives = [code.text(), code.get("equiv-text"), code.get("equiv"), code.get("disp")]
    if reference := code.get("dataRef"):
        natives.append(_original_data(code.parent).get(reference, ""))
    return any(map(NATIVE_BREAK.search, natives))


@lru_cache(DEEPEST)
def _original_data(element: Element | None) -> dict[str, str]:
    """Return by id the native codes that XLIFF 2 stores at the head of the unit round an element."""
    if element and (stored := element.child("originalData")):
        return {data.get("id"): data.text() for data in stored.children("data")}
    return _original_data(element.parent) if element else {}


def _character(code: str) -> str:
    try:
        return chr(int(code, 16)).encode().decode()
    except (ValueError, OverflowError):
        return "\ufffd"

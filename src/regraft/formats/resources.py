"""Android's strings, Java's properties and Fluent, through Mozilla's moz.l10n. Each file holds one language."""

import re
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

from lxml import etree
from moz.l10n.formats import Format
from moz.l10n.model import Entry, Expression, Markup, Message, Pattern, Resource, VariableRef
from moz.l10n.resource import parse_resource, serialize_resource

from regraft.base.errors import InputError, gist

FORMAT_OF_SUFFIX = {".xml": Format.android, ".properties": Format.properties, ".ftl": Format.fluent}
UNREVIEWED = "regraft: unreviewed"
"""This comment marks a machine's translation. A checksum follows, by which a person's edit shows."""
SETTINGS = re.compile(r"(?i:(?:access|command)?key(?:code)?|style|modifiers)")
"""The attributes of a Fluent message that are no text."""
ACCESS_KEY = re.compile(r"(?i:key|mnemonic)\d?$")
"""Under such a name, a single letter is one to press."""


class Codes:
    """Writes what is no text in a pattern as a placeholder or a tag, and finds it again in a translation."""

    def __init__(self) -> None:
        self.parts: dict[str, Expression | Markup] = {}

    def text(self, pattern: Pattern) -> str:
        return "".join(part if isinstance(part, str) else self._code(part) for part in pattern)

    def pattern(self, text: str) -> Pattern:
        codes = "|".join(map(re.escape, sorted(self.parts, key=len, reverse=True))) or "(?!)"
        return [self.parts.get(part, part) for part in re.split(f"({codes})", text) if part]

    def _code(self, part: Expression | Markup) -> str:
        code = _spelling(part)
        if not code or self.parts.setdefault(code, part) != part:
            code = next((known for known, other in self.parts.items() if other == part), f"<x{len(self.parts) + 1}/>")
            self.parts[code] = part
        return code


def _spelling(part: Expression | Markup) -> str:
    if isinstance(part, Markup):
        options = "".join(f' {name}="{value}"' for name, value in part.options.items())
        return f"</{part.name}>" if part.kind == "close" else f"<{part.name}{options}{'/' * (part.kind != 'open')}>"
    if isinstance(source := part.attributes.get("source"), str) and re.fullmatch(r"%\S+", source):
        return source
    if isinstance(part.arg, VariableRef):
        return f"{{ ${part.arg.name} }}"
    if part.function == "message":
        return f"{{ {part.arg} }}"
    return str(part.arg) if part.function == "html" else ""


def parse(path: Path, text: str, kind: Format) -> tuple[Resource[Message], dict[str, int]]:
    """Return a file's messages, and the line of each by its name."""
    try:
        lines, text = _without_other_resources(text) if kind == Format.android else ({}, text)
        resource = parse_resource(kind, re.sub(r"\r\n?", "\n", text))
    except (ValueError, etree.LxmlError, RecursionError) as error:
        place = f", line {error.lineno}" if isinstance(error, etree.XMLSyntaxError) else _place_of_junk(text, kind)
        raise InputError(f"{path}{place}: not a valid {kind.name} file ({gist(error)}). Mend it.") from None
    return resource, lines | {entry.id[0]: entry.linepos.key for entry in resource.all_entries() if entry.linepos}


def _without_other_resources(text: str) -> tuple[dict[str, int], str]:
    """Take out the colours, sizes and numbers, which moz.l10n refuses."""
    root = etree.fromstring(text.encode(), etree.XMLParser(resolve_entities=False, strip_cdata=False, encoding="utf-8"))
    if root.tag != "resources":
        raise ValueError(f"its root is <{root.tag}>, and not <resources>")
    for element in root.findall("*"):
        if element.tag not in ("string", "plurals", "string-array"):
            root.remove(element)
    lines = {element.get("name"): element.sourceline for element in root.findall("*")}
    return lines, etree.tostring(root.getroottree(), encoding="unicode")


def _place_of_junk(text: str, kind: Format) -> str:
    from fluent.syntax import ast, parse

    junk = [each for each in parse(text).body if isinstance(each, ast.Junk)] if kind == Format.fluent else []
    line = text.count("\n", 0, junk[0].span.start) + 1 if junk and junk[0].span else 0
    return f", line {line}" if line else ""


def key_of(entry: Entry[Message]) -> str:
    """Android may have a string for each product, and the items of an array are numbered."""
    return ".".join([*entry.id, *filter(None, [entry.get_meta("product")])])


def messages_of(entry: Entry[Message]) -> Iterator[tuple[str, Message]]:
    """Yield an entry's value and its Fluent attributes, where they are text, with their keys."""
    if not _is_access_key(entry):
        yield key_of(entry), entry.value
    for name, message in entry.properties.items():
        if not SETTINGS.fullmatch(name):
            yield f"{key_of(entry)}.{name}", message


def _is_access_key(entry: Entry[Message]) -> bool:
    if not ACCESS_KEY.search(entry.id[0]):
        return False
    parts = [part for _, pattern in entry.value for part in pattern]
    return len(parts) == 1 and len(str(parts[0])) == 1


def variant_key(key: str, selectors: tuple[object, ...]) -> str:
    return key + "".join(f"[{selector}]" for selector in selectors)


def mark_of(entry: Entry[Message]) -> str:
    patterns = (pattern for _, message in messages_of(entry) for _, pattern in message)
    words = "".join(part for pattern in patterns for part in pattern if isinstance(part, str))
    return f"{UNREVIEWED} {crc32(''.join([key_of(entry), *words.split()]).encode()):08x}"


def marks_in(text: str) -> set[str]:
    return set(re.findall(rf"{UNREVIEWED} \w{{8}}", text))


def serialize(resource: Resource[Message]) -> str:
    if resource.format != Format.android:
        return "".join(serialize_resource(resource))
    # moz.l10n fails on a comment in an array, moves those after one, and writes <br/> as HTML does.
    comments = [_as_xml(resource.comment)]  # those before each element, and last those after all
    for entry in (entry for section in resource.sections if not section.id for entry in section.entries):
        if not isinstance(entry, Entry):
            comments[-1] += _as_xml(entry.comment)
        elif entry.id[1:] in ((), ("0",)):  # it starts an element
            comments[-1] += _as_xml(entry.comment)
            comments.append("")
        else:  # a further item of the array that started last
            comments[-2] += _as_xml(entry.comment)
    text, remaining = "".join(serialize_resource(resource, trim_comments=True)), iter(comments)
    text = re.sub(r"(?s)(<!\[CDATA\[.*?]]>)|(<(?:br|hr|img)\b[^<>]*)>", lambda found: found[1] or f"{found[2]}/>", text)
    return re.sub(r"(?m)^(?=  <(?:string|plurals)\b|</resources>)", lambda _: next(remaining), text)


def _as_xml(comment: str) -> str:
    return "".join(
        f"  <!-- {re.sub('-(?=-)', '- ', part)} -->\n" for part in re.split(f"\n(?={UNREVIEWED})", comment) if part
    )

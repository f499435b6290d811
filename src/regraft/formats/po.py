"""Gettext catalogues, in the syntax that msgfmt reads."""

import gettext
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.base.languages import language_of
from regraft.config.data_schema import is_encoding
from regraft.config.read_options import ReadOptions
from regraft.formats.entry import LONGEST_RECORD, Entry
from regraft.formats.naming import direction_fit
from regraft.formats.text import CHUNK, encoding_of, read_head, read_raw_lines

TOKEN = re.compile(
    r"""(?<!\s)\s*+(?:
        (?P<string>"(?:[^"\\]++|\\.)*+")
      | (?P<keyword>msgctxt|msgid_plural|msgid|msgstr\s*\[\s*\d+\s*\]|msgstr)
      | (?P<obsolete>\#~(?!\|))
      | (?P<comment>\#.*|domain\s*"[^"]*")
      | (?P<invalid>.+)
    )""",
    re.VERBOSE | re.DOTALL,
)
ESCAPE = re.compile(r"\\([0-7]{1,3}|x[0-9a-fA-F]+|.)", re.DOTALL)
ESCAPED = dict(zip('ntbrfva\\"', '\n\t\b\r\f\v\a\\"', strict=True))


class Span(NamedTuple):
    """Offsets of characters in the file."""

    start: int
    end: int


@dataclass(slots=True)
class PoMessage:
    line: int
    texts: dict[str, str] = field(default_factory=dict)
    """By keyword, such as `msgid` or `msgstr[1]`."""
    spans: dict[str, Span] = field(default_factory=dict)
    """Where each keyword stands with its strings. `#,` has the last comment of flags, and `#|` the first old msgid."""
    flags: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    """Its other comments, as they are written."""
    obsolete: bool = False
    broken: bool = False

    @property
    def is_header(self) -> bool:
        return self.texts.get("msgid") == "" and "msgctxt" not in self.texts and not (self.obsolete or self.broken)

    @property
    def translations(self) -> list[str]:
        return [text for keyword, text in self.texts.items() if keyword.startswith("msgstr")]

    def context(self, form: int) -> str:
        """Return what tells one of its translations from those of other messages with the same source."""
        return self.texts.get("msgctxt", "") + (f"[{form}]" if "msgid_plural" in self.texts else "")

    def header_field(self, name: str) -> str:
        stated = re.search(rf"^{name}:(.*)", self.texts.get("msgstr", ""), re.MULTILINE | re.IGNORECASE)
        return stated[1].strip() if stated else ""


def read_po(path: Path, data: ReadOptions) -> Iterator[Entry]:
    """Read the messages. If the catalogue translates into the source language, the sides are swapped."""
    head = read_head(path)
    data = replace(data, encoding=encoding_of(head, data.encoding or charset_of(head)))
    swapped, singular_form = False, 0
    for message in parse_po(path, read_raw_lines(path, data), data):
        if message.broken:
            yield Entry(message.line, "", "", "not valid PO")
        elif message.is_header:
            swapped = _is_swapped(path, message, data)
            rule = plural_rule(message.header_field("Plural-Forms"))
            singular_form = rule(1) if rule else 0  # in Arabic it is the second
        else:
            for form, text in enumerate(message.translations):
                keyword = "msgid_plural" if form != singular_form and "msgid_plural" in message.texts else "msgid"
                original, translation = message.texts[keyword].strip(), text.strip()
                pair = (translation, original) if swapped else (original, translation)
                skipped = _reason_to_skip(message, translation, data)
                yield Entry(message.line, *pair, skipped, context=message.context(form))


def _is_swapped(path: Path, header: PoMessage, data: ReadOptions) -> bool:
    """Tell whether a catalogue translates from the target language. Refuse one that states other languages."""
    labels = header.header_field("X-Source-Language"), header.header_field("Language")
    stated = [label if language_of(label) else "" for label in labels]  # a template has `LANGUAGE` or `LL` there
    wanted = data.source_column or data.source_lang, data.target_column or data.target_lang
    forward, backward = direction_fit(stated, wanted), direction_fit(stated[::-1], wanted)
    if not forward and not backward:
        sides = [(side, label) for side, label in zip(("source", "target"), stated, strict=True) if label]
        languages = " and ".join(f"the {side} language {label}" for side, label in sides)
        keys = " ".join(f"{data.option(f'{side}_column')}={label}" for side, label in sides)
        raise InputError(
            f"{path} states {languages}, and you asked for {wanted[0]} to {wanted[1]}. "
            f"Check both, or add {keys} to read it all the same."
        )
    return backward > forward


def _reason_to_skip(message: PoMessage, translation: str, data: ReadOptions) -> str:
    if message.obsolete:
        return "obsolete"
    if not translation:
        return "untranslated"
    return "fuzzy" if "fuzzy" in message.flags and not data.keep_unreviewed else ""


def charset_of(head: bytes) -> str | None:
    """Return the encoding that a catalogue's first bytes name."""
    stated = re.search(rb'Content-Type:[^"]{0,200}charset=\s*([\w.-]+)', head)
    return stated[1].decode() if stated and is_encoding(stated[1].decode()) else None


def plural_rule(plural_forms: str) -> Callable[[int], int] | None:
    """Return the function from a count to the index of its form, if the header's `Plural-Forms` has a valid one."""
    formula = re.search(r"\bplural\s*=([^;]+)", plural_forms)
    try:
        rule = gettext.c2py(formula[1]) if formula else None
        return rule if rule and all(rule(count) >= 0 for count in range(200)) else None
    except (ValueError, ZeroDivisionError):
        return None


class Token(NamedTuple):
    kind: str
    """The name of a group in `TOKEN`."""
    text: str
    line: int
    span: Span
    obsolete: bool


def parse_po(path: Path, lines: Iterable[str], data: ReadOptions) -> Iterator[PoMessage]:
    """Yield the messages, the header included. `lines` come without their last character, the LF."""
    for tokens in _message_tokens(path, lines):
        try:
            yield _message(tokens, data.encoding or "UTF-8")
        except ValueError as error:
            line, cause = error.args
            if not data.skip_bad_rows:
                raise InputError(
                    f"{path}, line {line}: not valid PO: {cause}. Mend it (msgfmt --check helps), "
                    f"or set {data.option('skip_bad_rows')}=true to pass over such messages."
                ) from None
            yield PoMessage(line, broken=True)


def _message_tokens(path: Path, lines: Iterable[str]) -> Iterator[list[Token]]:
    """Group the tokens by message. A message starts with its comments."""
    tokens: list[Token] = []
    keyword = ""
    for token in _tokens(lines):
        starts_message = token.text == "msgctxt" or (token.text == "msgid" and keyword != "msgctxt")
        if keyword and (token.kind == "comment" or starts_message):
            yield tokens
            tokens, keyword = [], ""
        tokens.append(token)
        keyword = token.text if token.kind == "keyword" else keyword
        if token.span.end - tokens[0].span.start > LONGEST_RECORD:
            line = tokens[0].line
            raise InputError(f"{path}, line {line}: a message of over {LONGEST_RECORD:,} characters. Divide it.")
    if any(token.kind != "comment" for token in tokens):
        yield tokens


def _tokens(lines: Iterable[str]) -> Iterator[Token]:
    start = end = 0
    continued = ""
    for number, line in enumerate(chain(lines, [""]), 1):
        text, end = continued + line.removesuffix("\r"), end + len(line) + 1
        if text.endswith("\\") and not text.startswith("#") and len(text) < CHUNK:
            continued = text[:-1]  # as in C, a backslash joins two lines
            continue
        joints, obsolete = end - start - len(continued) - len(line) - 1, False
        for match in TOKEN.finditer(text.rstrip()):
            if (kind := str(match.lastgroup)) == "obsolete":
                obsolete = True
            else:
                span = Span(start + match.start(kind), start + joints + match.end())
                yield Token(kind, match[kind], number, span, obsolete)
        start, continued = end, ""


def _message(tokens: list[Token], encoding: str) -> PoMessage:
    """Build a message, or raise a ValueError of a line and a cause."""
    first = next(token for token in tokens if token.kind != "comment")
    message = PoMessage(first.line, obsolete=first.obsolete)
    strings: dict[str, list[str]] = {}
    keyword = ""
    for kind, text, line, span, _ in tokens:
        if kind == "string" and keyword:
            strings[keyword].append(ESCAPE.sub(partial(_escaped, line), text[1:-1]))
            message.spans[keyword] = Span(message.spans[keyword].start, span.end)
        elif kind == "keyword" and (keyword := "".join(text.split())) not in strings:
            strings[keyword], message.spans[keyword] = [], span
        elif kind != "comment":
            raise ValueError(line, "a quote is missing" if text.count('"') % 2 else f"{text[:30]!r} is out of place")
        elif text.startswith(("#,", "#!")):
            message.flags += text[2:].replace(",", " ").split()
            message.spans["#,"] = span
        elif text.startswith("#|"):
            message.spans.setdefault("#|", span)
            message.comments.append(text)
        else:
            message.comments.append(text)
    keywords = list(strings)[int("msgctxt" in strings) :]
    plural = ["msgid", "msgid_plural", *(f"msgstr[{form}]" for form in range(max(1, len(keywords) - 2)))]
    if keywords not in (["msgid", "msgstr"], plural) or not all(strings.values()):
        raise ValueError(first.line, "a message needs msgid and msgstr, or msgid, msgid_plural, msgstr[0] and so on")
    try:
        for keyword, parts in strings.items():
            message.texts[keyword] = "".join(parts).encode(encoding, "surrogateescape").decode(encoding)
    except UnicodeError:
        raise ValueError(first.line, f"its escaped bytes are not {encoding}") from None
    return message


def _escaped(line: int, escape: re.Match[str]) -> str:
    """Return an escape's character. A number is a byte of the file's encoding, for which a surrogate stands."""
    if (code := escape[1]) in ESCAPED:
        return ESCAPED[code]
    if not re.fullmatch("[0-7]+|x.+", code):
        raise ValueError(line, f"PO has no escape {escape[0]}")
    byte = (int(code[1:], 16) if code.startswith("x") else int(code, 8)) % 256
    return bytes([byte]).decode("ascii", "surrogateescape")

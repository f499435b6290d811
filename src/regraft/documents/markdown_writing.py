"""Writes the translation of a Markdown passage with the passage's markup, and so that its text does not add any."""

import re

from regraft.documents.markdown_inline import inline_tokens
from regraft.documents.markdown_passages import TAG, Passage

EMPHASIS = ("em", "strong", "s", "mark", "ins")
SYNTAX = re.compile(r"[\\`*_\[\]{<&~$^]|!\Z|\+(?=\+)|=(?==)|:(?=[\w+-]{1,99}:|::)")
ADDRESS = re.compile(r"https?://[\w./%?=&#~+-]++")
"""A site makes a link of it, in which an escape would be kept."""
SYNTAX_OF_BLOCK = {
    "th": re.compile(r"\|"),
    "td": re.compile(r"\|"),
    "quoted_title": re.compile('"'),
    "bracketed_title": re.compile(r"[\[\]\\]"),
    "heading": re.compile(r"(?<= )#(?=#*+\Z)"),
}
"""What would end a block of each kind too early."""
TAKES_A_BACKSLASH = "\\`*_[]{!|#"
"""Python-Markdown would show a backslash before other characters."""
WITHOUT_MARKDOWN = ("html_block", "abbreviation")
ENTITIES = {"<": "&lt;", "&": "&amp;", '"': "&quot;"}
STARTS_A_BLOCK = re.compile(r"\A\d{1,9}(?=[.)](?:\s|\Z))|\A(?=(?:[-+*]|#{1,6})(?:\s|\Z)|>|```|~~~|[-=*_\s]+\Z)")
STARTS_AN_EXTENSION = re.compile(r"!!!|\?\?\?|===|///|:(?:\s|::)|(?:import|export)\s|\*?\[[^\]]*+\]:")


def as_markdown(passage: Passage, translation: str) -> str:
    text = " ".join(translation.strip().splitlines())
    tags = set(TAG.findall(text))
    text += "".join(tag for tag in passage.codes if tag not in tags)
    # Emphasis cannot start or end with a space.
    text = re.sub(r"(?<! )( ++)((?:</g\d+>)+)", r"\2\1", text)
    text = re.sub(r"((?:<g\d+>)++)( *)", r"\2\1", text).strip()
    source, written = (_written(passage, each, escaped=False) for each in (passage.text, text))
    if _markup_of(passage, written) != _markup_of(passage, source):
        written = _written(passage, text, escaped=True)
    if passage.block not in ("paragraph", "terms", "underlined_heading"):
        return written
    if STARTS_AN_EXTENSION.match(written) and not STARTS_AN_EXTENSION.match(source) and not TAG.match(text):
        return _escape(written[0]) + written[1:]
    return STARTS_A_BLOCK.sub(r"\g<0>\\", written)


def _written(passage: Passage, text: str, escaped: bool) -> str:
    """Put the markup back. If `escaped`, emphasis is written in HTML, which can stand next to any character."""
    patterns = [SYNTAX] if escaped else []
    patterns += [SYNTAX_OF_BLOCK[passage.block]] if passage.block in SYNTAX_OF_BLOCK else []
    escape = _entity if passage.block in WITHOUT_MARKDOWN else _escape
    with_attributes = {piece.token.tag for piece in passage.codes.values() if piece.attributes}
    parts = []
    for part in TAG.split(text):
        if piece := passage.codes.get(part):
            token = piece.token
            in_html = escaped and token.tag in EMPHASIS and token.tag not in with_attributes
            parts += [f"<{'/' * (token.nesting < 0)}{token.tag}>" if in_html else piece.written, piece.attributes]
        else:
            masked = ADDRESS.sub(lambda address: "x" * len(address[0]), part)
            places = {match.start() for pattern in patterns for match in pattern.finditer(masked)}
            parts += [escape(char) if place in places else char for place, char in enumerate(part)]
    return "".join(parts)


def _markup_of(passage: Passage, written: str) -> list[str]:
    """List the markup in a text, with the text that a site would take for some, since any file may be meant for one."""
    markup = []
    for token in inline_tokens(written, passage.env):
        if token.type == "text":
            markup += re.findall(r"\{|<(?!\s)|\[TOC\]", token.content)
        elif token.type != "text_special":
            markup.append(token.type)
    return sorted(markup)


def _escape(char: str) -> str:
    return f"\\{char}" if char in TAKES_A_BACKSLASH else _entity(char)


def _entity(char: str) -> str:
    return ENTITIES.get(char, f"&#{ord(char)};")

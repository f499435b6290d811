"""Divides a Markdown block into the passages to translate, with their markup as tags that the translator protects."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markdown_it.common.html_blocks import block_names
from markdown_it.token import Token
from markdown_it.utils import EnvType

from regraft.documents import markdown_jsx as jsx
from regraft.documents.markdown_inline import inline_tokens
from regraft.formats.columns import LETTER

TAG = re.compile(r"(<[^<>\n]*>)")
CODE_TAG = re.compile(r"</?[gx]\d+/?>")
BLOCK_ELEMENTS = frozenset(block_names)


class Piece(NamedTuple):
    """A token with its text in the file."""

    token: Token
    start: int
    written: str
    attributes: str = ""
    """The list that clings to it, as in `[Go](go.md){ .button }`."""

    @property
    def has_words(self) -> bool:
        return self.token.type == "text" and bool(LETTER.search(self.written))

    @property
    def element(self) -> str | None:
        """The name in a tag of HTML or JSX."""
        tag = jsx.TAG_START.match(self.written) if self.token.type == "html_inline" else None
        return (tag[1] or "Fragment") if tag else None


@dataclass
class Passage:
    """A stretch of a block that is translated as one text. `codes` has the piece for which each tag in it stands."""

    start: int
    end: int
    text: str
    codes: dict[str, Piece]
    block: str
    env: EnvType


def passages(content: str, offsets: Sequence[int], file_text: str, block: str, env: EnvType) -> Iterator[Passage]:
    """Divide a block at the line breaks and tags that must stay. `offsets` has each character's place in the file."""
    pieces = _pieces(content, offsets, file_text, env)
    between_sentences = _pair_tags(pieces, block, env["mdx"])
    stretch: list[Piece] = []
    depth = 0
    for index, piece in enumerate(pieces):
        is_divider = index in between_sentences
        depth += 0 if is_divider else piece.token.nesting
        if not depth and (is_divider or _is_lasting_break(piece, block)):
            yield from _passage(stretch, block, env)
            stretch = []
        else:
            stretch.append(piece)
    yield from _passage(stretch, block, env)


def _pieces(content: str, offsets: Sequence[int], file_text: str, env: EnvType) -> list[Piece]:
    pieces: list[Piece] = []
    position = 0
    for token in inline_tokens(content, env):
        end = token.meta.get("end") or position + len(token.content if token.type == "text" else token.markup or "[")
        written = file_text[offsets[position] : offsets[end]]
        before = pieces[-1].token if pieces else None
        can_cling = before and (before.nesting < 0 or before.type in ("code_inline", "image", "extension", "address"))
        if token.type == "attributes" and can_cling and not pieces[-1].attributes:
            pieces[-1] = pieces[-1]._replace(attributes=written)
        elif written:
            pieces.append(Piece(token, offsets[position], written))
        position = end
    return pieces


def _is_lasting_break(piece: Piece, block: str) -> bool:
    if piece.token.type == "softbreak":
        return block == "terms"
    return piece.token.type in ("hardbreak", "extension", "attributes") and bool(re.search("[\r\n]", piece.written))


def _pair_tags(pieces: list[Piece], block: str, is_mdx: bool) -> set[int]:
    """Give pairs of JSX tags their nesting, and return the indices of the tags that are no part of a sentence.

    A tag is a part of one if there are words beside its element, or beside an element around that.
    """
    if block != "html_block" and not is_mdx:
        return set()
    closing_of: dict[int, int] = {}
    dividers = set[int]()
    opened, with_words = [-1], set[int]()  # elements by the index of their opening tag, and -1 for the whole block
    for index, piece in enumerate(pieces):
        nesting = jsx.nesting(piece.written) if piece.element else 0
        if piece.has_words:
            with_words.add(opened[-1])
        elif nesting > 0 and piece.element not in ("br", "img", "hr", "input", "source", "wbr"):
            opened.append(index)
        elif nesting < 0 and opened[-1] >= 0 and pieces[opened[-1]].element == piece.element:
            closing_of[opened.pop()] = index
        elif nesting < 0:
            dividers.add(index)
    if block == "html_block" and len(pieces) > 1 and pieces[0].element and pieces[1].token.type == "softbreak":
        dividers.add(0)  # with words on its line, the tag might not start a block
    sentence_end = len(pieces) if -1 in with_words else -1
    for index, piece in enumerate(pieces):
        if piece.element in BLOCK_ELEMENTS or (piece.element and index >= sentence_end):
            dividers.add(index)
        elif is_mdx and index in closing_of:
            piece.token.nesting, pieces[closing_of[index]].token.nesting = 1, -1
        if index in with_words:
            sentence_end = max(sentence_end, closing_of.get(index, len(pieces)))
    return dividers


def _passage(pieces: list[Piece], block: str, env: EnvType) -> Iterator[Passage]:
    """Yield the passage that some pieces make, if they have any words."""
    if not any(piece.has_words for piece in pieces):
        return
    pieces = _trimmed(pieces)
    parts, codes, opened = [], dict[str, Piece](), list[int]()
    for piece in pieces:
        token, number = piece.token, len(codes) + 1
        if token.type in ("text", "softbreak"):
            parts.append(piece.written if token.type == "text" else " ")
            continue
        if token.nesting > 0:
            opened.append(number)
            tag = f"<g{number}>"
        elif token.nesting < 0 and opened:
            tag = f"</g{opened.pop()}>"
            if label := token.meta.get("label"):  # the link's text is its label too, and is about to change
                piece = piece._replace(written=f"][{label}]")
        elif token.type == "html_inline" and not env["mdx"] and _is_simple_tag(piece.written):
            tag = piece.written
        else:
            tag = f"<x{number}/>"
        codes[tag] = piece
        parts.append(tag)
    first, last = pieces[0], pieces[-1]
    start = first.start + len(parts[0]) - len(parts[0].lstrip())
    end = last.start + len(last.written + last.attributes) - len(parts[-1]) + len(parts[-1].rstrip())
    yield Passage(start, end, "".join(parts).strip(), codes, block, env)


def _is_simple_tag(written: str) -> bool:
    """The translator protects such a tag itself."""
    return bool(TAG.fullmatch(written)) and not CODE_TAG.fullmatch(written)


def _trimmed(pieces: list[Piece]) -> list[Piece]:
    """Leave out what must keep its place at an end: spaces, a task's box, and attributes."""

    def is_space(piece: Piece) -> bool:
        return piece.token.type == "softbreak" or piece.written.isspace()

    start, end = int(pieces[0].token.type == "extension" and pieces[0].written in ("[ ]", "[x]", "[X]")), len(pieces)
    if pieces[-1].token.type == "extension" and pieces[-1].written.startswith("{"):  # a template's code
        end -= 1
    while is_space(pieces[start]):
        start += 1
    while is_space(pieces[end - 1]) or pieces[end - 1].token.type == "attributes":
        end -= 1
    return pieces[start:end]

"""Turns the markup inside a Markdown paragraph into tags that the translator protects, and turns them back."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

from regraft.formats.columns import LETTER

EXTENSION = re.compile(
    r"""
      \n?(?<![^\n])(?::::|!!!|\[![A-Za-z]+\]).*\n?      # a line that opens or closes an admonition
    | \n?\[\^[\w.-]{1,99}\]: | \[\^[\w.-]{1,99}\]         # a footnote, and its mark
    | \A\[[ xX]\](?=\ )                                 # a task's box
    | \{[\#:.][^{}\n]{0,200}\}                          # a heading's id and other attributes
    | \n?\{%[^\n]{0,500}?%\}\n? | \{\{[^\n]{0,500}?\}\} # a template's code
    | \n?\$\$[^$]*+\$\$\n? | \$[^\s$](?:[^$\n]{0,200}[^\s$])?\$(?!\w)  # mathematics
    | <(code|kbd|samp|tt)>[^\n]{0,500}?</\1>
    """,
    re.VERBOSE,
)
"""What the usual extensions of Markdown add, and must stay as it is."""
TAG = re.compile(r"(<[^<>\n]*>)")
CODE_TAG = re.compile(r"</?[gx]\d+/?>")
STARTS_A_BLOCK = re.compile(r"\A\d{1,9}(?=[.)](?:\s|\Z))|\A(?=(?:[-+*]|#{1,6})(?:\s|\Z)|>|```|~~~|[-=*_\s]+\Z)")


class Piece(NamedTuple):
    """A token with its text in the file."""

    token: Token
    start: int
    written: str


@dataclass
class Passage:
    """A stretch of a block that is translated as one text. `codes` has the piece for which each tag in it stands."""

    start: int
    end: int
    text: str
    codes: dict[str, Piece]
    block: str
    definitions: EnvType

    def as_markdown(self, translation: str) -> str:
        """Write a translation with the passage's markup, and so that its text does not add any."""
        text = " ".join(translation.strip().split("\n"))
        written = set(TAG.findall(text))
        text += "".join(tag for tag in self.codes if tag not in written)
        # Emphasis cannot start or end with a space.
        text = re.sub(r"(?<! )( ++)((?:</g\d+>)+)", r"\2\1", text)
        text = re.sub(r"((?:<g\d+>)++)( *)", r"\2\1", text).strip()
        plain = self._written(text, escaped=False)
        if self._markup_of(plain) != self._markup_of(self._written(self.text, escaped=False)):
            return self._written(text, escaped=True)
        return plain

    def _written(self, text: str, escaped: bool) -> str:
        """Put the markup back. If `escaped`, emphasis is written in HTML, which can stand next to any character."""
        parts = []
        for part in TAG.split(text):
            if piece := self.codes.get(part):
                token = piece.token
                in_html = escaped and token.tag in ("em", "strong", "s")
                parts.append(f"<{'/' * (token.nesting < 0)}{token.tag}>" if in_html else piece.written)
                continue
            part = re.sub(r"[\\`*_\[\]<&~$]|!\Z", r"\\\g<0>", part) if escaped else part
            parts.append(part.replace("|", r"\|") if self.block in ("th", "td") else part)
        written = "".join(parts)
        return STARTS_A_BLOCK.sub(r"\g<0>\\", written) if self.block == "paragraph" else written

    def _markup_of(self, written: str) -> list[str]:
        return sorted(token.type for token in _tokens(written, self.definitions) if not token.type.startswith("text"))


def passages(
    content: str, offsets: Sequence[int], file_text: str, block: str, definitions: EnvType
) -> Iterator[Passage]:
    """Divide a block at the line breaks that must stay. `offsets` has the place in the file of each character."""
    pieces: list[Piece] = []
    position = depth = 0
    for token in _tokens(content, definitions):
        end = token.meta.get("end") or position + len(token.content if token.type == "text" else token.markup or "[")
        piece = Piece(token, offsets[position], file_text[offsets[position] : offsets[end]])
        position, depth = end, depth + token.nesting
        if not depth and token.type in ("hardbreak", "extension") and re.search("[\r\n]", piece.written):
            yield from _passage(pieces, block, definitions)
            pieces = []
        elif piece.written:
            pieces.append(piece)
    yield from _passage(pieces, block, definitions)


def _passage(pieces: list[Piece], block: str, definitions: EnvType) -> Iterator[Passage]:
    """Yield the passage that some pieces make, if they have any words."""
    if not any(piece.token.type == "text" and LETTER.search(piece.written) for piece in pieces):
        return
    if pieces[0].token.type == "extension" and pieces[0].written.startswith("["):  # a box or a footnote's label
        pieces = pieces[1:]
    if pieces[-1].token.type == "extension" and pieces[-1].written.startswith("{"):  # attributes
        pieces = pieces[:-1]
    parts, codes, opened = [], dict[str, Piece](), list[tuple[int, Piece]]()
    for piece in pieces:
        token, number = piece.token, len(codes) + 1
        if token.type in ("text", "softbreak"):
            parts.append(piece.written if token.type == "text" else " ")
            continue
        if token.nesting > 0:
            opened.append((number, piece))
            tag = f"<g{number}>"
        elif token.nesting < 0:
            tag = f"</g{opened.pop()[0]}>"
            if label := token.meta.get("label"):  # the link's text is its label too, and is about to change
                piece = piece._replace(written=f"][{label}]")
        elif token.type == "html_inline" and TAG.fullmatch(piece.written) and not CODE_TAG.fullmatch(piece.written):
            tag = piece.written
        else:
            tag = f"<x{number}/>"
        codes[tag] = piece
        parts.append(tag)
    text = "".join(parts)
    start = pieces[0].start + len(parts[0]) - len(parts[0].lstrip())
    end = pieces[-1].start + len(pieces[-1].written) - len(parts[-1]) + len(parts[-1].rstrip())
    yield Passage(start, end, text.strip(), codes, block, definitions)


def _tokens(content: str, definitions: EnvType) -> list[Token]:
    return PARSER.inline.parse(content, PARSER, definitions, [])


def _extension(state: StateInline, silent: bool) -> bool:
    if not (match := EXTENSION.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("extension", "", 0)
    state.pos = match.end()
    return True


def _noting_the_end(rule: Callable[[StateInline, bool], bool]) -> Callable[[StateInline, bool], bool]:
    """Make a rule note where its markup ends, since the parser keeps no positions inside a block."""

    def noting(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        matched = rule(state, silent)
        if matched and len(state.tokens) > count:
            token, written = state.tokens[-1], state.src[start : state.pos]
            token.meta["end"] = state.pos
            if token.markup == "autolink":
                state.tokens[-3:] = [Token("address", "", 0, meta=token.meta)]
            elif token.type == "link_close" and (label := re.fullmatch(r"\[([^\[\]]+)\](?:\[\])?", written)):
                token.meta["label"] = " ".join(label[1].split())
        return matched

    return noting


def _parser() -> MarkdownIt:
    """Return a parser for CommonMark with GitHub's tables. Its `parse` finds only the blocks."""
    parser = MarkdownIt("commonmark", {"maxNesting": 32}).enable(["table", "strikethrough"])
    parser.core.ruler.enableOnly(["normalize", "block"])
    for name in ("newline", "escape", "backticks", "link", "image", "autolink", "html_inline", "entity"):
        parser.inline.ruler.at(name, _noting_the_end(getattr(rules_inline, name.removesuffix("s"))))
    parser.inline.ruler.before("newline", "extension", _noting_the_end(_extension))
    return parser


PARSER = _parser()

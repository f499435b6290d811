"""Parses the markup inside a Markdown paragraph, with what GitHub, MkDocs and MDX add, and notes where it stands."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

from regraft.documents import markdown_jsx as jsx

EXTENSION = re.compile(
    r"""
      \n?(?<![^\n])(?::::|!!!|\[![A-Za-z]+\]).*\n?      # a line that opens or closes an admonition
    | \[\^[\w.-]{1,99}\]                                # a footnote's mark
    | \A\[[ xX]\](?=\ )                                 # a task's box
    | \n?\{%[^\n]{0,500}?%\}\n? | \{\{[^\n]{0,500}?\}\} # a template's code
    | \n?\$\$[^$]*+\$\$\n? | \$[^\s$](?:[^$\n]{0,200}[^\s$])?\$(?!\w)  # mathematics
    | \\\((?:[^\\\n]|\\[^)\n]){0,200}(?:[\^_=]|\\\w)(?:[^\\\n]|\\[^)\n]){0,200}+\\\)  # the same as in LaTeX
    | \A\\\[(?=\s|[^\]]*[\\^_=](?!\]))[\s\S]*\\\] | \A\\begin\{[\s\S]*\\end\{[\w*]{1,30}\}
    | \+\+(?:[\w+-]|"[^"\n]{1,50}"){1,99}?\+\+          # keys, as in ++ctrl+s++
    | (?<![A-Za-z0-9]):[a-z0-9_+-]{1,99}:               # an icon or emoji
    | (?<!~)~(?:\\\ |[\w+=.,()*-]){1,40}~(?!~)          # a subscript
    | (?<!\^)\^(?:\\\ |[\w+=.,()*-]){1,40}\^(?!\^)      # a superscript
    | \[(?:`[\w.]{1,200}`|\w{1,99}\.[\w.]{1,200})\]\[\] # a link to an object of mkdocstrings
    """,
    re.VERBOSE,
)
"""What the usual extensions of Markdown add, and must stay as it is."""
ATTRIBUTES = re.compile(r"\\?\{(?:[#:.]| {0,9}(?:[#.]\w|[\w-]{1,99}=))[^{}\n]{0,500}\}")
"""A heading's id, or another list of attributes."""
EXPRESSION = re.compile(r"\{(?:[^\s{}]{1,200}|(?=[^{}\n]{0,200}(?:\w[.(]\w|\(\)|[=+*?]))[^{}\n]{1,200})\}")
"""Braces that hold code. In a file that is known to be MDX, all do."""
MARK_OPENS = re.compile(r"(?<![\w=^])(?:==|\^\^)(?=[^\s=^])")
MARK_CLOSES = re.compile(r"(?<=[^\s=^])(?:==|\^\^)(?![\w=^])")
MARK_TAGS = {"==": "mark", "^^": "ins"}
TOKEN_TYPES = {EXTENSION: "extension", EXPRESSION: "expression", MARK_OPENS: "mark", MARK_CLOSES: "mark"}


def inline_tokens(content: str, env: EnvType) -> list[Token]:
    """Parse a block's content. `meta["end"]` is the end of a token whose length is not that of its text or markup."""
    tokens = PARSER.inline.parse(content, PARSER, env, [])
    opened: dict[str, Token] = {}
    for token in tokens:
        if token.type != "mark":
            continue
        # It is text, unless a partner is found.
        token.type, start = "text", token.meta["end"] - len(token.content)
        if token.content in opened and MARK_CLOSES.match(content, start):
            opening = opened.pop(token.content)
            opening.type, opening.nesting, token.type, token.nesting = "mark_open", 1, "mark_close", -1
            opening.tag = token.tag = MARK_TAGS[token.content]
        elif MARK_OPENS.match(content, start):
            opened[token.content] = token
    return tokens


def _extension(state: StateInline, silent: bool) -> bool:
    if not (found := _extension_at(state.src, state.pos, state.posMax, state.env["mdx"])):
        return False
    kind, end = found
    if not silent:
        state.push(kind, "", 0).content = state.src[state.pos : end]
    state.pos = end
    return True


def _extension_at(text: str, start: int, limit: int, is_mdx: bool) -> tuple[str, int] | None:
    """Return the type and the end of the markup at `start`, if it is some that CommonMark does not have."""
    if match := ATTRIBUTES.match(text, start, limit):
        return "attributes", match.end()
    if end := jsx.code_element_end(text, start):
        return "extension", min(end, limit)
    try:
        end = jsx.markup_end(text, start) if is_mdx else None
    except jsx.UnclosedBrace:
        return "extension", limit
    if end:
        kind = "attributes" if text.startswith(("{/*", "<!--"), start) else "expression"
        return "html_inline" if jsx.TAG_START.match(text, start) else kind, min(end, limit)
    for pattern, kind in TOKEN_TYPES.items():
        if match := pattern.match(text, start, limit):
            return kind, match.end()
    return None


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
    parser = MarkdownIt("commonmark", {"maxNesting": 32}).enable("strikethrough")
    for name in ("newline", "escape", "backticks", "link", "image", "autolink", "html_inline", "entity"):
        parser.inline.ruler.at(name, _noting_the_end(getattr(rules_inline, name.removesuffix("s"))))
    parser.inline.ruler.before("newline", "extension", _noting_the_end(_extension))
    return parser


PARSER = _parser()

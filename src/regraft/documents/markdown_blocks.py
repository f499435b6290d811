"""Finds the blocks of a Markdown file: those of CommonMark, GitHub's tables, and those that MkDocs and MDX add.

A token of the type `marker` holds the syntax at the start of a line, and an `inline` holds prose. The type of the token
before an `inline` tells where that prose stands.
"""

import re
from bisect import bisect_left
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, lheading, paragraph
from markdown_it.token import Token
from markdown_it.utils import EnvType

from regraft.documents import markdown_jsx as jsx

INDENT = 4
DEFINITION = re.compile(r":[ \t]++")
FOOTNOTE = re.compile(r"\[\^[^\[\]\n]++\]:[ \t]*+")
SNIPPETS = re.compile(r"-++8<-++")
STATEMENT = re.compile(r"(?:import|export)[ {*]")
SIGN_OF_MDX = re.compile(
    r"""
      \Aimport\ (?:["'{*]|\w++(?:,\ *+[{*]|\ from\ ["']))
    | \Aexport\ (?:[{*]|(?:const|let|var)\ (?:[{\[]|\w++\ *+=)|(?:default\ )?(?:async\ )?function\ ?\w*+\ ?\()
    | \Aexport\ default\ (?:[({\[]|\w++;)
    | \A:::++(?:note|tip|info|warning|danger|caution)\b
    | \{/\* | </[A-Z][a-z][\w.]*+> | \A<[A-Z][a-z][\w.]*+\s[^<>]*/> | \w=\{[^{%]
    """,
    re.VERBOSE,
)
CODE_SPAN = re.compile(r"`[^`]*+`")


class Line(NamedTuple):
    """A kind of line that is syntax, but for the group `prose` of its pattern."""

    pattern: re.Pattern[str]
    prose: str = ""
    """The name of the place in which that prose stands."""
    has_body: bool = False
    """Whether the indented lines after it are Markdown. If not, they are code, as the options of mkdocstrings are."""


LINES = (
    # Admonitions and content tabs of MkDocs
    Line(
        re.compile(r'(?:!!!|\?\?\?\+?|===[+!]{0,2})[\w \t-]*+"#*+(?P<prose>.*)"[^"]*+'), "quoted_title", has_body=True
    ),
    Line(re.compile(r"!!!.*|\?\?\?\+?[\w \t-]++"), has_body=True),
    # Admonitions of Docusaurus, and mkdocstrings' `::: name`
    Line(re.compile(r"\A:::++[\w-]++\[(?P<prose>.*)\](?:\{[^{}\]]*+\})?"), "bracketed_title"),
    Line(re.compile(r"\A:::++ *+[\w-]++ ++(?P<prose>.*)"), "bracketed_title"),
    Line(re.compile(r"(?:#{1,6} )?:::.*")),
    # The blocks of pymdownx, as `/// note | Title`
    Line(re.compile(r"\A///++ *+(?!html|[\w-]*caption)[\w-]++ *+\| *+#*+(?P<prose>.*)"), "title"),
    Line(re.compile(r"\A///++ *+[\w-]*+(?: *+\|.*)?")),
    Line(re.compile(r"\A\*\[[^\]]++\] ?: *+(?P<prose>.*)"), "abbreviation"),
    Line(re.compile(r"\A(?:#{1,6} )?;*+-++8<-.*")),
    Line(re.compile(r"\[TOC\]|\[\[_?(?:TOC|toc)_?\]\]")),
    # The tags around Markdown in HTML
    Line(re.compile(r"""<\w(?=[^<>]*\smarkdown(?!=["']?(?:span|0))[\s=>])[^<>]*+>|</(?:div|details|figure)>""")),
)


def blocks(text: str, is_mdx: bool) -> tuple[list[Token], EnvType]:
    """Return the tokens of a file, and what parsing its prose needs: its link definitions, and whether it is `mdx`.

    Docusaurus reads `.md` as MDX too, so a file that shows signs of MDX is read as that, unless it cannot be.
    """
    env: EnvType = {"mdx": True, "open_elements": 0, "has_indented_code": not is_mdx}
    if is_mdx:
        return MDX_PARSER.parse(text, env), env
    plain_env: EnvType = {"mdx": False}
    tokens = PARSER.parse(text, plain_env)
    outside_code = (token.content for token in tokens if token.type in ("inline", "marker", "html_block"))
    if not any(SIGN_OF_MDX.search(CODE_SPAN.sub("", content)) for content in outside_code):
        return tokens, plain_env
    try:
        return MDX_PARSER.parse(text, env), env
    except jsx.UnclosedBrace:
        return tokens, plain_env


def _line_of_syntax(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    text = _text(state, line)
    found = next(((kind, match) for kind in LINES if (match := kind.pattern.fullmatch(text))), None)
    if not found or state.is_code_block(line):
        return False
    if silent:
        return True
    kind, match = found
    _push(state, "marker", line, text[: match.start("prose")] if kind.prose else text)
    if kind.prose:
        _push(state, kind.prose, line)
        _push(state, "inline", line, match["prose"])
    state.line = line + 1
    if kind.has_body:
        _parse_body(state, line, line + 1, end)
    elif SNIPPETS.fullmatch(text):  # the names of files follow, up to the same marker
        closing = (each for each in range(line + 1, end) if SNIPPETS.fullmatch(_text(state, each)))
        state.line = next(closing, line) + 1
    return True


def _definition_or_footnote(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """These are like items of a list: their body starts on the line of their marker."""
    marker = _item_marker(state, line)
    if not marker or state.is_code_block(line):
        return False
    if silent:
        return True
    if marker.re is DEFINITION and state.tokens and state.tokens[-1].type == "paragraph_close":
        state.tokens[-3].type = "terms"
    _push(state, "marker", line, marker[0])
    before = state.bMarks[line], state.tShift[line], state.sCount[line]
    state.bMarks[line], state.tShift[line] = state.bMarks[line] + state.tShift[line] + marker.end(), 0
    _parse_body(state, line, line, end)
    state.bMarks[line], state.tShift[line], state.sCount[line] = before
    return True


def _parse_body(state: StateBlock, marker_line: int, first: int, end: int) -> None:
    """Parse the indented lines under a marker as Markdown."""
    # MkDocs indents the content of a list by four, which may be more than CommonMark takes as its margin.
    next_indent = state.sCount[state.skipEmptyLines(marker_line + 1)]
    indent = max(state.blkIndent + INDENT, min(state.sCount[marker_line] + INDENT, next_indent))
    is_item = first == marker_line
    if is_item:
        state.sCount[first] = indent
    after = marker_line + 1
    while after < end and (state.isEmpty(after) or state.sCount[after] >= indent or (is_item and _wraps(state, after))):
        after += 1
    before = state.blkIndent, state.lineMax
    state.blkIndent, state.lineMax = indent, after
    _push(state, "body_open", marker_line, nesting=1)
    state.md.block.tokenize(state, first, after)
    _push(state, "body_close", marker_line, nesting=-1)
    state.blkIndent, state.lineMax = before
    state.line = max(state.line, marker_line + 1)


def _wraps(state: StateBlock, line: int) -> bool:
    """Tell whether a line that is not indented continues an item, and is neither the next one nor its term."""
    return not (state.isEmpty(line - 1) or _item_marker(state, line) or DEFINITION.match(_text(state, line + 1)))


def _item_marker(state: StateBlock, line: int) -> re.Match[str] | None:
    text = _text(state, line)
    return DEFINITION.match(text) or FOOTNOTE.match(text)


def _code_outside_elements(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """MDX has no indented code. A `.md` file may be meant for another reader too, so there it is left as it is."""
    if not state.env["has_indented_code"] or state.env["open_elements"] > 0:
        return False
    state.line = line
    while state.line < end and (state.isEmpty(state.line) or state.sCount[state.line] >= state.blkIndent + INDENT):
        state.line += 1
    return state.line > line


def _statement(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    if state.level or not STATEMENT.match(state.src, state.bMarks[line]):
        return False
    state.line = bisect_left(state.eMarks, jsx.statement_end(state.src, state.bMarks[line])) + 1
    state.line = min(state.line, end)
    return True


def _line_of_jsx(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Match tags and expressions with no prose beside them. Each of them may take several lines."""
    position, opened = state.bMarks[line] + state.tShift[line], 0
    while position < len(state.src) and state.src[position] != "\n":
        after = position + 1 if state.src[position] in " \t" else jsx.markup_end(state.src, position)
        if after is None:
            return False
        position, opened = after, opened + jsx.nesting(state.src[position:after])
    if not silent:
        state.env["open_elements"] += opened
        state.line = bisect_left(state.eMarks, position) + 1
    return True


def _paragraph_of_mdx(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Unlike in CommonMark, a block ends the paragraph before it however far it is indented."""
    before, after = (state.parentType, state.lineMax), line + 1
    state.parentType, interrupters = "paragraph", state.md.block.ruler.getRules("paragraph")
    while after < state.lineMax and not state.isEmpty(after):
        if state.sCount[after] >= 0 and any(rule(state, after, state.lineMax, True) for rule in interrupters):
            break
        after += 1
    state.lineMax = after
    matched = lheading(state, line, min(after + 1, end), silent) or paragraph(state, line, after, silent)
    state.parentType, state.lineMax = before
    return matched


def _text(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].rstrip()


def _push(state: StateBlock, kind: str, line: int, content: str = "", nesting: Literal[-1, 0, 1] = 0) -> None:
    token = state.push(kind, "", nesting)
    token.content, token.map = content, [line, line + 1]


def _parser(is_mdx: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 32}).enable("table")
    parser.core.ruler.enableOnly(["normalize", "block"])
    rules, interrupted = parser.block.ruler, ["paragraph", "reference", "blockquote"]
    if is_mdx:
        rules.disable(["code", "html_block", "lheading"])
        rules.at("paragraph", _paragraph_of_mdx)
        rules.before("table", "code_outside_elements", _code_outside_elements)
        rules.before("table", "statement", _statement)
        rules.before("table", "line_of_jsx", _line_of_jsx, {"alt": interrupted})
    rules.before("table", "line_of_syntax", _line_of_syntax, {"alt": interrupted})
    rules.before("table", "definition_or_footnote", _definition_or_footnote, {"alt": interrupted})
    return parser


PARSER, MDX_PARSER = _parser(is_mdx=False), _parser(is_mdx=True)

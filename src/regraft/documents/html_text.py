"""Takes the texts out of HTML and puts their translations in. The markup stays as it was written."""

import re
from collections import Counter
from collections.abc import Sequence
from html import escape, unescape
from html.parser import HTMLParser
from itertools import accumulate, groupby, pairwise
from typing import Literal, NamedTuple

from regraft.realtext.translation import Translation

INLINE = re.compile(
    "a|abbr|b|bd[io]|big|br|cite|code|data|del|dfn|em|font|i|img|input|ins|kbd|label|mark|q|s|samp|small|span|strike"
    "|strong|su[bp]|time|tt|u|var|wbr|[^-:]*[-:].*"
)
"""The elements that stand within a sentence, as custom ones do. Any other element ends a text."""
VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
VERBATIM = re.compile("code|kbd|math|pre|samp|script|style|svg|textarea|var")
ENDED_BY_SIBLING = re.compile("d[dt]|li|option|p|t[dhr]")
CODE = re.compile(r"(</?g\d+>|<x\d+/>)")
"""Stands for inline markup in a text, as for the inline codes of XLIFF."""
SPACES = " \t\n\r\f"

_Kind = Literal["text", "inline", "block"]


class _Token(NamedTuple):
    kind: _Kind
    html: str
    opener: int | None = None
    """The offset of an element's start tag. Its end tag has the same."""


class HtmlText:
    def __init__(self, html: str) -> None:
        groups = groupby(_Tokenizer(html).tokens(), lambda token: token.kind == "block")
        self._runs = [_Run(list(tokens)) for _, tokens in groups]
        self.texts = [run.text for run in self._runs if run.text]
        starts = accumulate((run.html.count("\n") for run in self._runs), initial=1)
        self.lines = [
            line + run.html.removesuffix(run.html.lstrip(SPACES)).count("\n")
            for line, run in zip(starts, self._runs, strict=False)
            if run.text
        ]
        """The line on which each text starts."""

    def filled(self, translations: Sequence[Translation]) -> Translation:
        """Return the translated HTML, with the lowest confidence and all the problems of its texts."""
        outputs = (translation.text for translation in translations)
        return Translation(
            "".join(run.filled(next(outputs)) if run.text else run.html for run in self._runs),
            min((translation.confidence for translation in translations), default=1.0),
            tuple(dict.fromkeys(problem for translation in translations for problem in translation.problems)),
        )


class _Run:
    """Tokens that are translated as one text. The text is empty where there is nothing to translate."""

    def __init__(self, tokens: list[_Token]) -> None:
        self.html = "".join(token.html for token in tokens)
        self._markup: dict[str, str] = {}
        self._opened: dict[int, int] = {}
        openers = sorted(token.opener for token in tokens if token.opener is not None)
        self._paired = {first for first, second in pairwise(openers) if first == second}
        text = re.sub(f"[{SPACES}]+", " ", "".join(map(self._as_text, tokens))).strip(SPACES)
        self.text = text if any(map(str.isalpha, CODE.sub("", text))) else ""

    def filled(self, output: str) -> str:
        before, _, after = self.html.partition(self.html.strip(SPACES))
        parts = (self._markup.get(part) or escape(part, quote=False) for part in CODE.split(output))
        return before + "".join(parts) + after

    def _as_text(self, token: _Token) -> str:
        if token.kind == "text":  # text that looks like a code becomes one, and so stays text
            return CODE.sub(lambda match: self._code("<x{}/>", escape(match[0])), unescape(token.html))
        if token.opener not in self._paired:
            return self._code("<x{}/>", token.html)
        if token.opener in self._opened:
            return self._code(f"</g{self._opened[token.opener]}>", token.html)
        self._opened[token.opener] = len(self._markup) + 1
        return self._code("<g{}>", token.html)

    def _code(self, layout: str, html: str) -> str:
        code = layout.format(len(self._markup) + 1)
        self._markup[code] = html
        return code


class _Element(NamedTuple):
    tag: str
    opener: int
    is_verbatim: bool


class _Tokenizer(HTMLParser):
    """Notes where each token starts, because the parser hands out no end tag, comment or entity as it was written."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._html, self._line_starts = html, [0, *accumulate(len(line) + 1 for line in html.split("\n"))]
        self._starts: list[tuple[int, _Kind, int | None]] = [(0, "block", None)]
        self._open = [_Element("", 0, False)]
        self._open_counts = Counter[str]()

    def tokens(self) -> list[_Token]:
        self.feed(self._html)
        self.close()
        spans = pairwise([*self._starts, (len(self._html), "block", None)])
        return [_Token(kind, self._html[start:end], opener) for (start, kind, opener), (end, *_) in spans]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._open[-1].tag == tag and ENDED_BY_SIBLING.fullmatch(tag):
            self._close()
        values = {name: (value or "").lower().split() for name, value in attrs}
        is_marked = values.get("translate") == ["no"] or "notranslate" in values.get("class", ())
        is_verbatim = self._open[-1].is_verbatim or is_marked or bool(VERBATIM.fullmatch(tag))
        self._start_tag(tag, None if is_verbatim else self._offset)
        if not VOID.fullmatch(tag):
            self._open.append(_Element(tag, self._offset, is_verbatim))
            self._open_counts[tag] += 1

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._start_tag(tag, None)

    def handle_endtag(self, tag: str) -> None:
        if not self._open_counts[tag]:
            self._start_tag(tag, None)
            return
        while (element := self._close()).tag != tag:
            pass
        self._start_tag(tag, None if element.is_verbatim else element.opener)

    def handle_data(self, data: str) -> None:
        self._start("inline" if self._open[-1].is_verbatim else "text")

    def handle_comment(self, data: str) -> None:
        self._start("inline")

    def handle_decl(self, decl: str) -> None:
        self._start("block")

    def handle_pi(self, data: str) -> None:
        self._start("block")

    def parse_html_declaration(self, i: int) -> int:
        """Read `<![…>` as a comment, as browsers do. Python's parser fails on most kinds of it."""
        return self.parse_bogus_comment(i) if self.rawdata.startswith("<![", i) else super().parse_html_declaration(i)

    @property
    def _offset(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def _close(self) -> _Element:
        self._open_counts[self._open[-1].tag] -= 1
        return self._open.pop()

    def _start_tag(self, tag: str, opener: int | None) -> None:
        self._start("inline" if INLINE.fullmatch(tag) else "block", opener)

    def _start(self, kind: _Kind, opener: int | None = None) -> None:
        """Begin a token, unless it only continues the last, as the text and the end of a `code` element do."""
        if opener is not None or self._starts[-1][1:] != (kind, None):
            self._starts.append((self._offset, kind, opener))

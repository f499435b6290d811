"""Names the syntax of a message, as its file's format and flags give it.

What is syntax wherever it stands, such as `%(name)s` or a tag, needs no name. These settle what could also be prose.
"""

import re
from collections.abc import Iterable, Sequence

Syntax = frozenset[str]
PLAIN: Syntax = frozenset()

PRINTF, NO_PRINTF = "printf", "no printf"
"""Every `%` starts a directive, as in `50%off` and `% d`; or none does."""
BRACES = "braces"
"""Arguments stand in braces as in Python, where an apostrophe is only an apostrophe."""
MESSAGE_FORMAT = "MessageFormat"
"""That of Java and ICU: an apostrophe starts a quotation, and two stand for one."""
DOLLARS = "dollars"
"""Chrome's and MediaWiki's `$1`, `$NAME$` and `$$`."""
RST, VUE = "reStructuredText", "vue-i18n"
AMPERSAND, UNDERSCORE = "&", "_"
"""This character marks the letter that is a menu's accelerator."""

RESERVED = {DOLLARS: "$", RST: "*", VUE: "@", AMPERSAND: "&", UNDERSCORE: "_"}
"""A translation must not add these characters."""
OF_FLAG = {
    **dict.fromkeys(["c", "objc", "python", "php", "perl", "ruby", "javascript", "java-printf", "awk"], PRINTF),
    **dict.fromkeys(["no-c", "no-python", "no-php"], NO_PRINTF),
    **dict.fromkeys(["python-brace", "perl-brace", "csharp", "c++", "rust"], BRACES),
    **dict.fromkeys(["java", "icu-message"], MESSAGE_FORMAT),
    "rst-text": RST,
    "vue": VUE,
}
"""By the flags of gettext and Weblate, without their `-format`."""
ACCELERATORS = {
    AMPERSAND: re.compile(r"(?<!\S)&(?=[^\W\d_])(?!\w{1,30};)"),
    UNDERSCORE: re.compile(r"(?<!\S)_(?=[A-Z](?![A-Z\d]))(?!.{0,100}_)"),
}
"""The marks at the start of a word, which are hardly ever anything else."""
EVIDENCE = {
    DOLLARS: re.compile(r"\$[A-Za-z]\w{0,60}\$|\{\{PLURAL:"),
    RST: re.compile(r":\w{1,30}:`|>`_|``"),
    VUE: re.compile(r"(?<!\S)@(?:\.\w{1,30})?:\w|\{'@'\}"),
    **ACCELERATORS,
}


def syntax_of_flags(flags: Iterable[str]) -> Syntax:
    return frozenset(OF_FLAG[name] for flag in flags if (name := flag.removesuffix("-format")) in OF_FLAG)


def syntax_of_catalogue(texts: Sequence[str]) -> Syntax:
    """Return what a format leaves unsaid, and some of its messages show: it holds for the others too."""
    return frozenset(name for name, pattern in EVIDENCE.items() if any(map(pattern.search, texts)))


def reserved_in(syntax: Syntax) -> str:
    return "".join(RESERVED.get(name, "") for name in sorted(syntax))

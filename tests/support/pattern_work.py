"""Finds the regular expressions in a source file, and counts the steps that a backtracking matcher takes for them."""

import ast
import importlib
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from random import Random
from re import _compiler, _parser
from typing import NamedTuple

import regex

ALPHABET = "aAnxzé猫ー\u0301019 \t\n\r" + "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~" + "–。\U000f0000"
MOST_REPEATS = 4
"""A bounded repeat is cut to this, so that a short text shows that its work is bounded."""
TRIES_PER_REPEAT = 20
SCANS = {"search", "sub", "subn", "split", "findall", "finditer"}
REPEATS = (_parser.MAX_REPEAT, _parser.MIN_REPEAT, _parser.POSSESSIVE_REPEAT)
ONE_CHARACTER = (_parser.LITERAL, _parser.NOT_LITERAL, _parser.ANY, _parser.IN)


class Use(NamedTuple):
    pattern: str
    flags: int = 0
    method: str = "search"
    """`match`, `fullmatch`, or `search` for any method that tries each position."""


def uses_in(package: Path) -> dict[Use, str]:
    """Return each pattern of a package with the way in which it is used, and one place where it is."""
    uses = {}
    for path in sorted(package.rglob("*.py")):
        if re.search(r"^import re|^from .* import .*\b[A-Z_]{3,}\b", source := path.read_text(encoding="utf-8"), re.M):
            module = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
            uses |= {use: f"{module}, line {line}" for use, line in _uses_in_module(module, source)}
    used = {use.pattern for use in uses if use.method != "compile"}
    # A pattern that is passed around may be searched for.
    return {
        use._replace(method="search") if use.method in ("compile", *SCANS) else use: place
        for use, place in uses.items()
        if use.method != "compile" or use.pattern not in used
    }


def slow_input(use: Use, seed: int = 0) -> str | None:
    """Return a text for which four times the length takes far more than four times the steps, if one is found.

    Each text is the start of a random match, then a part of that match many times, and then an end that may fail.
    It is tried on one alternative of the pattern, which is quicker, and then on the whole.
    """
    tree, rng = _parser.parse(use.pattern, use.flags), Random(seed)
    matcher = _Matcher(tree.state.flags, use.method)
    for alternative in _alternatives(tree):
        tried = set()
        for _ in range(TRIES_PER_REPEAT * repr(alternative).count("MAXREPEAT")):
            sample = "".join(matcher.sample(alternative, rng)) or " "
            start = rng.choice([0, rng.randrange(len(sample)), rng.randrange(len(sample))])
            before, unit = sample[:start], sample[start : start + rng.choice([1, 1, 1, 2, 3, rng.randint(1, 16)])]
            after = rng.choice(["", "\0", "\n\0", rng.choice(ALPHABET)])
            if (before, unit) not in tried:
                tried.add((before, unit))
                if all(matcher.is_slow(items, before, unit, after) for items in (alternative, tree)):
                    return f"{before!r} + {unit!r} * n + {after!r}"
    return None


def _uses_in_module(module: str, source: str) -> Iterator[tuple[Use, int]]:
    methods = {"compile", "match", "fullmatch", *SCANS}
    if not re.search(rf"\.({'|'.join(methods)})\b", source):
        return
    names = vars(importlib.import_module(module))
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and node.attr in methods:  # PATTERN.sub
            compiled = _value(node.value, names)
            method, pattern, flags = node.attr, getattr(compiled, "pattern", None), getattr(compiled, "flags", 0)
        elif isinstance(node, ast.Call) and getattr(getattr(node.func, "value", None), "id", "") in ("re", "regex"):
            given = [_value(each, names) for each in (*node.args, *(keyword.value for keyword in node.keywords))]
            method, pattern = node.func.attr, given[0]
            flags = sum(each for each in given if isinstance(each, re.RegexFlag))
        else:
            continue
        if method in methods and isinstance(pattern, str | bytes):
            yield Use(_for_re(pattern), flags & (re.I | re.M | re.S | re.X | re.A), method), node.lineno


def _alternatives(items: _parser.SubPattern) -> list[_parser.SubPattern]:
    match items.data:
        case [(_parser.BRANCH, (_, branches))]:
            return [alternative for branch in branches for alternative in _alternatives(branch)]
        case [(_parser.SUBPATTERN, (_, 0, 0, inner))]:
            return _alternatives(inner)
    return [items]


def _value(node: ast.expr, names: dict) -> object:
    """Evaluate an expression with a module's names. What only a running function knows is a word in an f-string."""
    if isinstance(node, ast.JoinedStr):
        parts = (_value(part.value if isinstance(part, ast.FormattedValue) else part, names) for part in node.values)
        return "".join("word" if part is None else str(part) for part in parts)
    calls = [ast.unparse(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)]
    if not all(call == "re.compile" or call.endswith("'.join") for call in calls):
        return None
    try:
        return eval(ast.unparse(node), dict(names))
    except (NameError, AttributeError, LookupError, TypeError):
        return None


def _for_re(pattern: str | bytes) -> str:
    """Write the Unicode properties of the library `regex` as the characters of ALPHABET that have them."""

    def listed(match: re.Match[str]) -> str:
        if r"\p{" not in match[0].lower():
            return match[0]
        return f"[{re.escape(''.join(regex.findall(match[0], ALPHABET, regex.V1))) or 'ก'}]"

    text = pattern.decode("latin-1") if isinstance(pattern, bytes) else pattern
    return re.sub(r"\\[pP]\{\w+\}|\\.|\[\[.*?\]\]|\[(?:\\.|[^\]\\])+\]", listed, text)


class _TooManySteps(Exception):
    pass


class _Matcher:
    """Matches as `re` does. It leaves the tests of single characters and of positions to `re` itself."""

    def __init__(self, flags: int, method: str) -> None:
        self._flags, self._method, self._compiled, self._choices = flags, method, {}, {}

    def is_slow(self, items: _parser.SubPattern, before: str, unit: str, after: str) -> bool:
        short = self._count_steps(items, before + unit * 10 + after, most=20_000)
        return short > 50 and self._count_steps(items, before + unit * 40 + after, 7 * short) > 7 * short

    def _count_steps(self, items: _parser.SubPattern, text: str, most: int) -> int:
        """Count the steps for all matches in a text. Give up after `most`."""
        self._text, self._steps, self._most, self._groups, position = text, 0, most, {}, 0
        with suppress(_TooManySteps):
            while position <= (len(text) if self._method == "search" else 0):
                ends = self._ends(items.data, 0, position, self._flags)
                end = next((end for end in ends if self._method != "fullmatch" or end == len(text)), 0)
                position = max(end, position + 1)
        return self._steps

    def sample(self, items: _parser.SubPattern, rng: Random) -> Iterator[str]:
        """Yield the characters of a random text that would match, but for its assertions."""
        for op, argument in items:
            if op is _parser.LITERAL:
                yield chr(argument)
            elif op in ONE_CHARACTER:
                test = self._test(op, argument, self._flags)
                if id(test) not in self._choices:
                    named = "".join(chr(int(code)) for code in re.findall(r"\d+", str(argument)))
                    self._choices[id(test)] = [*filter(test.match, named * 3 + ALPHABET)] or "a"
                yield rng.choice(self._choices[id(test)])
            elif op is _parser.BRANCH:
                yield from self.sample(rng.choice(argument[1]), rng)
            elif op in REPEATS:
                for _ in range(min(argument[0] + rng.choice([0, 1, 1, 2]), argument[1])):
                    yield from self.sample(argument[2], rng)
            elif op is _parser.SUBPATTERN or (op is _parser.ASSERT and rng.random() < 0.5):
                yield from self.sample(argument[-1], rng)
            elif op is _parser.ATOMIC_GROUP:
                yield from self.sample(argument, rng)

    def _test(self, op: object, argument: object, flags: int) -> re.Pattern[str]:
        key = op, id(argument), flags
        if key not in self._compiled:
            self._compiled[key] = _compiler.compile(_parser.SubPattern(_parser.State(), [(op, argument)]), flags)
        return self._compiled[key]

    def _ends(self, items: list, index: int, position: int, flags: int) -> Iterator[int]:
        """Yield where each match of the items from `index` on ends, in the order in which `re` tries them."""
        while True:
            self._steps += 1
            if self._steps > self._most:
                raise _TooManySteps
            if index == len(items):
                yield position
                return
            op, argument = items[index]
            index += 1
            if op not in ONE_CHARACTER and op is not _parser.AT:
                break
            if not (match := self._test(op, argument, flags).match(self._text, position)):
                return
            position = match.end()
        for end in self._ends_of_one(op, argument, position, flags):
            yield from self._ends(items, index, end, flags)

    def _ends_of_one(self, op: object, argument, position: int, flags: int) -> Iterator[int]:
        if op is _parser.BRANCH:
            for branch in argument[1]:
                yield from self._ends(branch.data, 0, position, flags)
        elif op is _parser.SUBPATTERN:
            group, added, removed, items = argument
            for end in self._ends(items.data, 0, position, (flags | added) & ~removed):
                self._groups[group] = self._text[position:end]
                yield end
        elif op is _parser.GROUPREF:
            if self._text.startswith(text := self._groups.get(argument, "\0\0"), position):
                yield position + len(text)
        elif op in (_parser.ASSERT, _parser.ASSERT_NOT):
            start = position - (argument[1].getwidth()[0] if argument[0] < 0 else 0)
            holds = start >= 0 and next(self._ends(argument[1].data, 0, start, flags), None) is not None
            if holds == (op is _parser.ASSERT):
                yield position
        elif op is _parser.ATOMIC_GROUP:
            yield from islice(self._ends(argument.data, 0, position, flags), 1)
        else:
            assert op in REPEATS, op
            ends = self._ends_of_repeat(*argument, position, flags, is_lazy=op is _parser.MIN_REPEAT)
            yield from islice(ends, 1 if op is _parser.POSSESSIVE_REPEAT else None)

    def _ends_of_repeat(self, least: int, most: int, items, position: int, flags: int, is_lazy: bool) -> Iterator[int]:
        if most != _parser.MAXREPEAT:
            most = min(most, max(least, MOST_REPEATS))
        stack = [(position, self._ends(items.data, 0, position, flags))]
        if is_lazy and not least:
            yield position
        while stack:
            start, ends = stack[-1]
            end = next((end for end in ends if end > start), None) if len(stack) <= most else None
            if end is None:
                stack.pop()
                if not is_lazy and len(stack) >= least:
                    yield start
            else:
                stack.append((end, self._ends(items.data, 0, end, flags)))
                if is_lazy and len(stack) > least:
                    yield end

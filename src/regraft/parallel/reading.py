"""Reads documents as sentences that know their lines, and finds which files of two folders belong together."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, count
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import sentencex

from regraft.base.errors import InputError
from regraft.base.languages import fit
from regraft.base.storage import files_in
from regraft.config.file_formats import FORMATS
from regraft.config.read_options import ReadOptions
from regraft.documents.kinds import KIND_OF_SUFFIX, OTHER_FORMATS, open_document
from regraft.formats.text import read_lines, unpacked
from regraft.realtext.scripts import is_wide
from regraft.realtext.sentences import splitter_code

WITH_MARKUP = ("markdown", "html")
NO_PROSE = {
    *(suffix for suffix, kind in KIND_OF_SUFFIX.items() if kind not in WITH_MARKUP),
    *(suffix for each in FORMATS.values() for suffix in each.suffixes if suffix != ".txt"),
    *OTHER_FORMATS,
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".css", ".doc", ".epub"),
}
WIDEST_WRAP, FULL_LINE = 130, 0.6
"""A file is wrapped at no more than so many characters, and a line that goes on has this share of that width."""
SENTENCE_END = re.compile(r"[.!?。！？][\"'”’»)\s]*$")


class Sentence(NamedTuple):
    text: str
    lines: range
    """Counted from 1."""


class Line(NamedTuple):
    number: int
    text: str


def read_sentences(path: Path, data: ReadOptions, language: str, are_split: bool) -> list[Sentence]:
    """If the sentences `are_split`, each line is one. In Markdown and HTML, a block's all get its first line."""
    suffix = unpacked(path).suffix.lower()
    if suffix in NO_PROSE:
        raise InputError(f"{path}: regraft aligns plain text, Markdown and HTML. Save it as one of these.")
    if suffix in KIND_OF_SUFFIX and not are_split:
        messages = open_document(KIND_OF_SUFFIX[suffix], path, data).messages
        blocks = [[_line(message.line, message.text)] for message in messages]
    else:
        lines = [line for line in map(_line, count(1), read_lines(path, data)) if line.text]
        if are_split:
            return [Sentence(line.text, range(line.number, line.number + 1)) for line in lines]
        blocks = _paragraphs(lines)
    code = splitter_code(language)
    return [sentence for block in blocks for sentence in _split(block, code)]


def joined(texts: Sequence[str]) -> str:
    """Put a space between the texts, but not in Chinese or Japanese."""
    return "".join(_with_spaces(texts)).rstrip(" ")


def paired_files(folders: Sequence[Path], languages: Sequence[str]) -> tuple[list[tuple[Path, Path]], list[Path]]:
    """Pair the files whose paths are alike but for a language's code. Also return those that have no partner."""
    has_both = folders[0].samefile(folders[1])
    source_files = _by_shared_name(folders[0], languages, has_both)
    target_files = _by_shared_name(folders[1], languages[::-1], has_both)
    pairs = [(path, target_files[name]) for name, path in source_files.items() if target_files.get(name, path) != path]
    paired = {path for pair in pairs for path in pair}
    return pairs, sorted({*source_files.values(), *target_files.values()} - paired)


def _line(number: int, text: str) -> Line:
    return Line(number, normalize("NFC", " ".join(text.split())))


def _paragraphs(lines: Sequence[Line]) -> list[list[Line]]:
    """Join the lines of a file that is wrapped, which shows in that most of its full lines end inside a sentence."""
    width = sorted(len(line.text) for line in lines)[len(lines) * 9 // 10] if lines else 0
    is_full = [len(line.text) >= FULL_LINE * width for line in lines]
    ends = Counter(bool(SENTENCE_END.search(line.text[-9:])) for line, full in zip(lines, is_full, strict=True) if full)
    is_wrapped = width <= WIDEST_WRAP and ends[False] > ends[True]
    paragraphs: list[list[Line]] = []
    for index, line in enumerate(lines):
        if is_wrapped and index and is_full[index - 1] and lines[index - 1].number == line.number - 1:
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    return paragraphs


def _split(block: Sequence[Line], code: str) -> Iterator[Sentence]:
    parts = _with_spaces([line.text for line in block])
    text, ends = "".join(parts), list(accumulate(map(len, parts)))
    for found in sentencex.get_sentence_boundaries(code, text):
        if sentence := found["text"].strip():
            start = text.index(sentence, found["start_index"])
            first, last = (block[bisect_right(ends, place)].number for place in (start, start + len(sentence) - 1))
            yield Sentence(sentence, range(first, last + 1))


def _with_spaces(texts: Sequence[str]) -> list[str]:
    return [text + " " * (not is_wide(text[-1:])) for text in texts]


def _by_shared_name(folder: Path, languages: Sequence[str], has_both: bool) -> dict[str, Path]:
    """Return the files of prose that are not hidden, each by its path without a code of the two `languages`.

    In a folder that holds both languages, only the files with the code of the first count.
    """
    codes = "|".join(re.sub(r"\\?[-_]", "[-_]", re.escape(language)) for language in languages)
    code, files = re.compile(rf"(?i)(?:[._-]({codes})(?=[./]|$)|(?<![^/])({codes})[/._-])"), dict[str, Path]()
    for name in files_in(folder):
        is_hidden = any(part.startswith((".", "__MACOSX")) for part in name.split("/"))
        is_own = any(fit(found[1] or found[2], languages[0]) for found in code.finditer(name))
        if is_hidden or unpacked(folder / name).suffix.lower() in NO_PROSE or (has_both and not is_own):
            continue
        shared = code.sub("", name)
        files[shared if shared not in files else name] = folder / name
    return files

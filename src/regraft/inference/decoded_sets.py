"""Defines what the `evaluate` step stores for the `score` step: each set's text files, and how decoding went."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, NotRequired, TypedDict

from regraft.base.choices import Choice
from regraft.base.stems import Splits
from regraft.base.storage import write_text
from regraft.realtext.labels import Limits
from regraft.realtext.measures import Terms

Further = Literal["delivered", "mbr", "labels"]
"""The suffixes of a set's further outputs: those of `regraft translate`, their labels, and the choice among samples."""


class DecodedSet(TypedDict):
    outputs_cut: int
    """This many outputs reached the length limit."""
    cut_lines: list[int]
    flagged: NotRequired[int]
    """This many of the delivered outputs still fail a check. Only a set with such outputs has this key and the next."""
    retried: NotRequired[int]


class EvaluateStats(Splits[DecodedSet]):
    search: str
    """This names the library that decoded."""
    choices: NotRequired[dict[str, Choice]]
    confidence: NotRequired[Limits]


class Texts(NamedTuple):
    """Holds a set's sentences. The files STEM.src, STEM.hyp, STEM.ref, STEM.ref2 and so on hold one on each line."""

    sources: Sequence[str]
    outputs: Sequence[str]
    references: Sequence[Sequence[str]]


def write_texts(folder: Path, stem: str, texts: Texts) -> None:
    files = {"src": texts.sources, "hyp": texts.outputs}
    files |= {_reference_suffix(index): column for index, column in enumerate(texts.references)}
    for suffix, sentences in files.items():
        _write_lines(folder / f"{stem}.{suffix}", sentences)


def read_texts(folder: Path, stem: str) -> Texts:
    references: list[list[str]] = []
    while (path := folder / f"{stem}.{_reference_suffix(len(references))}").exists():
        references.append(_read_lines(path))
    return Texts(_read_lines(folder / f"{stem}.src"), _read_lines(folder / f"{stem}.hyp"), references)


def write_further(folder: Path, stem: str, kind: Further, outputs: Sequence[str]) -> None:
    _write_lines(folder / f"{stem}.{kind}", outputs)


def read_further(folder: Path, stem: str, kind: Further) -> list[str] | None:
    path = folder / f"{stem}.{kind}"
    return _read_lines(path) if path.exists() else None


def write_terms(folder: Path, stem: str, terms: Sequence[Terms]) -> None:
    """Store the glossary's terms that each of a set's sources has."""
    _write_lines(folder / f"{stem}.terms", [json.dumps(in_source, ensure_ascii=False) for in_source in terms])


def read_terms(folder: Path, stem: str) -> list[Terms]:
    path = folder / f"{stem}.terms"
    return [json.loads(line) for line in _read_lines(path)] if path.exists() else []


def write_matches(folder: Path, stem: str, similarities: Sequence[float]) -> None:
    """Store how like each source its nearest match in the memory is, or 0 where it has none."""
    _write_lines(folder / f"{stem}.matches", [f"{similarity:.3f}" for similarity in similarities])


def read_matches(folder: Path, stem: str) -> list[float]:
    path = folder / f"{stem}.matches"
    return [*map(float, _read_lines(path))] if path.exists() else []


def one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _reference_suffix(index: int) -> str:
    return f"ref{index + 1}" if index else "ref"


def _write_lines(path: Path, texts: Sequence[str]) -> None:
    write_text(path, "".join(f"{one_line(text)}\n" for text in texts))


def _read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()


def without_tag(source: str, tags: Sequence[str]) -> str:
    return next((source.removeprefix(tag) for tag in tags if source.startswith(tag)), source)

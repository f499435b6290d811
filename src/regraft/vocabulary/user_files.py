"""Reads a user's own vocabulary: a SentencePiece model, or a list with a token on each line."""

from pathlib import Path

from google.protobuf.message import DecodeError

from regraft.base.errors import InputError
from regraft.formats.text import read_lines
from regraft.vocabulary.segmenter import BYTES, SPACE, Segmenter
from regraft.vocabulary.spm import from_spm

MARKERS = {"<blank>", "<pad>", "<s>", "</s>", "<unk>"}
"""Other toolkits list these special tokens. They are skipped, because a model keeps the ones that it has."""


def is_spm(path: Path) -> bool:
    return path.suffix.lower() in (".model", ".spm")


def subword_model(data: bytes) -> Segmenter | None:
    """Parse a unigram or BPE model of SentencePiece's, and return None for anything else."""
    try:
        segmenter = from_spm(data)
    except (DecodeError, ValueError):
        return None
    return None if segmenter.words else segmenter


def read_segmenter(path: Path) -> Segmenter:
    """Read a SentencePiece model, or make a segmenter that splits text into the fewest listed tokens, or into bytes."""
    if is_spm(path):
        if not (segmenter := subword_model(path.read_bytes())):
            raise InputError(f"{path} is not a unigram or BPE SentencePiece model. Give one, or a .txt list.")
        return segmenter
    tokens = [token for token in read_tokens(path) if token not in MARKERS]
    if not any(SPACE in token for token in tokens):
        # The list holds whole words. Punctuation and single letters may also follow a word without a space.
        attachable = [word for word in tokens if not word[0].isalnum() or len(word) == 1]
        tokens = [SPACE + word for word in tokens] + attachable
    return Segmenter(dict.fromkeys(BYTES, 0.0) | dict.fromkeys([SPACE, *tokens], -1.0), byte_fallback=True)


def read_tokens(path: Path) -> list[str]:
    """Read the tokens in the file's order. In a list, a count or a score may follow each token."""
    if is_spm(path):
        return list(read_segmenter(path).scores)
    tokens: dict[str, None] = {}
    for number, line in enumerate(read_lines(path), 1):
        token, *rest = line.replace("\t", " ").split(" ", 1)
        try:
            if rest:
                float(rest[0])
        except ValueError:
            raise InputError(f"{path}, line {number}: {line[:60]!r} is not one token. Put one on each line.") from None
        tokens[token] = None
    tokens.pop("", None)
    if not tokens.keys() - MARKERS:
        raise InputError(f"{path} holds no tokens. Put one on each line.")
    return list(tokens)

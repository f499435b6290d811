"""The two ways in which a child's tokenizer is stored, and what follows from each for its tables."""

import re
from collections.abc import Iterable

from regraft.base.records import Record

OPUS_TAG = re.compile(r">>[^\s<>]+<<")
"""Such a tag starts the source of an OPUS-MT model that has several target languages."""
MADLAD_TAG = re.compile(r"<2[a-z]{2}[\w-]*>")
"""MADLAD, which is a T5, has such a piece for each target language."""


class TokenizerLayout:
    """One `tokenizer.json` splits the text of both sides, which share one table."""

    tokenizer_class = "TokenizersBackend"
    """The class in transformers that loads the child's tokenizer."""
    has_segmenter_per_side = False

    def size_settings(self, source_rows: int, target_rows: int, separate: bool) -> Record:
        """Return the entries of `config.json` that describe tables of these sizes."""
        return {"vocab_size": source_rows}

    def pieces_needing_rows(self, pieces: Iterable[str]) -> list[str]:
        """Return those of a segmenter's pieces that the table must hold for the tokenizer to work."""
        return list(pieces)

    def target_tag(self, source: str) -> str | None:
        """Return the target language's tag that the tokenizer cuts off the start of `source`, if there is one."""
        return None


class MarianLayout(TokenizerLayout):
    """Each side has a SentencePiece model, and the ids stand apart in a joint table or in one for each side."""

    tokenizer_class = "MarianTokenizer"
    has_segmenter_per_side = True

    def size_settings(self, source_rows: int, target_rows: int, separate: bool) -> Record:
        return {
            "vocab_size": source_rows,
            "decoder_vocab_size": target_rows,
            "share_encoder_decoder_embeddings": not separate,
        }

    def pieces_needing_rows(self, pieces: Iterable[str]) -> list[str]:
        # Marian's SentencePiece models know pieces that have no row. The tokenizer reads those as unknown.
        return []

    def target_tag(self, source: str) -> str | None:
        match = OPUS_TAG.match(source)
        return match[0] if match else None

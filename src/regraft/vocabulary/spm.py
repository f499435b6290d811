"""Converts between SentencePiece's model files and `Segmenter`."""

from typing import Any

from sentencepiece import sentencepiece_model_pb2

from regraft.vocabulary.segmenter import BYTES, Segmenter, merges_for

_schema: Any = sentencepiece_model_pb2
Piece, Trainer = _schema.ModelProto.SentencePiece, _schema.TrainerSpec


def from_spm(model: bytes) -> Segmenter:
    """Parse a SentencePiece model, or raise ValueError if a `Segmenter` cannot represent its kind."""
    proto = _schema.ModelProto.FromString(model)
    trainer, rules = proto.trainer_spec, proto.normalizer_spec
    if (
        not proto.pieces
        or trainer.model_type not in (Trainer.UNIGRAM, Trainer.BPE, Trainer.WORD)
        or trainer.treat_whitespace_as_suffix
    ):
        raise ValueError("not a unigram, BPE or word model with ▁ in front of words")
    scores = {
        piece.piece: piece.score
        for piece in proto.pieces
        if piece.type in (Piece.NORMAL, Piece.USER_DEFINED, Piece.BYTE)
    }
    by_rank = sorted((piece for piece in scores if not piece.startswith("<0x")), key=lambda piece: -scores[piece])
    return Segmenter(
        scores,
        merges=merges_for(by_rank, scores) if trainer.model_type == Trainer.BPE else None,
        whole=tuple(piece.piece for piece in proto.pieces if piece.type == Piece.USER_DEFINED),
        words=trainer.model_type == Trainer.WORD,
        byte_fallback=trainer.byte_fallback,
        charsmap=rules.precompiled_charsmap,
        squeezes_spaces=rules.remove_extra_whitespaces,
        adds_space=rules.add_dummy_prefix,
    )


def to_spm(segmenter: Segmenter) -> bytes:
    """Serialize a segmenter as a SentencePiece model."""
    proto = _schema.ModelProto()
    subwords = Trainer.UNIGRAM if segmenter.merges is None else Trainer.BPE
    proto.trainer_spec.model_type = Trainer.WORD if segmenter.words else subwords
    proto.trainer_spec.byte_fallback = segmenter.byte_fallback
    proto.normalizer_spec.precompiled_charsmap = segmenter.charsmap
    proto.normalizer_spec.remove_extra_whitespaces = segmenter.squeezes_spaces
    proto.normalizer_spec.add_dummy_prefix = segmenter.adds_space
    types = dict.fromkeys(BYTES, Piece.BYTE if segmenter.byte_fallback else Piece.UNUSED)
    types |= dict.fromkeys(segmenter.whole, Piece.USER_DEFINED)
    proto.pieces.add(piece="<unk>", type=Piece.UNKNOWN)
    for piece, score in segmenter.scores.items():
        proto.pieces.add(piece=piece, score=score, type=types.get(piece, Piece.NORMAL))
    return bytes(proto.SerializeToString())

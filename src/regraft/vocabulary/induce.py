"""Makes segmenters that fit a corpus."""

import io
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, islice

import sentencepiece
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from regraft.vocabulary.segmenter import BYTES, SPACE, Scores, Segmenter

MAX_LINE_CHARACTERS = 1000
"""SentencePiece skips lines over 4,192 bytes, so it gets them in parts of this many characters."""
FIRST_STAND_IN = 0x10000
"""Code points from here on stand in for pieces while merges are learnt. None is white space or a surrogate."""


def learn(parent: Segmenter, texts: Sequence[str], size: int, whole: Sequence[str]) -> Segmenter:
    """Learn at most `size` pieces from the corpus alone, in the parent's notation so that rows can be shared."""
    if parent.byte_level:
        letters = parent.lossless().restricted(set(pre_tokenizers.ByteLevel.alphabet())).keeping_whole(whole)
        return _learn_more_merges(letters, texts, size - len(letters.scores))
    pieces = learn_pieces(texts, size - len(BYTES), whole)
    return Segmenter(dict.fromkeys(BYTES, 0.0) | pieces, byte_fallback=True).keeping_whole(whole)


def learn_more(parent: Segmenter, texts: Sequence[str], size: int, whole: Sequence[str]) -> Segmenter:
    """Keep all the parent's pieces, and learn at most `size` more."""
    child = parent.lossless().keeping_whole(whole)
    room = size - len(BYTES)
    if parent.merges is None:
        return child.extended(learn_pieces(texts, room, whole))
    if not parent.byte_level:
        # A letter's own piece comes first, or its bytes would be merged. SentencePiece takes no NUL.
        usable = [letter for letter in _letters_by_frequency(texts) if letter not in {" ", "\0"}]
        lacking = [letter for letter in usable if letter not in child.scores]
        letters = dict.fromkeys(lacking[: room * 3 // 4], 0.0)
        child = child.extended(letters, add_merges=False)
        room -= len(letters)
    return _learn_more_merges(child, texts, room)


def add_pieces(parent: Segmenter, pieces: Scores) -> Segmenter:
    """Keep all the parent's pieces, and add the given ones. BPE also gets the prefixes that it merges them from."""
    child = parent.lossless()
    if child.merges is None:
        return child.extended(pieces)
    child = child.extended(dict.fromkeys("".join(pieces), 0.0), add_merges=False)
    splits = ([part.value for part in child.tokenizer.model.tokenize(piece)] for piece in pieces)
    return child.extended({prefix: 0.0 for parts in splits for prefix in accumulate(parts)})


def trim(parent: Segmenter, texts: Iterable[str]) -> Segmenter:
    """Keep only the pieces needed to split `texts` as the parent does, and to spell other words in their alphabet."""
    used: set[int] = set()
    remaining = iter(texts)
    while chunk := list(islice(remaining, 10_000)):
        used.update(*(encoding.ids for encoding in parent.tokenizer.encode_batch_fast(chunk)))
    needed = {parent.pieces[index] for index in used if index}
    needed |= {letter for piece in needed - set(BYTES) for letter in piece}
    if parent.byte_level:
        needed.update(pre_tokenizers.ByteLevel.alphabet())
    elif parent.byte_fallback:
        needed.update(BYTES)

    parts_by_piece: dict[str, list[str]] = defaultdict(list)
    for merge in parent.merges or ():
        parts_by_piece["".join(merge)].extend(merge)
    to_visit = list(needed)
    while to_visit:  # BPE reaches a piece only through the pieces that it is merged from
        parts = set(parts_by_piece[to_visit.pop()]) - needed
        needed |= parts
        to_visit += parts
    return parent.restricted(needed)


def learn_pieces(texts: Sequence[str], size: int, whole: Sequence[str] = ()) -> Scores:
    """Learn a unigram vocabulary of at most `size` pieces, without bytes or special tokens."""
    # SentencePiece aborts unless every character fits. The rarest give way, and are spelt in bytes.
    max_letters = (size - len(whole)) * 3 // 4
    rare_to_space = {ord(letter): " " for letter in _letters_by_frequency(texts)[max_letters:]}
    parts = (
        text[start : start + MAX_LINE_CHARACTERS].translate(rare_to_space)
        for text in texts
        for start in range(0, len(text), MAX_LINE_CHARACTERS)
    )
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=parts,
        model_writer=model,
        vocab_size=size + 1,  # its own <unk>
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        user_defined_symbols=list(whole),
        bos_id=-1,
        eos_id=-1,
        num_threads=8,  # fixed, because the sums' rounding depends on it
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return {SPACE: 0.0} | {pieces.id_to_piece(index): pieces.get_score(index) for index in range(1, len(pieces))}


def _letters_by_frequency(texts: Iterable[str]) -> list[str]:
    """List the characters of the texts, the commonest first."""
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(text)
    return [letter for letter, _ in counts.most_common()]


def _learn_more_merges(parent: Segmenter, texts: Sequence[str], count: int) -> Segmenter:
    """Learn up to `count` BPE merges that follow the parent's last one.

    The trainer can only start from letters, so each of the parent's pieces is given to it as one stand-in letter.
    """
    unmergeable = {parent.pieces[0], *BYTES, *parent.whole}
    # Llama's tokenizer hands its model whole sentences, and no merge may join two words.
    stand_ins = [
        " " if piece in unmergeable else " " * piece.startswith(SPACE) + chr(FIRST_STAND_IN + index)
        for index, piece in enumerate(parent.pieces)
    ]

    def to_stand_ins(text: str) -> str:
        encoding = parent.tokenizer.encode(text)
        words = groupby(zip(encoding.word_ids, encoding.ids, strict=True), key=lambda token: token[0])
        return " ".join("".join(stand_ins[index] for _, index in word) for _, word in words)

    def to_piece(spelling: str) -> str:
        return "".join(parent.pieces[ord(letter) - FIRST_STAND_IN] for letter in spelling)

    corpus = [to_stand_ins(text) for text in texts]
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    size = len(set(_letters_by_frequency(corpus)) - {" "}) + count
    bpe.train_from_iterator(corpus, trainers.BpeTrainer(vocab_size=size, min_frequency=2, show_progress=False))
    merges = [(to_piece(left), to_piece(right)) for left, right in json.loads(bpe.to_str())["model"]["merges"]]
    # Markup can merge into the very name of a byte or of a special token.
    merges = [merge for merge in merges if not any(map(_looks_special, (*merge, "".join(merge))))]
    scores: Scores = {}
    for rank, merge in enumerate(merges, 1):
        for part in (*merge, "".join(merge)):
            scores.setdefault(part, -100.0 * rank)
    return replace(parent.extended(scores, add_merges=False), merges=[*(parent.merges or ()), *merges])


def _looks_special(piece: str) -> bool:
    return piece.startswith("<") and piece.endswith(">")

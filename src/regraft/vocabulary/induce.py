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

WINDOW = 1000
"""SentencePiece skips lines over 4,192 bytes, so it gets them in parts of this many characters."""
FIRST_LETTER = 0x10000
"""From here on Unicode has neither white space nor surrogates."""


def learnt(old: Segmenter, texts: Sequence[str], size: int, whole: Sequence[str]) -> Segmenter:
    """At most `size` pieces from the corpus alone, in the notation of `old` so that rows can be shared."""
    if old.byte_level:
        letters = old.restricted(set(pre_tokenizers.ByteLevel.alphabet())).keeping_whole(whole)
        return _more_merges(letters, texts, size - len(letters.scores))
    pieces = learn_pieces(texts, size - len(BYTES), whole)
    return Segmenter(dict.fromkeys(BYTES, 0.0) | pieces, byte_fallback=True).keeping_whole(whole)


def merged(old: Segmenter, texts: Sequence[str], size: int, whole: Sequence[str]) -> Segmenter:
    """All of `old`, and at most `size` pieces more."""
    new, room = old.lossless().keeping_whole(whole), size - len(BYTES)
    if old.merges is None:
        return new.extended(learn_pieces(texts, room, whole))
    if not old.byte_level:
        # A letter's own piece comes first, or its bytes would be merged. SentencePiece takes no NUL.
        lacking = [letter for letter in _letters(texts) if letter not in {" ", "\0"} and letter not in new.scores]
        letters = dict.fromkeys(lacking[: room * 3 // 4], 0.0)
        new, room = new.extended(letters, reachable=False), room - len(letters)
    return _more_merges(new, texts, room)


def merged_with(old: Segmenter, pieces: Scores) -> Segmenter:
    """All of `old`, and the given pieces. BPE also gets the steps by which it can merge them."""
    new = old.lossless()
    if new.merges is None:
        return new.extended(pieces)
    new = new.extended(dict.fromkeys("".join(pieces), 0.0), reachable=False)
    splits = ([part.value for part in new.tokenizer.model.tokenize(piece)] for piece in pieces)
    return new.extended({step: 0.0 for parts in splits for step in accumulate(parts)})


def trimmed(old: Segmenter, texts: Iterable[str]) -> Segmenter:
    """Only what is needed to split `texts` as `old` does, and to spell other words in their alphabet."""
    used: set[int] = set()
    remaining = iter(texts)
    while chunk := list(islice(remaining, 10_000)):
        used.update(*(encoding.ids for encoding in old.tokenizer.encode_batch_fast(chunk)))
    needed = {old.pieces[index] for index in used if index}
    needed |= {letter for piece in needed - set(BYTES) for letter in piece}
    needed |= set(pre_tokenizers.ByteLevel.alphabet() if old.byte_level else BYTES if old.byte_fallback else ())

    halves: dict[str, list[str]] = defaultdict(list)
    for merge in old.merges or ():
        halves["".join(merge)].extend(merge)
    unseen = list(needed)
    while unseen:  # BPE reaches a piece only through the pieces that it is merged from
        parts = set(halves[unseen.pop()]) - needed
        needed |= parts
        unseen += parts
    return old.restricted(needed)


def learn_pieces(texts: Sequence[str], size: int, whole: Sequence[str] = ()) -> Scores:
    """A unigram vocabulary of at most `size` pieces, without bytes or special tokens."""
    # SentencePiece aborts unless every character fits. The rarest give way, and are spelt in bytes.
    rare = {ord(letter): " " for letter in _letters(texts)[(size - len(whole)) * 3 // 4 :]}
    parts = (text[at : at + WINDOW].translate(rare) for text in texts for at in range(0, len(text), WINDOW))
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


def _letters(texts: Iterable[str]) -> list[str]:
    """The commonest first."""
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(text)
    return [letter for letter, _ in counts.most_common()]


def _more_merges(old: Segmenter, texts: Sequence[str], count: int) -> Segmenter:
    """Go on with BPE where `old` stops. The trainer starts from letters, so each old piece is given to it as one."""
    unmergeable = {old.pieces[0], *BYTES, *old.whole}
    letters = [" " if piece in unmergeable else chr(FIRST_LETTER + index) for index, piece in enumerate(old.pieces)]

    def spelt(text: str) -> str:
        encoding = old.tokenizer.encode(text)
        words = groupby(zip(encoding.word_ids, encoding.ids, strict=True), key=lambda token: token[0])
        return " ".join("".join(letters[index] for _, index in word) for _, word in words)

    def piece(spelling: str) -> str:
        return "".join(old.pieces[ord(letter) - FIRST_LETTER] for letter in spelling)

    corpus = [spelt(text) for text in texts]
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    size = len(set(_letters(corpus)) - {" "}) + count
    learner.train_from_iterator(corpus, trainers.BpeTrainer(vocab_size=size, min_frequency=2, show_progress=False))
    merges = [(piece(left), piece(right)) for left, right in json.loads(learner.to_str())["model"]["merges"]]
    # Markup can merge into the very name of a byte or of a special token.
    merges = [merge for merge in merges if not any(map(_looks_special, (*merge, "".join(merge))))]
    ranks: Scores = {}
    for rank, merge in enumerate(merges, 1):
        for part in (*merge, "".join(merge)):
            ranks.setdefault(part, -100.0 * rank)
    return replace(old.extended(ranks, reachable=False), merges=[*(old.merges or ()), *merges])


def _looks_special(piece: str) -> bool:
    return piece.startswith("<") and piece.endswith(">")

"""The `vocab` step: the child's tokenizer, and how well it and the parent's fit the corpus."""

import io
import json
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sentencepiece

from regraft import tokenizer
from regraft.pairs import sample_pairs
from regraft.schema import VocabConfig
from regraft.storage import Record
from regraft.tokenizer import BYTES, SPACE, Scores

LEARNING_BYTES = 100_000_000
MEASURING_BYTES = 2_000_000
WINDOW = 1000
"""SentencePiece skips lines over 4,192 bytes, so it gets them in parts of this many characters."""

log = logging.getLogger(__name__)


def build_vocab(cfg: VocabConfig, prefix: str, corpus: Path, parent: Path, out: Path) -> Record:
    old = tokenizer.load_tokenizer(parent / "model")
    if cfg.mode == "keep":
        new = tokenizer.kept(old)
    else:
        start = json.loads((parent / "model" / "config.json").read_bytes())["decoder_start_token_id"]
        specials = list(dict.fromkeys([old.pad_token, old.eos_token, old.unk_token, old.convert_ids_to_tokens(start)]))
        pairs = sample_pairs(corpus / "train.jsonl", LEARNING_BYTES)
        texts = [text for source, target in pairs for text in (prefix + source, target)]
        learnt = learn_pieces(texts, cfg.size - len(specials) - len(BYTES))
        new = tokenizer.merged(old, learnt) if cfg.mode == "merge" else tokenizer.replaced(old, specials, learnt)
    new.save_pretrained(out / "tokenizer")

    stats: Record = {"pieces": len(new), "parent_pieces": len(old)}
    sides = zip(*sample_pairs(corpus / "train.jsonl", MEASURING_BYTES), strict=True)
    for side, sentences in zip(("source", "target"), sides, strict=True):
        before, after = measure_fit(old, sentences), measure_fit(new, sentences)
        stats[side] = {"parent": before, "child": after}
        if after["unknown_share"]:
            log.warning(
                "The parent cannot spell %.3g%% of the %s text, such as %s. vocab.mode=merge or replace can.",
                100 * after["unknown_share"],
                side,
                " ".join(after["unknown_characters"]),
            )
    before, after = stats["target"]["parent"], stats["target"]["child"]
    log.info(
        "%s pieces; a target word takes %.2f of them, and %.2f of the parent's",
        f"{len(new):,}",
        after["pieces_per_word"],
        before["pieces_per_word"],
    )
    return stats


def learn_pieces(texts: Sequence[str], size: int) -> Scores:
    """A unigram vocabulary of at most `size` pieces, without bytes or special tokens."""
    characters: Counter[str] = Counter()
    for text in texts:
        characters.update(text)
    # SentencePiece aborts unless every character fits. The rarest give way, and are spelt in bytes.
    rare = {ord(character): " " for character, _ in characters.most_common()[size * 3 // 4 :]}
    parts = (text[at : at + WINDOW].translate(rare) for text in texts for at in range(0, len(text), WINDOW))
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=parts,
        model_writer=model,
        vocab_size=size + 1,  # its own <unk>
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        bos_id=-1,
        eos_id=-1,
        num_threads=8,  # fixed, because the sums' rounding depends on it
        minloglevel=2,
    )
    learnt = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return {SPACE: 0.0} | {learnt.id_to_piece(index): learnt.get_score(index) for index in range(1, len(learnt))}


def measure_fit(vocabulary: Any, sentences: Sequence[str]) -> Record:
    """Shares are of the characters that are not white space."""
    encoded = vocabulary(list(sentences), add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    unknown: Counter[str] = Counter()
    unknown_id = vocabulary.unk_token_id
    for text, ids, spans in zip(sentences, encoded["input_ids"], encoded["offset_mapping"], strict=True):
        for piece, (start, end) in zip(ids, spans, strict=True):
            if piece == unknown_id:
                unknown.update("".join(text[start:end].split()))
    words = [word for text in sentences for word in text.split()]
    return {
        "pieces_per_word": sum(map(len, encoded["input_ids"])) / len(words),
        "unknown_share": unknown.total() / sum(map(len, words)),
        "unknown_characters": [character for character, _ in unknown.most_common(8)],
    }

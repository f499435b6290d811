"""Batches, the order of updates, and the stored token ids."""

import random
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
from transformers import AutoTokenizer

from regraft.batches.batching import Updates, bucket_widths, make_batches
from regraft.batches.mixing import epoch_rows
from regraft.batches.token_store import ID, WEIGHT, PackedPairs, TokenizedPairs, write_tokens
from regraft.config.schema import LONGEST_SENTENCE
from regraft.corpus.store import read_pairs
from regraft.steps import tokenize
from regraft.vocabulary.hf_tokenizer import encode
from regraft.vocabulary.word_cache import Encoder
from runs import read_record
from tiny import KINDS
from toy import LEXICON, toy_pairs, write_lines


def random_lengths(seed):
    return np.random.default_rng(seed).lognormal(3, 0.8, 2000).astype(np.int64) + 1


def take(batches, count):
    return [batch.tolist() for batch in islice(batches, count)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("tokens", "sentences"), [(1, None), (100, None), (1024, None), (1024, 7)])
def test_batches_hold_each_row_once_and_fit_the_budget(seed, tokens, sentences):
    lengths = random_lengths(seed)
    batches = make_batches(np.arange(len(lengths)), bucket_widths(lengths), tokens, sentences)
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    padded = [len(rows) * lengths[rows].max() for rows in batches]
    assert all(size <= tokens or len(rows) == 1 for size, rows in zip(padded, batches, strict=True))
    assert max(map(len, batches)) <= (sentences or tokens)
    assert lengths.sum() / sum(padded) > 0.9


@pytest.mark.parametrize("mixed", [False, True])
def test_each_epoch_is_whole_and_new_and_can_be_entered_anywhere(mixed):
    widths = bucket_widths(random_lengths(0))
    rows_of_epoch = partial(epoch_rows, [1900, 100], [700, 250], 1) if mixed else None
    updates = Updates(widths, 512, 1, rows_of_epoch)
    size, total = updates.in_epoch(0), updates.in_epochs(3)
    order = take(updates.after(0), total)
    first, second = order[:size], order[size : updates.in_epochs(2)]
    for epoch, batches in enumerate((first, second)):
        assert sorted(np.concatenate(batches)) == sorted(rows_of_epoch(epoch) if mixed else range(len(widths)))
    assert len({frozenset(rows) for rows in first} & {frozenset(rows) for rows in second}) < size / 4
    assert take(Updates(widths, 512, 2, rows_of_epoch).after(0), size) != first
    for done in (1, size - 1, size, size + 1):
        assert take(updates.after(done), total - done) == order[done:]


def store(folder, lengths, weighted):
    """Write pairs of the given lengths, whose ids and weights follow from those lengths alone."""
    chunks = []
    for source, target in lengths:
        ids = [np.arange(length, 2 * length, dtype=ID).tobytes() for length in (source, target)]
        weights = np.full(target, 0.5 if source % 2 else 1, WEIGHT).tobytes() if weighted else b""
        chunks.append(PackedPairs(*ids, np.array([[source, target]], ID), np.array([source], ID).tobytes(), weights))
    folder.mkdir()
    write_tokens(folder, "train", chunks)
    return TokenizedPairs(folder, "train")


def test_joined_sets_read_like_one_that_has_all_pairs(tmp_path):
    odd, even, last = [(3, 9), (23, 2), (5, 5)], [(22, 4), (2, 30)], [(7, 1)]
    whole = store(tmp_path / "whole", odd + even + last, weighted=True)
    store(tmp_path / "odd", odd, weighted=True)
    store(tmp_path / "even", even, weighted=False)
    store(tmp_path / "last", last, weighted=True)
    joined = TokenizedPairs(tmp_path / "odd", "train", [tmp_path / "even", tmp_path / "last"])
    assert joined.widths.tolist() == whole.widths.tolist() == [9, 23, 5, 23, 30, 7]
    assert list(map(joined.place, whole.rows)) == list(map(whole.place, whole.rows))
    for rows in map(np.array, ([4, 0, 5, 3, 0, 2], [1], [3, 4])):
        np.testing.assert_array_equal(joined.loss_weights(rows), whole.loss_weights(rows), strict=True)
        for ours, theirs in ((joined.source, whole.source), (joined.target, whole.target)):
            np.testing.assert_array_equal(ours.padded(rows, -1), theirs.padded(rows, -1), strict=True)
            np.testing.assert_array_equal(ours.lengths(rows), theirs.lengths(rows), strict=True)


@pytest.mark.parametrize("mode", ["replace", "keep"])
@pytest.mark.parametrize("kind", KINDS)
def test_word_by_word_gives_the_ids_of_the_saved_tokenizer(shared_steps, kind, mode):
    extra_tokens = ["vocab.extra_tokens=[X]"] if kind == "flan" else []
    folder = shared_steps("vocab", f"vocab.mode={mode}", *extra_tokens, kind=kind)["vocab"]
    tokenizer, rng = AutoTokenizer.from_pretrained(folder / "tokenizer"), random.Random(0)
    parts = [
        *LEXICON,
        *LEXICON.values(),
        *" " * 30,
        *"\t\n\xa0\u200b\u0301\x01▁¨.'猫😀1",
        "</s>",
        "<0x41>",
        ">>el<<",
        "[X]",
    ]
    texts = ["".join(rng.choices(parts, k=rng.randint(0, 8))) for _ in range(1000)]
    for side in ("source", "target"):
        encoder, stock = Encoder(tokenizer, side), encode(tokenizer, texts, side)
        for _ in ("new words", "known words"):
            cached = [
                np.frombuffer(ids, np.int32).tolist() for ids in encoder.encode_batch(pa.array(texts)).to_pylist()
            ]
            assert [text for text, ours, theirs in zip(texts, cached, stock, strict=True) if ours != theirs] == []


def test_several_processes_store_the_same_ids(run_steps, shared_steps, tmp_path, monkeypatch):
    alone = shared_steps("tokenize")["tokenize"]
    monkeypatch.setattr(tokenize, "CHUNK_BYTES", 3000)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    shared = run_steps("tokenize", results=tmp_path / "shared")["tokenize"]
    for name in read_record(alone / "stats.json")["outputs"]:
        assert (alone / name).read_bytes() == (shared / name).read_bytes()


@pytest.mark.parametrize("mode", ["replace", "merge", "keep"])
def test_stock_autotokenizer_gives_the_ids_that_training_used(run_steps, tmp_path, mode):
    odd = [
        (f"{source}  </s> ｘ² <0x41>", f"{target} <pad> 猫{index}")
        for index, (source, target) in enumerate(toy_pairs(60))
    ]
    overrides = f"vocab.mode={mode}", "parent.prefix=to Greek: ", "train.max_steps=0"
    folders = run_steps("train", *overrides, train=write_lines(tmp_path / "odd", odd))
    tokenizer = AutoTokenizer.from_pretrained(folders["train"] / "model")
    for split in ("train", "dev", "test"):
        stored = TokenizedPairs(folders["tokenize"], split)
        sources, targets = zip(*read_pairs(folders["corpus"] / f"{split}.jsonl"), strict=True)
        stock = tokenizer([f"to Greek: {text}" for text in sources], text_target=list(targets), padding=True)
        assert stored.source.padded(stored.rows, tokenizer.pad_token_id).tolist() == stock.input_ids
        assert stored.target.padded(stored.rows, tokenizer.pad_token_id).tolist() == stock.labels
        counts = read_record(folders["tokenize"] / "stats.json")[split]
        for side, ids in {"source": stored.source, "target": stored.target}.items():
            assert counts[f"{side}_tokens"] == ids.lengths(stored.rows).sum()


def test_long_pairs_leave_train_but_never_test(run_steps, tmp_path):
    train = write_lines(tmp_path / "train", [*toy_pairs(60), ("dog " * 20, "γάτα"), ("cat", "γάτα " * 20)])
    test = write_lines(tmp_path / "test", [("cat " * 30, "γάτα"), ("dog " * 5000, "γάτα")])
    dev = write_lines(tmp_path / "dev", [("milk " * 30, "γάλα")])
    settings = "tokenize.max_length=15", "clean.max_ratio=null"
    folder = run_steps("tokenize", *settings, train=train, dev=dev, test=test)["tokenize"]
    stats, stored = read_record(folder / "stats.json"), TokenizedPairs(folder, "test")
    assert (stats["train"]["pairs"], stats["train"]["dropped"], stats["test"]["cut"]) == (60, 2, 1)
    assert stored.source.lengths(stored.rows).tolist() == [31, LONGEST_SENTENCE]
    assert stored.source[1][-1] == 1

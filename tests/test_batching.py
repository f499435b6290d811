from itertools import islice

import numpy as np
import pytest
from transformers import AutoTokenizer

from regraft.batching import bucket_widths, cut, updates, updates_per_epoch
from regraft.pairs import read_pairs
from regraft.schema import LONGEST_SENTENCE
from regraft.storage import read_record
from regraft.tokens import TokenizedPairs
from toy import toy_pairs, write_lines


def random_lengths(seed):
    return np.random.default_rng(seed).lognormal(3, 0.8, 2000).astype(np.int64) + 1


def take(batches, count):
    return [batch.tolist() for batch in islice(batches, count)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("tokens", "sentences"), [(1, None), (100, None), (1024, None), (1024, 7)])
def test_batches_hold_each_row_once_and_fit_the_budget(seed, tokens, sentences):
    lengths = random_lengths(seed)
    batches = cut(np.arange(len(lengths)), bucket_widths(lengths), tokens, sentences)
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    padded = [len(rows) * lengths[rows].max() for rows in batches]
    assert all(size <= tokens or len(rows) == 1 for size, rows in zip(padded, batches, strict=True))
    assert max(map(len, batches)) <= (sentences or tokens)
    assert lengths.sum() / sum(padded) > 0.9


def test_each_epoch_is_whole_and_new_and_can_be_entered_anywhere():
    widths = bucket_widths(random_lengths(0))
    size = updates_per_epoch(widths, 512)
    order = take(updates(widths, 512, seed=1), 3 * size)
    first, second = order[:size], order[size : 2 * size]
    for epoch in (first, second):
        assert sorted(np.concatenate(epoch)) == list(range(len(widths)))
    assert len({frozenset(rows) for rows in first} & {frozenset(rows) for rows in second}) < size / 4
    assert take(updates(widths, 512, seed=2), size) != first
    for done in (1, size - 1, size, size + 1):
        assert take(updates(widths, 512, 1, done), 3 * size - done) == order[done:]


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


def test_long_pairs_leave_train_but_never_test(run_steps, tmp_path):
    train = write_lines(tmp_path / "train", [*toy_pairs(60), ("dog " * 20, "γάτα"), ("cat", "γάτα " * 20)])
    test = write_lines(tmp_path / "test", [("cat " * 30, "γάτα"), ("dog " * 5000, "γάτα")])
    folder = run_steps("tokenize", "tokenize.max_length=15", train=train, dev=test, test=test)["tokenize"]
    stats, stored = read_record(folder / "stats.json"), TokenizedPairs(folder, "test")
    assert (stats["train"]["pairs"], stats["train"]["dropped"], stats["test"]["cut"]) == (60, 2, 1)
    assert stored.source.lengths(stored.rows).tolist() == [31, LONGEST_SENTENCE]
    assert stored.source.ids[-1] == 1

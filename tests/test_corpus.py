import random
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from regraft.corpus.misalignment import find_shifts
from regraft.corpus.store import read_jsonl, read_pairs, sample_pairs
from runs import read_record
from toy import toy_pairs, write_lines


@pytest.fixture
def build(run_steps, tmp_path_factory):
    """Run the corpus step on sets that are given as lists of pairs. Any but train, dev and test is a named corpus."""

    def build(*overrides, **sets):
        folder = tmp_path_factory.mktemp("corpus")
        paths = {name: write_lines(folder / name, pairs) for name, pairs in sets.items()}
        split_paths = {split: paths.pop(split) for split in ("train", "dev", "test") if split in paths}
        named = [f"data.corpora.{name}={path}" for name, path in paths.items()]
        step = run_steps("corpus", *named, *overrides, **{"train": None} | split_paths)["corpus"]
        splits = {split: list(read_pairs(step / f"{split}.jsonl")) for split in ("train", "dev", "test")}
        dropped = list(read_jsonl(step / "dropped.jsonl"))
        return SimpleNamespace(**splits, folder=step, stats=read_record(step / "stats.json"), dropped=dropped)

    return build


HELD_OUT = {"dev": [("one", "ένα")], "test": [("two", "δύο")]}


def test_a_split_shares_no_source_and_accounts_for_every_pair(build):
    pairs = toy_pairs(100)
    pairs += [(source.upper().replace(" ", "  "), f"{target}!") for source, target in pairs] + [("", "alone")]
    corpus = build("data.dev_size=10", "data.test_size=0.2", train=pairs)
    sources = [
        {" ".join(pair.source.lower().split()) for pair in kept} for kept in (corpus.train, corpus.dev, corpus.test)
    ]
    assert [len(kept) for kept in (corpus.train, corpus.dev, corpus.test)] == [140, 10, 20]
    assert sum(map(len, sources)) == len(set().union(*sources)) == 100
    assert corpus.stats["train"]["dropped"] == {"empty side": 1, "source in dev or test": 30}
    assert (corpus.stats["train"]["read"], corpus.stats["train"]["kept"]) == (201, 170)


def test_the_test_set_depends_on_the_split_seed_but_not_on_order_or_dev(build):
    pairs = toy_pairs(200)
    first, reordered = build(train=pairs).test, build("data.dev_size=50", train=pairs[::-1]).test
    assert set(first) == set(reordered) != set(build("data.split_seed=1", train=pairs).test)


def test_a_training_sample_is_seeded_and_counted(build):
    first, again = (
        build("data.train_size=30", f"clean.max_length={limit}", train=toy_pairs(100)) for limit in (98, 99)
    )
    assert first.train == again.train
    assert (len(first.train), first.stats["train"]["dropped"]) == (30, {"beyond data.train_size": 60})


def test_given_sets_are_unchanged_and_kept_out_of_the_others(build):
    pairs = toy_pairs(40)
    test = [*pairs[:15], ("", "no source"), pairs[0], ("same", "same"), ("a", "long " * 2000 + "end")]
    corpus = build("data.dev_size=4", train=pairs, test=test)
    assert corpus.test == test
    assert sorted(corpus.train + corpus.dev) == sorted(pairs[15:])
    assert build("data.keep_overlap=true", train=pairs, dev=test, test=test).train == pairs


@pytest.mark.parametrize(
    ("pair", "reason", "on", "off"),
    [
        (("dog", ""), "empty side", [], "clean.empty=false"),
        (toy_pairs(1)[0], "duplicate", [], "clean.duplicates=false"),
        (("Good  Dog", "good dog"), "untranslated copy", [], "clean.copies=false"),
        (("dog " * 30 + "dog", "γάτα"), "length ratio", [], "clean.max_ratio=null"),
        (("a", "γάτα"), "too short", ["clean.min_length=2"], "clean.min_length=null"),
        (("a" * 41, "γ" * 41), "too long", ["clean.max_length=40"], "clean.max_length=null"),
        (("T W O", "δυο"), "source in dev or test", [], "data.keep_overlap=true"),
    ],
)
def test_each_rule_drops_its_pair_with_its_origin_and_has_a_switch(build, pair, reason, on, off):
    pairs = [*toy_pairs(20), ("2024", "2024"), pair]
    corpus = build(*on, train=pairs, **HELD_OUT)
    assert (corpus.train, corpus.stats["train"]["dropped"]) == (pairs[:-1], {reason: 1})
    origin = {"reason": reason, "set": "train", "file": "train.en and train.el", "line": 22}
    assert corpus.dropped == [origin | {"source": pair[0], "target": pair[1]}]
    assert build(off, train=pairs, **HELD_OUT).train == pairs


@pytest.mark.parametrize(("letter", "per_word"), [("猫", 1), ("ก", 6)], ids=["Chinese", "Thai"])
def test_the_ratio_is_fair_to_scripts_without_spaces(build, letter, per_word):
    pairs = [("word " * count + "end", letter * per_word * (count + 1)) for count in range(40)]
    corpus = build(train=[*pairs, ("word " * 40, letter)], **HELD_OUT)
    assert corpus.train == pairs


@pytest.mark.parametrize(
    ("overrides", "sets", "message"),
    [
        ([], {"train": toy_pairs(2)}, "2 distinct sources to split: too few"),
        (["data.dev_size=100"], {"train": toy_pairs(60)}, "too few to take 3 for test and 100 for dev"),
        ([], {"train": toy_pairs(9), "more": [("", "")]}, r"more: no pairs in more\.en and more\.el"),
        ([], dict.fromkeys(["train", "dev", "test"], toy_pairs(5)), "data.keep_overlap=true"),
        ([], {"train": toy_pairs(9) * 3}, r"18 of 27 pairs are unfit \(dropped: 18 duplicate\).*clean\.max_dropped"),
    ],
)
def test_a_run_that_loses_most_of_its_data_stops_and_says_why(build, capsys, overrides, sets, message):
    with pytest.raises(SystemExit):
        build(*overrides, **sets)
    error = capsys.readouterr().err
    assert re.search(message, error)
    dropped = Path(re.search(r"The dropped pairs are in (.*)\.", error)[1])
    assert len(list(read_jsonl(dropped))) == sum(map(int, re.findall(r"dropped: (\d+)", error)))


def test_several_corpora_are_tagged_split_once_and_counted_apart(build):
    first, second = toy_pairs(120)[:60], toy_pairs(120)[60:]
    overrides = "data.corpora.b.tag=<b>", "data.corpora.b.weight=50", "data.corpora.b.train_only=true"
    corpus = build(*overrides, "data.corpora.c.weight=0", a=first, b=first + second, c=second)
    assert set(corpus.dev + corpus.test) < set(first)
    held_out = {pair.source for pair in corpus.dev + corpus.test}
    kept = [pair for pair in first + second if pair[0] not in held_out]
    assert corpus.train == kept[:54] + [(f"<b> {source}", target) for source, target in kept]
    counts = {
        name: (stats["read"], stats["pairs"], stats["dropped"]) for name, stats in corpus.stats["corpora"].items()
    }
    assert counts == {
        "a": (60, 54, {}),
        "b": (120, 114, {"source in dev or test": 6}),
        "c": (60, 0, {"weight 0": 60}),
    }


def test_a_test_sentence_is_kept_out_of_the_opposite_direction_too(build, tmp_path):
    pairs = toy_pairs(20)
    reversed_direction = "data.corpora.back.source_lang=el", "data.corpora.back.target_lang=en"
    corpus = build(*reversed_direction, train=pairs, back=pairs, dev=pairs[:1], test=pairs[1:2])
    assert corpus.train == pairs[2:] + [pair[::-1] for pair in pairs[2:]]


def test_a_sample_is_bounded_and_holds_a_small_corpus_whole(build):
    pairs = toy_pairs(3000)
    corpus = build(large=pairs[20:], small=pairs[:20], **HELD_OUT)
    sample = sample_pairs(corpus.folder, 20_000)
    assert sample == sample_pairs(corpus.folder, 20_000)
    assert set(pairs[:20]) < set(sample)
    assert 150 < len(sample) < 300


def lengths(count, seed=0):
    rng = np.random.default_rng(seed)
    source = rng.lognormal(4, 0.4, count)
    return source.astype(int), (source * rng.lognormal(0, 0.25, count)).astype(int)


@pytest.mark.parametrize(("row", "offset"), [(0, 1), (700, 1), (1234, -3), (1500, 40), (1900, 2)])
def test_a_shift_is_found_at_its_place(row, offset):
    source, target = lengths(2000)
    target[row:] = np.roll(target, offset)[row:]
    [shift] = find_shifts(source, target)
    assert shift.offset == offset
    assert abs(shift.row - row) <= 10 + abs(offset)


def test_aligned_corpora_show_no_shift_and_shuffled_ones_do():
    source, target = lengths(200_000)
    order = np.argsort(source)
    assert not list(find_shifts(source, target))
    assert not list(find_shifts(source[order], target[order]))
    assert list(find_shifts(source[:1000], target[-1000:])) == [(0, None)]


def test_the_warning_of_a_shift_names_the_line(build):
    rng = random.Random(0)
    sizes = [rng.randint(2, 30) for _ in range(400)]
    sources, targets = ([f"{word * size}{row}" for row, size in enumerate(sizes)] for word in ("dog ", "γάτα "))
    del targets[250]
    [warning] = build("clean.max_ratio=null", train=list(zip(sources, targets, strict=False))).stats["warnings"]
    assert re.match(r"train\.en and train\.el looks shifted from about line 25[0-2]: .* from 1 earlier", warning)

import json
import logging
import random
import re
from pathlib import Path
from types import SimpleNamespace
from unicodedata import normalize

import numpy as np
import pytest

from regraft.base.equal_text import fold
from regraft.base.errors import InputError
from regraft.config.datasets import sets_of
from regraft.config.directions import reversed_sets
from regraft.config.saving import as_yaml, plain, read_saved
from regraft.corpus import wrong_language
from regraft.corpus.fingerprints import TRAINED_ON, seen_lines
from regraft.corpus.misalignment import find_shifts
from regraft.corpus.store import read_jsonl, read_pairs, read_parts, sample_pairs, sample_set
from regraft.formats.locate import locate_set
from regraft.steps.corpus import build_corpus
from toy import toy_pairs, write_lines


@pytest.fixture
def build(configure, tmp_path_factory, caplog):
    """Call the corpus step on sets that are lists of pairs. Any but train, dev and test is a named corpus."""

    def build(*overrides, **sets):
        folder, out = tmp_path_factory.mktemp("corpus"), tmp_path_factory.mktemp("out")
        paths = {name: write_lines(folder / name, pairs) for name, pairs in sets.items()}
        split_paths = {split: paths.pop(split) for split in ("train", "dev", "test") if split in paths}
        named = [f"data.corpora.{name}={path}" for name, path in paths.items()]
        cfg = configure(*named, *overrides, **{"train": None} | split_paths)
        located = [locate_set(data, None) for data in sets_of(cfg.data)]
        files = {f"{data.key} {role}": path for data, by_role in located for role, path in by_role.items()}
        sets = [data for data, _ in located]
        caplog.clear()
        with caplog.at_level(logging.INFO, "regraft"):
            arguments = cfg.data, cfg.clean, sets, reversed_sets(cfg, sets), ["en", "el"], files, None, folder, out
            stats = build_corpus(*arguments)
        splits = {split: list(read_pairs(out / f"{split}.jsonl")) for split in ("train", "dev", "test")}
        warnings = [record.message for record in caplog.records if record.levelno == logging.WARNING]
        dropped = list(read_jsonl(out / "dropped.jsonl"))
        return SimpleNamespace(**splits, folder=out, stats=stats, dropped=dropped, warnings=warnings)

    return build


@pytest.fixture
def refusal(build):
    """Return the message with which the corpus step stops."""

    def refusal(*overrides, **sets):
        with pytest.raises(InputError) as refused:
            build(*overrides, **sets)
        return str(refused.value)

    return refusal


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
    first, again = (build("data.train_size=30", train=toy_pairs(100)) for _ in range(2))
    assert first.train == again.train
    assert (len(first.train), first.stats["train"]["dropped"]) == (30, {"beyond data.train_size": 60})


def test_a_larger_sample_holds_the_smaller_whatever_the_order_of_the_lines(build):
    pairs = toy_pairs(500)
    samples = [
        set(build(f"data.train_size={size}", train=lines, **HELD_OUT).train)
        for size, lines in ((3, pairs), (40, pairs[::-1]), (0.6, pairs))
    ]
    assert [len(sample) for sample in samples] == [3, 40, 300]
    assert samples[0] < samples[1] < samples[2]
    assert samples[1] != set(build("data.train_size=40", "data.split_seed=1", train=pairs, **HELD_OUT).train)


def test_a_corpus_can_be_sampled_by_itself(build):
    pairs = toy_pairs(100)
    first, other_seed = (
        build("data.corpora.b.train_size=5", f"data.split_seed={seed}", a=pairs[:30], b=pairs[30:], **HELD_OUT)
        for seed in (0, 1)
    )
    assert [first.stats["corpora"][name]["pairs"] for name in "ab"] == [30, 5]
    assert first.train[:30] == other_seed.train[:30] == pairs[:30]
    assert first.train != other_seed.train


def test_given_sets_are_unchanged_and_kept_out_of_the_others(build):
    pairs = toy_pairs(40)
    test = [*pairs[:15], ("", "no source"), pairs[0], ("same", "same"), ("a", "long " * 2000 + "end")]
    corpus = build("data.dev_size=4", train=pairs, test=test)
    assert corpus.test == test
    assert sorted(corpus.train + corpus.dev) == sorted(pairs[15:])
    overlapping = build("data.keep_overlap=true", train=pairs, dev=test, test=test)
    assert (overlapping.train, overlapping.dev) == (pairs, test)


def test_dev_loses_the_sentences_of_any_test_set_and_test_stays_whole(build, tmp_path):
    pairs = toy_pairs(40)
    news, back = write_lines(tmp_path / "news", pairs[9:11]), write_lines(tmp_path / "back", pairs[4:8])
    more = f"data.tests.news={news}", f"data.devs.b={back}", "data.devs.b.source_lang=el", "data.devs.b.target_lang=en"
    corpus = build(*more, train=pairs, dev=[(pairs[0][0].upper(), "άλλο"), *pairs[4:10]], test=pairs[:5])
    assert (corpus.test, corpus.dev, corpus.train) == (pairs[:5], pairs[5:9], pairs[11:])
    assert [corpus.stats[stem]["dropped"] for stem in ("dev", "dev.b")] == [{"also in test": 3}, {"also in test": 1}]


def test_an_empty_test_source_takes_no_pair_from_dev(build):
    dev = [("", "ένα"), ("one", "")]
    assert build(train=toy_pairs(9), dev=dev, test=[("", "δύο")]).dev == dev


def test_dev_is_not_split_off_the_test_sentences_that_train_keeps(build):
    pairs = toy_pairs(30)
    corpus = build("data.keep_overlap=true", "data.dev_size=4", train=pairs, test=pairs[5:])
    assert len(corpus.dev) == 4
    assert set(corpus.dev) < set(pairs[:5])


def test_a_pair_is_no_duplicate_of_one_for_another_language(build, tmp_path):
    (tmp_path / "more.tsv").write_text("en\tbg\ndog\tγάτα\n", encoding="utf-8")
    more = f"data.corpora.b={tmp_path / 'more.tsv'}", "data.corpora.b.target_lang=bg", "data.language_tags=false"
    assert build(*more, train=[("dog", "γάτα")], **HELD_OUT).train == [("dog", "γάτα")] * 2


def test_what_a_training_pair_keeps_in_each_direction(build, tmp_path):
    record = {"en": "dog", "el": ["σκύλος", "σκυλί"], "weight": 2, "words": [3, 4]}
    (tmp_path / "a.jsonl").write_text(f"{json.dumps(record)}\n" * 2)
    keys = f"path={tmp_path / 'a.jsonl'}", "sentence_weights_column=weight", "word_weights_column=words"
    corpus = build(*(f"data.train.{key}" for key in keys), "data.both_directions=true", **HELD_OUT)
    assert list(read_jsonl(corpus.folder / "train.jsonl")) == [
        {"source": "<2el> dog", "target": "σκύλος", "line": 1, "weight": 2, "word_weights": [3], "fitted": True},
        {"source": "<2en> σκύλος", "target": "dog", "line": 1, "weight": 2},
    ]
    assert corpus.stats["train"]["word_weights_fitted"] == 1, "the duplicate does not count"


def test_dev_is_split_off_when_it_is_the_test_set_again(build):
    pairs = toy_pairs(110)
    corpus = build("data.both_directions=true", train=pairs, dev=pairs[:10], test=pairs[:10])
    assert [pair.target for pair in corpus.test] == [target for _, target in pairs[:10]]
    assert corpus.stats["dev"] == {"pairs": 5, "split_off": True, "dropped": {"also in test": 10}}
    assert len(corpus.dev) == 5
    assert set(corpus.dev).isdisjoint(corpus.test + corpus.train)


def test_fillers_are_neither_trained_on_nor_references(build):
    pairs = toy_pairs(30)
    fillers = [(f"{source} and more", "<range>") for source, _ in pairs]
    corpus = build("data.dev_size=5", train=pairs[5:] + fillers[:9], test=pairs[:5] + fillers[-1:])
    assert sorted(corpus.train + corpus.dev + corpus.test) == sorted(pairs)
    assert [corpus.stats[stem]["dropped"]["filler for a missing side"] for stem in ("train", "test")] == [9, 1]


def test_a_test_sentence_is_found_in_preprocessed_training_pairs(build):
    pairs = [(f"{source}'s.", target) for source, target in toy_pairs(20)]
    tokenized = [(source.replace("'s.", " &apos;s ."), target) for source, target in pairs]
    corpus = build(train=tokenized, dev=pairs[:1], test=pairs[1:2])
    assert corpus.train == pairs[2:]
    assert corpus.stats["corpora"]["train"]["rewritten"] == {"HTML entities": 20, "spaces around punctuation": 20}


def test_a_tag_that_no_corpus_teaches_is_refused(build, refusal):
    sets = {"train": toy_pairs(9), **HELD_OUT}
    assert "Set data.test.tag to null" in refusal("data.test.tag=<law>", **sets)
    assert "Set data.dev.tag to <law>" in refusal("data.train.tag=<law>", **sets)
    for key in ("skip_checks=[tag]", "parent_task=true"):
        assert build("data.test.tag=<law>", f"data.test.{key}", **sets).test == [("<law> two", "δύο")]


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
        ([], {"train": toy_pairs(5), "dev": toy_pairs(5)[:2], "test": toy_pairs(5)[2:]}, "data.keep_overlap=true"),
        ([], {"train": toy_pairs(9) * 3}, r"18 of 27 pairs are unfit \(dropped: 18 duplicate\).*clean\.max_dropped"),
    ],
)
def test_a_run_that_loses_most_of_its_data_stops_and_says_why(refusal, overrides, sets, message):
    error = refusal(*overrides, **sets)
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


def test_a_test_set_of_the_opposite_direction_is_kept_out_of_the_training_too(build):
    pairs = toy_pairs(20)
    corpus = build("data.test.source_lang=el", "data.test.target_lang=en", train=pairs, dev=pairs[:1], test=pairs[1:6])
    assert corpus.train == pairs[6:]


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
    assert abs(shift.start - row) <= 10 + abs(offset)
    assert shift.stop == 2000


def test_aligned_corpora_show_no_shift_and_shuffled_ones_do():
    source, target = lengths(200_000)
    order = np.argsort(source)
    assert not list(find_shifts(source, target))
    assert not list(find_shifts(source[order], target[order]))
    assert list(find_shifts(source[:1000], target[-1000:])) == [(0, 1000, None)]


def test_the_lengths_of_a_dictionarys_words_need_not_correlate():
    assert not list(find_shifts(*np.random.default_rng(0).integers(3, 15, (2, 1000))))


def numbered_sides(count):
    """Return sources and targets whose lengths correlate, and which end in their row's number."""
    rng = random.Random(0)
    sizes = [rng.randint(2, 30) for _ in range(count)]
    return ([f"{word * size}{row}" for row, size in enumerate(sizes)] for word in ("dog ", "γάτα "))


def test_shifted_training_pairs_are_dropped_and_the_log_names_the_line(build, caplog):
    sources, targets = numbered_sides(400)
    del targets[250]
    sets = {"train": list(zip(sources, targets, strict=False)), **HELD_OUT}
    corpus = build("clean.max_ratio=null", **sets)
    assert 249 <= len(corpus.train) <= 251
    assert corpus.stats["train"]["dropped"] == {"out of step": 399 - len(corpus.train)}
    log = caplog.text
    assert re.search(r"train\.en and train\.el looks shifted from about line 25[0-2] to 399: .* from 1 earlier", log)
    assert build("clean.max_ratio=null", "data.skip_checks=[shift]", **sets).train == sets["train"]


def test_a_corpus_that_is_shifted_throughout_is_refused(refusal):
    sources, targets = numbered_sides(400)
    message = refusal(train=list(zip(sources, targets[1:], strict=False)), **HELD_OUT)
    assert "399 out of step). Check that the sides belong together" in message


@pytest.mark.parametrize("blank", [slice(0, 150), slice(100, 250), slice(None, None, 3)])
def test_blank_targets_are_no_shift(build, blank):
    sources, targets = numbered_sides(400)
    targets[blank] = [""] * len(targets[blank])
    corpus = build(train=list(zip(sources, targets, strict=True)), **HELD_OUT)
    assert (corpus.stats["train"]["dropped"], corpus.warnings) == ({"empty side": targets.count("")}, [])


@pytest.mark.parametrize("name", ["dev", "test"])
def test_a_shifted_dev_or_test_set_is_refused_with_the_key_that_drops_every_stretch(build, refusal, name):
    sources, targets = numbered_sides(1200)
    targets[200:350], targets[800:950] = targets[201:351], targets[798:948]
    sets = {"train": toy_pairs(9), **HELD_OUT, name: list(zip(sources, targets, strict=True))}
    drop, skip = re.findall(r"'(data.*?)'", refusal(f"data.{name}.drop_lines=1", **sets))

    corpus = build(drop, **sets)
    dropped_rows = {record["line"] - 1 for record in corpus.dropped}
    assert len(dropped_rows ^ {0, *range(200, 350), *range(800, 950)}) <= 10
    assert 0 in dropped_rows
    assert corpus.stats[name]["dropped"] == {"in drop_lines": len(dropped_rows)}
    assert build(skip, **sets).stats[name]["pairs"] == 1200


def test_no_lines_are_offered_for_dropping_where_they_would_take_good_pairs_along(refusal, tmp_path):
    sources, targets = numbered_sides(400)
    targets[200:350] = targets[201:351]
    units = (
        f'<tu><tuv xml:lang="en"><seg>{source}</seg></tuv><tuv xml:lang="el"><seg>{target}</seg></tuv></tu>'
        for source, target in zip(sources, targets, strict=True)
    )
    (tmp_path / "a.tmx").write_text(f"<tmx><body>{''.join(units)}</body></tmx>", encoding="utf-8")
    assert "Many pairs share a line" in refusal(f"data.test={tmp_path / 'a.tmx'}", train=toy_pairs(9))


def test_lines_are_dropped_in_any_order_and_a_miss_is_refused(build, refusal):
    pairs = toy_pairs(20)
    corpus = build("data.train.drop_lines=[18-99,2-9,4-5,12]", train=pairs, **HELD_OUT)
    assert corpus.train == [pairs[line - 1] for line in (1, 10, 11, 13, 14, 15, 16, 17)]
    assert "starts on line 7." in refusal("data.dev.drop_lines=7", train=pairs, **HELD_OUT)
    assert "starts on lines 21-30." in refusal("data.train.drop_lines=[3,21-30]", train=pairs, **HELD_OUT)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.train.drop_lines=9-3", "'9-3' names no lines"),
        ("data.train.drop_lines=3..9", r"like \[12,700-760]"),
        ("data.train.clean.copies=3", "must be true or false"),
        ("data.train.clean.copies=null", "must be true or false"),
        ("data.train.clean=false", "must be a section with keys"),
        ("data.train.copies=false", "Did you mean data.train.clean.copies"),
        ("data.train.clean.max_dropped=1", "not a config key"),
        ("data.test.clean.copies=false", "not a config key"),
    ],
)
def test_a_wrong_key_of_one_set_is_refused(configure, override, message):
    with pytest.raises(InputError, match=message):
        configure(override)


def test_one_corpus_has_its_own_cleaning(build):
    pairs = toy_pairs(20)
    unfit = [("API", "API"), pairs[0], ("dog " * 30 + "dog", "γάτα"), ("a" * 200, "γ" * 200)]
    own = [f"data.corpora.terms.clean.{key}" for key in ("copies=false", "duplicates=false", "max_ratio=null")]
    sets = {"train": pairs + unfit, "terms": pairs[1:] + unfit}
    corpus = build(*own, "data.train.clean.max_length=150", **sets, **HELD_OUT)
    assert corpus.train == pairs + sets["terms"]
    assert corpus.stats["train"]["dropped"] == {
        "untranslated copy": 1,
        "too long": 1,
        "length ratio": 1,
        "duplicate": 1,
    }


def test_a_saved_config_keeps_a_rule_that_one_corpus_turns_off(configure, tmp_path):
    config = configure("data.train.clean.max_ratio=null", "data.train.drop_lines=[12,700-760]")
    (tmp_path / "config.yaml").write_text(as_yaml(plain(config)), encoding="utf-8")
    saved = read_saved(tmp_path / "config.yaml").data.train
    assert (saved.clean, saved.drop_lines) == ({"max_ratio": None}, ["12", "700-760"])


def test_the_remedy_for_one_corpus_names_its_own_key(build):
    [warning] = build(train=toy_pairs(20), terms=[("API", "API")], **HELD_OUT).warnings
    assert "set data.corpora.terms.clean.copies=false" in warning


def decomposed(pairs):
    return [(normalize("NFD", source), normalize("NFD", target)) for source, target in pairs]


YORUBA = [("Ẹ kú àárọ̀", "καλημέρα"), ("Ọmọ náà ń sùn", "το παιδί κοιμάται"), ("Mo fẹ́ omi", "θέλω νερό")]


def test_equal_text_is_one_notion_for_overlap_duplicates_and_copies(build):
    held_out, repeated, kept = YORUBA
    respelt = [(source.upper().replace(" ", "\xa0 "), target.title()) for source, target in decomposed(YORUBA[:2])]
    pairs = [*toy_pairs(9), repeated, kept, (kept[0], "διψάω")]
    corpus = build(train=[*pairs, *respelt, ("café", "cafe\u0301")], dev=HELD_OUT["dev"], test=[held_out])
    assert corpus.train == pairs
    assert [record["reason"] for record in corpus.dropped] == [
        "source in dev or test",
        "duplicate",
        "untranslated copy",
    ]
    assert fold("ọmọ") != fold("omo")


def test_a_split_is_the_same_in_any_normal_form(build):
    pairs = [(f"{source} é", target) for source, target in toy_pairs(100)]
    assert decomposed(build(train=pairs).test) == build("data.as_written=true", train=decomposed(pairs)).test


def test_differing_normal_forms_become_one_and_are_counted(build, tmp_path):
    pairs = toy_pairs(30)
    (tmp_path / "second").write_text("γα\u0301τα\n" * 5, encoding="utf-8")
    second = f"data.test.reference_files={tmp_path / 'second'}"
    sets = {"train": pairs[:20], "dev": pairs[20:23] + decomposed(pairs[23:25]), "test": decomposed(pairs[25:])}
    corpus = build(second, **sets)
    assert (corpus.train + corpus.dev + corpus.test, corpus.warnings) == (pairs, [])
    assert next(read_jsonl(corpus.folder / "test.jsonl"))["references"] == ["γάτα"]
    assert [corpus.stats[stem]["rewritten"].get("normal form NFC") for stem in sets] == [None, 2, 5]
    assert build("data.normalize=NFD", **sets).dev == decomposed(pairs[20:25])
    assert build("data.as_written=true", **sets).dev == sets["dev"]


RELEASED_FINGERPRINTS = {
    "NFC": [1204001233557277836, 9094970508871303817, 9437881718173964378, 13364223902795613583],
    "NFD": [7515426709838032910, 8935202257106636977, 13949645444591563401, 17229167376900654391],
}
"""What the first release stored for a parent that was trained on the first two pairs of `YORUBA`, in each form."""


@pytest.mark.parametrize("parent_form", ["NFC", "NFD"])
@pytest.mark.parametrize("test", [YORUBA, decomposed(YORUBA)], ids=["NFC", "NFD"])
def test_leaks_are_found_by_fingerprints_of_today_and_of_the_first_release(build, tmp_path, parent_form, test):
    np.save(tmp_path / TRAINED_ON, np.array(RELEASED_FINGERPRINTS[parent_form], np.uint64))
    today = build(train=YORUBA[:2] if parent_form == "NFC" else decomposed(YORUBA[:2]), **HELD_OUT)
    assert np.load(today.folder / TRAINED_ON).tolist() == RELEASED_FINGERPRINTS["NFC"]
    assert [seen_lines(tmp_path, side) for side in zip(*test, strict=True)] == [[1, 2], [1, 2]]


def test_a_set_is_sampled_evenly_and_without_its_tag(build, monkeypatch):
    pairs = toy_pairs(300)
    folder = build("data.corpora.b.tag=<b>", a=pairs[:5], b=pairs[5:-5], c=pairs[-5:], **HELD_OUT).folder
    monkeypatch.setattr("regraft.corpus.store.SAMPLED_PAIRS", 29)
    first, second, _ = (list(zip(*sample_set(folder, part), strict=True)) for part in read_parts(folder, "train"))
    assert first == pairs[:5]
    assert [pairs.index(pair) for pair in second] == pytest.approx(range(5, 295, 10), abs=6)


def made_up_language(letters, seed):
    """Return a function that gives sentences on a topic. Topics share their syllables, and hardly a word."""
    syllables = ["".join(random.Random(f"{seed} {number}").choices(letters, k=3)) for number in range(40)]

    def sentences(topic, count=150):
        rng = random.Random(f"{seed} {topic}")
        return [" ".join("".join(rng.choices(syllables, k=3)) for _ in range(5)) for _ in range(count)]

    return sentences


FIRST, SECOND, THIRD = (made_up_language("abcdefghiklmnoprstu", seed) for seed in range(3))
GREEK = made_up_language("αβγδεζηθικλμνοπρστυ", 3)
SWAPPED, OTHER = (
    "The sides of {0}.en and {0}.el seem to be swapped",
    "The targets of {0}.en and {0}.el do not look like",
)
BACKWARDS = "data.corpora.b.source_lang=el", "data.corpora.b.target_lang=en"


@pytest.mark.parametrize(
    ("name", "languages", "count", "overrides", "problem"),
    [
        ("b", (FIRST, SECOND), 100, [], None),
        ("b", (SECOND, FIRST), 100, [], SWAPPED),
        ("dev", (SECOND, FIRST), 3, [], SWAPPED),
        ("b", (FIRST, THIRD), 100, [], OTHER),
        ("test", (FIRST, GREEK), 20, [], OTHER),
        # Its files are named by their languages, so here the pairs are read from right to left.
        ("b", (FIRST, SECOND), 100, BACKWARDS, None),
        ("b", (SECOND, FIRST), 100, BACKWARDS, SWAPPED.replace("en and {0}.el", "el and {0}.en")),
    ],
)
def test_a_set_in_the_wrong_languages_is_refused(build, refusal, name, languages, count, overrides, problem):
    train = list(zip(FIRST("news"), SECOND("news"), strict=True))
    other = list(zip(*(language("law", count) for language in languages), strict=True))
    sets = {"train": train, **HELD_OUT, name: other}
    if problem:
        message = refusal(*overrides, **sets)
        assert problem.format(name) in message
        overrides = [*overrides, *re.findall(r"'(data.*)'", message)]
    assert not build(*overrides, **sets).warnings


def test_a_set_that_is_only_a_little_unlike_the_others_is_read_with_a_warning(build, monkeypatch):
    monkeypatch.setattr(wrong_language, "likeness", lambda *_: wrong_language.SAME_LANGUAGE - wrong_language.DOUBT / 2)
    train, test = (list(zip(FIRST(topic), SECOND(topic), strict=True)) for topic in ("news", "law"))
    corpus = build(train=train, test=test)
    assert corpus.test == test
    assert OTHER.format("test") in corpus.warnings[-1]

"""The changes to training pairs."""

import json
import re
from random import Random

import numpy as np
import pytest

from regraft.base.step_folder import STATS
from regraft.batches.token_store import TokenizedPairs
from regraft.corpus.store import read_pairs
from regraft.realtext.augment import Augmenter
from regraft.realtext.augment_lexicon import Lexicon
from regraft.reports.about import about_child
from regraft.vocabulary.hf_tokenizer import load_tokenizer
from toy import LEXICON, toy_pairs, write_lines

EVERY_KIND = [f"augment.{kind}=0.3" for kind in ("placeholders", "terms", "characters", "capitals", "joined")]
MARKED = re.compile(r"\[ (.+?) = (.+?) \]")


@pytest.fixture(scope="module")
def augmenter():
    """The targets run backwards, so that a word's place does not give its translation away."""
    return Augmenter.learn([(source, backwards(target)) for source, target in toy_pairs(300)])


def backwards(text):
    return " ".join(reversed(text.split()))


def changed(augmenter, kind, count=60):
    rng = Random(0)
    pairs = [(source, backwards(target)) for source, target in toy_pairs(count, seed=5)]
    results = [augmenter.change(pair, None, [kind], rng) for pair in pairs]
    assert sum(made == [kind] for _, made in results) > count / 2
    return [pair for pair, made in results if made]


def decoded(folders, split="train"):
    tokenizer, pairs = load_tokenizer(folders["vocab"] / "tokenizer"), TokenizedPairs(folders["tokenize"], split)
    sides = ([side[row] for row in pairs.rows] for side in (pairs.source, pairs.target))
    return list(zip(*(tokenizer.batch_decode(ids, skip_special_tokens=True) for ids in sides), strict=True))


def test_stand_ins_take_the_place_of_words_that_translate_each_other(augmenter):
    for source, target in changed(augmenter, "placeholders"):
        stand_ins = re.findall(r"X\d+", source)
        assert stand_ins == [f"X{number + 1}" for number in range(len(stand_ins))]
        assert sorted(LEXICON.get(word, word) for word in source.split()) == sorted(target.split())


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        (("<b>Save</b>, %(n)s in {dir}", "{dir}: %(n)s <b>να</b>"), ("X1 Save X2, X3 in X4", "X4: X3 X1 να X2")),
        (("Hi <b>%s</b> and %s", "Γεια <b>%s</b> και %s"), ("Hi X1 and X2", "Γεια X1 και X2")),
        (("horse {one}", "άλογο {ένα}"), ("horse {one}", "άλογο {ένα}")),
    ],
)
def test_a_pair_s_own_placeholders_become_stand_ins_where_both_sides_have_them(augmenter, pair, expected):
    assert augmenter.change(pair, None, ["placeholders"], Random(0))[0] == expected


def test_a_pair_in_capitals_follows_the_rules_of_each_sides_language():
    pair = "iptal et", "διαγραφή"
    augmenter = Augmenter.learn([pair], ("tr", "el"))
    assert augmenter.change(pair, None, ["capitals"], Random(0))[0] == ("İPTAL ET", "ΔΙΑΓΡΑΦΗ")


def test_a_marked_term_stands_in_the_target_even_where_it_is_not_the_usual_translation(augmenter):
    is_usual = set()
    for source, target in changed(augmenter, "terms"):
        words = MARKED.sub(r"\2", source).split()
        assert sorted(LEXICON.get(word, word) for word in words) == sorted(target.split())
        is_usual |= {LEXICON[word] == term for word, term in MARKED.findall(source) if word in LEXICON}
    assert is_usual == {True, False}


def test_a_term_is_marked_in_its_dictionary_form():
    pairs = [("a house", "una casa"), ("two houses", "dos casas"), ("a cat", "una gata"), ("two cats", "dos gatas")]
    lexicon = Lexicon.learn(pairs * 3)
    [phrase, *_] = lexicon.phrases("Houses, two", "Casas, dos")
    assert lexicon.dictionary_form("Casas, dos"[phrase.target]) == "casa"


def test_both_sides_get_the_same_rare_characters_but_none_that_the_corpus_has():
    pairs = toy_pairs(100)
    augmenter = Augmenter.learn([*pairs, *[("“dog”", "«σκύλος»")] * 5])
    for source, target in changed(augmenter, "characters"):
        added = [word for word in source.split() if word not in LEXICON]
        assert added and "“" not in source
        assert all(char in target for char in "".join(added) if not char.isascii())


def test_capitals_spare_placeholders_and_only_whole_sentences_are_joined(augmenter):
    def change(pair, kind):
        return augmenter.change(pair, ("Go.", "走。"), [kind], Random(0))

    assert change(("Hi %(name)s", "Γεια %(name)s"), "capitals") == (("HI %(name)s", "ΓΕΙΑ %(name)s"), ["capitals"])
    assert change(("Hi.", "你好。"), "joined") == (("Hi. Go.", "你好。走。"), ["joined"])
    assert change(("Hi", "你好"), "joined") == (("Hi", "你好"), [])


@pytest.mark.parametrize(("kind", "mode"), [("t5", "replace"), ("marian", "merge"), ("bart", "trim"), ("bart", "keep")])
def test_only_training_pairs_change_and_each_change_is_counted(run_shared, parents, kind, mode):
    settings = "tokenize", f"vocab.mode={mode}", "data.tag=<el>", *EVERY_KIND
    folders = run_shared(*settings, parent=parents[kind])
    pairs, stats = decoded(folders), STATS.read(folders["tokenize"])
    assert stats["train"]["corpora"] == {"train": len(list(read_pairs(folders["corpus"] / "train.jsonl")))}
    assert all(source.startswith("<el> ") for source, _ in pairs)
    counts = stats["train"]["augmented"]
    assert counts["terms"] == sum(" = " in source for source, _ in pairs) > 30
    assert counts["placeholders"] == sum(bool(re.search(r"X1|<[xg]\d", source)) for source, _ in pairs) > 30
    for split in ("dev", "test"):
        assert decoded(folders, split) == list(read_pairs(folders["corpus"] / f"{split}.jsonl"))


def test_a_pair_stays_as_it_is_where_the_change_is_too_long_or_cannot_be_spelt(run_shared, tmp_path):
    train = write_lines(tmp_path / "english", [(source, backwards(source)) for source, _ in toy_pairs(100)])
    settings = "tokenize", "vocab.mode=keep"
    plain = run_shared(*settings, train=train)
    longest = max(map(int, STATS.read(plain["tokenize"])["train"]["buckets"]))
    folders = run_shared(*settings, f"tokenize.max_length={longest}", *EVERY_KIND, train=train)
    pairs, unknown = (
        TokenizedPairs(folders["tokenize"], "train"),
        load_tokenizer(plain["vocab"] / "tokenizer").unk_token_id,
    )
    assert len(pairs.rows) == len(decoded(plain)) and pairs.widths.max() <= longest
    assert not any(unknown in ids for ids in pairs.source.ids + pairs.target.ids)


@pytest.mark.slow
def test_the_changes_depend_on_the_seed_and_not_on_the_workers(run_steps, tmp_path, monkeypatch):
    monkeypatch.setattr("regraft.steps.tokenize.CHUNK_BYTES", 8000)

    def ids(workers, seed):
        monkeypatch.setenv("OMP_NUM_THREADS", str(workers))
        folder = run_steps("tokenize", *EVERY_KIND, f"augment.seed={seed}", results=tmp_path / str(workers))["tokenize"]
        return (folder / "train.source.ids").read_bytes()

    assert ids(1, seed=0) == ids(2, seed=0) != ids(1, seed=1)


def test_a_large_corpus_gets_lower_shares(run_steps, monkeypatch):
    monkeypatch.setattr("regraft.batches.augmenting.MOST_PAIRS", 40)
    folder = run_steps("tokenize", "augment.capitals=1")["tokenize"]
    assert 20 < STATS.read(folder)["train"]["augmented"]["capitals"] < 60


def test_loss_weights_stay_with_their_pairs(run_shared, tmp_path):
    rows = [
        {"en": f"{source}.", "el": f"{target}.", "weight": 1 + row // 2 % 2}
        for row, (source, target) in enumerate(toy_pairs(100))
    ]
    (train := tmp_path / "weighted.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    folders = run_shared("tokenize", "data.train.sentence_weights_column=weight", "augment.joined=1", train=train)
    weight_of = {row["en"]: row["weight"] for row in rows}
    pairs, texts = TokenizedPairs(folders["tokenize"], "train"), decoded(folders)
    assert any(". " in source for source, _ in texts)
    for row, (source, _) in enumerate(texts):
        weights = {weight_of[sentence] for sentence in re.split(r"(?<=\.) ", source)}
        assert len(weights) == 1 and set(pairs.loss_weights(np.array([row]))[0]) == weights

    for row in rows:
        row["words"] = " ".join("2" for _ in row["el"].split())
    train.write_text("".join(json.dumps(row) + "\n" for row in rows))
    folders = run_shared("tokenize", "data.train.word_weights_column=words", *EVERY_KIND, train=train)
    assert decoded(folders) == list(read_pairs(folders["corpus"] / "train.jsonl"))


@pytest.mark.parametrize(("kind", "mode"), [("t5", "replace"), ("marian", "merge"), ("bart", "replace")])
def test_digits_can_be_split(run_shared, parents, tmp_path, kind, mode):
    train = write_lines(tmp_path / "years", [(f"{source} 2024", f"{target} 2024") for source, target in toy_pairs(100)])
    folders = run_shared("vocab", f"vocab.mode={mode}", "vocab.split_digits=true", parent=parents[kind], train=train)
    tokenizer = load_tokenizer(folders["vocab"] / "tokenizer")
    assert tokenizer.tokenize("dog 2024")[-4:] == list("2024")
    assert tokenizer.decode(tokenizer("dog 2024, 7").input_ids, skip_special_tokens=True) == "dog 2024, 7"


def test_a_child_counts_as_taught_only_what_it_has_trained_on_often(run_shared, tmp_path):
    folders = run_shared("tokenize", "augment.terms=1", "augment.capitals=0.1")

    def taught(**training):
        STATS.write(tmp_path, {"pairs": 1000, "steps": 50, "best_step": 50} | training)
        return about_child(folders["corpus"], folders["tokenize"], tmp_path)["taught"]

    assert taught() == ["terms"]
    assert taught(pairs=100) == taught(best_step=0) == []

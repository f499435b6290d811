"""Pairs that are spelt otherwise than dev."""

import re

import pytest
from made_up import sentence_pairs

from regraft.corpus import spellings
from regraft.corpus.respelling import Rule, Spelling, learn_rules, respelt
from regraft.corpus.store import read_pairs
from runs import read_record
from toy import write_lines

PAIRS = [(source, target.replace("ts", "ch").replace("Ts", "Ch")) for source, target in sentence_pairs(700)]


def old(text):
    """Write `c` or `qu` for `k`, and an accent on the first `u` of a word that has two."""
    text = re.sub(r"u(?=\w*u)", "ú", text)
    return text.replace("ki", "qui").replace("Ki", "Qui").replace("k", "c").replace("K", "C")


@pytest.fixture
def stored(run_steps, tmp_path, monkeypatch):
    monkeypatch.setattr(spellings, "FEWEST_WORDS", 300)
    sets = {"dev": write_lines(tmp_path / "dev", PAIRS[400:690]), "test": write_lines(tmp_path / "test", PAIRS[690:])}

    def stored(pairs, *settings):
        folder = run_steps("corpus", *settings, train=write_lines(tmp_path / "train", pairs), **sets)["corpus"]
        return list(read_pairs(folder / "train.jsonl")), read_record(folder / "stats.json")["train"]["rewritten"]

    return stored


def test_a_stretch_in_an_older_spelling_is_learnt_in_devs(stored):
    given = [*PAIRS[:200], *((source, old(target)) for source, target in PAIRS[200:400])]
    pairs, rewritten = stored(given)
    assert pairs == PAIRS[:400]
    assert rewritten == {"respelt as in dev": sum(map(tuple.__ne__, given, PAIRS))}
    assert stored(given, "clean.respell=false") == (given, {})


def test_monolingual_text_is_respelt_too(run_steps, tmp_path, monkeypatch):
    monkeypatch.setattr(spellings, "FEWEST_WORDS", 300)
    sets = {"train": PAIRS[:200], "dev": PAIRS[400:690], "test": PAIRS[690:]}
    paths = {split: write_lines(tmp_path / split, pairs) for split, pairs in sets.items()}
    text = write_lines(tmp_path / "text", [(source, old(target)) for source, target in PAIRS[200:400]])
    folder = run_steps("monolingual", f"data.monolingual={text}.el", **paths)["monolingual"]
    assert list(read_pairs(folder / "train.jsonl")) == [(target, target) for _, target in PAIRS[200:400]]


def test_other_words_in_the_same_spelling_stay(stored):
    """These have another ending than dev's, as a text with other verb forms would."""
    given = [(source, re.sub(r"in\b", "ip", target)) for source, target in PAIRS[:400]]
    assert stored(given) == (given, {})


def test_a_rule_spares_what_the_wanted_spelling_has_and_what_is_copied():
    wanted = Spelling(target for _, target in PAIRS)
    rules = learn_rules(Spelling(old(target) for _, target in PAIRS), wanted)
    assert {rule.new for rule in rules} == {"k", "ku", "u"}
    source = "en Cusco %(cuenta)s"
    assert respelt("Cuchi CÚQUI, Cuscoxon %(cuenta)s", rules, wanted, source) == "Kuchi KUKI, Cuscoxon %(cuenta)s"
    assert Rule("c", "k", unless_before="h").apply("chacac") == "chakak"

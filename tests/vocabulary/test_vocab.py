import random

import pytest
from transformers import AutoTokenizer

from regraft.vocabulary.induce import learn_pieces
from runs import read_record
from toy import LEXICON, toy_pairs, write_lines

TEXTS = [
    "Příliš žluťoučký kůň úpěl ďábelské ódy.",
    "Ξεσκεπάζω την ψυχοφθόρα βδελυγμία",
    "你好，世界？ m² ﬁ ｆｕｌｌ e\u0301",
    "👩‍👩‍👧 🇨🇿 مرحبا",
    "{ } < > <b>{name}</b> \\ ~ ^ `",
    "a </s> b<pad><unk> <0x41> <extra_id_0> <extra_id_3>",
    "  two  spaces ,\ttab\nline\r\u00a0\x00 . ",
    "▁ a▁b ▁▁",
    "",
]


def load(folders):
    return AutoTokenizer.from_pretrained(folders["vocab"] / "tokenizer")


@pytest.mark.parametrize("kind", ["t5", "mt5"])
@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_any_text_survives(run_shared, parents, mode, kind):
    tokenizer = load(run_shared("vocab", f"vocab.mode={mode}", parent=parents[kind]))
    rng = random.Random(0)
    parts = [*"".join(TEXTS), *" ".join(TEXTS).split(), *LEXICON, *LEXICON.values()]
    for text in TEXTS + ["".join(rng.choices(parts, k=8)) for _ in range(500)]:
        assert tokenizer.decode(tokenizer(text).input_ids, skip_special_tokens=True) == text


@pytest.mark.parametrize("mode", ["replace", "merge", "keep"])
def test_text_never_ends_or_pads_a_sentence(run_shared, mode):
    tokenizer = load(run_shared("vocab", f"vocab.mode={mode}"))
    *body, end = tokenizer("dog </s> cat<pad>tree</s>").input_ids
    assert end == tokenizer.eos_token_id
    assert not {tokenizer.eos_token_id, tokenizer.pad_token_id} & set(body)


@pytest.mark.parametrize("kind", ["t5", "mt5"])
@pytest.mark.parametrize("mode", ["merge", "keep"])
def test_the_parents_pieces_keep_their_ids_and_its_language_its_split(run_shared, parents, mode, kind):
    old = AutoTokenizer.from_pretrained(parents[kind])
    new = load(run_shared("vocab", f"vocab.mode={mode}", parent=parents[kind]))
    assert old.get_vocab().items() <= new.get_vocab().items()
    assert sorted(new.get_vocab().values()) == list(range(len(new)))
    english = [source for source, _ in toy_pairs(50)]
    assert new(english).input_ids == old(english).input_ids
    assert new.tokenize("γάτα") == (["▁γάτα"] if mode == "merge" else old.tokenize("γάτα"))


def test_keep_warns_with_the_share_that_the_parent_cannot_spell(run_shared, tmp_path):
    pairs = [(source, "cat ψ") for source, _ in toy_pairs(60)]
    folders = run_shared("vocab", "vocab.mode=keep", train=write_lines(tmp_path / "a", pairs))
    [warning] = read_record(folders["vocab"] / "stats.json")["warnings"]
    assert "cannot spell 25% of the target text, such as ψ" in warning


def test_the_size_is_only_an_upper_bound(run_shared, tmp_path):
    few = load(run_shared("vocab", "vocab.size=32000", train=write_lines(tmp_path / "few", toy_pairs(60))))
    assert len(few) < 1000

    rng = random.Random(0)
    chinese = [(source, "".join(chr(0x4E00 + rng.randrange(3000)) for _ in range(20))) for source, _ in toy_pairs(200)]
    tight = load(run_shared("vocab", "vocab.size=300", train=write_lines(tmp_path / "zh", chinese)))
    assert len(tight) <= 300
    assert tight.decode(tight(chinese[0][1]).input_ids, skip_special_tokens=True) == chinese[0][1]


def test_very_long_lines_are_learnt_from():
    assert "▁γάτα" in learn_pieces(["γάτα γάταs γάτα. " * 2000], 100)


@pytest.mark.parametrize(("bytes_per_piece", "low", "high"), [(1, 1900, 2000), (40, 1300, 1500), (9999, 950, 1050)])
def test_the_size_can_follow_the_corpus(run_shared, tmp_path, bytes_per_piece, low, high):
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnop", k=6)) for _ in range(3000)]
    pairs = [tuple(" ".join(rng.sample(words, 4)) for _ in "st") for _ in range(1150)]  # 54 bytes each
    settings = "vocab.size=2000", f"vocab.bytes_per_piece={bytes_per_piece}"
    folder = run_shared("vocab", *settings, train=write_lines(tmp_path / "words", pairs))["vocab"]
    assert low <= len(AutoTokenizer.from_pretrained(folder / "tokenizer")) <= high

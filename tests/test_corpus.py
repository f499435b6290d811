import gzip
import re
from collections import Counter

import pytest

from regraft.corpus import build_corpus
from regraft.errors import InputError
from regraft.locate import data_files
from regraft.pairs import read_pairs
from regraft.readers import LONGEST_LINE, read_line_pairs, read_po
from regraft.schema import DataConfig
from toy import toy_pairs, write_lines

PO = r"""
msgid ""
msgstr "Content-Type: text/plain; charset=UTF-8\nLanguage: cs_CZ\n"

msgctxt "menu"
msgid "Say \"hi\""
msgstr ""
"Řekni\n"
"„ahoj“"

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d soubor"
msgstr[1] "%d soubory"
msgstr[2] "%d souborů"

#, fuzzy
msgid "Guess"
msgstr "Odhad"

msgid "Later"
msgstr ""

#~ msgid "Old"
#~ msgstr "Starý"
"""
PO_PAIRS = [('Say "hi"', "Řekni\n„ahoj“"), ("%d file", "%d soubor"), ("%d files", "%d soubory")]


@pytest.fixture
def lines(tmp_path):
    def lines(source, target=b"x\ny\n"):
        (tmp_path / "a.en").write_bytes(source)
        (tmp_path / "a.el").write_bytes(target)
        return list(read_line_pairs(tmp_path / "a.en", tmp_path / "a.el"))

    return lines


@pytest.fixture
def build(tmp_path_factory):
    def build(train, dev=None, test=None, **settings):
        folder = tmp_path_factory.mktemp("corpus")
        given = {"train": train, "dev": dev, "test": test}
        paths = {split: str(write_lines(folder / split, pairs)) for split, pairs in given.items() if pairs}
        cfg = DataConfig(source_lang="en", target_lang="el", **paths, **settings)
        stats = build_corpus(cfg, folder, data_files(cfg))
        return {split: list(read_pairs(folder / f"{split}.jsonl")) for split in given}, stats

    return build


@pytest.mark.parametrize(
    "source", [b"a\nb", b"a\r\nb\r\n", b"\xef\xbb\xbfa\nb\n", b"a\n\xef\xbb\xbfb\n", b"a \n\tb\n", b"a\nb\n\n \n"]
)
def test_ways_of_saving_a_file_give_the_same_pairs(lines, source):
    assert lines(source) == [("a", "x"), ("b", "y")]


@pytest.mark.parametrize("mark", ["\r", "\u2028", "\x85", "\x0b", "\x0c", "\x1c"])
def test_only_a_line_feed_ends_a_line(lines, mark):
    assert lines(f"a{mark}a\nb\n".encode()) == [(f"a{mark}a", "x"), ("b", "y")]


def test_blank_lines_keep_their_place(lines):
    assert lines(b"\n\nc\nd\n\n", b"x\n\nz\n\n\n") == [("", "x"), ("", ""), ("c", "z"), ("d", "")]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"a\nb\nc\n", r"a\.en has 3 lines and .*a\.el has 2\."),
        (b"a\n", r"a\.en has 1 lines and .*a\.el has 2\."),
        (b"a\n\nb\n", r"a\.en has 3 lines"),
        (b"a\n\xe8\n", r"a\.en, line 2: not UTF-8"),
        ("a\nb\n".encode("utf-16"), r"a\.en, line 1: .*UTF-16"),
        (b"a\rb\r", "end in CR alone"),
        (b"a\n" + b"b" * (LONGEST_LINE + 1), "line 2: over 1,000,000 bytes"),
    ],
    ids=range(7),
)
def test_files_that_cannot_be_paired_are_refused(lines, source, message):
    with pytest.raises(InputError, match=message):
        lines(source)


def test_gzip_is_found_by_stem_or_by_one_side_and_checked(tmp_path):
    (tmp_path / "a.b.en.gz").write_bytes(gzip.compress(b"a\n"))
    (tmp_path / "a.b.el").write_bytes(b"x\n")
    for name in ("a.b", "a.b.en.gz", "a.b.el"):
        files = data_files(DataConfig(source_lang="en", target_lang="el", root=str(tmp_path), train=name))
        assert list(read_line_pairs(*files.values())) == [("a", "x")]
    (tmp_path / "a.b.en.gz").write_bytes(gzip.compress(b"a\n")[:-4])
    with pytest.raises(InputError, match="not a whole gzip file"):
        list(read_line_pairs(*files.values()))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.po", PO.encode()),
        ("a.po", PO.lstrip().replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.po", PO.replace("UTF-8", "CP1250").encode("cp1250")),
        ("a.po.gz", gzip.compress(PO.encode())),
    ],
    ids=["plain", "windows", "charset", "gzip"],
)
def test_po_gives_translated_messages_and_counts_the_rest(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    skipped = Counter()
    assert list(read_po(tmp_path / name, "en", "cs", skipped)) == PO_PAIRS
    assert skipped == {"fuzzy": 1, "obsolete": 1, "untranslated": 1, "third or later plural form": 1}


def test_po_follows_the_direction_that_was_asked_for(tmp_path, caplog):
    (tmp_path / "a.po").write_bytes(PO.encode())
    assert list(read_po(tmp_path / "a.po", "cs", "en", Counter())) == [pair[::-1] for pair in PO_PAIRS]
    assert not caplog.text
    assert list(read_po(tmp_path / "a.po", "en", "de", Counter())) == PO_PAIRS
    assert "its language is cs_CZ" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PO.replace('msgid "Later"', "nonsense here").encode(), "a.po, line 21: not valid PO"),
        (PO.encode("cp1250"), "a.po, line 8: not UTF-8"),
    ],
    ids=["syntax", "encoding"],
)
def test_a_broken_po_is_refused_with_its_line(tmp_path, content, message):
    (tmp_path / "a.po").write_bytes(content)
    with pytest.raises(InputError, match=re.escape(message)):
        list(read_po(tmp_path / "a.po", "en", "cs", Counter()))


def test_a_split_shares_no_source_and_accounts_for_every_pair(build):
    pairs = toy_pairs(100)
    pairs += [(source.upper().replace(" ", "  "), "again") for source, _ in pairs] + [("", "alone"), ("alone", "")]
    splits, stats = build(pairs, dev_size=10, test_size=0.2)
    sources = {split: {" ".join(pair.source.lower().split()) for pair in kept} for split, kept in splits.items()}
    assert {split: len(kept) for split, kept in splits.items()} == {"train": 140, "dev": 10, "test": 20}
    assert sum(map(len, sources.values())) == len(set().union(*sources.values())) == 100
    assert stats["train"]["dropped"] == {"empty side": 2, "source in dev or test": 30}


def test_the_test_set_depends_on_the_split_seed_but_not_on_order_or_dev(build):
    def test_set(pairs, **settings):
        return set(build(pairs, **settings)[0]["test"])

    pairs = toy_pairs(200)
    assert test_set(pairs) == test_set(pairs[::-1], dev_size=50) != test_set(pairs, split_seed=1)


def test_a_training_sample_is_seeded_and_counted(build):
    (first, stats), (again, _) = (build(toy_pairs(100), train_size=30) for _ in range(2))
    assert first == again
    assert (len(first["train"]), stats["train"]["dropped"]) == (30, {"beyond data.train_size": 60})


def test_given_sets_are_unchanged_and_kept_out_of_the_others(build):
    pairs = toy_pairs(20)
    test = [*pairs[:15], ("", "no source"), pairs[0]]
    splits, _ = build(pairs, test=test, dev_size=4)
    assert splits["test"] == test
    assert sorted(splits["train"] + splits["dev"]) == sorted(pairs[15:])
    assert build(pairs, dev=test, test=test, keep_overlap=True)[0]["train"] == pairs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"train": toy_pairs(2)}, "2 distinct sources to split: too few"),
        ({"train": toy_pairs(60), "dev_size": 100}, "too few to take 3 for test and 100 for dev"),
        ({"train": [("a", "")]}, r"no pairs in .*train\.en and .*train\.el \(dropped: 1 empty side\)"),
        (dict.fromkeys(["train", "dev", "test"], toy_pairs(5)), "data.keep_overlap=true"),
    ],
)
def test_a_corpus_that_leaves_nothing_to_train_on_is_refused(build, arguments, message):
    with pytest.raises(InputError, match=message):
        build(**arguments)

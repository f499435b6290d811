"""What is undone or dropped as a set is read: other toolkits' preprocessing, fillers and keys."""

from collections import Counter

import pytest

from regraft.base.errors import InputError
from regraft.config.datasets import DataSet
from regraft.corpus.edits import BLOCK, edited
from regraft.formats.entry import Entry

SPACES, ENTITIES, SUBWORDS = "spaces around punctuation", "HTML entities", "subword marks"


def read(pairs, language="fr", **keys):
    data = DataSet(key="data.train", path="a", source_lang="en", target_lang=language, **keys)
    entries = (pair if isinstance(pair, Entry) else Entry(line, *pair) for line, pair in enumerate(pairs, 1))
    return list(edited(entries, data, counts := Counter())), counts


def targets_of(texts, language="fr", **keys):
    entries, counts = read([("A source", text) for text in texts], language, **keys)
    return [entry.target for entry in entries], counts


@pytest.mark.parametrize(
    ("language", "written", "plain", "kinds"),
    [
        (
            "fr",
            "L&apos;été &quot;caf&#233;&quot; &amp;lt; R&D; ?a&copy=1",
            'L\'été "café" < R&D; ?a&copy=1',
            [ENTITIES],
        ),
        (
            "fr",
            "Qu&apos; il dit : « l&apos; eau » , non ? Oui .",
            "Qu'il dit : « l'eau », non ? Oui.",
            [ENTITIES, SPACES],
        ),
        (
            "en",
            "He said : \" It 's well @-@ made ( I do n't lie ) ! \" .",
            "He said: \"It's well-made (I don't lie)!\".",
            [SPACES],
        ),
        ("de", "Er kam um 9 : 30 , „ zu spät “ .", "Er kam um 9:30, „zu spät“.", [SPACES]),
        ("es", "¿ Viene ? « Sí » , dijo “ ya ” .", "¿Viene? «Sí», dijo “ya”.", [SPACES]),
        ("zh", "我 喜欢 猫 ， 你 呢 。", "我喜欢猫，你呢。", [SPACES]),
        ("fr", "Le ferm@@ ier do@@ r@@ t .", "Le fermier dort.", [SUBWORDS, SPACES]),
        ("fr", "l&ap@@ os; eau", "l' eau", [SUBWORDS, ENTITIES]),
        ("fr", "▁Le ▁ferm ier ▁dort .", "Le fermier dort.", [SUBWORDS]),
        ("fr", "Le ferm￭ ier dort ￭.", "Le fermier dort.", [SUBWORDS]),
        ("fr", "Le ferm ##ier dort", "Le fermier dort", [SUBWORDS]),
    ],
)
def test_preprocessing_is_undone_and_counted_unless_a_key_keeps_it(language, written, plain, kinds):
    assert targets_of([written] * 3, language) == ([plain] * 3, dict.fromkeys(kinds, 3))
    assert targets_of([written] * 3, language, as_written=True) == ([written] * 3, {})


@pytest.mark.parametrize(
    "texts",
    [
        ["Viens-tu ? Oui : demain ; vite !"] * 9,
        ["void f ( ) { a . g ( b , 1 ) ; }"] * 9,
        ["@@ -1,2 +1,2 @@ def f():", "## Titre ##", "a @@ b"] * 9,
        ["<b>A &amp; B</b>", "Voir <i>ici</i>.", "C &gt; D"] * 9,
        ["Tapez &amp; ici.", "Lancez cd .", "Le mot@@ reste."] * 3 + ["Une phrase."] * 200,
    ],
    ids=["French", "code", "diffs", "markup", "rare"],
)
def test_text_that_only_resembles_preprocessing_is_left_alone(texts):
    assert targets_of(texts) == (texts, {})


def test_a_catalogue_keeps_its_entities():
    assert targets_of(["Suite &raquo;"] * 9, format="po") == (["Suite &raquo;"] * 9, {})


def test_a_part_of_a_joined_corpus_is_undone_to_its_last_line():
    texts = ["Oui."] * 20 * BLOCK + ["Oui ."] * (BLOCK + 1)
    assert targets_of(texts) == (["Oui."] * len(texts), {SPACES: BLOCK + 1})


def test_a_pair_counts_once_and_further_references_are_undone_too():
    entries, counts = read([Entry(1, "Yes .", "Oui .", references=["Si ."])] * 3 + [("No .", "Non .")])
    assert [(entry.source, entry.target, *entry.references) for entry in entries[2:]] == [
        ("Yes.", "Oui.", "Si."),
        ("No.", "Non."),
    ]
    assert counts == {SPACES: 4}


def test_word_weights_are_never_moved_to_other_words():
    with pytest.raises(InputError, match=r"line 1: the targets have spaces around .*data\.as_written=true"):
        read([Entry(1, "Yes.", "Oui .", word_weights="1 2")] * 3)


@pytest.mark.parametrize("filler", ["<range>", "...", "—", "???", "[missing]", "N/A", "nan", "TODO"])
def test_a_filler_on_either_side_is_dropped(filler):
    pairs = [("The river runs past the mill.", filler), (filler, "La rivière passe le moulin.")]
    assert [entry.skipped for entry in read(pairs)[0]] == ["filler for a missing side"] * 2
    assert not any(entry.skipped for entry in read(pairs, skip_checks=["filler"])[0])


def test_a_short_translation_is_no_filler():
    pairs = [("percent", "%"), ("Not applicable", "N/A"), ("[Applause]", "[Applaudissements]"), ("twenty-two", "22")]
    assert not any(entry.skipped for entry in read([*pairs, ("...", "…"), ("<none>", "<aucune valeur>")])[0])


@pytest.mark.parametrize("side", ["sources", "targets"])
def test_keys_in_place_of_text_are_refused(side):
    pairs = [(f"cart.notice_{number}", "Panier vide")[:: 1 if side == "sources" else -1] for number in range(5)]
    with pytest.raises(InputError, match=rf"most {side} look like keys, such as cart.notice_0.*skip_checks=\[keys]"):
        read(pairs)
    assert len(read(pairs, skip_checks=["keys"])[0]) == 5
    assert len(read(pairs + [("Open", "Ouvrir")] * 5)[0]) == 10

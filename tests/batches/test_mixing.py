"""Several corpora, loss weights, and several test sets."""

import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import sacrebleu
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoTokenizer

from regraft.base.errors import InputError
from regraft.batches.mixing import draws_per_epoch, epoch_rows
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import MixConfig
from regraft.corpus.store import read_jsonl
from regraft.inference.backend import SearchSettings
from regraft.inference.engine import Engine, Output
from regraft.models.io import load_model
from regraft.training.trainer import Trainer
from regraft.workflow.job import REPORTED
from runs import read_record
from stock import lines, translate
from toy import toy_pairs, write_lines

QUICK = "train.max_steps=2", "evaluate.max_length=6", "evaluate.beam=1", "export.enabled=false", "vocab.mode=keep"


@pytest.mark.parametrize(
    ("settings", "weights", "draws"),
    [
        ({}, [1, 1], [900, 100]),
        ({}, [0.5, 3], [450, 300]),
        ({"mode": "weights"}, [1, 1], [900, 900]),
        ({"mode": "weights", "epoch_end": "first"}, [3, 1], [300, 100]),
        ({"mode": "temperature", "temperature": 2}, [1, 1], [900, 300]),
        ({"mode": "temperature", "temperature": 2, "epoch_end": "first"}, [1, 1], [300, 100]),
        ({"mode": "temperature", "temperature": 1}, [1, 1], [900, 100]),
    ],
)
def test_what_an_epoch_draws_from_each_corpus(settings, weights, draws):
    assert draws_per_epoch(MixConfig(**settings), [900, 100, 0], [*weights, 1]) == [*draws, 0]


def test_an_epoch_without_bounds_is_refused():
    with pytest.raises(InputError, match=r"mix\.epoch_end=first"):
        draws_per_epoch(MixConfig(mode="weights"), [900, 100], [1, 1e6])


def test_no_pair_comes_again_before_all_of_its_corpus_have_come():
    seen = Counter(dict.fromkeys(range(110), 0))
    for epoch in range(10):
        seen.update(epoch_rows([100, 0, 10], [30, 0, 25], seed=1, epoch=epoch).tolist())
        for rows in (range(100), range(100, 110)):
            assert np.ptp([seen[row] for row in rows]) <= 1
    assert (seen[0], seen[109]) == (3, 25)


def test_a_mix_is_trained_as_drawn_and_its_weights_rerun_only_the_training(run_steps, tmp_path):
    pairs = toy_pairs(100)
    paths = {"train": write_lines(tmp_path / "a", pairs[:90]), "dev": write_lines(tmp_path / "d", [("one", "ένα")])}
    mixed = f"data.corpora.b={write_lines(tmp_path / 'b', pairs[90:])}", "data.corpora.b.train_only=true"
    mixed += "vocab.mode=keep", "train.batch_tokens=2048"
    first = run_steps("train", *mixed, "mix.mode=weights", "train.epochs=2", "data.test_size=5", **paths)
    stats = read_record(first["train"] / "stats.json")
    assert (stats["pairs_per_epoch"], stats["pairs"]) == ({"train": 85, "b": 85}, 340)
    second = run_steps(
        "tokenize", *mixed, "data.corpora.b.weight=2", "data.corpora.b.loss_weight=3", "data.test_size=5", **paths
    )
    assert first["tokenize"] == second["tokenize"]
    assert first["train"] != second["train"]


@pytest.fixture
def weighted(tmp_path):
    rows = [
        ("dog cat", "σκύλος γάτα", 2, [0.5, 3]),
        ("cat dog", "γάτα  xyz\nσκύλος", 1, "4 0"),
        ("dog horse", "σκύλος άλογο", 1, [5, 6, 7]),
        ("horse cat", "άλογο γάτα", 0, [1, 1]),
        ("cat horse", "γάτα άλογο", 1, [1, 1, 1, 1]),
        *((source, target, 1, [1] * len(target.split())) for source, target in toy_pairs(60) if source.count(" ") > 1),
    ]
    path = tmp_path / "weighted.jsonl"
    path.write_text("".join(json.dumps(dict(zip(("en", "el", "w", "ws"), row, strict=True))) + "\n" for row in rows))
    dev, test = write_lines(tmp_path / "dev", [("one", "ένα")]), write_lines(tmp_path / "test", [("two", "δύο")])
    return {"train": path, "dev": dev, "test": test}


COLUMNS = "data.train.sentence_weights_column=w", "data.train.word_weights_column=ws"


@pytest.mark.parametrize("kind", ["t5", "marian", "bart", "nllb"])
def test_each_piece_gets_its_words_weight(run_shared, parents, weighted, kind):
    folders = run_shared("tokenize", *COLUMNS, parent=parents[kind], **weighted)
    stats = read_record(folders["corpus"] / "stats.json")["train"]
    assert (stats["dropped"], stats["word_weights_fitted"]) == ({"weight 0": 1, "word weights do not fit": 1}, 2)
    pairs = TokenizedPairs(folders["tokenize"], "train")
    tokenizer = AutoTokenizer.from_pretrained(folders["vocab"] / "tokenizer")
    expected = [{1: "σκύλος", 6: "γάτα", 2: ""}, {4: "γάτα", 0: "xyz", 1: "σκύλος"}, {5: "σκύλος", 6: "άλογο", 1: ""}]
    for row, words in enumerate(expected):
        ids, [weights] = np.array(pairs.target[row]), pairs.loss_weights(np.array([row]))
        words_by_weight = {
            weight: tokenizer.decode(ids[weights == weight], skip_special_tokens=True).strip() for weight in weights
        }
        assert words_by_weight == words


def test_the_loss_is_weighted_by_corpus_sentence_and_word(run_shared, configure, weighted):
    folders = run_shared("train", *COLUMNS, "train.max_steps=0", **weighted)
    trainer = Trainer(load_model(folders["remap"] / "model", dropout=0.0), replace(configure().train, max_sentences=2))
    pairs, rows = TokenizedPairs(folders["tokenize"], "train"), np.arange(5)
    expected = 0.0
    for row in rows:
        source, labels = (torch.tensor([side[row]], device=trainer.device) for side in (pairs.source, pairs.target))
        losses = cross_entropy(trainer.model(input_ids=source, labels=labels).logits[0], labels[0], reduction="none")
        weights = pairs.loss_weights(np.array([row]))
        expected += (losses.detach().cpu().numpy() * weights).sum() * (1 if row < 2 else 0.25)
    pairs.describe_corpora({"a": 2, "b": len(pairs.rows) - 2}, [1, 0.25])
    assert trainer.update(pairs, rows, 0.0)().loss == pytest.approx(
        expected / pairs.target.lengths(rows).sum(), rel=1e-5
    )


def test_a_file_of_weights_gives_each_pair_its_weight(run_steps, weighted, tmp_path, capsys):
    (tmp_path / "w").write_text("1\n0\n2.5\n\n")
    paths = weighted | {"train": write_lines(tmp_path / "a", toy_pairs(3))}
    folder = run_steps("corpus", f"data.train.sentence_weights_file={tmp_path / 'w'}", **paths)["corpus"]
    assert [(pair["line"], pair["weight"]) for pair in read_jsonl(folder / "train.jsonl")] == [(1, 1), (3, 2.5)]
    assert "train has 2 pairs (dropped: 1 weight 0)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("1\n2\n", "has 2 lines, and data.train has 3 pairs"),
        ("1\n2\n3\n4\n", "has 4 lines, and data.train has 3 pairs"),
        ("1\n0,5\n1\n", "beside line 2 of a.en and a.el: the weight '0,5' is not a number"),
        ("1\n-1\n1\n", "the weight '-1' is not a number from 0"),
        ("1\nnan\n1\n", "the weight 'nan' is not a number"),
    ],
)
def test_a_file_of_weights_that_does_not_fit_stops_the_run(run_steps, weighted, tmp_path, capsys, weights, message):
    (tmp_path / "w").write_text(weights)
    paths = weighted | {"train": write_lines(tmp_path / "a", toy_pairs(3))}
    with pytest.raises(SystemExit) as stopped:
        run_steps("corpus", f"data.train.sentence_weights_file={tmp_path / 'w'}", **paths)
    assert stopped.value.code == REPORTED
    assert message in capsys.readouterr().err


def test_each_test_set_is_scored_by_itself_against_all_its_references(run_steps, tmp_path, monkeypatch):
    (tmp_path / "news.csv").write_text(
        "en,el,second\ndog cat tree,a b c d,one two three four\ncat,one two three four,\n"
    )
    (tmp_path / "third").write_text("x\ny\n")
    tests = [
        f"data.tests.legal={write_lines(tmp_path / 'legal', [('horse', 'two')])}",
        f"data.tests.news={tmp_path / 'news.csv'}",
        "data.tests.news.reference_columns=[second]",
        f"data.tests.news.reference_files={tmp_path / 'third'}",
    ]
    monkeypatch.setattr(
        Engine,
        "translate_ids",
        lambda _, sources, *__: (Output(row, "one two three four", True) for row in range(len(sources))),
    )
    run_steps("report", *QUICK, *tests)
    experiment = tmp_path / "results" / "experiments" / "en-el"
    metrics = read_record(experiment / "metrics.json")
    assert (metrics["test"]["name"], list(metrics["tests"])) == ("legal", ["news"])
    assert metrics["test"]["chrf"] == sacrebleu.corpus_chrf(lines(experiment / "test.hyp"), [["two"]]).score < 90
    assert [metrics["tests"]["news"][name] for name in ("chrf", "bleu", "exact_match")] == pytest.approx([100] * 3)
    assert lines(experiment / "test.news.ref3") == ["x", "y"]

    (experiment / "test.other.hyp").write_text("the user's own")
    run_steps("report", *QUICK, tests[0], "data.test_size=3")
    assert read_record(experiment / "metrics.json")["test"]["sentences"] == 3
    assert sorted(path.name for path in experiment.glob("test.*.hyp")) == ["test.legal.hyp", "test.other.hyp"]


def test_a_tag_is_one_piece_and_stands_in_the_card_and_the_sources(run_steps, tmp_path, toy):
    long = write_lines(tmp_path / "long", [("dog " * 30 + "cat", "γάτα " * 30 + "γάτα")])
    settings = "data.train.tag=<toy>", f"data.corpora.long={long}", "data.corpora.long.train_only=true"
    folders = run_steps("report", *QUICK, *settings, "tokenize.max_length=25")
    experiment = tmp_path / "results" / "experiments" / "en-el"
    assert "<toy>" in AutoTokenizer.from_pretrained(experiment / "model").tokenize("<toy> dog")
    assert "with the tag `<toy>`" in (experiment / "model" / "README.md").read_text()
    sources = lines(experiment / "test.src")
    assert all(source.startswith("<toy> ") for source in sources)
    assert translate(experiment / "model", sources) == lines(experiment / "test.hyp")
    assert [(pair["reason"], pair["set"], pair["line"]) for pair in read_jsonl(experiment / "dropped.jsonl")] == [
        ("over tokenize.max_length", "long", 1)
    ]
    assert read_record(folders["train"] / "stats.json")["pairs_per_epoch"] == {"train": 360, "long": 0}


@pytest.mark.parametrize("mode", ["replace", "trim"])
def test_a_multilingual_parent_gives_each_corpus_its_own_languages(run_steps, parents, tmp_path, monkeypatch, mode):
    for name, pairs in {"other": toy_pairs(20), "held": [("one", "ένα")]}.items():
        (tmp_path / f"{name}.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
    forced, starting_with = [], SearchSettings.starting_with
    monkeypatch.setattr(
        SearchSettings,
        "starting_with",
        lambda settings, token: forced.append(token) or starting_with(settings, token),
    )
    settings = [f"vocab.mode={mode}", "data.test_size=2"]
    for key, name in {"data.corpora.other": "other", "data.tests.held": "held"}.items():
        settings += [f"{key}={tmp_path / name}.tsv", f"{key}.target_lang=ha"]
    folders = run_steps("evaluate", *QUICK, *settings, parent=parents["nllb"])
    tokenizer = AutoTokenizer.from_pretrained(folders["train"] / "model")
    pairs = TokenizedPairs(folders["tokenize"], "train")
    tag_ids = [pairs.target[0][0], pairs.target[len(pairs.rows) - 1][0]]
    assert tokenizer.convert_ids_to_tokens(tag_ids) == ["ell_Grek", "hau_Latn"]
    assert forced[-2:] == tag_ids, "the probe of the parent came first"
    assert tokenizer.decode(tag_ids, skip_special_tokens=True) == ""


def test_a_score_leaves_out_the_test_sentences_that_any_ancestor_saw(run_steps, tmp_path):
    pairs = toy_pairs(90)
    held_out = dict.fromkeys(["dev", "test"], write_lines(tmp_path / "held", [("one", "ένα")]))
    untrained = *QUICK, "train.max_steps=0"
    run_steps("report", *untrained, "name=first", train=write_lines(tmp_path / "a", pairs[:30]), **held_out)
    second = {"parent": None, "train": write_lines(tmp_path / "b", pairs[30:60])}
    folders = run_steps("report", *untrained, "name=second", "parent.experiment=first", **second, **held_out)
    assert read_record(folders["score"] / "stats.json")["test"]["seen"] == 0
    test = write_lines(tmp_path / "t", [(pairs[0][0].upper(), "x"), ("y", pairs[30][1]), pairs[60]])
    folders = run_steps("score", *untrained, "parent.experiment=second", parent=None, test=test)
    assert read_record(folders["score"] / "stats.json")["test"]["seen_lines"] == [1, 2]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.corpora.a.wieght=2"], "Did you mean data.corpora.a.weight?"),
        (["data.corpora.a.weight=2"], "Set data.corpora.a.path"),
        (["data.corpora.a b={toy}"], "a name has up to 50 letters"),
        (["data.corpora.test={toy}"], "belongs to data.test"),
        (["data.corpora=[a]"], "under a name of your choice"),
        (["data.tests.a={toy}", "data.tests.a.weight=2"], "data.tests.a.weight is not a config key"),
        (["data.train.weight=0"], "Every corpus has a weight"),
        (["data.train.train_only=true"], "No corpus can give a test set"),
        (["data.where.kind=a"], "data.train has no columns"),
        (["data.encoding=rot13"], "must be an encoding"),
    ],
)
def test_sets_that_cannot_work_are_refused_before_any_step(run_steps, toy, overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        run_steps("corpus", *(override.replace("{toy}", str(toy)) for override in overrides))

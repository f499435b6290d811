"""Scores leave out the sentences that were seen in training."""

import csv
import json
import re

import pytest
import sacrebleu

from regraft.cli import main
from regraft.inference.metrics import paired_test, paired_test_over_seeds
from regraft.inference.unseen import score_unseen
from regraft.reports.comparison import System, compare
from regraft.reports.experiments import ScoredSet
from regraft.reports.summary import summary, sweep_summary
from runs import read_record
from stock import lines
from toy import toy_pairs, write_lines

QUICK = "evaluate.max_length=5", "export.enabled=false"
PAIRS = list(dict(toy_pairs(300)).items())
KNOWN, NEW, OTHERS = PAIRS[:100], PAIRS[100:108], PAIRS[108:160]
MIXED = [NEW[0], KNOWN[0], *NEW[1:], (KNOWN[1][0].upper(), "άλλο"), ("another source", KNOWN[2][1])]
"""The parent has seen line 2, the source of line 10, and the reference of line 11."""


@pytest.fixture
def results(run_steps, once, tmp_path_factory):
    """Has a parent, a child that is tested on `MIXED`, and a child whose test set the parent has seen whole."""

    def run_all():
        folder = tmp_path_factory.mktemp("seen")
        sets = {"known": KNOWN, "new": NEW, "others": OTHERS, "mixed": MIXED, "old": KNOWN[:4], "dev": PAIRS[160:165]}
        known, new, others, mixed, old, dev = (write_lines(folder / name, pairs) for name, pairs in sets.items())
        shared = {"results": folder / "results", "dev": dev}
        run_steps("report", *QUICK, "name=parent", "train.max_steps=50", train=known, test=new, **shared)
        child = *QUICK, "parent.experiment=parent", "vocab.mode=keep", "train.max_steps=1", "baselines.parent=true"
        run_steps("report", *child, "name=partly", parent=None, train=others, test=mixed, **shared)
        further = f"data.tests.old.path={old}", "data.tests.old.parent_task=true"
        run_steps("report", *child, "name=wholly", *further, parent=None, train=others, test=old, **shared)
        return folder / "results"

    return once("seen sentences", run_all)


@pytest.fixture
def regraft(capsys):
    def regraft(*arguments):
        capsys.readouterr()
        assert main([*map(str, arguments)]) == 0
        return capsys.readouterr().out

    return regraft


def texts_of(experiment):
    return summary(experiment), (experiment / "report.html").read_text(), (experiment / "model/README.md").read_text()


def test_a_childs_score_is_that_of_the_sentences_that_its_parent_has_not_seen(results, regraft):
    experiment = results / "experiments" / "partly"
    metrics, outputs = read_record(experiment / "metrics.json"), lines(experiment / "test.hyp")
    test, references = metrics["test"], [target for _, target in MIXED]
    unseen = sacrebleu.corpus_chrf([outputs[0], *outputs[2:9]], [[target for _, target in NEW]]).score
    assert (test["chrf"], test["sentences"], test["seen"], test["seen_lines"]) == (unseen, 8, 3, [2, 10, 11])
    assert test["with_seen"]["chrf"] == sacrebleu.corpus_chrf(outputs, [references]).score != unseen
    of_parent = read_record(results / "experiments" / "parent" / "metrics.json")["test"]
    assert (of_parent["seen"], metrics["baselines"]["parent"]["test"]["chrf"]) == (0, of_parent["chrf"])
    assert test["copying_the_source"] == of_parent["copying_the_source"]
    assert not [warning for warning in metrics["warnings"] if "trained on" in warning]
    for text in texts_of(experiment):
        assert f"{unseen:.1f}" in text
        assert "seen in training: 3 of 11 sentences" in text
    for table in (regraft("list", "--results", results), sweep_summary(results, {"partly": None})):
        assert re.search(rf"partly .*{unseen:.1f} \(.*\) without 3 seen", table)
    assert "test without 3 seen chrF" in (results / "report.md").read_text()


def test_there_is_no_score_where_every_sentence_was_seen(results, regraft):
    experiment = results / "experiments" / "wholly"
    metrics = read_record(experiment / "metrics.json")
    assert [metrics["test"][key] for key in ("chrf", "bleu", "exact_match", "sentences", "seen")] == [*[None] * 3, 0, 4]
    assert (metrics["against_parent"], metrics["forgetting"], len(lines(experiment / "test.hyp"))) == ({}, {}, 4)
    for text in texts_of(experiment):
        assert "All 4 sentences were seen in training" in text
    assert re.search(r"wholly +finished +all 4 seen", regraft("list", "--results", results))
    assert "no sentence is left" in regraft("compare", experiment, experiment / "test.ref")
    rows = {row["name"]: (row["chrf"], row["seen"]) for row in csv.DictReader(lines(results / "report.csv"))}
    assert rows["wholly"] == ("", "4")


def test_evaluate_leaves_out_what_the_model_or_an_ancestor_was_trained_on(results, regraft, tmp_path):
    experiment, data = results / "experiments" / "partly", write_lines(tmp_path / "data", [*MIXED, OTHERS[0]])
    scores = json.loads(regraft("evaluate", experiment, data, "--json", "-o", tmp_path / "out"))
    assert (scores["seen_lines"], scores["sentences"], len(lines(tmp_path / "out"))) == ([2, 10, 11, 12], 8, 12)
    assert scores["chrf"] == read_record(experiment / "metrics.json")["test"]["chrf"]
    assert "All 4 sentences were seen" in regraft("evaluate", experiment, write_lines(tmp_path / "old", KNOWN[:4]))


@pytest.mark.parametrize("seeds", [1, 2])
def test_a_comparison_pairs_the_sentences_that_neither_has_seen(tmp_path, seeds):
    sources, references = map(list, zip(*PAIRS[:30], strict=True))

    def system(name, seen, wrong):
        outputs = ["λάθος" if line in wrong else text for line, text in enumerate(references, 1)]
        scored = ScoredSet("test", score_unseen(outputs, [references], seen), sources, outputs, [references], ())
        return System(name, [{"test": scored}] * seeds), outputs[20:]

    first, a = system("first", seen=range(1, 16), wrong={*range(16, 23)})
    second, b = system("second", seen=range(16, 21), wrong={*range(1, 16), 30})
    _, (label, _, *figures, _, p, _), _ = compare(first, second, tmp_path)
    unseen = [references[20:]]
    if seeds == 1:
        expected = paired_test(a, b, unseen)
    else:
        expected = paired_test_over_seeds([a, a], [b, b], unseen, bleu_tokenizer="13a")
    assert (label, p) == ("test without 20 seen", f"{expected['chrf']:.3f}")
    assert [figure.split()[0] for figure in figures] == [
        f"{sacrebleu.corpus_chrf(x, unseen).score:.1f}" for x in (a, b)
    ]

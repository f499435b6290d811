"""A finished child, updated with new pairs."""

import re

import pytest
from transformers import AutoTokenizer

from regraft.base.errors import InputError
from regraft.config.compose import compose
from regraft.corpus.store import read_pairs
from regraft.parents.model_folder import ModelFolder
from regraft.realtext.about import ABOUT
from regraft.realtext.memory import own_memory
from regraft.reports.summary import summary
from regraft.translate import Translator
from regraft.workflow.plan import plan
from regraft.workflow.sweep_plan import launch_for
from runs import read_record, run_here
from stock import lines
from toy import toy_pairs, write_lines

QUICK = "train.max_steps=2", "train.precision=fp32", "evaluate.max_length=5", "export.enabled=false"
LIMITS = {"usable": 0.8, "rewrite": 0.5}


@pytest.fixture
def results(run_shared):
    """The finished run has the name of a shipped experiment file, which an update must not take for it."""
    folders = run_shared("report", *QUICK, "name=example", "parent.prefix=${go}: ", "data.tag=<legal>")
    return folders["report"].parents[2]


def update(results, *overrides, train="new"):
    return compose(["parent.experiment=example", *overrides], {"data.train": str(train)}, results=results)


def test_an_update_needs_only_the_parent_and_the_pairs(results, tmp_path):
    parent = results / "experiments" / "example"
    leaked = lines(parent / "test.src")[0].removeprefix("<legal> "), "α"
    cfg = update(
        results, *QUICK, "data.test_size=5", train=write_lines(tmp_path / "new", [*toy_pairs(60, seed=5), leaked])
    )
    steps = plan(cfg, results)
    run_here(launch_for([steps["report"]]), results, steps["report"])

    child = results / "experiments" / "example-updated"
    assert (cfg.data.source_lang, cfg.data.target_lang, cfg.parent.prefix) == ("en", "el", "${go}: ")
    tokenizers = [AutoTokenizer.from_pretrained(run / "model") for run in (parent, child)]
    assert tokenizers[0].get_vocab() == tokenizers[1].get_vocab()
    for suffix in ("src", "ref"):
        assert lines(child / f"test.parent.{suffix}") == lines(parent / f"test.{suffix}")
    assert all(line.startswith("<legal> ") for line in lines(child / "test.src"))
    assert leaked[0] in (child / "dropped.jsonl").read_text()

    metrics = read_record(child / "metrics.json")
    assert metrics["corpus"]["test"]["split_off"]
    before = read_record(parent / "metrics.json")["test"]["chrf"]
    assert metrics["against_parent"]["test.parent"]["change"] == metrics["tests"]["parent"]["chrf"] - before
    assert re.search(r"(?s)Its parent, [^\n]* scores .*On test\.parent it scores \S+ The parent scores", summary(child))


def test_what_the_user_sets_is_not_inherited(results, tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text("parent: {experiment: example}\nvocab: {mode: merge}\n")
    cfg = compose(["experiment=mine", "parent.prefix="], {"data.train": "new"}, tmp_path, results=results)
    assert (cfg.name, cfg.vocab.mode, cfg.parent.prefix, cfg.data.tag) == ("mine", "merge", "", "<legal>")


def test_a_command_that_names_the_languages_inherits_only_when_asked(results):
    languages = "data.source_lang=en", "data.target_lang=de"
    old, asked = update(results, *languages), update(results, *languages, "parent.inherit=true")
    assert (old.name, old.vocab.mode, old.parent.prefix, old.baselines.parent) == ("en-de", None, None, None)
    assert (asked.data.target_lang, asked.vocab.mode, asked.parent.prefix) == ("de", "keep", "${go}: ")


def test_an_update_of_no_finished_run_is_refused(results):
    with pytest.raises(InputError, match=r"no finished run exampel to inherit from\. Did you mean example\?"):
        update(results, "parent.experiment=exampel")


def test_corrections_replace_the_old_translations_in_each_of_three_updates(run_shared, tmp_path):
    results = run_shared("report", *QUICK, "name=first", "data.tag=<legal>", "seed=2")["report"].parents[2]
    name, first = "first", results / "experiments" / "first"
    ABOUT.write(first / "model", ModelFolder(first / "model").about | {"confidence": LIMITS})
    [old] = own_memory(first, ["en", "el"], "<legal>").own
    wanted = {pair.source: pair.target for pair in old}
    sources = [*wanted]
    for round_, rewrite in enumerate([str.upper, "ναι {}".format, "όχι {}".format]):
        corrected = {source: rewrite(wanted[source]) for source in sources[round_ : round_ + 4]}
        wanted |= corrected
        whole = write_lines(tmp_path / f"all{round_}", wanted.items())
        cfg = update(results, *QUICK, f"parent.experiment={name}", f"name={(name := f'round{round_}')}", train=whole)
        steps = plan(cfg, results)
        run_here(launch_for([steps["report"]]), results, steps["report"])

        child = results / "experiments" / name
        assert Translator(child).translate(sources) == [*wanted.values()]
        trained = read_pairs(results / steps["corpus"].folder / "train.jsonl")
        trained = {(pair.source.removeprefix("<legal> "), pair.target) for pair in trained}
        assert corrected.items() < trained <= wanted.items()
        assert lines(child / "test.src") == lines(first / "test.src") and "On test.parent" not in summary(child)
        assert ModelFolder(child / "model").about["confidence"] == LIMITS
        assert read_record(child / "metrics.json")["probe"]["skill"] == "translates"
        assert len(AutoTokenizer.from_pretrained(child / "model")) == len(
            AutoTokenizer.from_pretrained(first / "model")
        )


def test_an_update_with_nothing_new_is_refused(results, tmp_path, capsys):
    [old] = own_memory(results / "experiments" / "example", ["en", "el"], "<legal>").own
    steps = plan(update(results, *QUICK, train=write_lines(tmp_path / "old", [pair[:2] for pair in old])), results)
    with pytest.raises(SystemExit):
        run_here(launch_for([steps["report"]]), results, steps["corpus"])
    assert "The parent has all of these pairs already" in capsys.readouterr().err

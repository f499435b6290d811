"""Several paths after `--train`, `--dev` and `--test`, and keys that a command line gives twice."""

import os

import pytest

from regraft.cli import main
from regraft.config.compose import compose
from regraft.config.datasets import sets_of
from regraft.config.overrides import say_once
from regraft.formats.text import OPENERS
from regraft.workflow.plan import plan
from regraft.workflow.sweep_plan import launch_for
from runs import read_record, restoring_signals_and_logs, run_here
from toy import toy_pairs, write_lines

PAIR = "data.source_lang=en", "data.target_lang=el"


@pytest.fixture
def config_of(monkeypatch, tmp_path):
    """Return the config that `regraft run` makes of a command line."""

    def config_of(line):
        planned = []
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("regraft.cli.run.plan_all", lambda configs, *_: planned.extend(configs))
        monkeypatch.setattr("regraft.workflow.launcher.start", lambda *_: 0)
        say_once.cache_clear()
        assert main(["run", *PAIR, *line.split()]) == 0
        return planned[0]

    return config_of


def paths(cfg):
    return " ".join(f"{data.key[5:]}={os.path.relpath(data.path)}" for data in sets_of(cfg.data))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--train a.po --train b.tmx", "train=a.po corpora.b=b.tmx"),
        ("--train d/a.po d/b.po d/3.10.po seed=2", "train=d/a.po corpora.b=d/b.po corpora.3-10=d/3.10.po"),
        ("--train=a b ~train.patience", "train=a corpora.b=b"),
        ("--train a.el a.en b.el.gz b.en.gz b --train a", "train=a.el corpora.b=b.el.gz"),
        ("--train a.el.tsv a.en.tsv", "train=a.el.tsv corpora.a-en=a.en.tsv"),
        ("--train x/el/m.po y/el/m.po z/el/m.po", "train=x/el/m.po corpora.y-m=y/el/m.po corpora.z-m=z/el/m.po"),
        ("--train a b.po b.tmx dev.po", "train=a corpora.b=b.po corpora.b-2=b.tmx corpora.dev-2=dev.po"),
        ("--train a b data.corpora.b=c", "train=a corpora.b=c corpora.b-2=b"),
        ("--train k=1/a ./k=2/b data.root=/x/y", "train=k=1/a corpora.b=k=2/b"),
        ("--dev d e --train a --test t --test u", "train=a dev=d test=t tests.u=u devs.e=e"),
    ],
)
def test_each_path_becomes_a_set(config_of, line, expected):
    assert paths(config_of(line)) == expected


@pytest.mark.parametrize("suffix", OPENERS)
def test_both_files_of_a_compressed_pair_are_one_set(config_of, suffix):
    assert not config_of(f"--train a.el{suffix} a.en{suffix}").data.corpora


def test_overrides_follow_the_paths_and_reach_their_sets(config_of):
    cfg = config_of("--train a news.tsv seed=2 data.corpora.news.weight=3 -n train.epochs=1")
    assert (cfg.seed, cfg.train.epochs, cfg.data.corpora["news"].weight) == (2, 1, 3)


def test_an_experiments_corpora_stay_beside_the_flags(config_of, tmp_path, capsys):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text("data: {train: old, corpora: {b: own}}")
    assert paths(config_of("--train a b experiment=mine --config-dir .")) == "train=a corpora.b=own corpora.b-2=b"
    assert "--train takes the place of the experiment's old." in capsys.readouterr().err


def test_a_key_that_is_given_twice_says_which_value_counts(config_of, capsys):
    cfg = config_of("--train a seed=2 seed=3 +train.lr=1 train.lr=1 --parent new parent.model=old")
    assert (cfg.seed, cfg.parent.model) == (3, "new")
    assert capsys.readouterr().err.splitlines() == [
        "regraft: seed is given twice: seed=3 takes the place of seed=2.",
        "regraft: parent.model is given twice: parent.model=new takes the place of parent.model=old.",
    ]


def test_the_pairs_of_all_paths_are_read(parents, tmp_path):
    pairs = list(dict(toy_pairs(400)).items())
    stems = []
    for folder, part in {"x": pairs[:60], "y": pairs[60:100]}.items():
        (tmp_path / folder).mkdir()
        stems.append(write_lines(tmp_path / folder / "train", part))
    files = [f"{stem}.{language}" for stem in stems for language in ("el", "en")]
    steps = plan(compose(PAIR, {"data.train": files, "parent.model": str(parents["t5"])}), tmp_path)
    with restoring_signals_and_logs():
        run_here(launch_for([steps["report"]]), tmp_path, steps["corpus"])
    stats = read_record(tmp_path / steps["corpus"].folder / "stats.json")
    assert list(stats["corpora"]) == ["train", "y-train"]
    assert sum(stats[split]["pairs"] for split in ("train", "dev", "test")) == 100

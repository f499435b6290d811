import re
import runpy
import shutil
import sys
from operator import attrgetter
from pathlib import Path

import pytest
from omegaconf import OmegaConf

from regraft import PIPELINE
from regraft.base.errors import InputError
from regraft.cli import main
from regraft.config.compose import compose
from regraft.config.datasets import sets_of
from regraft.config.keys import DEFAULTS, KEYS_OF
from regraft.config.schema import Config
from regraft.config.validate import validate
from regraft.workflow.options import read_options
from regraft.workflow.profiles import with_profiles

DATA = ["data.train=corpus", "data.source_lang=en", "data.target_lang=cs"]


def experiment(folder, text, name="mine"):
    (folder / "experiment").mkdir(exist_ok=True)
    (folder / "experiment" / f"{name}.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [f"experiment={name}"]


def test_the_example_names_nothing_but_its_data():
    assert OmegaConf.load(PIPELINE / "config" / "experiment" / "example.yaml").keys() == {"data", "fetch"}


def test_the_example_is_the_default_and_does_not_leak_into_own_data():
    example, mine = compose(["train.epochs=4"]), compose(DATA)
    assert (example.name, example.data.target_lang, example.train.epochs) == ("example", "es", 4)
    assert (mine.name, mine.vocab.size, mine.train.epochs, mine.fetch.package) == ("en-cs", None, None, None)


VARIANTS = [path for path in sorted((PIPELINE / "config").glob("*/*.yaml")) if OmegaConf.load(path)]
"""The other files set nothing, and are part of every config."""


@pytest.mark.parametrize("path", VARIANTS, ids=lambda path: path.stem)
def test_every_shipped_variant_composes(path):
    chosen = f"{path.parent.name}={path.stem}"
    if path.stem in ("frames", "digits"):
        assert compose(["frames.symbols=phones.txt", chosen]).task == "frames"
    else:
        assert compose([*DATA, "distill.teacher=big", chosen]).data.train.path == "corpus"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=1", "Did you mean train.epochs?"),
        ("+trian.lr=1", "Did you mean train.lr or tune.lr?"),
        ("beam=2", "Did you mean generate.beam or evaluate.beam?"),
        ("experimnt=example", "Did you mean experiment?"),
        ("experiment=exampel", "Did you mean example?"),
        ("vocab.mode=merg", "Did you mean merge?"),
        ("train.epochs=many", "train.epochs must be a number"),
        ("train.epochs=0", "train.epochs must be above 0"),
        ("train.lr=nan", "train.lr must be above 0"),
        ("train.lr=inf", "train.lr must be above 0"),
        ("train.decay_share=null", "train.decay_share must be a number, not null"),
        ("train.lr={a:1}", "train.lr must be a number"),
        ("train.max_steps=1.5", "must be a whole number"),
        ("train.max_steps=true", "must be a whole number"),
        ("train.dropout=1", "below 1"),
        ("data.dev_size=2.5", "a whole count, or a share"),
        ("data.dev_size=inf", "a whole count, or a share"),
        ("name=../up", "no slash"),
        ("data.target_lang=en", "are both en"),
        ("data.target_lang=null", "Name both languages"),
        ("data.train=null", "no training pairs"),
        ("seed=1,2", "give one value"),
        ("parent.prefix=a, b: ", "Put quotes inside"),
        ("parent.model=null", "There is no parent"),
        ("network.layers=2 parent.model=mine", "Choose one kind of parent"),
        ("vocab.extra_tokens=['a b']", "without white space"),
        ("epochs", "KEY=VALUE"),
        ("~train.patiense", "Did you mean train.patience?"),
    ],
)
def test_bad_overrides_are_refused_with_a_remedy(override, message):
    with pytest.raises(InputError, match=re.escape(message)):
        compose([*DATA, *re.split(r" (?=[\w.]+=)", override)])


@pytest.mark.parametrize("text", ["[CS] čeština #1", "1e3", "007", "no", "${oc.env:HOME}", r"a\${b}", "${", "a=b: "])
def test_text_stays_text(text):
    assert compose([*DATA, f"parent.prefix={text}"]).parent.prefix == text


@pytest.mark.parametrize("text", ["{ } < [X]", "['{', '}', '<', '[X]']"])
def test_extra_tokens_are_a_list_or_text(text):
    assert compose([*DATA, f"vocab.extra_tokens={text}"]).vocab.extra_tokens == "{ } < [X]"


def test_quotes_keep_a_comma():
    assert compose([*DATA, "parent.prefix='well, ${x}: '"]).parent.prefix == "well, ${x}: "


def test_own_files_win_over_shipped_ones_and_overrides_over_both(tmp_path):
    text = "defaults: [{override /train: gpu}]\ndata: {train: x, source_lang: en, target_lang: 'no'}\nseed: 5\n"
    cfg = compose([*experiment(tmp_path, text, "example"), "seed=6"], config_dir=tmp_path)
    assert (cfg.data.target_lang, cfg.train.batch_tokens, cfg.seed, cfg.fetch.package) == ("no", 8192, 6, None)


def test_sets_take_keys_from_files_overrides_and_flags(tmp_path):
    text = """
    data:
      encoding: cp1252
      source_lang: en
      target_lang: cs
      train: first
      corpora: {a: second, b: {path: third, encoding: utf-16, source_column: 2, where: {a.b: [x, 1]}}, c: gone}
    """
    overrides = (
        "data.corpora.a={weight:2,tag:b}",
        "data.corpora.c=null",
        "data.train.path=lost",
        "data.train.delimiter=,",
    )
    cfg = compose([*experiment(tmp_path, text), *overrides], {"data.train": "flag"}, tmp_path)
    sets = sets_of(cfg.data)
    assert [(data.path, data.encoding, data.weight) for data in sets] == [
        ("flag", "cp1252", 1),
        ("second", "cp1252", 2),
        ("third", "utf-16", 1),
    ]
    assert (sets[0].delimiter, sets[2].source_column, sets[2].where) == (",", "2", {"a.b": ["x", "1"]})


def test_a_file_from_windows_reads_like_any_other(tmp_path):
    chosen = experiment(tmp_path, "\ufeff# @package _global_\r\nseed: 5\r\ntrain:\r\n  lr: 2e-2\r\n")
    cfg = compose([*chosen, *DATA], config_dir=tmp_path)
    assert (cfg.seed, cfg.train.lr, cfg.name) == (5, 0.02, "mine")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  epoch: 2\n", "mine.yaml, line 2: train.epoch is not a config key. Did you mean train.epochs?"),
        ("parent:\n  prefix: no\n", "mine.yaml, line 2: parent.prefix must be text, but YAML reads it as False"),
        ("train:\n\tlr: 1\n", "mine.yaml, line 2: not valid YAML"),
        ("seed: 1\nseed: 2\n", "mine.yaml, line 2: not valid YAML: found duplicate key"),
        ("train.lr: 1\n", "mine.yaml, line 1: train.lr: in a YAML file, write each part"),
        ("seed: ${nothing}\n", "mine.yaml, line 1: seed: Interpolation key 'nothing' not found"),
        ("train:\n", "mine.yaml, line 1: train must have keys under it"),
        ("- a list\n", "mine.yaml"),
        (b"name: \xe8\n", "mine.yaml: a config file must be UTF-8"),
    ],
)
def test_a_fault_in_a_file_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        compose([*experiment(tmp_path, text), *DATA], config_dir=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--trian", "x"], "Did you mean --train?"),
        (["--train", "{data}/tyo"], "Did you mean toy?"),
        (["--train", "{data}"], "give a file of pairs, or the stem of NAME.en and NAME.el"),
        (["data.target_lang=cs"], "toy.cs is missing. Check data.target_lang; there are toy.el, toy.en."),
        (["--parent", "{parents}/falan"], "Did you mean flan?"),
        (["--parent", "{data}"], "has no config.json"),
        (["train.precision=fp16"], "T5, Flan-T5 models overflow in fp16"),
        (["train.shard=true", "train.best_by=chrf"], "use train.best_by=loss"),
        (["data.train=other"], "data.train is given twice"),
        (["data.corpora.a=x", "data.corpora.a.path=y"], "data.corpora.a is given twice"),
        (["train.nodes=2"], "train.nodes=2 needs Slurm"),
        (["--config-dir", "{data}/none"], "no such folder"),
    ],
)
def test_the_launcher_refuses_before_any_step(toy, parents, tmp_path, capsys, arguments, message):
    parent = [] if "--parent" in arguments else ["--parent", str(parents["t5"])]
    base = ["data.source_lang=en", "--train", str(toy), "data.target_lang=el", *parent]
    arguments = [argument.format(data=toy.parent, parents=parents["t5"].parent) for argument in arguments]
    assert main(["run", "--results", str(tmp_path), *base, *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "steps").exists()


def test_slurm_refuses_an_environment_with_a_space_in_its_path(monkeypatch, capsys):
    monkeypatch.setattr(shutil, "which", lambda _: "sbatch")
    monkeypatch.setattr(sys, "executable", "/my env/bin/python")
    assert main(["run", "--slurm"]) == 2
    assert "in a path without spaces" in capsys.readouterr().err


def test_each_default_is_the_schemas_and_no_shipped_file_overrules_it():
    cfg = compose(needs_data=False)
    assert {key: attrgetter(key)(cfg) for key in KEYS_OF[Config]}.items() <= DEFAULTS.items()
    assert compose(["parent=t5_small", "train=base"]).parent.model == "google-t5/t5-small"


def test_each_default_is_a_value_that_its_key_takes():
    """A default of another type, such as 3 for 3.0, would give another step key than the same value typed in."""
    typed_in = validate(Config, DEFAULTS, lambda _: "", needs_data=False)
    assert repr(typed_in) == repr(compose(needs_data=False))


def test_null_unsets_a_key_that_has_a_default(tmp_path):
    chosen = experiment(tmp_path, "train: {patience: null}\n")
    cfg = compose([*chosen, *DATA, "train.clip_norm=null"], config_dir=tmp_path)
    assert (cfg.train.patience, cfg.train.clip_norm) == (None, None)


@pytest.mark.parametrize("other", ["parent.experiment=first", "network.layers=2", "parent=scratch_tiny"])
def test_another_kind_of_parent_takes_the_default_models_place(other):
    assert compose([*DATA, other]).parent.model is None


def test_a_file_may_refer_to_a_default(tmp_path):
    text = "evaluate: {max_length: '${tokenize.max_length}'}\ntrain: {validate_steps: '${.log_steps}'}\n"
    cfg = compose([*experiment(tmp_path, text), *DATA, "tokenize.max_length=9"], config_dir=tmp_path)
    assert (cfg.evaluate.max_length, cfg.train.validate_steps) == (9, DEFAULTS["train.log_steps"])


def test_a_set_takes_a_switch_from_data_unless_it_has_its_own():
    cfg = compose([*DATA, "data.skip_bad_rows=true", "data.dev=dev", "data.dev.skip_bad_rows=false"])
    assert [(data.skip_bad_rows, data.as_written) for data in sets_of(cfg.data)] == [(True, False), (False, False)]


def test_a_tilde_gives_the_default(tmp_path):
    text = "data: {corpora: {a: {path: x, weight: 2}, ab: y}}\nparent: {prefix: go}\n"
    chosen = experiment(tmp_path, text + "train: {patience: 1, clip_norm: null, forward: reference}\n")
    deletions = "~train.patience", "~train.clip_norm", "~train.forward=reference", "~parent.prefix", "~data.corpora.a"
    cfg = compose([*chosen, *DATA, *deletions], config_dir=tmp_path)
    assert (cfg.train.patience, cfg.train.clip_norm, cfg.train.forward, cfg.parent.prefix) == (5, 1, "fast", None)
    assert list(cfg.data.corpora) == ["ab"]
    assert compose(["start=keep", "~start"]) == compose() != compose(["start=keep"])
    assert compose(["~train.patience", "train.patience=2"]).train.patience == 2


def test_an_error_names_only_the_file_and_key_at_fault(tmp_path):
    experiment(tmp_path, "tokenize: {max_length: 9}\n", "unused")
    chosen = experiment(tmp_path, "clean: {max_length: 9}\nevaluate:\n  max_length: 9\ntokenize:\n  max_length: x\n")
    for group, text in {"tokenize": "max_length: 7\n", "evaluate": "defaults: [base]\nbeam: 0\n"}.items():
        (tmp_path / group).mkdir()
        (tmp_path / group / "other.yaml").write_text(text)

    def message(*overrides):
        with pytest.raises(InputError) as error:
            compose([*DATA, *overrides], config_dir=tmp_path)
        return str(error.value).replace(f"{tmp_path}/", "")

    assert message("tokenize=other", *chosen).startswith("experiment/mine.yaml, line 5: tokenize.max_length must be")
    assert message("evaluate=other").startswith("evaluate/other.yaml, line 2: evaluate.beam must be")
    assert message(*chosen, "tokenize.max_length=1").startswith("tokenize.max_length must be")
    for text in (b"name: \xe8\n", b"defaults: [missing]\n"):
        assert message("tokenize=other", *experiment(tmp_path, text), "train=gpu").startswith("experiment/mine.yaml: ")


def test_snakemakes_config_becomes_options():
    options = read_options({"experiment": "a", "overrides": "seed=2 'name=b c'", "config_dir": "x"}, is_shared=False)
    assert options == (["experiment=a", "seed=2", "name=b c"], Path("x"), Path("results"))
    shared = {"samples": 3, "results": "theirs", "regraft": {"overrides": ["name=b c"], "results": "ours"}}
    assert read_options(shared, is_shared=True) == (["name=b c"], None, Path("ours"))
    assert read_options({"samples": 3}, is_shared=True).overrides == []
    for config, message in [
        ({"experimnt": "a"}, "Did you mean experiment?"),
        ({"seed": 2}, 'Write overrides="seed=..."'),
        ({"overrides": "seed=2 'name=b c"}, "unclosed quote"),
        ({"overrides": {"seed": 2}}, "a list of texts"),
        ({"results": "{a}"}, "braces"),
    ]:
        with pytest.raises(InputError, match=re.escape(message)):
            read_options(config, is_shared=False)


def test_the_config_reference_is_current():
    page = runpy.run_path(str(PIPELINE / "docs" / "make_config.py"))["page"]()
    assert (PIPELINE / "docs" / "config.md").read_text(encoding="utf-8") == page, "run `make docs`"


def test_a_sites_profile_comes_after_regrafts_own(tmp_path_factory, monkeypatch):
    def arguments(names, *flags):
        return [re.sub("=/.*/", "=", flag) for flag in with_profiles(names, flags, tmp_path_factory.mktemp("profiles"))]

    ours, rest = ["--profile=default", "--profile=slurm"], ["--workflow-profile=none", "-j", "1"]
    assert arguments(["default"], "-j", "1") == ["--profile=default", rest[0], "--cores=all", "-j", "1"]
    monkeypatch.setenv("SNAKEMAKE_PROFILE", "usual")
    assert arguments(["default", "slurm"], "-j", "1") == [*ours, "--profile=usual", *rest]
    assert arguments(["default", "slurm"], "-j", "1", "--profile", "other") == [*ours, "--profile=other", *rest]
    assert arguments(["default", "slurm"], "--profile=none", "-j", "1") == [*ours, *rest]


def test_a_test_set_is_checked_without_training_pairs():
    test = ["data.test=news", "data.source_lang=en"]
    assert [data.key for data in sets_of(compose([*test, "data.target_lang=cs"], needs_data=False).data)] == [
        "data.test"
    ]
    with pytest.raises(InputError, match="are both en"):
        compose([*test, "data.target_lang=en"], needs_data=False)

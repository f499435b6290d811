"""A stored config keeps the values that it ran with. Each file in `stored/` was written by the release in its name."""

import re
from dataclasses import fields
from operator import attrgetter
from pathlib import Path

import pytest
from omegaconf import OmegaConf

from regraft.base.errors import InputError
from regraft.config.compose import compose, flatten
from regraft.config.data_schema import CHECKS, SetConfig
from regraft.config.keys import KEYS
from regraft.config.migrations import read_stored
from regraft.config.saving import as_yaml, plain, read_saved

STORED = Path(__file__).with_name("stored")
RELEASES = ("defb815", "113f38e")
IDLE_IN_OLDER_FILES = re.compile(
    r"pins|data\.(devs|(source_)?monolingual)|(frames|backtranslate|distill|generate)\..*"
    r"|train\.(max_trials|trial_steps|shard)|tune\.lr|augment\.seed|evaluate\.glossary"
)
"""These keys name further inputs, or do nothing until another key asks for them."""


@pytest.fixture
def run_from(tmp_path):
    def run_from(text, *overrides):
        (tmp_path / "experiment").mkdir(exist_ok=True)
        (tmp_path / "experiment" / "stored.yaml").write_text(text)
        return compose(["experiment=stored", *overrides], config_dir=tmp_path)

    return run_from


def text_of(release):
    return (STORED / f"{release}.yaml").read_text()


@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_config_runs_and_resumes_with_its_own_values(run_from, release):
    cfg = run_from(text_of(release))
    assert cfg == read_saved(STORED / f"{release}.yaml")
    written = dict(flatten(OmegaConf.to_container(OmegaConf.create(text_of(release)), resolve=True), str))
    changed = {key for key in written if not key.startswith("frames.") and plain(attrgetter(key)(cfg)) != written[key]}
    null_meant_off = {"data.skip_bad_rows", "data.keep_unreviewed", "evaluate.no_repeat_ngram", "remap.decoder_layers"}
    assert changed <= null_meant_off
    assert cfg.remap.decoder_layers > 100, "all of them, where they would now be chosen"
    assert (cfg.evaluate.length_penalty, cfg.evaluate.no_repeat_ngram, cfg.evaluate.max_length) == (1, 0, 256)
    assert (cfg.train.clip_norm, cfg.parent.prefix, cfg.data.skip_bad_rows) == (None, "${a}: ", False)
    assert (cfg.data.as_written, cfg.data.skip_checks) == (True, list(CHECKS))


def test_a_younger_key_does_what_regraft_did_without_it(run_from):
    assert [run_from(text_of(release)).train.adapting_factor for release in RELEASES] == [1.0, 0.3]


@pytest.mark.parametrize("release", RELEASES)
def test_no_key_of_an_older_file_is_left_to_todays_default(release):
    stored = dict(flatten(read_stored(STORED / f"{release}.yaml"), str))
    lacking = [key for key in KEYS if key not in stored and not IDLE_IN_OLDER_FILES.fullmatch(key)]
    assert not lacking, "give these keys their old values in config/migrations.py"


def test_the_defaults_that_a_stored_set_leaves_out_are_those_of_its_format():
    defaults = {entry.name: entry.default for entry in fields(SetConfig) if entry.default is not None}
    stood_for = {"weight": 1, "loss_weight": 1, "train_only": False, "word_weights_tolerance": 2, "parent_task": False}
    assert defaults == stood_for, "give stored sets the old values in config/migrations.py"


def test_an_override_wins_over_a_migration(run_from):
    cfg = run_from(text_of("defb815"), "~train.adapting_factor", "data.as_written=false")
    assert (cfg.train.adapting_factor, cfg.data.as_written) == (0.3, False)


def test_a_file_that_inherits_from_a_stored_one_gets_its_migrated_values(run_from, tmp_path):
    run_from(text_of("defb815"))
    (tmp_path / "experiment" / "mine.yaml").write_text("defaults: [stored, _self_]\nseed: 7\n")
    cfg = compose(["experiment=mine"], config_dir=tmp_path)
    assert (cfg.seed, cfg.train.adapting_factor) == (7, 1.0)


def test_a_stored_config_keeps_only_the_keys_of_its_task(run_from):
    """So no value of translation's, whatever its default is now, stops a run of frames."""
    assert "frames" not in read_stored(STORED / "113f38e.yaml")
    text = text_of("113f38e").replace("symbols: null", "symbols: phones.txt")
    stored = plain(run_from(text.replace("adam_beta1: 0.9", "adam_beta1: 0.123")))
    assert stored.keys() == {"name", "seed", "pins", "data", "parent", "train", "slurm", "frames"}
    assert (stored["frames"]["symbols"], stored["train"]["clip_norm"]) == ("phones.txt", None)


def test_todays_config_has_a_format_and_is_not_migrated(run_from):
    text = as_yaml(plain(cfg := compose()))
    assert text.startswith("format: 5\n")
    assert run_from(text) == run_from(text.replace("  as_written: false\n", "")) == cfg
    with pytest.raises(InputError, match=r"stored\.yaml has format 99.*Upgrade regraft"):
        run_from(text.replace("format: 5", "format: 99"))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [("seed: one", "line 2: seed must be a whole number"), ("seed: [", "line \\d+: not valid YAML")],
)
def test_a_fault_in_an_edited_file_is_named_with_its_line(run_from, wrong, message):
    with pytest.raises(InputError, match=rf"stored\.yaml, {message}"):
        run_from(text_of("113f38e").replace("seed: 1", wrong))

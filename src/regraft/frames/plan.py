"""Lays out the steps of an experiment that labels frames."""

import re
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from regraft.base.errors import InputError
from regraft.config.compose import compose
from regraft.config.schema import KEYS, Config
from regraft.frames.catalog import (
    FRAMES_DATA,
    FRAMES_REMAP,
    FRAMES_REPORT,
    FRAMES_SCORE,
    FRAMES_TRAIN,
)
from regraft.frames.specifiers import table_path
from regraft.planning.graph import Setup, Steps
from regraft.planning.planner import Planner, Task, compare_with_pins

READ_KEYS = re.compile(
    r"name|seed|pins|data\.root|parent\.(model|experiment)|(frames|slurm)\..*|train\.(epochs|max_steps|step_limit|lr|"
    r"warmup_steps|decay_share|weight_decay|clip_norm|dropout|label_smoothing|average_best|validate_steps|patience|"
    r"checkpoint_steps|checkpoint_minutes|keep_checkpoints|log_steps|tensorboard|devices|nodes)"
)


def _check_keys(cfg: Config, config_dir: Path | None) -> None:
    """Refuse a setting that only translation reads."""
    defaults = compose(config_dir=config_dir, needs_data=False)
    for key in KEYS:
        if not READ_KEYS.fullmatch(key) and attrgetter(key)(cfg) != attrgetter(key)(defaults):
            raise InputError(f"{key} has no effect on frames. Unset it; docs/frames.md lists the keys that have.")
    if cfg.train.lr == "auto":
        raise InputError("train.lr=auto is for translation. Sweep the rate, as in train.lr=0.001,0.003.")


def _plan(planner: Planner, cfg: Config) -> Steps:
    """The steps have the roles that every task's experiments have."""
    steps, parent_report = (dict(planner.stored), {}) if planner.stored else _before_training(planner, cfg)
    setup, data = Setup(cfg, []), {"frames_data": steps["corpus"]}
    steps.setdefault("train", FRAMES_TRAIN.step(setup, data | {"frames_remap": steps["remap"]}))
    steps["score"] = FRAMES_SCORE.step(setup, data | {"frames_train": steps["train"]})
    return steps | {"report": FRAMES_REPORT.step(setup, steps | parent_report)}


def _before_training(planner: Planner, cfg: Config) -> tuple[Steps, Steps]:
    """Return the steps before the training, and the report of a parent experiment that this run trains first."""
    _check_keys(cfg, planner.config_dir)
    parent: Steps = {}
    if isinstance(found := planner.find_parent(cfg), Config):
        parent = _plan(planner.for_ancestor_of(cfg), found)
        cfg = replace(cfg, parent=replace(cfg.parent, model=None, experiment=found.name))
    elif found:
        cfg = replace(cfg, parent=replace(cfg.parent, model=str(found), experiment=None))
    setup = Setup(cfg, [], planner.files(cfg, [FRAMES_DATA, FRAMES_REMAP]))
    data = FRAMES_DATA.step(setup, {})
    compare_with_pins(cfg, {"corpus": data.files})
    remap = FRAMES_REMAP.step(setup, {"frames_data": data} | ({"frames_train": parent["train"]} if parent else {}))
    return {"corpus": data, "remap": remap}, {"report": parent["report"]} if parent else {}


FRAMES = Task(
    does="labels frames",
    serves=lambda cfg: cfg.frames.is_used,
    kinds=[FRAMES_DATA, FRAMES_REMAP, FRAMES_TRAIN, FRAMES_SCORE, FRAMES_REPORT],
    plan=_plan,
    path_in=table_path,
)

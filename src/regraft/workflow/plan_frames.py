"""Lays out the steps of an experiment that labels frames."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from regraft.base.digests import InputFile
from regraft.base.errors import InputError
from regraft.config.compose import compose
from regraft.config.schema import KEYS, Config
from regraft.workflow.catalog_frames import (
    FRAME_KINDS,
    FRAMES_DATA,
    FRAMES_REMAP,
    FRAMES_REPORT,
    FRAMES_SCORE,
    FRAMES_TRAIN,
)
from regraft.workflow.graph import Setup, Step, Steps

READ_KEYS = re.compile(
    r"name|seed|pins|data\.root|parent\.(model|experiment)|(frames|slurm)\..*|train\.(epochs|max_steps|step_limit|lr|"
    r"warmup_steps|decay_share|weight_decay|clip_norm|dropout|label_smoothing|average_best|validate_steps|patience|"
    r"checkpoint_steps|checkpoint_minutes|keep_checkpoints|log_steps|tensorboard|devices|nodes)"
)


def check_keys(cfg: Config, config_dir: Path | None) -> None:
    """Refuse a setting that only translation reads."""
    defaults = compose(config_dir=config_dir, needs_data=False)
    for key in KEYS:
        if not READ_KEYS.fullmatch(key) and attrgetter(key)(cfg) != attrgetter(key)(defaults):
            raise InputError(f"{key} has no effect on frames. Unset it; docs/frames.md lists the keys that have.")
    if cfg.train.lr == "auto":
        raise InputError("train.lr=auto is for translation. Sweep the rate, as in train.lr=0.001,0.003.")


def frame_steps(cfg: Config, described: Callable[[Mapping[str, Path]], dict[str, InputFile]], parent: Steps) -> Steps:
    """`parent` has the steps of an experiment that this run trains first, if there is one."""
    setup = Setup(cfg, [], {kind.name: described(kind.files(cfg)) for kind in FRAME_KINDS})
    data = FRAMES_DATA.step(setup, {})
    remap = FRAMES_REMAP.step(setup, {"frames_data": data} | ({"frames_train": parent["train"]} if parent else {}))
    return from_training_on(cfg, data, remap, parent_report=parent.get("report"))


def from_training_on(
    cfg: Config, data: Step, remap: Step, training_key: str | None = None, parent_report: Step | None = None
) -> Steps:
    """A stopped run's training keeps its `training_key`."""
    setup = Setup(cfg, [])
    train = replace(FRAMES_TRAIN.step(setup, {"frames_data": data, "frames_remap": remap}), stored_key=training_key)
    score = FRAMES_SCORE.step(setup, {"frames_data": data, "frames_train": train})
    steps = {"corpus": data, "remap": remap, "train": train, "score": score}  # the roles that every report knows
    return steps | {"report": FRAMES_REPORT.step(setup, steps | ({"report": parent_report} if parent_report else {}))}

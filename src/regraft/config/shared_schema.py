"""The config keys that every task has. See `schema.py` for the rules."""

import re
from dataclasses import dataclass
from typing import ClassVar

from regraft.config.fields import FOLDER_NAME, POSITIVE, SHARE, Allowed, Auto, at_least, between, setting

SLURM_NAME = Allowed("a name of letters, digits and -_.,", re.compile(r"\w[\w.,-]*").fullmatch)
USUAL_EPOCHS, USUAL_DROPOUT = 3, 0.05


@dataclass(kw_only=True)
class DataRoot:
    root: str | None = setting(
        "The folder that relative paths of data and vocabulary files start from, unless they come from a flag.",
        counts=False,
    )


@dataclass(kw_only=True)
class ModelName:
    model: str | None = setting("A model's folder, or an experiment.", names="model")
    experiment: str | None = setting(
        "Start from another experiment instead: the name of an experiment file, or else of a finished run.", FOLDER_NAME
    )


@dataclass(kw_only=True)
class LoopConfig:
    epochs: float | None = setting(
        f"Passes over the training pairs. Unset: [chosen](choices.md), and {USUAL_EPOCHS} for frames.", POSITIVE
    )
    max_steps: int | None = setting(
        "The number of updates, in place of `train.epochs`. 0 gives the remapped model untrained.", at_least(0)
    )
    step_limit: int | None = setting(
        "Make fewer passes where `train.epochs` would take more updates than this.", at_least(1)
    )
    lr: float | Auto | None = setting(
        "The peak learning rate, or `auto` to [choose it by trials](training.md#the-learning-rate). "
        "Unset: [chosen](choices.md).",
        POSITIVE,
    )
    warmup_steps: int = setting("Updates over which the rate rises, up to half of the run.", at_least(0), default=15)
    decay_share: float = setting(
        "The last share of the run, over which the rate falls to zero.", between(0, 1), default=0.5
    )
    weight_decay: float = setting(
        "Each update shrinks the matrices by this times the learning rate.", at_least(0), default=0.0
    )
    clip_norm: float | None = setting("The largest gradient norm. `null` turns clipping off.", POSITIVE, default=1.0)
    dropout: float | None = setting(
        f"The dropout rate, in place of the parent's. Unset: [chosen](choices.md), and {USUAL_DROPOUT} for frames.",
        SHARE,
    )
    label_smoothing: float | None = setting(
        "Label smoothing of the training loss. Unset: [chosen](choices.md), and 0 for frames.", SHARE
    )
    average_best: int = setting(
        "The model is the mean of this many best checkpoints, unless the best alone is better on dev.",
        between(1, 100),
        default=1,
    )
    validate_steps: int | None = setting(
        "Updates between validations. Unset: a quarter of an epoch, and at least 50. The last update is validated too.",
        at_least(1),
    )
    scale_validation: bool = setting(
        "Fit the [validations](training.md#validation) to the training's length: how many there are, and how much of "
        "dev they take.",
        default=True,
    )
    patience: int | None = setting(
        "Stop after this many validations in a row that are no better. `null` never stops early.",
        at_least(1),
        default=5,
    )
    checkpoint_steps: int | None = setting(
        "Updates between checkpoints. Unset: 200 on a CPU, and on a GPU only `train.checkpoint_minutes` counts.",
        at_least(1),
        counts=False,
    )
    checkpoint_minutes: float = setting("The most minutes between checkpoints.", POSITIVE, default=10.0, counts=False)
    keep_checkpoints: int = setting(
        "The newest checkpoints to keep, beside the best one.", at_least(1), default=2, counts=False
    )
    log_steps: int = setting("Updates between lines in the log.", at_least(1), default=10, counts=False)
    tensorboard: bool = setting("Write TensorBoard events too. It needs that package.", default=False, counts=False)
    devices: int = setting(
        "Ranks on each node, for training and evaluation: GPUs, or else processes.",
        between(1, 64),
        default=1,
        counts=False,
    )
    nodes: int = setting("Nodes of a Slurm cluster, for the same.", between(1, 1024), default=1, counts=False)


@dataclass(kw_only=True)
class SlurmConfig:
    partition: str | None = setting("For all jobs. Unset: the cluster's default.", SLURM_NAME, counts=False)
    gpu_partition: str | None = setting("For the jobs with GPUs, if it is another.", SLURM_NAME, counts=False)
    account: str | None = setting("The account to charge.", SLURM_NAME, counts=False)
    gpus: bool = setting("Ask for a GPU for each rank.", default=True, counts=False)
    gpu_type: str | None = setting(
        "Their type, as the cluster names it.",
        Allowed("a name such as a100", re.compile(r"[\w.]+", re.ASCII).fullmatch),
        counts=False,
    )
    warning_seconds: int = setting(
        "How long before its time limit a training saves and stops.", between(1, 65535), default=300, counts=False
    )


@dataclass(kw_only=True)
class RunConfig:
    """A task's config adds its own keys to these."""

    task: ClassVar[str]
    manual: ClassVar[str]
    """The page that lists the task's keys."""

    name: str | None = setting(
        "The experiment's folder. Unset: the experiment file's name, or else the language pair.", FOLDER_NAME
    )
    seed: int = setting("The seed of everything random but the data split and `augment`.", at_least(0), default=1)
    pins: list[str] | None = setting(
        "The commits and digests that the run should find, each as `NAME = VALUE`. They are read from a published "
        "`config.yaml`; see [repeating a run](results.md#repeating-a-run).",
        counts=False,
    )
    data: DataRoot
    parent: ModelName
    train: LoopConfig
    slurm: SlurmConfig

    @property
    def default_name(self) -> str | None:
        return self.task

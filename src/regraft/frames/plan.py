"""Lays out the steps of an experiment that labels frames."""

from dataclasses import replace

from regraft.base.errors import InputError
from regraft.config.frames_schema import FramesConfig
from regraft.frames.catalog import FRAMES_DATA, FRAMES_REMAP, FRAMES_REPORT, FRAMES_SCORE, FRAMES_TRAIN
from regraft.frames.specifiers import table_path
from regraft.planning.graph import Setup, Steps
from regraft.planning.planner import Planner, Task, compare_with_pins


def _plan(planner: Planner, cfg: FramesConfig) -> Steps:
    """The steps have the roles that every task's experiments have."""
    steps, parent_report = (dict(planner.stored), {}) if planner.stored else _before_training(planner, cfg)
    setup, data = Setup(cfg), {"frames_data": steps["corpus"]}
    steps.setdefault("train", FRAMES_TRAIN.step(setup, data | {"frames_remap": steps["remap"]}))
    steps["score"] = FRAMES_SCORE.step(setup, data | {"frames_train": steps["train"]})
    return steps | {"report": FRAMES_REPORT.step(setup, steps | parent_report)}


def _before_training(planner: Planner, cfg: FramesConfig) -> tuple[Steps, Steps]:
    """Return the steps before the training, and the report of a parent experiment that this run trains first."""
    if cfg.train.lr == "auto":
        raise InputError("train.lr=auto is for translation. Sweep the rate, as in train.lr=0.001,0.003.")
    parent: Steps = {}
    if isinstance(found := planner.find_parent(cfg), FramesConfig):
        parent = _plan(planner.for_ancestor_of(cfg), found)
        cfg = replace(cfg, parent=replace(cfg.parent, model=None, experiment=found.name))
    elif found:
        cfg = replace(cfg, parent=replace(cfg.parent, model=str(found), experiment=None))
    setup = planner.with_files(Setup(cfg), [FRAMES_DATA, FRAMES_REMAP])
    data = FRAMES_DATA.step(setup, {})
    compare_with_pins(cfg, {"corpus": data.files})
    remap = FRAMES_REMAP.step(setup, {"frames_data": data} | ({"frames_train": parent["train"]} if parent else {}))
    return {"corpus": data, "remap": remap}, {"report": parent["report"]} if parent else {}


FRAMES = Task(
    schema=FramesConfig,
    kinds=[FRAMES_DATA, FRAMES_REMAP, FRAMES_TRAIN, FRAMES_SCORE, FRAMES_REPORT],
    plan=_plan,
    setup_by_hand=lambda planner, cfg, kind, inputs: planner.with_files(Setup(cfg), [kind]),
    path_in=table_path,
)

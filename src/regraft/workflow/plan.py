"""Turns a config into steps. It refuses all that can be known to fail without reading the data or the weights."""

from pathlib import Path

from regraft.config.schema import Config
from regraft.frames.plan import FRAMES
from regraft.planning.graph import Steps
from regraft.planning.planner import Planner, choose_task
from regraft.workflow.plan_translation import TRANSLATION

TASKS = (TRANSLATION, FRAMES)
ALL_KINDS = {kind.name: kind for task in TASKS for kind in task.kinds}


def plan(cfg: Config, results: Path, config_dir: Path | None = None, stored: Steps | None = None) -> Steps:
    """Return an experiment's steps by role. The `stored` steps of a run that is resumed keep their roles."""
    return choose_task(TASKS, cfg).plan(Planner(TASKS, results, config_dir, stored or {}), cfg)

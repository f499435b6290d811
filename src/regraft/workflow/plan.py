"""Turns a config into steps. It refuses all that can be known to fail without reading the data or the weights."""

from pathlib import Path
from typing import Any

from regraft.config.shared_schema import RunConfig
from regraft.frames.plan import FRAMES
from regraft.planning.graph import Steps
from regraft.planning.planner import Planner, Task
from regraft.workflow.plan_translation import TRANSLATION

TASKS: dict[type[RunConfig], Task[Any]] = {TRANSLATION.schema: TRANSLATION, FRAMES.schema: FRAMES}
ALL_KINDS = {kind.name: kind for task in TASKS.values() for kind in task.kinds}


def plan(cfg: RunConfig, results: Path, config_dir: Path | None = None, stored: Steps | None = None) -> Steps:
    """Return an experiment's steps by role. The `stored` steps of a run that is resumed keep their roles."""
    return TASKS[type(cfg)].plan(Planner(results, config_dir, stored or {}), cfg)

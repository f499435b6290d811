"""Names the fixes that changed a step's output for some parents only.

A raised version would make every user train again. A fix's name enters the step's key only where the fix may apply,
so the other results stay. Planning reads no weights, and of a model on the hub only its config, so a condition may
hold where the fix changes nothing. Like a version, a released name or condition must not change.
"""

import filecmp
from pathlib import Path
from typing import NamedTuple

from regraft.base.records import Record
from regraft.config.schema import Config
from regraft.parents.families import FAMILIES, has_separate_tables, may_have_stale_head

STALE_HEAD = "stale head"


class Ancestor(NamedTuple):
    """The saved model that a parent is, or that it is trained from in the same run."""

    config: Record
    folder: Path | None
    """None for a model on the hub."""


def parent_fixes(ancestor: Ancestor) -> list[str]:
    """Return the names of the fixes that may apply to the step that copies a saved model."""
    config, folder = ancestor
    # The stored copy of a hub model stands in for it in later plans, and no longer says which transformers saved it.
    is_suspect = may_have_stale_head(config) if folder else FAMILIES[config["model_type"]].has_stale_heads
    return [STALE_HEAD] if is_suspect else []


def step_fixes(cfg: Config, ancestor: Ancestor) -> dict[str, list[str]]:
    """Return the names of the fixes that may apply, by step. In `cfg`, overruled settings must be blank."""
    spells_joint_rows = cfg.remap.init in ("align", "subword") and not cfg.vocab.separate
    conditions = {
        "remap": {"spelling by either side": spells_joint_rows and _has_two_segmenters_for_one_table(ancestor)},
    }
    return {step: [name for name, holds in fixes.items() if holds] for step, fixes in conditions.items()}


def _has_two_segmenters_for_one_table(ancestor: Ancestor) -> bool:
    config, folder = ancestor
    if config["model_type"] != "marian" or has_separate_tables(config):
        return False
    models = sorted(folder.glob("*.spm")) if folder else []
    return len(models) != 2 or not filecmp.cmp(models[0], models[1], shallow=False)

"""Names the fixes that changed a step's output for some parents only.

A raised version would make every user train again. A fix's name enters the step's key only where the fix may apply,
so the other results stay. Planning reads no weights, and of a model on the hub only its config, so a condition may
hold where the fix changes nothing. Like a version, a released name or condition must not change.
"""

import filecmp
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from regraft.base.records import Record
from regraft.config.datasets import DataSet
from regraft.config.schema import Config
from regraft.parents.families import FAMILIES, has_separate_tables, may_have_stale_head
from regraft.parents.files import TOKENIZER_FILES
from regraft.parents.layouts import MADLAD_TAG

STALE_HEAD = "stale head"
LARGEST_TABLES = 256_000
"""NLLB and MADLAD have this many rows or more. The others of their families have fewer."""
RETAGGED = re.compile(
    r"(__)?(twi?|prs|drw|tnf|ps|pus|pbt|qu[ey]?|ff|fu[lv]|tmh|taq|nso)([_-].*)?"
    r"|(fas?|pe[rs])[_-](arab[_-])?af|(aze?|kur?)[_-]arab.*|kor?[_-]kore.*|sat[_-]olck.*",
    re.IGNORECASE,
)
"""The codes that once got another language's tag or a new one, although some parent has theirs."""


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


def step_fixes(cfg: Config, sets: Sequence[DataSet], ancestor: Ancestor) -> dict[str, list[str]]:
    """Return the names of the fixes that may apply, by step. In `cfg`, overruled settings must be blank."""
    spells_joint_rows = cfg.remap.init in ("align", "subword") and not cfg.vocab.separate
    codes = [cfg.data.source_lang, cfg.data.target_lang, *(code for data in sets for code in data.languages)]
    relearns_tag = cfg.vocab.mode == "replace" and bool(MADLAD_TAG.search(cfg.parent.prefix))
    conditions = {
        "vocab": {
            "closest tag": _is_retagged(codes, ancestor),
            "no rows for bare pieces": cfg.vocab.mode == "keep" and not cfg.vocab.extra_tokens and _is_m2m100(ancestor),
            "whole target tag": relearns_tag and _has_madlad_tags(ancestor),
        },
        "remap": {
            "spelling by either side": spells_joint_rows and _has_two_segmenters_for_one_table(ancestor),
            "closest tag": _is_retagged([cfg.remap.source_like, cfg.remap.target_like], ancestor),
        },
    }
    return {step: [name for name, holds in fixes.items() if holds] for step, fixes in conditions.items()}


def _is_retagged(codes: Iterable[str | None], ancestor: Ancestor) -> bool:
    has_tags = FAMILIES[ancestor.config["model_type"]].first_token == "language"
    return has_tags and any(RETAGGED.fullmatch(code) for code in codes if code)


def _is_m2m100(ancestor: Ancestor) -> bool:
    config, folder = ancestor
    if config["model_type"] != "m2m_100":
        return False
    return (folder / "vocab.json").exists() if folder else config.get("vocab_size", 0) < LARGEST_TABLES


def _has_madlad_tags(ancestor: Ancestor) -> bool:
    config, folder = ancestor
    if not folder:
        return bool(config["model_type"] == "t5" and config.get("vocab_size", 0) >= LARGEST_TABLES)
    paths = (path for pattern in TOKENIZER_FILES for path in folder.glob(pattern))
    return any(MADLAD_TAG.search(path.read_bytes().decode("latin-1")) for path in paths)


def _has_two_segmenters_for_one_table(ancestor: Ancestor) -> bool:
    config, folder = ancestor
    if config["model_type"] != "marian" or has_separate_tables(config):
        return False
    models = sorted(folder.glob("*.spm")) if folder else []
    return len(models) != 2 or not filecmp.cmp(models[0], models[1], shallow=False)

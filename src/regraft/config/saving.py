"""A config as plain values and as YAML, and a saved one back as a checked config."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.config.compose import flatten, with_overrides
from regraft.config.data_schema import SetConfig
from regraft.config.keys import KEYS, schema_for
from regraft.config.migrations import STORED_CONFIG, read_stored
from regraft.config.overrides import as_text, check_repeats, parse_override
from regraft.config.shared_schema import RunConfig
from regraft.config.validate import validate


def plain(value: Any) -> Any:
    """Turn dataclasses into dicts. A data set leaves out its defaults, and is its path where that is all."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, SetConfig):
        keys = {entry.name: item for entry in fields(value) if (item := getattr(value, entry.name)) != entry.default}
        return value.path if keys.keys() == {"path"} else keys
    value = vars(value) if is_dataclass(value) else value
    return {name: plain(item) for name, item in value.items()} if isinstance(value, dict) else value


def as_yaml(config: Record) -> str:
    """Return a config as it is stored, with its format number. The text works as an experiment file."""
    return OmegaConf.to_yaml(as_text(STORED_CONFIG.stamped(config)))


def read_saved(path: Path, overrides: Sequence[str] = ()) -> RunConfig:
    """Read a stored config. The `overrides` may only rename the experiment, or say where and how it runs."""
    check_repeats(overrides)
    given = dict(parse_override(override, groups=()) for override in overrides)
    for key in given:
        if key != "name" and (key not in KEYS or KEYS[key].metadata["counts"]):
            raise InputError(f"{key} cannot change in a run that is resumed. Leave it out, or start a new run.")
    values = dict(flatten(read_stored(path), lambda _: f"{path}: "))
    schema = schema_for(values)
    return validate(schema, with_overrides(values, given), lambda key: "" if key in given else f"{path}: ", True)

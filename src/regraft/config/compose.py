"""From command-line overrides and YAML files to one checked `Config`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from regraft.base.errors import InputError, suggest
from regraft.config.data_schema import NAMED, SET_KEY, ReadConfig
from regraft.config.files import Files, config_files, merge, origin
from regraft.config.inheritance import inherited_values, is_update
from regraft.config.keys import DEFAULTS, KEYS, is_of_another_task, schema_for
from regraft.config.overrides import DELETED, Flags, as_text, check_repeats, parse_override, say_once
from regraft.config.pins import read_pins
from regraft.config.read_options import ReadOptions
from regraft.config.schema import Config
from regraft.config.set_flags import further_sets
from regraft.config.shared_schema import RunConfig
from regraft.config.validate import validate

DATA_KEYS = re.compile(r"data(\.(root|source_lang|target_lang|(train|dev|test)(\.path)?|corpora\..*))?")
"""With any of these on the command line, or another task's files, the example is not the default experiment."""


def compose(
    overrides: Sequence[str] = (),
    flags: Flags | None = None,
    config_dir: Path | None = None,
    needs_data: bool = True,
    results: Path = Path("results"),
    schema: type[RunConfig] | None = None,
) -> RunConfig:
    """`flags` win over `overrides`, and those over the files. A script that reads no pairs needs no data keys.

    `results` is where an update finds the experiment that it inherits from. Without a `schema`, the keys tell the task.
    """
    files = config_files(config_dir)
    groups = sorted({path.parent.name for path in files} - {""})
    paths = {key: value for key, value in (flags or {}).items() if isinstance(value, list)}
    flags = {**(flags or {}), **{key: several[0] for key, several in paths.items()}}
    given: dict[str, Any] = dict(parse_override(override, groups) for override in overrides) | flags
    if needs_data and schema_for(given) is Config and not any(map(DATA_KEYS.fullmatch, given)):
        given.setdefault("experiment", "example")
    if _is_set(given.get("parent.model")) and _is_set(given.setdefault("parent.experiment", None)):
        raise InputError("Both parent.model and parent.experiment are given. Choose one.")
    choices = {group: given.pop(group) for group in list(given) if group in groups and given[group] is not DELETED}
    _check_choices(choices, files)

    place_of = partial(origin, files=files, choices=choices)
    try:
        tree = _with_mentioned_defaults(merge(files, choices))
        _note_replaced_sets(tree, paths)
        # These go into the tree, so that a file's `${key}` sees them.
        for key in [key for key in given if key in KEYS and given[key] is not DELETED]:
            OmegaConf.update(tree, key, as_text(given[key]), force_add=True)
        values = dict(flatten(OmegaConf.to_container(tree, resolve=True, throw_on_missing=True), place_of))
    except OmegaConfBaseException as error:
        key = str(error.full_key)
        raise InputError(f"{'' if key in given else place_of(key)}{key}: {str(error).splitlines()[0]}") from None

    if "experiment" in choices and not values.get("pins"):
        values["pins"] = read_pins(files[Path("experiment", f"{choices['experiment']}.yaml")]) or None
    values = with_overrides(values, given)
    values |= {key: values.pop(key) for key in flags if key in values}  # last, to win over KEY.path
    schema = schema or schema_for(values)
    for key in [key for key in values if key not in given and is_of_another_task(key, schema)]:
        if place_of(key) and place_of(key) == origin(key, files, {}):  # a file that replaces a default serves all tasks
            del values[key]
    if needs_data and schema is Config and is_update(values):
        inherited = inherited_values(str(values["parent.experiment"]), results)
        inherited["name"] = choices.get("experiment") or inherited["name"]
        unset = [key for key in inherited if key not in given and not place_of(key)]
        values |= {key: inherited[key] for key in unset} | {"parent.inherit": True}
    for key, several in paths.items():
        values |= further_sets(key, several, values, given)
    config = validate(schema, values, lambda key: "" if key in given else place_of(key), needs_data)
    if isinstance(config, Config) and config.train.minutes and config.train.max_steps is not None:
        say_once("train.max_steps is set, so train.minutes is not used.")
    config.name = config.name or choices.get("experiment") or config.default_name
    return config


def compose_translation(overrides: Sequence[str], flags: Flags | None = None, needs_data: bool = True) -> Config:
    return cast(Config, compose(overrides, flags, needs_data=needs_data, schema=Config))


def read_options(overrides: Sequence[str]) -> ReadOptions:
    """Return how to read one file outside any experiment, from overrides such as `data.encoding=cp1252`."""
    check_repeats(overrides)
    given = dict(parse_override(override, groups=()) for override in overrides)
    data = validate(Config, with_overrides({}, given), lambda _: "", needs_data=False).data
    return ReadOptions(**{entry.name: getattr(data, entry.name) for entry in fields(ReadConfig)})


def experiment_files(config_dir: Path | None) -> list[str]:
    return [path.stem for path in config_files(config_dir) if path.parent.name == "experiment"]


def with_overrides(values: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Apply parsed overrides to values by dotted key."""
    values = dict(values)
    for key, value in given.items():
        if value is DELETED or (value is None and key not in KEYS):  # a whole data set may be unset
            values = {known: kept for known, kept in values.items() if not f"{known}.".startswith(f"{key}.")}
        if value is not DELETED:
            section, dot, name = key.rpartition(".")
            values |= dict(flatten({name: value}, lambda _: "", section + dot))
    return values


def flatten(tree: Any, place_of: Callable[[str], str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield a tree's values by dotted key. `place_of` gives the start of a message about a key."""
    for name, value in tree.items():
        key = f"{prefix}{name}"
        if "." in str(name) and not prefix.endswith(".where."):
            hint = "in a YAML file, write each part of a dotted key on a line of its own."
            raise InputError(f"{place_of(key)}{key}: {hint}")
        if isinstance(value, dict) and (key not in KEYS or name in (*NAMED, "where") or SET_KEY.fullmatch(key)):
            yield from flatten(value, place_of, f"{key}.")
        else:
            yield key, value


def _with_mentioned_defaults(tree: DictConfig) -> DictConfig:
    """Let a file's `${train.epochs}` or `${.epochs}` stand for the default of a key that no file sets."""
    defaults, mentioned = OmegaConf.create(), set(re.findall(r"\$\{([\w.]+)}", str(tree)))
    for key, default in DEFAULTS.items():
        if mentioned & {key, "." + key.rpartition(".")[2]}:
            OmegaConf.update(defaults, key, default)
    return cast(DictConfig, OmegaConf.merge(defaults, tree)) if defaults else tree


def _note_replaced_sets(tree: DictConfig, paths: Mapping[str, list[str]]) -> None:
    """A flag's first path takes the place of the experiment file's, which a user may have meant to add to."""
    for key in paths:
        written = OmegaConf.select(tree, key, throw_on_resolution_failure=False)
        if path := written.get("path") if isinstance(written, DictConfig) else written:
            flag = f"--{key.removeprefix('data.')}"
            say_once(f"{flag} takes the place of the experiment's {path}. To use both, give both after {flag}.")


def _is_set(value: Any) -> bool:
    return bool(value) and value is not DELETED


def _check_choices(choices: Mapping[str, str], files: Files) -> None:
    for group, choice in choices.items():
        options = [path.stem for path in files if path.parent.name == group]
        if choice not in options:
            hint = suggest(choice, options, f"There are: {', '.join(options)}. --config-dir adds your own.")
            raise InputError(f"{group}={choice}: there is no {group}/{choice}.yaml. {hint}")

"""From command-line overrides and YAML files to one checked `Config`."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from regraft import PIPELINE
from regraft.base.errors import InputError, suggest
from regraft.config.data_schema import NAMED, SET_KEY
from regraft.config.schema import KEYS, Config
from regraft.config.validate import field_of, is_list, is_text, unknown_key, validate

GROUPS = sorted(path.name for path in (PIPELINE / "config").iterdir() if path.is_dir())
GROUP_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
OWN_DATA = re.compile(r"data(\.(root|source_lang|target_lang|(train|dev|test)(\.path)?|corpora\..*))?")
"""With any of these on the command line, the example is not the default experiment."""


def compose(
    overrides: Sequence[str] = (), flags: Mapping[str, str] | None = None, config_dir: Path | None = None
) -> Config:
    """`flags` are values by dotted key that are taken as they are. Files in `config_dir` win over the shipped ones."""
    files = _config_files(config_dir)
    groups = sorted({path.parent.name for path in files} - {""})
    given = dict(_parse(override, groups) for override in overrides) | dict(flags or {})
    if not any(map(OWN_DATA.fullmatch, given)):
        given.setdefault("experiment", "example")
    if given.get("parent.model") and given.setdefault("parent.experiment", None):
        raise InputError("Both parent.model and parent.experiment are given. Choose one.")
    choices = {group: given.pop(group) for group in list(given) if group in groups}
    for group, choice in choices.items():
        options = [path.stem for path in files if path.parent.name == group]
        if choice not in options:
            hint = suggest(choice, options, f"There are: {', '.join(options)}. --config-dir adds your own.")
            raise InputError(f"{group}={choice}: there is no {group}/{choice}.yaml. {hint}")

    own_files = [path for path in files.values() if not path.is_relative_to(PIPELINE / "config")]
    try:
        tree = _load(files, choices)
        for key in filter(KEYS.__contains__, given):
            OmegaConf.update(tree, key, as_text(given[key]), force_add=True)
        values = dict(_flatten(OmegaConf.to_container(tree, resolve=True, throw_on_missing=True), own_files))
    except OmegaConfBaseException as error:
        key = str(error.full_key)
        raise InputError(f"{_origin(key, own_files)}{key}: {str(error).splitlines()[0]}") from None

    for key in filter(lambda key: key not in KEYS, given):
        if given[key] is None:  # a whole set may be unset
            values = {known: value for known, value in values.items() if not known.startswith(f"{key}.")}
        section, _, name = key.rpartition(".")
        values |= dict(_flatten({name: given[key]}, [], f"{section}."))
    # A flag wins over an override of the same path.
    values |= {key: values.pop(key) for key in flags or {} if key in values}
    config = validate(values, lambda key: "" if key in given else _origin(key, own_files))
    config.name = config.name or choices.get("experiment") or f"{config.data.source_lang}-{config.data.target_lang}"
    return config


def experiment_files(config_dir: Path | None) -> list[str]:
    return [path.stem for path in _config_files(config_dir) if path.parent.name == "experiment"]


def overrides_from(config: Mapping[str, Any]) -> list[str]:
    """The overrides that Snakemake's `--config experiment=NAME overrides="..."` stands for."""
    for key in config.keys() - {"experiment", "overrides"}:
        hint = suggest(key, ["experiment", "overrides"], f'Write overrides="{key}=...".')
        raise InputError(f"--config takes only experiment and overrides, not {key}. {hint}")
    chosen = [f"experiment={config['experiment']}"] if "experiment" in config else []
    try:
        return chosen + shlex.split(str(config.get("overrides") or ""))
    except ValueError:
        raise InputError(
            "--config overrides has an unclosed quote. Snakemake strips one at either end: put a space beside it."
        ) from None


def as_text(value: Any) -> Any:
    """Escape every `${` in a value, which OmegaConf would take for an interpolation."""
    if isinstance(value, list):
        return [as_text(inner) for inner in value]
    if isinstance(value, dict):
        return {key: as_text(inner) for key, inner in value.items()}
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _parse(override: str, groups: Sequence[str]) -> tuple[str, Any]:
    key, equals, text = override.lstrip("+").partition("=")
    if not equals:
        raise InputError(f"{override}: an override is KEY=VALUE, as in train.epochs=3.")
    if not field_of(key) and key not in groups:
        raise InputError(unknown_key(key, also=groups))
    # Hydra's grammar refuses brackets and accents, and reads a name such as 1e3 as a number.
    if key in groups or (is_text(key) and text != "null" and not re.search(r"""^\[?['"]|,.|.,""", text)):
        return key, [text[1:-1]] if is_list(key) and re.fullmatch(r"\[.+]", text) else text
    quoting = f"Put quotes inside the argument to keep text whole: \"{key}='...'\"." if is_text(key) else ""
    try:
        parsed = OverridesParser.create().parse_override(f"{key}={text}")
    except HydraException:
        raise InputError(f"{override}: cannot read this value. {quoting or 'See docs/config.md.'}") from None
    if parsed.is_sweep_override():
        raise InputError(f"{override}: give one value, or for `regraft run` a sweep such as 1,2. {quoting}".strip())
    return key, parsed.value()


def _config_files(config_dir: Path | None) -> dict[Path, Path]:
    """Each YAML file by its place in the config tree."""
    if config_dir and not config_dir.is_dir():
        raise InputError(f"--config-dir {config_dir}: there is no such folder.")
    files = {Path("config.yaml"): PIPELINE / "config" / "config.yaml"}
    for root in filter(None, [PIPELINE / "config", config_dir]):
        found = [path for path in sorted(root.glob("*/*.yaml")) if GROUP_NAME.fullmatch(path.parent.name)]
        files |= {path.relative_to(root): path for path in found if path.parent.name not in KEYS}
    return files


def _load(files: Mapping[Path, Path], choices: Mapping[str, str]) -> DictConfig:
    # Hydra's search path would let a shipped file win over the user's, so both go into one folder.
    with tempfile.TemporaryDirectory() as folder:
        for place, path in files.items():
            (folder / place).parent.mkdir(exist_ok=True)
            shutil.copyfile(path, folder / place)
        overrides = [f"{_as_override(group)}='{choice}'" for group, choice in choices.items()]
        chosen = ", ".join(str(files[Path(group, f"{choice}.yaml")]) for group, choice in choices.items())
        try:
            with hydra.initialize_config_dir(folder, version_base="1.3"):
                return hydra.compose("config", overrides)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            path = files[Path(mark.name).resolve().relative_to(Path(folder).resolve())]
            raise InputError(f"{path}, line {mark.line + 1}: not valid YAML: {error.problem}.") from None
        except HydraException as error:
            reason = " ".join(str(error).strip().splitlines()[:2])
            raise InputError(f"{chosen}: {reason.strip()} See docs/cli.md for the form of a file.") from None
        except (ValueError, OSError, yaml.YAMLError):
            raise InputError(f"{chosen}: a config file must be UTF-8 and hold `key: value` lines.") from None


def _as_override(group: str) -> str:
    """A group that is named after a section holds that section's keys, and any other holds any keys."""
    is_section = any(key.startswith(f"{group}.") for key in KEYS)
    return f"{'+' * (group not in GROUPS)}{group}{'@_global_' * (not is_section)}"


def _flatten(tree: Any, files: Sequence[Path], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if "." in str(name) and not prefix.endswith(".where."):
            hint = "in a YAML file, write each part of a dotted key on a line of its own."
            raise InputError(f"{_origin(name, files)}{prefix}{name}: {hint}")
        key = f"{prefix}{name}"
        if isinstance(value, dict) and (key not in KEYS or name in (*NAMED, "where") or SET_KEY.fullmatch(key)):
            yield from _flatten(value, files, f"{key}.")
        else:
            yield key, value


def _origin(key: str, files: Sequence[Path]) -> str:
    """The places in the user's files where a key may have been set, as the start of a message."""
    name = re.compile(rb"\b" + re.escape(key.rpartition(".")[2].encode()) + rb"\s*:")
    return "".join(
        f"{path}, line {number}: "
        for path in files
        for number, line in enumerate(path.read_bytes().splitlines(), 1)
        if name.search(line.partition(b"#")[0])
    )

"""Has Hydra merge the shipped YAML files with the user's, and finds the file and line that set a key."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from pathlib import Path

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig

from regraft import PIPELINE
from regraft.base.errors import InputError
from regraft.config.keys import KEYS
from regraft.config.migrations import as_experiment_file

SHIPPED = PIPELINE / "config"
GROUPS = sorted(path.name for path in SHIPPED.iterdir() if path.is_dir())
GROUP_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)

Files = Mapping[Path, Path]
"""Each YAML file by its place in the config tree."""
Choices = Mapping[str, str]
"""The name of the chosen file by its group."""
Contents = tuple[tuple[Path, Path, bytes], ...]
"""Each file's place, path and bytes, as the key of a cache."""


def config_files(config_dir: Path | None) -> Files:
    """Files in `config_dir` win over the shipped ones."""
    if config_dir and not config_dir.is_dir():
        raise InputError(f"--config-dir {config_dir}: there is no such folder.")
    files = {Path("config.yaml"): SHIPPED / "config.yaml"}
    for root in filter(None, [SHIPPED, config_dir]):
        paths = [path for path in sorted(root.glob("*/*.yaml")) if GROUP_NAME.fullmatch(path.parent.name)]
        files |= {path.relative_to(root): path for path in paths if path.parent.name not in KEYS}
    return files


def merge(files: Files, choices: Choices) -> DictConfig:
    """Hydra takes a fifth of a second for this, so the points of a sweep share one merge."""
    return deepcopy(_merged(_contents(files), tuple(choices.items())))


def origin(key: str, files: Files, choices: Choices) -> str:
    """Return the file and line of the user's that set `key`, as the start of a message."""
    return _origins(_contents(files), tuple(choices.items())).get(key.partition("[")[0], "")


def _contents(files: Files) -> Contents:
    return tuple((place, path, path.read_bytes()) for place, path in files.items())


@lru_cache(64)
def _merged(contents: Contents, chosen: tuple[tuple[str, str], ...]) -> DictConfig:
    files, choices = {place: path for place, path, _ in contents}, dict(chosen)
    with _hydra_reading(files) as folder:
        try:
            return hydra.compose("config", _as_overrides(choices))
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            path = files[Path(mark.name).resolve().relative_to(folder.resolve())]
            raise InputError(f"{path}, line {mark.line + 1}: not valid YAML: {error.problem}.") from None
        except HydraException as error:
            reason = " ".join(str(error).strip().splitlines()[:2]).strip()
            raise InputError(f"{_at_fault(files, choices)}: {reason} See docs/cli.md for the form of a file.") from None
        except (ValueError, OSError, yaml.YAMLError):
            message = "a config file must be UTF-8 and hold `key: value` lines."
            raise InputError(f"{_at_fault(files, choices)}: {message}") from None


@lru_cache(64)
def _origins(contents: Contents, chosen: tuple[tuple[str, str], ...]) -> dict[str, str]:
    files, origins = {place: path for place, path, _ in contents}, dict[str, str]()
    with _hydra_reading(files):
        loader = GlobalHydra.instance().config_loader()
        merged = loader.compute_defaults_list("config", _as_overrides(dict(chosen)), RunMode.RUN).defaults
    for default in merged:  # later files win
        if path := files.get(Path(f"{default.config_path}.yaml")):
            lines = _key_lines(yaml.compose(path.read_bytes()), f"{default.package}." if default.package else "")
            origins |= {key: "" if path.is_relative_to(SHIPPED) else f"{path}, line {line}: " for key, line in lines}
    return origins


@contextmanager
def _hydra_reading(files: Files) -> Iterator[Path]:
    # Hydra's search path would let a shipped file win over the user's, so both go into one folder.
    with tempfile.TemporaryDirectory() as folder:
        for place, path in files.items():
            (folder / place).parent.mkdir(exist_ok=True)
            (folder / place).write_bytes(as_experiment_file(path, path.read_bytes()))
        with hydra.initialize_config_dir(folder, version_base="1.3"):
            yield Path(folder)


def _as_overrides(choices: Choices) -> list[str]:
    """A group that is named after a section holds that section's keys, and any other holds any keys."""
    overrides = []
    for group, choice in choices.items():
        addition = "" if group in GROUPS else "+"
        package = "" if any(key.startswith(f"{group}.") for key in KEYS) else "@_global_"
        overrides.append(f"{addition}{group}{package}='{choice}'")
    return overrides


def _at_fault(files: Files, choices: Choices) -> str:
    """Name the chosen file that fails by itself. Where they fail only together, name them all."""
    chosen = {group: str(files[Path(group, f"{choice}.yaml")]) for group, choice in choices.items()}
    for group, choice in [(None, ""), *choices.items()]:
        try:
            hydra.compose("config", _as_overrides({group: choice} if group else {}))
        except (HydraException, ValueError, OSError, yaml.YAMLError):
            # Without any choice, the fault is in a file of the user's that replaces a default.
            replacing = [
                path for place, path in files.items() if (SHIPPED / place).exists() and path != SHIPPED / place
            ]
            return chosen[group] if group else ", ".join(map(str, replacing))
    return ", ".join(chosen.values())


def _key_lines(node: yaml.Node | None, prefix: str) -> Iterator[tuple[str, int]]:
    for name, value in node.value if isinstance(node, yaml.MappingNode) else ():
        yield f"{prefix}{name.value}", name.start_mark.line + 1
        yield from _key_lines(value, f"{prefix}{name.value}.")

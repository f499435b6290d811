"""What launches leave in the results folder for later commands: each step's config, and each name's last launch."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NotRequired, TypedDict

import yaml

from regraft.base.records import Record, RecordFile
from regraft.base.step_folder import CHECKPOINTS, STATS, saved_updates
from regraft.base.storage import write_text
from regraft.config.saving import as_yaml

LAUNCHED = ".launched"
"""The folder that has a `LastLaunch` for each experiment's name."""
EXPERIMENT = "experiment.yaml"
"""The whole config, in the folder of a report step."""


class StepConfig(TypedDict):
    """What a step's key was made from. Devices, nodes and Slurm settings are not here: they travel with the job."""

    step: str
    key: str
    settings: Record
    inputs: dict[str, str]
    """The folder of each input by its role, relative to the results folder."""
    files: dict[str, dict[str, str]]


class LastLaunch(TypedDict):
    report: str
    """The key of the report step that was last asked for."""
    stopped: NotRequired[list[str]]
    """The report keys of earlier launches under this name, which were left half done."""


def _inputs_as_folders(config: Record) -> Record:
    """Format 1 has only the key of each input, whose role starts with its step's name."""
    return config | {
        "inputs": {role: f"steps/{role.partition('_')[0]}/{key}" for role, key in config["inputs"].items()}
    }


STEP_CONFIG: RecordFile[StepConfig] = RecordFile("config.yaml", format=2, upgrades={1: _inputs_as_folders})
LAST_LAUNCH: RecordFile[LastLaunch] = RecordFile("NAME.json")


def read_step(folder: Path) -> StepConfig:
    path = folder / STEP_CONFIG
    return STEP_CONFIG.upgraded(yaml.safe_load(path.read_bytes()), path)


def write_step(folder: Path, config: StepConfig) -> None:
    if not (folder / STEP_CONFIG).exists():
        write_text(
            folder / STEP_CONFIG, yaml.safe_dump(STEP_CONFIG.stamped(config), allow_unicode=True, sort_keys=False)
        )


def write_experiment(results: Path, name: str, key: str, config: Record) -> None:
    """Record that the report step `key` is now what `name` stands for."""
    path, text = report_folder(results, key) / EXPERIMENT, as_yaml(config)
    if not path.exists() or path.read_bytes() != text.encode():
        write_text(path, text)
    last = last_launch(results, name)
    if not last or last["report"] != key:
        training = _training_of(results, key)
        earlier = [*last.get("stopped", ()), last["report"]] if last else []
        stopped = [other for other in earlier if stopped_training(results, other) not in (None, training)]
        LAST_LAUNCH.named(f"{name}.json").write(results / LAUNCHED, {"report": key, "stopped": stopped})


def last_launch(results: Path, name: str) -> LastLaunch | None:
    file = LAST_LAUNCH.named(f"{name}.json")
    return file.read(results / LAUNCHED) if (results / LAUNCHED / file).exists() else None


def last_launches(results: Path) -> dict[str, LastLaunch]:
    paths = (results / LAUNCHED).glob("[!.]*.json")
    return {path.stem: LAST_LAUNCH.named(path.name).read(path.parent) for path in paths}


def forget_name(results: Path, name: str) -> None:
    (results / LAUNCHED / f"{name}.json").unlink(missing_ok=True)


def report_folder(results: Path, key: str) -> Path:
    return results / "steps" / "report" / key


def stopped_training(results: Path, report_key: str) -> Path | None:
    """Return the training of a run that has not reached its report, if that training has saved any work."""
    report = report_folder(results, report_key)
    if not (report / STEP_CONFIG).exists() or (report / STATS).exists():
        return None
    training = _training_of(results, report_key)
    return training if saved_updates(training / CHECKPOINTS) or (training / STATS).exists() else None


def _training_of(results: Path, report_key: str) -> Path:
    return results / read_step(report_folder(results, report_key))["inputs"]["train"]


def folders_with_inputs(results: Path, targets: Iterable[Path]) -> Iterator[Path]:
    """Yield these step folders and all that they were made from, as far as those still exist."""
    queue, seen = list(targets), set()
    for folder in queue:
        if folder not in seen and (folder / STEP_CONFIG).exists():
            seen.add(folder)
            queue += [results / upstream for upstream in read_step(folder)["inputs"].values()]
            yield folder

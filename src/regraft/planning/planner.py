"""What the plan of any task starts from: the user's files, the models that the config names, and stored steps."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic

from regraft.base.digests import InputFile, describe
from regraft.base.errors import InputError, suggest
from regraft.config.compose import compose, experiment_files
from regraft.config.pins import by_name, changed_files
from regraft.config.shared_schema import RunConfig
from regraft.parents.model_folder import local_model
from regraft.planning.graph import Setup, StepKind, Steps, TaskConfig, TaskSetup
from regraft.reports.experiments import finished_folders


@dataclass(frozen=True, kw_only=True)
class Task(Generic[TaskConfig]):
    """A kind of experiment, such as translation."""

    schema: type[TaskConfig]
    kinds: Sequence[StepKind[Any]]
    plan: Callable[["Planner", TaskConfig], Steps]
    """Lays out an experiment's steps, which have at least the roles `corpus`, `train`, `score` and `report`."""
    setup_by_hand: Callable[["Planner", TaskConfig, StepKind[Any], Mapping[str, Path]], Setup[TaskConfig]]
    """Gives the setup of one step whose script is run by hand, on these input folders."""
    path_in: Callable[[str], str] = lambda value: value
    """Returns the path in the value of a config key that names a file."""


@dataclass(frozen=True)
class Planner:
    results: Path
    config_dir: Path | None = None
    stored: Steps = field(default_factory=dict)
    """The steps of a run that is resumed, by role. The plan takes them as they are, and looks for no file of theirs."""
    descendants: Sequence[str] = ()
    """The names of the experiments that need the one being planned."""

    def for_ancestor_of(self, cfg: RunConfig) -> "Planner":
        return replace(self, descendants=[*self.descendants, str(cfg.name)])

    def with_files(self, setup: TaskSetup, kinds: Iterable[StepKind[TaskSetup]]) -> TaskSetup:
        """Find the user's files that these steps read."""
        return replace(setup, files={kind.name: self.described(kind.files(setup)) for kind in kinds} | {**setup.files})

    def described(self, paths: Mapping[str, Path]) -> dict[str, InputFile]:
        return {role: describe(path, self.results) for role, path in paths.items()}

    def find_model(self, name: str, key: str, user: TaskConfig) -> TaskConfig | Path | None:
        """As `find_experiment`, or else return the model in the folder of this name, or else None."""
        if name in {*experiment_files(self.config_dir), *finished_folders(self.results)}:
            return self.find_experiment(name, key, user)
        return local_model(name, self.results)

    def find_experiment(self, name: str, key: str, user: TaskConfig, finished_only: bool = False) -> TaskConfig | Path:
        """Return the config of an experiment file, or else the folder of a finished run's model.

        The config `user` has the name under `key`.
        """
        written = [] if finished_only else experiment_files(self.config_dir)
        root = {"data.root": user.data.root} if user.data.root else {}
        cfg = compose([f"experiment={name}"], root, self.config_dir, results=self.results) if name in written else None
        if (folder := cfg.name if cfg else name) in (*self.descendants, str(user.name)):
            role = {"distill.teacher": "teacher", "backtranslate.model": "reverse model"}.get(key, "parent")
            raise InputError(f"{key}: {folder} would replace its own {role}. Give the child another name=.")
        if cfg:
            if not isinstance(cfg, type(user)):
                raise InputError(f"{key}: {name} is for {cfg.task}, and this experiment for {user.task}. Name another.")
            return cfg
        finished = finished_folders(self.results)
        if name not in finished:
            hint = suggest(name, [*written, *finished], "Check --config-dir and --results.")
            raise InputError(f"{key}: {name} is neither an experiment file nor a finished run. {hint}")
        return finished[name].absolute() / "model"

    def find_parent(self, cfg: TaskConfig, finished_only: bool = False) -> TaskConfig | Path | None:
        """In `parent.model` a folder wins over an experiment of its name, which `parent.experiment` can name."""
        if cfg.parent.experiment:
            return self.find_experiment(cfg.parent.experiment, "parent.experiment", cfg, finished_only)
        if not (name := cfg.parent.model):
            return None
        is_folder = Path(name).expanduser().is_dir()
        return local_model(name, self.results) if is_folder else self.find_model(name, "parent.model", cfg)


def compare_with_pins(cfg: RunConfig, files: Mapping[str, Mapping[str, InputFile]]) -> None:
    digests = {step: {role: file["sha256"] for role, file in by_role.items()} for step, by_role in files.items()}
    if changed := changed_files(by_name(cfg.pins), digests):
        raise InputError(
            f"These files differ from those that the experiment file pins: {', '.join(changed)}. "
            "The run would not repeat the pinned one. If that is meant, add pins=null, or delete the file's pin lines."
        )

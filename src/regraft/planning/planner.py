"""What the plan of any task starts from: the user's files, the models that the config names, and stored steps."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from regraft.base.digests import InputFile, describe
from regraft.base.errors import InputError, suggest
from regraft.config.compose import compose, experiment_files
from regraft.config.pins import by_name, changed_files
from regraft.config.schema import Config
from regraft.parents.model_folder import local_model
from regraft.planning.graph import StepKind, Steps
from regraft.reports.experiments import finished_folders


@dataclass(frozen=True, kw_only=True)
class Task:
    """A kind of experiment, such as translation."""

    does: str
    """Completes the sentence "An experiment ...", for messages."""
    serves: Callable[[Config], bool]
    kinds: Sequence[StepKind]
    plan: Callable[["Planner", Config], Steps]
    """Lays out an experiment's steps, which have at least the roles `corpus`, `train`, `score` and `report`."""
    path_in: Callable[[str], str] = lambda value: value
    """Returns the path in the value of a config key that names a file."""


def choose_task(tasks: Sequence[Task], cfg: Config) -> Task:
    """Of the tasks that serve a config, the last one wins."""
    return [task for task in tasks if task.serves(cfg)][-1]


@dataclass(frozen=True)
class Planner:
    tasks: Sequence[Task]
    results: Path
    config_dir: Path | None = None
    stored: Steps = field(default_factory=dict)
    """The steps of a run that is resumed, by role. The plan takes them as they are, and looks for no file of theirs."""
    descendants: Sequence[str] = ()
    """The names of the experiments that need the one being planned."""

    def for_ancestor_of(self, cfg: Config) -> "Planner":
        return replace(self, descendants=[*self.descendants, str(cfg.name)])

    def files(self, cfg: Config, kinds: Iterable[StepKind]) -> dict[str, dict[str, InputFile]]:
        """Find the user's files that these steps read, by step and then by role."""
        return {kind.name: self.described(kind.files(cfg)) for kind in kinds}

    def described(self, paths: Mapping[str, Path]) -> dict[str, InputFile]:
        return {role: describe(path, self.results) for role, path in paths.items()}

    def find_model(self, name: str, key: str, user: Config) -> Config | Path | None:
        """As `find_experiment`, or else return the model in the folder of this name, or else None."""
        if name in {*experiment_files(self.config_dir), *finished_folders(self.results)}:
            return self.find_experiment(name, key, user)
        return local_model(name, self.results)

    def find_experiment(self, name: str, key: str, user: Config, finished_only: bool = False) -> Config | Path:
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
            tasks = [choose_task(self.tasks, each) for each in (cfg, user)]
            if tasks[0] is not tasks[1]:
                first, second = (task.does for task in self.tasks if task in tasks)
                raise InputError(f"{key}: of {name} and this experiment, one {first} and one {second}. Name another.")
            return cfg
        finished = finished_folders(self.results)
        if name not in finished:
            hint = suggest(name, [*written, *finished], "Check --config-dir and --results.")
            raise InputError(f"{key}: {name} is neither an experiment file nor a finished run. {hint}")
        return finished[name].absolute() / "model"

    def find_parent(self, cfg: Config) -> Config | Path | None:
        """In `parent.model` a folder wins over an experiment of its name, which `parent.experiment` can name."""
        if cfg.parent.experiment:
            return self.find_experiment(cfg.parent.experiment, "parent.experiment", cfg, cfg.parent.inherit)
        if not (name := cfg.parent.model):
            return None
        is_folder = Path(name).expanduser().is_dir()
        return local_model(name, self.results) if is_folder else self.find_model(name, "parent.model", cfg)


def compare_with_pins(cfg: Config, files: Mapping[str, Mapping[str, InputFile]]) -> None:
    digests = {step: {role: file["sha256"] for role, file in by_role.items()} for step, by_role in files.items()}
    if changed := changed_files(by_name(cfg.pins), digests):
        raise InputError(
            f"These files differ from those that the experiment file pins: {', '.join(changed)}. "
            "The run would not repeat the pinned one. If that is meant, add pins=null, or delete the file's pin lines."
        )

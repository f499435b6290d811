"""Turns a config into steps. It refuses all that can be known to fail without reading the data or the weights."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from regraft.base.digests import InputFile, describe
from regraft.base.errors import InputError, suggest
from regraft.base.paths import existing_file
from regraft.base.step_folder import STATS, is_finished
from regraft.config.compose import compose, experiment_files
from regraft.config.datasets import DataSet, monolingual_texts, sets_of
from regraft.config.directions import back_translation_rounds
from regraft.config.pins import by_name, changed_files, commit_pin
from regraft.config.schema import BacktranslateConfig, Config, ModelName, VocabConfig
from regraft.formats.locate import locate_set, locate_text
from regraft.parents.ct2_package import CT2Package
from regraft.parents.files import vocab_files
from regraft.reports.experiments import finished_folders
from regraft.workflow.catalog import BEFORE_TRAINING, EVALUATE, FETCH, KINDS, REMAP, REPORT, SCORE, TOKENIZE, VOCAB
from regraft.workflow.catalog_frames import FRAME_KINDS
from regraft.workflow.graph import Setup, StepKind, Steps
from regraft.workflow.plan_frames import check_keys, frame_steps
from regraft.workflow.plan_model import (
    PlannedModel,
    check_against_parent,
    fitted_to,
    new_network,
    saved_model,
    trained_model,
    with_language_tags,
    with_required_prefix,
)
from regraft.workflow.plan_sets import inherited_test_set
from regraft.workflow.plan_training import with_trainings


def plan(cfg: Config, results: Path, config_dir: Path | None = None) -> Steps:
    planner = Planner(results, config_dir)
    return planner.frames(cfg) if cfg.frames.is_used else planner.experiment(cfg)[0]


@dataclass(frozen=True)
class Planner:
    results: Path
    config_dir: Path | None = None
    descendants: Sequence[str] = ()
    """The names of the experiments that need the one being planned."""

    def experiment(self, cfg: Config) -> tuple[Steps, PlannedModel]:
        """Return an experiment's steps, and its child as a model that others can start from."""
        sets, data_files = self.data(cfg)
        files = {
            "corpus": data_files,
            "monolingual": self.monolingual(cfg),
            "vocab": self.described(vocab_files(cfg.vocab, cfg.data.root)),
            "evaluate": self.glossary(cfg),
        }
        parent, translators = self.parent(cfg), self.translators(cfg)
        cfg = with_required_prefix(cfg, parent)
        if (tagged := with_language_tags(cfg, parent, sets)) != cfg:
            cfg, sets = tagged, self.data(tagged)[0]
        check_against_parent(cfg, parent, sets)
        _compare_with_pins(cfg, files | {"parent": dict(parent.step.files)})
        named = {role: model.step for role, model in translators.items()}
        reports = {f"report_{role}": model.report for role, model in translators.items() if model.report}
        steps = experiment_steps(Setup(cfg, sets, files), parent, named, reports)
        return steps, trained_model(parent, cfg, steps)

    def frames(self, cfg: Config) -> Steps:
        """Return the steps of an experiment that labels frames."""
        check_keys(cfg, self.config_dir)
        parent: Steps = {}
        if name := cfg.parent.experiment:
            found = self._find_experiment(name, "parent.experiment", cfg)
            if isinstance(found, Config):
                parent = self._for_ancestor_of(cfg).frames(found)
            else:
                cfg = replace(cfg, parent=replace(cfg.parent, model=str(found), experiment=None))
        steps = frame_steps(cfg, self.described, parent)
        _compare_with_pins(cfg, {"corpus": steps["corpus"].files})
        return steps

    def data(self, cfg: Config) -> tuple[list[DataSet], dict[str, InputFile]]:
        """Return the data sets with their formats, and their files under the roles `SET_KEY ROLE`."""
        located = [locate_set(data, cfg.data.root) for data in sets_of(cfg.data, bool(cfg.fetch.package))]
        if cfg.parent.inherit:
            located.append(inherited_test_set(cfg, self.results))
        paths = {f"{data.key} {role}": path for data, files in located for role, path in files.items()}
        return self._at_pinned_commits(cfg, [data for data, _ in located]), self.described(paths)

    def _at_pinned_commits(self, cfg: Config, sets: list[DataSet]) -> list[DataSet]:
        """Give each set on the hub its pinned commit, unless it names a revision."""
        pins = by_name(cfg.pins)
        commits = {data.key: pins.get(commit_pin(data.key)) for data in sets if data.on_hub and not data.revision}
        if not (pinned := {key: commit for key, commit in commits.items() if commit}):
            return sets
        # Where the pins were made, the newest revisions are stored and are those commits, so nothing runs again.
        stored = self.results / FETCH.step(Setup(cfg, sets), {}).folder
        if is_finished(stored) and pinned.items() <= STATS.read(stored)["revisions"].items():
            return sets
        return [replace(data, revision=pinned.get(data.key, data.revision)) for data in sets]

    def monolingual(self, cfg: Config) -> dict[str, InputFile]:
        return self.described({text.key: locate_text(text, cfg.data.root) for text in monolingual_texts(cfg.data)})

    def glossary(self, cfg: Config) -> dict[str, InputFile]:
        path = cfg.evaluate.glossary
        return self.described({"glossary": existing_file("evaluate.glossary", cfg.data.root, path)} if path else {})

    def parent(self, cfg: Config) -> PlannedModel:
        if cfg.network.layers:
            return new_network(cfg.network).run_by(cfg)
        if not (cfg.parent.model or cfg.parent.experiment):
            return self.translators(cfg)["teacher"]
        key = "parent.experiment" if cfg.parent.experiment else "parent.model"
        return self.model(cfg.parent, key, cfg, finished_only=cfg.parent.inherit)

    def translators(self, cfg: Config) -> dict[str, PlannedModel]:
        """Plan the teacher and the reverse model, by their roles. An experiment wins over a folder of its name."""
        named = {"teacher": ("distill.teacher", cfg.distill.teacher)}
        if back_translation_rounds(cfg):
            named["reverse_model"] = "backtranslate.model", cfg.backtranslate.model
        models = {}
        for role, (key, name) in named.items():
            if not name:
                continue
            if name in {*experiment_files(self.config_dir), *finished_folders(self.results)}:
                model = ModelName(experiment=name)
            else:
                in_experiment = Path(name).expanduser() / "model"
                is_experiment = in_experiment.is_dir() and not CT2Package.find(in_experiment)
                model = ModelName(model=str(in_experiment) if is_experiment else name)
            models[role] = self.model(model, key, cfg).translating()
        return models

    def model(self, named: ModelName, key: str, user: Config, finished_only: bool = False) -> PlannedModel:
        """Plan the model that a `key` of the config `user` names: a hub name, a folder or an experiment.

        An experiment file wins over a finished run of its name, unless `finished_only`.
        """
        if not (name := named.experiment):
            model, pinned = str(named.model), by_name(user.pins).get(commit_pin(str(named.model)))
            return saved_model(model, named.revision, self.results, key, pinned).run_by(user)
        found = self._find_experiment(name, key, user, finished_only)
        if isinstance(found, Config):
            return self._for_ancestor_of(user).experiment(found)[1].run_by(user)
        return saved_model(str(found), None, self.results, key).run_by(user)

    def _for_ancestor_of(self, cfg: Config) -> "Planner":
        return replace(self, descendants=[*self.descendants, str(cfg.name)])

    def _find_experiment(self, name: str, key: str, user: Config, finished_only: bool = False) -> Config | Path:
        """Return the config of an experiment file, or else the folder of a finished run's model."""
        written = [] if finished_only else experiment_files(self.config_dir)
        root = {"data.root": user.data.root} if user.data.root else {}
        cfg = compose([f"experiment={name}"], root, self.config_dir, results=self.results) if name in written else None
        if (folder := cfg.name if cfg else name) in (*self.descendants, str(user.name)):
            role = {"distill.teacher": "teacher", "backtranslate.model": "reverse model"}.get(key, "parent")
            raise InputError(f"{key}: {folder} would replace its own {role}. Give the child another name=.")
        if cfg and cfg.frames.is_used != user.frames.is_used:
            raise InputError(
                f"{key}: of {name} and this experiment, one translates and one labels frames. Name another."
            )
        if cfg:
            return cfg
        finished = finished_folders(self.results)
        if name not in finished:
            hint = suggest(name, [*written, *finished], "Check --config-dir and --results.")
            raise InputError(f"{key}: {name} is neither an experiment file nor a finished run. {hint}")
        return finished[name].absolute() / "model"

    def described(self, paths: Mapping[str, Path]) -> dict[str, InputFile]:
        return {role: describe(path, self.results) for role, path in paths.items()}


def experiment_steps(given: Setup, parent: PlannedModel, stored: Steps, reports: Steps | None = None) -> Steps:
    """Lay out every step that the experiment wants. `stored` steps stand in for those of their roles.

    `reports` are those of other experiments that it needs, beside its parent's. They are published too.
    """
    cfg, sets = given.cfg, given.sets
    setup = fitted_to(parent, given)
    steps = _laid_out(BEFORE_TRAINING, setup, {"parent": parent.step} | stored)
    steps = with_trainings(setup, steps, parent.parameter_count)
    steps = _laid_out([kind for kind in KINDS.values() if kind not in (*FRAME_KINDS, REPORT)], setup, steps)

    if cfg.baselines.remapped:
        steps |= _baseline("remapped", [EVALUATE, SCORE], setup, steps)
    if (cfg.baselines.parent or any(data.parent_task for data in sets)) and not parent.is_new:
        glossary = {"evaluate": given.files.get("evaluate", {})}
        untouched = fitted_to(parent, Setup(_keeping_the_vocabulary(cfg), sets, glossary))
        steps |= _baseline("parent", [VOCAB, REMAP, TOKENIZE, EVALUATE, SCORE], untouched, steps)
    parent_report = {"report": parent.report} if parent.report else {}
    return steps | {"report": REPORT.step(given, steps | parent_report | (reports or {}))}


def _compare_with_pins(cfg: Config, files: Mapping[str, Mapping[str, InputFile]]) -> None:
    digests = {step: {role: file["sha256"] for role, file in by_role.items()} for step, by_role in files.items()}
    if changed := changed_files(by_name(cfg.pins), digests):
        raise InputError(
            f"These files differ from those that the experiment file pins: {', '.join(changed)}. "
            "The run would not repeat the pinned one. If that is meant, add pins=null, or delete the file's pin lines."
        )


def _laid_out(kinds: Iterable[StepKind], setup: Setup, existing: Steps) -> Steps:
    """Add each wanted kind to the `existing` steps, with the steps that have its inputs' roles."""
    steps = dict(existing)
    for kind in kinds:
        if kind.name not in steps and kind.is_wanted(setup):
            roles = [*kind.roles(setup), *(role for role in kind.inputs_if_present if role in steps)]
            steps[kind.name] = kind.step(setup, {role: steps[role] for role in roles})
    return {name: steps[name] for name in KINDS if name in steps} | steps


def _baseline(name: str, kinds: Sequence[StepKind], setup: Setup, child: Steps) -> Steps:
    """Lay out `kinds` again for an untrained model. It shares the child's other steps."""
    shared = {role: step for role, step in child.items() if step.kind not in kinds}
    steps = _laid_out(kinds, replace(setup, baseline=name), shared)
    return {f"{role}_{name}": steps[role] for role in ("evaluate", "score")}


def _keeping_the_vocabulary(cfg: Config) -> Config:
    """With the parent's vocabulary, `remap` gives the parent as it is, but for any tags that it lacks."""
    prefix = cfg.parent.prefix if cfg.baselines.parent_prefix is None else cfg.baselines.parent_prefix
    return replace(
        cfg,
        parent=replace(cfg.parent, prefix=prefix),
        vocab=VocabConfig(mode="keep", size=0),
        backtranslate=BacktranslateConfig(rounds=0),
        remap=replace(cfg.remap, init="subword", encoder_layers=None, decoder_layers=None),
    )

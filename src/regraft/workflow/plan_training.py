"""Lays out an experiment's trainings, and the generation of synthetic pairs between them.

Most experiments have one training. With back-translation, a model learns both directions, translates the monolingual
text, and goes on training with those pairs. `tune.epochs` adds a last training on the experiment's own pairs.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from regraft.base.records import Record
from regraft.config.datasets import DataSet
from regraft.config.directions import back_translation_rounds
from regraft.workflow.catalog import GENERATE, TOKENIZE, TRAIN, TRIALS, trial_settings
from regraft.workflow.graph import Setup, Step, StepKind, Steps
from regraft.workflow.plan_sets import dev_stems, generate_settings, mix_settings


def with_trainings(setup: Setup, existing: Steps, parameter_count: int = 0) -> Steps:
    """Add the trainings to an experiment's steps. The last has the role `train`. Existing steps keep their roles."""
    cfg, rounds = setup.cfg, back_translation_rounds(setup.cfg)
    chain = _Chain(setup, dict(existing), parameter_count)
    own_languages = cfg.data.source_lang, cfg.data.target_lang

    def is_own(data: DataSet) -> bool:
        return data.languages == own_languages and not data.reverses

    def with_reversed(data: DataSet) -> bool:
        return not (cfg.distill.teacher and not cfg.distill.real_pairs and is_own(data))

    def as_asked(data: DataSet) -> bool:
        return with_reversed(data) and (cfg.data.both_directions or not data.reverses)

    synthetic = {}
    if cfg.distill.teacher:
        synthetic["distilled"] = chain.generate("distilled", existing["teacher"], generate_settings(setup, "teacher"))
    for number in range(1, rounds + 1):
        is_named = number == 1 and cfg.backtranslate.model
        model = existing["reverse_model"] if is_named else chain.train(f"train_round{number}", with_reversed, synthetic)
        settings = generate_settings(setup, "reverse" if is_named else "child")
        synthetic["backtranslated"] = chain.generate(f"round{number}", model, settings)
        synthetic.pop("backtranslated_reversed", None)
        if cfg.data.source_monolingual and not is_named and (number < rounds or cfg.data.both_directions):
            settings = generate_settings(setup, "child", other_direction=True)
            synthetic["backtranslated_reversed"] = chain.generate(f"round{number}_reversed", model, settings)
    chain.train("train_all" if cfg.tune.epochs else "train", as_asked, synthetic)
    if cfg.tune.epochs:
        lr = {"lr": cfg.tune.lr} if cfg.tune.lr else {}
        chain.train("train", is_own, {}, epochs=cfg.tune.epochs, max_steps=None, **lr)
    return chain.steps


class _Chain:
    """Each training starts from the one before it."""

    def __init__(self, setup: Setup, steps: Steps, parameter_count: int) -> None:
        self.setup, self.steps, self.parameter_count = setup, steps, parameter_count
        self.last: Step | None = None

    def train(
        self, role: str, is_drawn: Callable[[DataSet], bool], synthetic: Mapping[str, Step], **changes: object
    ) -> Step:
        """Add a training on the corpora that `is_drawn` chooses and the `synthetic` ones. `changes` are to `train`."""
        changes |= {"new_rows_steps": 0} if self.last else {}
        cfg = replace(self.setup.cfg, train=replace(self.setup.cfg.train, **changes))  # type: ignore[arg-type]
        setup = replace(self.setup, cfg=cfg)
        mix = mix_settings(setup, is_drawn) | {"seed": cfg.seed}
        if TRIALS.is_wanted(setup):  # the first training's trials hold for all
            inputs = {name: self.steps[name] for name in TRIALS.inputs} | dict(synthetic)
            self._add(TRIALS.name, TRIALS, {"cfg": trial_settings(cfg.train)} | mix, inputs)
        inputs = {name: self.steps[name] for name in TRAIN.roles(setup)} | dict(synthetic)
        inputs |= {"start": self.last} if self.last else {}
        self.last = self._add(role, TRAIN, {"cfg": cfg.train, "devs": dev_stems(setup, is_drawn)} | mix, inputs)
        return self.last

    def generate(self, name: str, model: Step, settings: Record) -> Step:
        """Add the steps in which `model` makes synthetic pairs, and return the one that has their token ids."""
        inputs = {role: self.steps[role] for role in ("corpus", "monolingual") if role in self.steps}
        pairs = self._add(f"generate_{name}", GENERATE, settings, inputs | {"model": model})
        to_tokenize = {"corpus": pairs, "vocab": self.steps["vocab"]}
        return self._add(f"tokenize_{name}", TOKENIZE, TOKENIZE.settings(self.setup), to_tokenize)

    def _add(self, role: str, kind: StepKind, settings: Record, inputs: Mapping[str, Step]) -> Step:
        step = replace(kind.step(self.setup, inputs), settings=settings, parameter_count=self.parameter_count)
        return self.steps.setdefault(role, step)

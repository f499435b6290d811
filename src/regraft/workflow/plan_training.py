"""An experiment's stages: its trainings, and the generation of synthetic pairs between them.

Most experiments have one training, in which any monolingual text is denoised. With back-translation, a model learns
both directions, translates that text, and goes on training with those pairs. `tune.epochs` adds a last training on the
experiment's own pairs.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from regraft.config.datasets import DataSet
from regraft.config.directions import back_translation_rounds
from regraft.config.schema import LESSONS, AugmentConfig, Config, TrainConfig
from regraft.planning.graph import Steps
from regraft.workflow.catalog import DENOISING, GENERATE, TOKENIZE, TRAIN, TRIALS
from regraft.workflow.plan_sets import Generator, Setup


class Training(NamedTuple):
    """It starts from the training before it, if there is one."""

    role: str
    cfg: TrainConfig
    trains_on: Callable[[DataSet], bool]
    synthetic: Mapping[str, str]
    """Its further corpora, each with the name of the `Generation` or the step that makes it."""


class Generation(NamedTuple):
    name: str
    model: str
    """The role of the step whose model translates."""
    generator: Generator


def stages(cfg: Config, denoises: bool) -> Iterator[Training | Generation]:
    """Yield the stages in order. The last is the training with the role `train`."""

    def is_own_direction(data: DataSet) -> bool:
        return data.languages == (cfg.data.source_lang, cfg.data.target_lang) and not data.reverses

    def used_in_backtranslation_round(data: DataSet) -> bool:
        return not (cfg.distill.teacher and not cfg.distill.real_pairs and is_own_direction(data))

    def used_in_final_training(data: DataSet) -> bool:
        return used_in_backtranslation_round(data) and (cfg.data.both_directions or not data.reverses)

    distilled = {"distilled": "distilled"} if cfg.distill.teacher else {}
    if distilled:
        yield Generation("distilled", "teacher", "teacher")
    synthetic, rounds = distilled, back_translation_rounds(cfg)
    for number in range(1, rounds + 1):
        name, model = f"round{number}", f"train_round{number}"
        made = {"backtranslated": name}
        if number == 1 and cfg.backtranslate.model:
            yield Generation(name, "reverse_model", "reverse_model")
        else:
            yield Training(model, cfg.train, used_in_backtranslation_round, synthetic)
            yield Generation(name, model, "child")
            if cfg.data.source_monolingual and (number < rounds or cfg.data.both_directions):
                yield Generation(f"{name}_reversed", model, "child_reversed")
                made["backtranslated_reversed"] = f"{name}_reversed"
        synthetic = distilled | made
    synthetic = synthetic | ({DENOISING.name: DENOISING.name} if denoises else {})
    yield Training("train_all" if cfg.tune.epochs else "train", cfg.train, used_in_final_training, synthetic)
    if cfg.tune.epochs:
        tuning = replace(cfg.train, epochs=cfg.tune.epochs, max_steps=None, lr=cfg.tune.lr or cfg.train.lr)
        yield Training("train", tuning, is_own_direction, {})


def with_stages(setup: Setup, existing: Steps, parameter_count: int, rival: Steps) -> Steps:
    """Add the steps of each stage to an experiment's. Existing steps keep their roles.

    `rival` has the inputs with which the untouched parent competes in the last training, or is empty.
    """
    steps, start = dict(existing), Steps()
    if denoises := bool(DENOISING.is_wanted(setup)):
        pairs = steps.setdefault("denoising", DENOISING.step(setup, DENOISING.inputs_among(steps, setup)))
        inputs = {"corpus": pairs, "vocab": steps["vocab"]}
        steps.setdefault("tokenize_denoising", TOKENIZE.step(_for_denoising(setup), inputs))
    for stage in stages(setup.cfg, denoises):
        if isinstance(stage, Generation):
            generating = replace(setup, generator=stage.generator)
            inputs = GENERATE.inputs_among(steps | {"model": steps[stage.model]}, generating)
            pairs = steps.setdefault(f"generate_{stage.name}", GENERATE.step(generating, inputs))
            steps.setdefault(f"tokenize_{stage.name}", TOKENIZE.step(setup, {"corpus": pairs, "vocab": steps["vocab"]}))
            continue
        train = replace(stage.cfg, new_rows_steps=0) if start else stage.cfg
        training = replace(setup, cfg=replace(setup.cfg, train=train), trains_on=stage.trains_on)
        synthetic = {role: steps[f"tokenize_{name}"] for role, name in stage.synthetic.items()}
        if TRIALS.is_wanted(training):  # the first training's trials hold for all
            steps.setdefault("trials", TRIALS.step(training, TRIALS.inputs_among(steps, training) | synthetic))
        inputs = TRAIN.inputs_among(steps, training) | synthetic | start
        step = TRAIN.step(training, inputs | rival if stage.role == "train" else inputs)
        start = {"start": steps.setdefault(stage.role, replace(step, parameter_count=parameter_count))}
    return steps


def _for_denoising(setup: Setup) -> Setup:
    """These pairs teach no marks, and any number of them may be dropped as too long."""
    plain = AugmentConfig(**dict.fromkeys(LESSONS, 0))
    return replace(setup, cfg=replace(setup.cfg, augment=plain, clean=replace(setup.cfg.clean, max_dropped=1.0)))

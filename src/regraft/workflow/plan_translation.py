"""Lays out the steps of an experiment that translates, and those of the experiments that it builds on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from regraft.config.directions import back_translation_rounds
from regraft.config.pins import by_name, commit_pin
from regraft.config.schema import BacktranslateConfig, Config, VocabConfig
from regraft.parents.ct2_package import CT2Package
from regraft.planning.graph import Steps
from regraft.planning.planner import Planner, Task, compare_with_pins
from regraft.workflow.catalog import (
    AFTER_TRAINING,
    BEFORE_TRAINING,
    EVALUATE,
    FETCH,
    KINDS,
    REMAP,
    REPORT,
    SCORE,
    TOKENIZE,
    VOCAB,
    Kind,
)
from regraft.workflow.plan_model import (
    PlannedModel,
    check_against_parent,
    fitted_to,
    new_network,
    saved_model,
    stored_model,
    trained_model,
    with_language_tags,
    with_required_prefix,
)
from regraft.workflow.plan_sets import Setup
from regraft.workflow.plan_setup import setup_by_hand, setup_for
from regraft.workflow.plan_training import with_stages

TRANSLATION = Task(
    schema=Config,
    kinds=list(KINDS.values()),
    plan=lambda planner, cfg: _experiment(planner, cfg)[0],
    setup_by_hand=setup_by_hand,
)


def planned_parent(planner: Planner, cfg: Config) -> PlannedModel:
    if cfg.network.layers:
        return new_network(cfg.network).with_cluster_settings(cfg)
    if not (cfg.parent.model or cfg.parent.experiment):
        return _translators(planner, cfg)["teacher"]
    key = "parent.experiment" if cfg.parent.experiment else "parent.model"
    return _model(
        planner, cfg, key, planner.find_parent(cfg, cfg.parent.inherit), cfg.parent.model, cfg.parent.revision
    )


def _experiment(planner: Planner, cfg: Config) -> tuple[Steps, PlannedModel]:
    """Return an experiment's steps, and its child as a model that others can start from."""
    if stored := planner.stored:  # the config was completed and checked when the run began
        setup = setup_for(planner, cfg, [kind for kind in KINDS.values() if kind.name not in stored and kind != FETCH])
        parent, translators = stored_model(stored["parent"], planner.results / stored["parent"].folder), {}
    else:
        setup = setup_for(planner, cfg, TRANSLATION.kinds)
        parent, translators = planned_parent(planner, cfg), _translators(planner, cfg)
        cfg = with_language_tags(with_required_prefix(cfg, parent), parent, setup.sets)
        if cfg != setup.cfg:
            setup = setup_for(planner, cfg, TRANSLATION.kinds)
        check_against_parent(cfg, parent, setup.sets)
        compare_with_pins(cfg, {**setup.files, "parent": parent.step.files})
    setup = replace(setup, tries_parent="probe" in stored if stored else parent.may_translate(cfg))
    setup = replace(setup, measures_rate="trials" in stored if stored else parent.needs_trials(cfg.train))
    models = {"parent": parent} | translators
    steps = _all_but_report(setup, parent, {role: model.step for role, model in models.items()} | stored)
    # The experiments that train these models are published too.
    reports = {"report": parent.report} | {f"report_{role}": model.report for role, model in translators.items()}
    steps["report"] = REPORT.step(setup, steps | {role: report for role, report in reports.items() if report})
    return steps, trained_model(parent, cfg, [*setup.sets, *setup.reversed_sets], steps)


def _translators(planner: Planner, cfg: Config) -> dict[str, PlannedModel]:
    """Plan the teacher and the reverse model, by their roles."""
    named = {"teacher": ("distill.teacher", cfg.distill.teacher)}
    if back_translation_rounds(cfg):
        named["reverse_model"] = "backtranslate.model", cfg.backtranslate.model
    return {
        role: _model(planner, cfg, key, planner.find_model(name, key, cfg), name).translating()
        for role, (key, name) in named.items()
        if name
    }


def _model(
    planner: Planner, cfg: Config, key: str, found: Config | Path | None, name: str | None, revision: str | None = None
) -> PlannedModel:
    """Plan what was `found` for the `name` under a config key: an experiment to run, a folder, or else the hub's."""
    if isinstance(found, Config):
        return _experiment(planner.for_ancestor_of(cfg), found)[1].with_cluster_settings(cfg)
    # An Argos package has a folder `model` too, but needs the files beside it.
    model = str(found if found and not CT2Package.find(found) else name)
    pinned = by_name(cfg.pins).get(commit_pin(model))
    return saved_model(model, revision, planner.results, key, pinned).with_cluster_settings(cfg)


def _all_but_report(given: Setup, parent: PlannedModel, existing: Steps) -> Steps:
    """Lay out every step that the experiment wants, around the `existing` ones."""
    cfg, sets = given.cfg, given.sets
    setup = fitted_to(parent, given)
    steps = _laid_out(BEFORE_TRAINING, setup, existing)
    rival = Steps()
    if _parent_competes(given):
        prepared = _baseline("parent", [VOCAB, REMAP, TOKENIZE], _untouched(given, parent, steps), steps)
        rival = {f"parent_{role}": prepared[role] for role in ("remap", "tokenize")}
    steps = with_stages(setup, steps, parent.parameter_count, rival)
    steps = _laid_out(AFTER_TRAINING, setup, steps)

    baselines = {"remapped": ([EVALUATE, SCORE], setup)} if cfg.baselines.remapped else {}
    scores_parent = given.tries_parent if cfg.baselines.parent is None else cfg.baselines.parent
    if (scores_parent or any(data.parent_task for data in sets)) and not parent.is_new:
        untouched = _untouched(given, parent, steps, cfg.baselines.parent_prefix)
        baselines["parent"] = [VOCAB, REMAP, TOKENIZE, EVALUATE, SCORE], untouched
    for name, (kinds, of_baseline) in baselines.items():
        scored = _baseline(name, kinds, of_baseline, steps)
        steps |= {f"{role}_{name}": scored[role] for role in ("evaluate", "score")}
    return steps


def _parent_competes(setup: Setup) -> bool:
    """The parent cannot take the place of a child for which the user has asked another shape, or other directions."""
    cfg = setup.cfg
    has_one_direction = len({data.languages for data in setup.sets if data.is_trained_on}) == 1
    return (
        setup.tries_parent
        and (cfg.vocab == VocabConfig() and not (cfg.remap.encoder_layers or cfg.remap.decoder_layers))
        and (has_one_direction and not cfg.data.both_directions)
        and (cfg.train.max_steps != 0 and not cfg.train.shard)
    )


def _laid_out(kinds: Iterable[Kind], setup: Setup, existing: Steps) -> Steps:
    """Add each wanted kind to the `existing` steps, and put all in the order of the catalog."""
    steps = dict(existing)
    for kind in kinds:
        if kind.name not in steps and kind.is_wanted(setup):
            steps[kind.name] = kind.step(setup, kind.inputs_among(steps, setup))
    return {name: steps[name] for name in KINDS if name in steps} | steps


def _baseline(name: str, kinds: Sequence[Kind], setup: Setup, child: Steps) -> Steps:
    """Lay out `kinds` again for an untrained model. It shares the child's other steps."""
    shared = {role: step for role, step in child.items() if step.kind not in kinds}
    return _laid_out(kinds, replace(setup, baseline=name), shared)


def _untouched(given: Setup, parent: PlannedModel, child: Steps, prefix: str | None = None) -> Setup:
    """With the parent's vocabulary, `remap` gives the parent as it is, but for any tags that it lacks."""
    cfg = replace(
        given.cfg,
        parent=given.cfg.parent if prefix is None else replace(given.cfg.parent, prefix=prefix),
        vocab=VocabConfig(mode="keep", size=0),
        backtranslate=BacktranslateConfig(rounds=0),
        remap=replace(given.cfg.remap, init="subword", encoder_layers=None, decoder_layers=None),
    )
    setup = fitted_to(parent, replace(given, cfg=cfg, files={"evaluate": given.files["evaluate"]}))
    return replace(setup, tries_parent="probe" in child)

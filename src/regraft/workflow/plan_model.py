"""The step that gives a named model, and what the model means for the other settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from regraft.base.digests import describe
from regraft.base.errors import InputError
from regraft.base.language_tags import check_code
from regraft.base.records import Record
from regraft.base.step_folder import STATS, is_finished
from regraft.config.datasets import DataSet
from regraft.config.directions import back_translation_rounds, find_ambiguous_corpora, reversed_sets
from regraft.config.schema import Config, NetworkConfig, TrainConfig, VocabConfig
from regraft.corpus.fingerprints import TRAINED_ON_FROM
from regraft.parents.ct2_package import CT2Package
from regraft.parents.ct2_shape import stock_config
from regraft.parents.direction import Direction, does
from regraft.parents.families import FAMILIES, estimate_parameter_count, has_separate_tables, read_config
from regraft.parents.family import Family
from regraft.parents.files import hub_config, model_files
from regraft.parents.model_folder import ModelFolder
from regraft.parents.tasks import listed_directions
from regraft.planning.graph import Step
from regraft.steps.stats import is_new_network
from regraft.workflow.catalog import PARENT
from regraft.workflow.plan_sets import Setup, denoised_texts

FEWEST_STEPS_FOR_TRIALS = 100


class PlannedModel(NamedTuple):
    """A model as the plan knows it, before any weights are read."""

    step: Step
    family: Family
    has_separate_tables: bool
    parameter_count: int
    """Estimated, for planning memory."""
    is_new: bool = False
    """A new network has a shape, but no weights or vocabulary."""
    report: Step | None = None
    """Of the experiment that trains it, which is published too."""
    required_prefix: str = ""
    """An imported model may need this before each source, in place of its start token."""
    directions: Sequence[Direction] | None = None
    """What it says that it translates. None where it does not say, as a Marian model does not."""

    def may_translate(self, cfg: Config) -> bool:
        """A user who gives a prefix or a tag may know of a task that the model does not list."""
        wanted = Direction(cfg.data.source_lang, cfg.data.target_lang)
        is_listed = self.directions is None or any(does(direction, wanted) for direction in self.directions)
        return not self.is_new and bool(is_listed or cfg.parent.prefix or cfg.data.tag)

    def needs_trials(self, cfg: TrainConfig) -> bool:
        """Only relative rates are tuned. Trials would take longer than a very short training itself."""
        is_long_enough = cfg.max_steps is None or cfg.max_steps >= FEWEST_STEPS_FOR_TRIALS
        return cfg.lr is None and not self.family.relative_lr and is_long_enough

    def with_cluster_settings(self, cfg: Config) -> "PlannedModel":
        """Have its step run with the Slurm settings of the experiment `cfg`."""
        return self._replace(step=replace(self.step, cfg=cfg))

    def translating(self) -> "PlannedModel":
        """Have its step keep the model's directions and tags. A model on the hub is taken to have none."""
        if "hub" in self.step.settings:
            return self
        return self._replace(step=replace(self.step, settings={"translates": True}))

    def child_has_separate_tables(self, vocab: VocabConfig) -> bool:
        return self.has_separate_tables if vocab.separate is None else vocab.separate


def new_network(network: NetworkConfig) -> PlannedModel:
    shape = {"d_model": network.width, "d_ff": network.feed_forward, "num_layers": network.layers}
    step = Step(PARENT, {"network": network})
    return PlannedModel(step, FAMILIES["marian"], False, estimate_parameter_count(shape), is_new=True)


def saved_model(name: str, revision: str | None, results: Path, key: str, pinned: str | None = None) -> PlannedModel:
    """Plan a model in a folder or on the hub. `key` is the config key that names it.

    A `pinned` commit is taken where no `revision` is given.
    """
    if name and (package := CT2Package.find(Path(name).expanduser().absolute())):
        step = Step(PARENT, files={role: describe(path, results) for role, path in package.files.items()})
        config = stock_config(package)
        return _described(step, config)._replace(required_prefix=config["prefix"])
    if files := model_files(name, key):
        step = Step(PARENT, files={role: describe(path, results) for role, path in files.items()})
        folder = ModelFolder(files["config.json"].parent)
        model = _described(step, read_config(folder.path))
        return model._replace(directions=folder.directions or model.directions)
    step = Step(PARENT, {"hub": name, "revision": revision})
    stored = _finished_folder(step, results)
    if pinned and not revision:
        at_commit = Step(PARENT, {"hub": name, "revision": pinned})
        stored_at_commit = _finished_folder(at_commit, results)
        # Where the pin was made, the newest revision is stored and is that commit, so nothing needs to run again.
        if stored_at_commit or not stored or STATS.read(stored)["revision"] != pinned:
            step, stored, revision = at_commit, stored_at_commit, pinned
    return _described(step, read_config(stored / "model" if stored else hub_config(name, revision), name))


def stored_model(step: Step, folder: Path) -> PlannedModel:
    """Describe the model in the folder of a finished parent step."""
    is_new = (folder / STATS).exists() and is_new_network(folder)
    return _described(step, read_config(folder / "model"))._replace(is_new=is_new)


def trained_model(
    parent: PlannedModel, cfg: Config, sets: Sequence[DataSet], steps: Mapping[str, Step]
) -> PlannedModel:
    """Plan the child that an experiment's `steps` train from `parent`."""
    return parent._replace(
        step=Step(
            PARENT, inputs={role: steps[role] for role in (*TRAINED_ON_FROM, "tokenize", "train") if role in steps}
        ),
        has_separate_tables=parent.child_has_separate_tables(cfg.vocab),
        is_new=False,
        directions=[Direction(*data.languages) for data in sets if data.is_trained_on],
        report=steps["report"],
    )


def check_against_parent(cfg: Config, parent: PlannedModel, sets: Sequence[DataSet]) -> None:
    vocab, family = cfg.vocab, parent.family
    if cfg.train.shard and cfg.train.best_by == "chrf":
        raise InputError("A sharded model is too slow to translate dev. With train.shard=true, use train.best_by=loss.")
    if cfg.train.precision == "fp16" and family.overflows_fp16:
        raise InputError(f"{family.name} models overflow in fp16. Set train.precision to bf16 or fp32.")
    if cfg.remap.encoder_layers and family.is_decoder_only:
        raise InputError(f"{family.name} models have no encoder. Set remap.decoder_layers, not remap.encoder_layers.")
    by_side = vocab.side != "both" or vocab.source_file or vocab.target_file
    if not family.has_marian_tokenizer and (vocab.separate or by_side):
        raise InputError(
            f"{family.name} models have one vocabulary for both sides. "
            "Unset vocab.separate, vocab.side, vocab.source_file and vocab.target_file."
        )
    if parent.has_separate_tables and vocab.separate is False:
        raise InputError("vocab.separate=false: the parent's separate tables cannot be joined. Unset it.")
    separate = parent.child_has_separate_tables(vocab)
    if by_side and not separate:
        raise InputError("A setting for one side needs a table for each side. Set vocab.separate=true.")
    if vocab.file and separate:
        raise InputError("vocab.file: the sides are separate here. Use vocab.source_file and vocab.target_file.")

    related = {"remap.source_like": cfg.remap.source_like, "remap.target_like": cfg.remap.target_like}
    if family.has_language_tokens:
        codes = {"data.source_lang": cfg.data.source_lang, "data.target_lang": cfg.data.target_lang}
        codes |= {data.option(key): getattr(data, key) for data in sets for key in ("source_lang", "target_lang")}
        for key, code in (codes | related).items():
            if code:
                check_code(key, code)
    elif any(related.values()):
        raise InputError(f"{family.name} models have no language tags. Unset {' and '.join(related)}.")
    elif clash := find_ambiguous_corpora([*sets, *reversed_sets(cfg, sets)]):
        first, second = clash
        remedy = "Give them different tags" if first.tag else "Set data.language_tags=true"
        raise InputError(
            f"{first.key} and {second.key} translate {first.source_lang} into different languages, and nothing tells "
            f"the model which. {remedy}."
        )


def with_required_prefix(cfg: Config, parent: PlannedModel) -> Config:
    if not parent.required_prefix:
        return cfg
    prefix = parent.required_prefix + (cfg.parent.prefix or "").removeprefix(parent.required_prefix)
    return replace(cfg, parent=replace(cfg.parent, prefix=prefix))


def with_language_tags(cfg: Config, parent: PlannedModel, sets: Sequence[DataSet]) -> Config:
    """Settle an unset `data.language_tags` where that depends on the parent, which may have tags of its own."""
    if cfg.data.language_tags is not None:
        return cfg
    if parent.family.has_language_tokens:
        return replace(cfg, data=replace(cfg.data, language_tags=False)) if reversed_sets(cfg, sets) else cfg
    return replace(cfg, data=replace(cfg.data, language_tags=True)) if find_ambiguous_corpora(sets) else cfg


def fitted_to(parent: PlannedModel | None, given: Setup) -> Setup:
    """Return the setup that the steps' keys are made from, which is without unused settings."""
    return replace(given, cfg=_without_unused(given, parent))


def _without_unused(setup: Setup, parent: PlannedModel | None) -> Config:
    """Blank each setting that another one overrules, so that changing it reruns nothing.

    The tag of back-translated pairs joins the vocabulary's extra tokens.
    """
    cfg, sets, vocab = setup.cfg, setup.sets, setup.cfg.vocab
    if back_translation_rounds(cfg) and cfg.backtranslate.tag:
        vocab = replace(vocab, extra_tokens=f"{vocab.extra_tokens} {cfg.backtranslate.tag}".strip())
    sides = ["source", "target"] if vocab.side == "both" else [vocab.side]
    has_files = vocab.file or all(getattr(vocab, f"{side}_file") for side in sides)
    has_new_pieces = vocab.mode not in ("keep", "trim")
    adds_rows = has_new_pieces or vocab.extra_tokens or any(data.tag for data in (*sets, *reversed_sets(cfg, sets)))
    init = cfg.remap.init if adds_rows else "mean"
    return replace(
        cfg,
        vocab=replace(
            vocab,
            size=vocab.size if has_new_pieces and not has_files else 0,
            bytes_per_piece=vocab.bytes_per_piece if has_new_pieces and not has_files else None,
            split_digits=vocab.split_digits and has_new_pieces,
            separate=None if parent and vocab.separate == parent.has_separate_tables else vocab.separate,
        ),
        remap=replace(cfg.remap, init="random" if parent and parent.is_new else init),
        train=_used_in_training(setup),
        evaluate=replace(cfg.evaluate, length_penalty=1.0) if cfg.evaluate.beam == 1 else cfg.evaluate,
    )


def _used_in_training(setup: Setup) -> TrainConfig:
    cfg, tries_parent = setup.cfg, setup.tries_parent
    train = cfg.train if cfg.train.max_steps is None else replace(cfg.train, epochs=None, step_limit=None, minutes=None)
    if not denoised_texts(setup):
        train = replace(train, denoising=0.0)
    if train.lr != "auto" and not setup.measures_rate:
        train = replace(train, max_trials=TrainConfig.max_trials, trial_steps=None)
    # A replaced vocabulary needs the full rate for its new rows, however low its loss starts.
    if isinstance(train.lr, float) or cfg.vocab.mode == "replace" or (cfg.vocab.mode is None and not tries_parent):
        train = replace(train, adapting_factor=1.0)
    return train


def _finished_folder(step: Step, results: Path) -> Path | None:
    return results / step.folder if is_finished(results / step.folder) else None


def _described(step: Step, config: Record) -> PlannedModel:
    family = FAMILIES[config["model_type"]]
    # A multilingual model translates more than the task that mBART's config lists.
    directions = None if family.has_language_tokens else listed_directions(config)
    size = estimate_parameter_count(config)
    return PlannedModel(step, family, has_separate_tables(config), size, directions=directions)

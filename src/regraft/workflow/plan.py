"""Turns a config into steps. Refuses all that can be known to fail without reading the data or the weights."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from regraft.base.digests import digest
from regraft.base.errors import InputError, suggest
from regraft.base.language_tags import check_code
from regraft.base.records import Record
from regraft.base.step_folder import is_finished
from regraft.config.compose import compose, experiment_files
from regraft.config.datasets import DataSet, sets_of
from regraft.config.schema import Config, VocabConfig
from regraft.formats.locate import locate_set
from regraft.parents.families import FAMILIES, Family, estimate_parameter_count, has_separate_tables, read_config
from regraft.parents.files import hub_config, model_files, vocab_files
from regraft.reports.experiments import finished_folders
from regraft.workflow.graph import Step
from regraft.workflow.plan_sets import check_told_apart, corpus_settings, fetch_steps, mix_settings


class Parent(NamedTuple):
    step: Step
    family: Family
    separate: bool
    weights: int
    reports: tuple[Step, ...] = ()
    """Of the experiment that trains it, which is published too."""

    def child_is_separate(self, vocab: VocabConfig) -> bool:
        return self.separate if vocab.separate is None else vocab.separate


def plan(cfg: Config, results: Path, config_dir: Path | None = None) -> dict[str, Step]:
    """An experiment's own steps by their roles. Those of a parent experiment are among their inputs."""
    return _plan(cfg, results, config_dir, [])[0]


def _plan(
    given: Config, results: Path, config_dir: Path | None, children: Sequence[str]
) -> tuple[dict[str, Step], Parent]:
    """The steps, and the child as a parent for others."""
    located = [locate_set(data, given.data.root) for data in sets_of(given.data, bool(given.fetch.package))]
    sets, own_vocab = [data for data, _ in located], vocab_files(given.vocab, given.data.root)
    origin = _parent(given, results, config_dir, [*children, str(given.name)])
    _check_against_parent(given, origin, sets)
    cfg, parent = _without_unused(given, origin, sets), origin.step
    pair_files = _digested({f"{data.key} {role}": path for data, own in located for role, path in own.items()}, results)

    fetch = fetch_steps(cfg, sets)
    corpus = Step("corpus", corpus_settings(cfg, sets), fetch, pair_files)
    vocab, remap, tokenize = _grafting(cfg, corpus, parent, _digested(own_vocab, results))
    ranks = {"devices": cfg.train.devices, "nodes": cfg.train.nodes}
    settings = {"cfg": cfg.train, "seed": cfg.seed} | mix_settings(cfg, sets)
    references = (corpus,) * (cfg.train.best_by == "chrf")
    train = Step("train", settings, (remap, tokenize, *references), ranks=ranks, weights=origin.weights)
    evaluate = Step("evaluate", {"cfg": cfg.evaluate}, (corpus, tokenize, train), ranks=ranks)
    export = (Step("export", {"cfg": cfg.export}, (tokenize, train)),) if cfg.export.enabled else ()
    steps = [*fetch, corpus, parent, vocab, remap, tokenize, train, evaluate, *export]

    if cfg.baselines.remapped:
        steps.append(replace(evaluate, inputs=(corpus, tokenize, remap), baseline="remapped"))
    if (cfg.baselines.parent or any(data.parent_task for data in sets)) and not cfg.network.layers:
        _, untouched, ids = _grafting(_without_unused(_keeping(given), origin, sets), corpus, parent, {}, "parent")
        steps.append(replace(evaluate, inputs=(corpus, ids, untouched), baseline="parent"))
    report = Step("report", {"name": cfg.name}, (*steps, *origin.reports), experiment=given)

    separate = origin.child_is_separate(cfg.vocab)
    as_parent = origin._replace(step=Step("parent", {}, (corpus, parent, train)), separate=separate, reports=(report,))
    return {step.role: step for step in (*steps, report)}, as_parent


def _grafting(
    cfg: Config, corpus: Step, parent: Step, files: dict[str, dict[str, str]], baseline: str | None = None
) -> tuple[Step, Step, Step]:
    """The steps `vocab`, `remap` and `tokenize`."""
    prefix, languages = cfg.parent.prefix, {"source": cfg.data.source_lang, "target": cfg.data.target_lang}
    step = partial(Step, baseline=baseline)
    vocab = step("vocab", {"cfg": cfg.vocab, "prefix": prefix, "languages": languages}, (corpus, parent), files)
    seed = cfg.seed if cfg.remap.init == "random" else None
    settings: Record = {"cfg": cfg.tokenize, "prefix": prefix, "max_dropped": cfg.clean.max_dropped}
    tokenize = step("tokenize", settings | {"skip": "train" if baseline else None}, (corpus, vocab))
    return vocab, step("remap", {"cfg": cfg.remap, "seed": seed}, (corpus, parent, vocab)), tokenize


def _keeping(cfg: Config) -> Config:
    """With the parent's vocabulary, `remap` gives the parent as it is, but for any tags that it lacks."""
    prefix = cfg.parent.prefix if cfg.baselines.parent_prefix is None else cfg.baselines.parent_prefix
    return replace(
        cfg,
        parent=replace(cfg.parent, prefix=prefix),
        vocab=VocabConfig(mode="keep", size=0),
        remap=replace(cfg.remap, init="subword"),
    )


def _parent(cfg: Config, results: Path, config_dir: Path | None, chain: Sequence[str]) -> Parent:
    if cfg.network.layers:
        shape = {"d_model": cfg.network.width, "d_ff": cfg.network.feed_forward, "num_layers": cfg.network.layers}
        return Parent(
            Step("parent", {"network": cfg.network}), FAMILIES["marian"], False, estimate_parameter_count(shape)
        )
    model = str(cfg.parent.model)
    if name := cfg.parent.experiment:
        written = experiment_files(config_dir)
        root = {"data.root": cfg.data.root} if cfg.data.root else {}
        parent = compose([f"experiment={name}"], root, config_dir) if name in written else None
        if (folder := parent.name if parent else name) in chain:
            raise InputError(f"parent.experiment: {folder} would replace its own parent. Give the child another name=.")
        if parent:
            return _plan(parent, results, config_dir, chain)[1]
        finished = finished_folders(results)
        if name not in finished:
            hint = suggest(name, [*written, *finished], "Check --config-dir and --results.")
            raise InputError(f"parent.experiment: {name} is neither an experiment file nor a finished run. {hint}")
        model = str(finished[name] / "model")

    if files := model_files(model):
        config = read_config(files["config.json"].parent)
        step = Step("parent", {}, files=_digested(files, results))
    else:
        step = Step("parent", {"hub": model, "revision": cfg.parent.revision})
        fetched = results / step.folder
        config = read_config(
            fetched / "model" if is_finished(fetched) else hub_config(model, cfg.parent.revision), model
        )
    return Parent(step, FAMILIES[config["model_type"]], has_separate_tables(config), estimate_parameter_count(config))


def _check_against_parent(cfg: Config, parent: Parent, sets: Sequence[DataSet]) -> None:
    vocab, family = cfg.vocab, parent.family
    if cfg.train.precision == "fp16" and family.overflows_fp16:
        raise InputError(f"{family.name} models overflow in fp16. Set train.precision to bf16 or fp32.")
    by_side = vocab.side != "both" or vocab.source_file or vocab.target_file
    if not family.can_separate_tables and (vocab.separate or by_side):
        raise InputError(
            f"{family.name} models have one vocabulary for both sides. "
            "Unset vocab.separate, vocab.side, vocab.source_file and vocab.target_file."
        )
    if parent.separate and vocab.separate is False:
        raise InputError("vocab.separate=false: the parent's separate tables cannot be joined. Unset it.")
    separate = parent.child_is_separate(vocab)
    if by_side and not separate:
        raise InputError("A setting for one side needs a table for each side. Set vocab.separate=true.")
    if vocab.file and separate:
        raise InputError("vocab.file: the sides are separate here. Use vocab.source_file and vocab.target_file.")

    related = {"remap.source_like": cfg.remap.source_like, "remap.target_like": cfg.remap.target_like}
    if family.first_token == "language":
        codes = {"data.source_lang": cfg.data.source_lang, "data.target_lang": cfg.data.target_lang}
        codes |= {data.option(key): getattr(data, key) for data in sets for key in ("source_lang", "target_lang")}
        for key, code in (codes | related).items():
            if code:
                check_code(key, code)
    elif any(related.values()):
        raise InputError(f"{family.name} models have no language tags. Unset {' and '.join(related)}.")
    else:
        check_told_apart([data for data in sets if data.is_trained_on])


def _without_unused(cfg: Config, parent: Parent, sets: Sequence[DataSet]) -> Config:
    """Blank each setting that another one overrules, so that changing it reruns nothing."""
    vocab = cfg.vocab
    sides = ["source", "target"] if vocab.side == "both" else [vocab.side]
    learns = vocab.mode in ("replace", "merge") and not (
        vocab.file or all(getattr(vocab, f"{side}_file") for side in sides)
    )
    adds_rows = vocab.mode in ("replace", "merge") or vocab.extra_tokens or any(data.tag for data in sets)
    init = "random" if cfg.network.layers else cfg.remap.init if adds_rows else "mean"
    return replace(
        cfg,
        vocab=replace(
            vocab,
            size=vocab.size if learns else 0,
            separate=None if vocab.separate == parent.separate else vocab.separate,
        ),
        remap=replace(cfg.remap, init=init),
        train=cfg.train if cfg.train.max_steps is None else replace(cfg.train, epochs=0.0),
        evaluate=replace(cfg.evaluate, length_penalty=1.0) if cfg.evaluate.beam == 1 else cfg.evaluate,
    )


def _digested(files: dict[str, Path], results: Path) -> dict[str, dict[str, str]]:
    return {role: {"path": str(path), "sha256": digest(path, results)} for role, path in files.items()}

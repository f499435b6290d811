"""Every step, declared once, and each after those that it reads."""

from dataclasses import replace
from typing import Literal

from regraft.config.schema import Config, TrainConfig
from regraft.workflow.catalog_frames import FRAME_KINDS
from regraft.workflow.graph import Resources, Setup, StepKind
from regraft.workflow.plan_sets import (
    corpus_settings,
    dev_stems,
    fetch_settings,
    generate_settings,
    mix_settings,
    monolingual_settings,
    needs_fetch,
)


def _has_trials(setup: Setup) -> bool:
    return setup.cfg.train.lr == "auto" and setup.cfg.train.max_steps != 0


def trial_settings(cfg: TrainConfig) -> TrainConfig:
    """Blank what only the whole training reads, so that a change to it repeats no trial."""
    return replace(cfg, best_by="loss", average_best=1, validate_steps=None, patience=None)


def _has_monolingual_text(setup: Setup) -> bool:
    return bool(setup.cfg.data.monolingual or setup.cfg.data.source_monolingual)


def _generating_model(cfg: Config) -> Literal["teacher", "reverse", "child"]:
    """Tell a script that is run by hand what its model is."""
    return "teacher" if cfg.distill.teacher else "reverse" if cfg.backtranslate.model else "child"


def _needs_marks(cfg: Config) -> bool:
    """Tell whether the vocabulary must make room for the marks of placeholders and terms."""
    return cfg.vocab.mode in ("replace", "trim") and bool(cfg.augment.placeholders or cfg.augment.terms)


FETCH = StepKind(
    name="fetch",
    summary="Download the data that is not on the disk.",
    function="regraft.steps.fetch:fetch",
    version=1,
    settings=fetch_settings,
    is_wanted=needs_fetch,
    resources=None,
)
CORPUS = StepKind(
    name="corpus",
    summary="Read, clean and split the pairs.",
    function="regraft.steps.corpus:build_corpus",
    version=4,
    settings=corpus_settings,
    optional_inputs={"fetch": needs_fetch},
    outputs={"train": "train.jsonl", "dev": "dev.jsonl", "test": "test.jsonl"},
    resources=Resources(threads=1, mem_mb=8000, minutes=120),
)
MONOLINGUAL = StepKind(
    name="monolingual",
    summary="Read and clean the text that has no translation.",
    function="regraft.steps.monolingual:read_monolingual",
    version=2,
    settings=monolingual_settings,
    inputs=["corpus"],
    outputs={"text": "train.jsonl"},
    is_wanted=_has_monolingual_text,
    resources=Resources(threads=1, mem_mb=8000, minutes=120),
)
PARENT = StepKind(  # its settings and inputs depend on how the model is named: see plan_model.py
    name="parent",
    summary="Check the parent model, and store it in fp32.",
    function="regraft.steps.parent:make_parent",
    version=2,
    outputs={"config": "model/config.json"},
    resources=Resources(threads=2, mem_mb=16000, minutes=30),
)
VOCAB = StepKind(
    name="vocab",
    summary="Build the child's tokenizer.",
    function="regraft.steps.vocab:build_vocab",
    version=2,
    settings=lambda setup: {
        "cfg": setup.cfg.vocab,
        "prefix": setup.cfg.parent.prefix,
        "languages": {"source": setup.cfg.data.source_lang, "target": setup.cfg.data.target_lang},
        "spells_marks": _needs_marks(setup.cfg),
    },
    inputs=["corpus", "parent"],
    optional_inputs={"monolingual": lambda setup: _has_monolingual_text(setup) and setup.cfg.vocab.mode != "keep"},
    outputs={"tokenizer": "tokenizer/tokenizer_config.json"},
    resources=Resources(threads=8, mem_mb=8000, minutes=120),
    uses_all_cores=True,
)
REMAP = StepKind(
    name="remap",
    summary="Rewrite the parent's checkpoint for the child's vocabulary.",
    function="regraft.steps.remap:remap",
    version=3,
    settings=lambda setup: {
        "cfg": setup.cfg.remap,
        "seed": setup.cfg.seed if setup.cfg.remap.init == "random" else None,
    },
    inputs=["corpus", "parent", "vocab"],
    outputs={"weights": "model/model.safetensors", "tokenizer": "model/tokenizer_config.json"},
    resources=Resources(threads=2, mem_mb=16000, minutes=30),
)
TOKENIZE = StepKind(
    name="tokenize",
    summary="Turn each set into token ids, in buckets by length.",
    function="regraft.steps.tokenize:tokenize",
    version=3,
    settings=lambda setup: {
        "cfg": setup.cfg.tokenize,
        "prefix": setup.cfg.parent.prefix,
        "max_dropped": setup.cfg.clean.max_dropped,
        "skip": "train" if setup.baseline else None,
        "augment": setup.cfg.augment if setup.cfg.augment.shares and not setup.baseline else None,
    },
    inputs=["corpus", "vocab"],
    outputs={"sources": "test.source.ids", "targets": "test.target.ids"},
    resources=Resources(threads=8, mem_mb=8000, minutes=60),
    uses_all_cores=True,
)
GENERATE = StepKind(  # this step, the trials and the trainings are laid out by plan_training.py
    name="generate",
    summary="Make synthetic pairs with the model of a parent or train step: a teacher, or else a reverse model.",
    function="regraft.steps.generate:generate",
    version=2,
    settings=lambda setup: generate_settings(setup, _generating_model(setup.cfg)),
    inputs=["corpus", "model"],
    optional_inputs={"monolingual": _has_monolingual_text},
    outputs={"pairs": "train.jsonl"},
    is_wanted=lambda setup: False,
    resources=Resources(threads=8, mem_mb=16000, minutes=240),
    uses_all_cores=True,
    uses_ranks=True,
)
TRIALS = StepKind(
    name="trials",
    summary="Choose the learning rate by short trainings, for train.lr=auto.",
    function="regraft.steps.trials:trials",
    version=1,
    settings=lambda setup: {"cfg": trial_settings(setup.cfg.train), "seed": setup.cfg.seed} | mix_settings(setup),
    inputs=["remap", "tokenize"],
    takes_more_inputs=True,
    is_wanted=_has_trials,
    resources=Resources(threads=8, mem_mb=32000, minutes=240),
    uses_all_cores=True,
    uses_ranks=True,
)
TRAIN = StepKind(
    name="train",
    summary="Train the model of remap, or of the train step `start`. Further inputs are more tokenized corpora.",
    function="regraft.steps.train:train",
    version=2,
    settings=lambda setup: (
        {"cfg": setup.cfg.train, "seed": setup.cfg.seed, "devs": dev_stems(setup)} | mix_settings(setup)
    ),
    inputs=["remap", "tokenize"],
    optional_inputs={
        "corpus": lambda setup: setup.cfg.train.best_by == "chrf",
        "trials": _has_trials,
        "start": lambda setup: False,
    },
    takes_more_inputs=True,
    outputs={"weights": "model/model.safetensors", "history": "history.json"},
    resources=Resources(threads=8, mem_mb=32000, minutes=240),
    uses_all_cores=True,
    uses_ranks=True,
    trains=True,
)
EVALUATE = StepKind(
    name="evaluate",
    summary="Translate the test sets with the trained model, or with the remapped one as a baseline.",
    function="regraft.steps.evaluate:evaluate",
    version=3,
    settings=lambda setup: {"cfg": setup.cfg.evaluate},
    inputs=["corpus", "tokenize"],
    optional_inputs={"train": lambda setup: not setup.baseline, "remap": lambda setup: setup.baseline},
    outputs={"outputs": "test.hyp", "decoding": "generation_config.json"},
    resources=Resources(threads=8, mem_mb=16000, minutes=120),
    uses_all_cores=True,
    uses_ranks=True,
)
SCORE = StepKind(
    name="score",
    summary="Score the translations against their references.",
    function="regraft.steps.score:score",
    version=1,
    settings=lambda setup: vars(setup.cfg.score),
    inputs=["corpus", "evaluate"],
    inputs_if_present=["parent", "teacher", "reverse_model"],
    resources=Resources(threads=1, mem_mb=8000, minutes=60),
)
EXPORT = StepKind(
    name="export",
    summary="Convert the trained model for CTranslate2.",
    function="regraft.steps.export:export",
    version=1,
    settings=lambda setup: {"cfg": setup.cfg.export},
    inputs=["tokenize", "train"],
    outputs={"model": "ctranslate2/model.bin"},
    is_wanted=lambda setup: setup.cfg.export.enabled,
    resources=Resources(threads=4, mem_mb=16000, minutes=30),
    uses_all_cores=True,
)
REPORT = StepKind(  # the plan gives it every other step of the experiment
    name="report",
    summary="Gather the model, its outputs and all statistics in experiments/NAME, and write the pages.",
    function="regraft.steps.report:report",
    version=3,
    settings=lambda setup: {"name": setup.cfg.name},
    inputs=["corpus", "parent", "vocab", "remap", "tokenize", "train", "evaluate", "score"],
    takes_more_inputs=True,
    resources=Resources(threads=1, mem_mb=4000, minutes=15),
)

BEFORE_TRAINING = (FETCH, CORPUS, MONOLINGUAL, PARENT, VOCAB, REMAP, TOKENIZE)
KINDS = {
    kind.name: kind
    for kind in (*BEFORE_TRAINING, GENERATE, TRIALS, TRAIN, EVALUATE, SCORE, EXPORT, *FRAME_KINDS, REPORT)
}

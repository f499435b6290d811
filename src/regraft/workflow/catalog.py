"""What the plan knows of each step of translation: its settings, files and inputs, and when it is wanted.

A step's rule is in `workflow/rules`, and the call of its function in `workflow/scripts`.
"""

from dataclasses import replace
from pathlib import Path

from regraft.base.paths import existing_file
from regraft.base.records import Record
from regraft.config.datasets import monolingual_texts
from regraft.config.schema import LESSONS, EvaluateConfig, TrainConfig
from regraft.formats.locate import locate_text
from regraft.parents.files import vocab_files
from regraft.planning.graph import StepKind
from regraft.workflow.plan_sets import (
    Setup,
    corpus_settings,
    denoised_texts,
    dev_stems,
    fetch_settings,
    generate_settings,
    mix_settings,
    monolingual_settings,
    needs_fetch,
)

Kind = StepKind[Setup]


def _has_trials(setup: Setup) -> bool:
    train = setup.cfg.train
    return (train.lr == "auto" or (train.lr is None and setup.measures_rate)) and train.max_steps != 0


def _trial_settings(cfg: TrainConfig) -> TrainConfig:
    """Blank what only the whole training reads, so that a change to it repeats no trial."""
    return replace(cfg, best_by="loss", average_best=1, validate_steps=None, scale_validation=True, patience=None)


def _search_settings(setup: Setup) -> EvaluateConfig:
    """A baseline is a bare model without what was chosen for the child, also in a run from the published config."""
    unset: Record = dict.fromkeys((setup.baseline and setup.cfg.baselines.usual_search) or ())
    return replace(setup.cfg.evaluate, **unset, delivered=setup.cfg.evaluate.delivered and not setup.baseline)


def _has_monolingual_text(setup: Setup) -> bool:
    return bool(setup.cfg.data.monolingual or setup.cfg.data.source_monolingual)


def _monolingual_files(setup: Setup) -> dict[str, Path]:
    return {text.key: locate_text(text, setup.cfg.data.root) for text in monolingual_texts(setup.cfg.data)}


def _glossary_file(setup: Setup) -> dict[str, Path]:
    path = setup.cfg.evaluate.glossary
    return {"glossary": existing_file("evaluate.glossary", setup.cfg.data.root, path)} if path else {}


def _lessons(setup: Setup) -> dict[str, bool | None]:
    """Tell for each kind of mark whether the child will be taught it, or None if that is to be chosen."""
    shares = {} if setup.baseline else {kind: getattr(setup.cfg.augment, kind) for kind in LESSONS}
    return {kind: None if share is None else True for kind, share in shares.items() if share != 0}


def _builds_on_skill(setup: Setup) -> bool:
    """What the parent can do is of no use to a child whose vocabulary is replaced."""
    return setup.tries_parent and setup.cfg.vocab.mode != "replace"


def _scores_parent_if_able(setup: Setup) -> bool:
    is_asked_for = setup.cfg.baselines.parent or any(data.parent_task for data in setup.sets)
    return setup.baseline == "parent" and not is_asked_for


FETCH = Kind(
    name="fetch",
    summary="Download the data that is not on the disk.",
    version=1,
    settings=fetch_settings,
    is_wanted=needs_fetch,
)
CORPUS = Kind(  # its files are found together with the sets' formats: see plan_translation.py
    name="corpus",
    summary="Read, clean and split the pairs.",
    version=6,
    settings=corpus_settings,
    optional_inputs={"fetch": needs_fetch},
    main_output="train.jsonl",
)
MONOLINGUAL = Kind(
    name="monolingual",
    summary="Read and clean the text that has no translation.",
    version=3,
    settings=monolingual_settings,
    files=_monolingual_files,
    inputs=["corpus"],
    main_output="train.jsonl",
    is_wanted=_has_monolingual_text,
)
PARENT = Kind(  # its settings and inputs depend on how the model is named: see plan_model.py
    name="parent",
    summary="Check the parent model, and store a copy.",
    version=3,
    main_output="model/config.json",
)
PROBE = Kind(
    name="probe",
    summary="Let the untouched parent translate some of dev, to find out whether it knows the pair.",
    version=2,
    settings=lambda setup: {"prefix": setup.cfg.parent.prefix},
    inputs=["corpus", "parent"],
    is_wanted=lambda setup: _builds_on_skill(setup) or (setup.tries_parent and setup.cfg.baselines.parent is not False),
)
VOCAB = Kind(
    name="vocab",
    summary="Build the child's tokenizer.",
    version=5,
    settings=lambda setup: {
        "cfg": setup.cfg.vocab,
        "prefix": setup.cfg.parent.prefix,
        "languages": {"source": setup.cfg.data.source_lang, "target": setup.cfg.data.target_lang},
        "lessons": _lessons(setup),
    },
    files=lambda setup: vocab_files(setup.cfg.vocab, setup.cfg.data.root),
    inputs=["corpus", "parent"],
    optional_inputs={
        "monolingual": lambda setup: _has_monolingual_text(setup) and setup.cfg.vocab.mode != "keep",
        "probe": _builds_on_skill,
    },
    main_output="tokenizer/tokenizer_config.json",
)
REMAP = Kind(
    name="remap",
    summary="Rewrite the parent's checkpoint for the child's vocabulary.",
    version=7,
    settings=lambda setup: {
        "cfg": setup.cfg.remap,
        "seed": setup.cfg.seed if setup.cfg.remap.init == "random" else None,
    },
    inputs=["corpus", "parent", "vocab"],
    main_output="model/model.safetensors",
)
TOKENIZE = Kind(
    name="tokenize",
    summary="Turn each set into token ids, in buckets by length.",
    version=5,
    settings=lambda setup: {
        "cfg": setup.cfg.tokenize,
        "max_dropped": setup.cfg.clean.max_dropped,
        "skip": "train" if setup.baseline else None,
        "augment": setup.cfg.augment if (setup.cfg.augment.shares or _lessons(setup)) and not setup.baseline else None,
    },
    inputs=["corpus", "vocab"],
    main_output="test.source.ids",
)
DENOISING = Kind(  # this step and those up to the training are laid out by plan_training.py
    name="denoising",
    summary="Pair monolingual sentences with damaged copies of themselves.",
    version=1,
    settings=lambda setup: {"tags": denoised_texts(setup), "seed": setup.cfg.augment.seed},
    inputs=["monolingual"],
    main_output="train.jsonl",
    is_wanted=lambda setup: setup.cfg.train.denoising != 0 and denoised_texts(setup),
)
GENERATE = Kind(
    name="generate",
    summary="Make synthetic pairs with the model of a parent or train step: a teacher, or else a reverse model.",
    version=2,
    settings=generate_settings,
    inputs=["corpus", "model"],
    optional_inputs={"monolingual": _has_monolingual_text},
    main_output="train.jsonl",
    uses_ranks=True,
)
TRIALS = Kind(
    name="trials",
    summary="Choose the learning rate by short trainings.",
    version=3,
    settings=lambda setup: {"cfg": _trial_settings(setup.cfg.train), "seed": setup.cfg.seed} | mix_settings(setup),
    inputs=["remap", "tokenize"],
    optional_inputs={"probe": _builds_on_skill},
    inputs_if_present=["corpus"],
    takes_more_inputs=True,
    is_wanted=_has_trials,
    uses_ranks=True,
)
TRAIN = Kind(
    name="train",
    summary="Train the model of remap, or of the train step `start`. Further inputs are more tokenized corpora.",
    version=6,
    settings=lambda setup: (
        {"cfg": setup.cfg.train, "seed": setup.cfg.seed, "devs": dev_stems(setup)} | mix_settings(setup)
    ),
    inputs=["remap", "tokenize"],
    optional_inputs={
        "corpus": lambda setup: setup.cfg.train.best_by == "chrf" or _builds_on_skill(setup),
        "probe": _builds_on_skill,
        "trials": _has_trials,
        **dict.fromkeys(["start", "parent_remap", "parent_tokenize"], lambda setup: False),  # the plan adds these
    },
    inputs_if_present=["corpus"],
    takes_more_inputs=True,
    main_output="model/model.safetensors",
    uses_ranks=True,
    trains=True,
)
EVALUATE = Kind(
    name="evaluate",
    summary="Translate the test sets with the trained model, or with the remapped one as a baseline.",
    version=7,
    settings=lambda setup: {"cfg": _search_settings(setup)},
    files=_glossary_file,
    inputs=["corpus", "tokenize"],
    optional_inputs={
        "train": lambda setup: not setup.baseline,
        "remap": lambda setup: setup.baseline,
        "probe": _scores_parent_if_able,
    },
    main_output="test.hyp",
    uses_ranks=True,
)
SCORE = Kind(
    name="score",
    summary="Score the translations against their references.",
    version=3,
    settings=lambda setup: vars(setup.cfg.score),
    inputs=["corpus", "evaluate"],
    inputs_if_present=["parent", "teacher", "reverse_model"],
)
EXPORT = Kind(
    name="export",
    summary="Convert the trained model for CTranslate2.",
    version=2,
    settings=lambda setup: {"cfg": setup.cfg.export},
    inputs=["tokenize", "train"],
    main_output="ctranslate2/model.bin",
    is_wanted=lambda setup: setup.cfg.export.enabled,
)
REPORT = Kind(  # the plan gives it every other step of the experiment
    name="report",
    summary="Gather the model, its outputs and all statistics in experiments/NAME, and write the pages.",
    version=5,
    settings=lambda setup: {"name": setup.cfg.name},
    inputs=["corpus", "parent", "vocab", "remap", "tokenize", "train", "evaluate", "score"],
    takes_more_inputs=True,
)

BEFORE_TRAINING = (FETCH, CORPUS, MONOLINGUAL, PARENT, PROBE, VOCAB, REMAP, TOKENIZE)
AFTER_TRAINING = (EVALUATE, SCORE, EXPORT)
KINDS = {kind.name: kind for kind in (*BEFORE_TRAINING, DENOISING, GENERATE, TRIALS, TRAIN, *AFTER_TRAINING, REPORT)}

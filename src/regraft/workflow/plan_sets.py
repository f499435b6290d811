"""What each step gets to know of the data sets. A change to anything else does not rerun it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.config.data_schema import CHECKS, SplitConfig
from regraft.config.datasets import INHERITED_CORPUS, INHERITED_TEST, DataSet, monolingual_texts, splits_to_take
from regraft.config.directions import back_translation_rounds, reversed_sets
from regraft.config.inheritance import LANGUAGES
from regraft.config.schema import Config, MixConfig
from regraft.corpus.updating import REPLAY_WEIGHT
from regraft.parents.model_folder import ModelFolder
from regraft.planning import graph
from regraft.realtext.memory import CONTENTS, MEMORY
from regraft.reports.experiments import Experiment

Generator = Literal["teacher", "reverse_model", "child", "child_reversed"]
"""Which model makes synthetic pairs. `child_reversed` is the child, for pairs in its other direction."""


@dataclass(frozen=True, kw_only=True)
class Setup(graph.Setup[Config]):
    sets: Sequence[DataSet]
    tries_parent: bool = False
    """Whether the parent may know the experiment's pair, which only translating can tell."""
    measures_rate: bool = False
    """Whether trials choose an unset learning rate."""
    trains_on: Callable[[DataSet], bool] = lambda data: True
    """Chooses the corpora of the training that is being planned."""
    generator: Generator | None = None
    """Of the generation that is being planned. A script that is run by hand goes by the config."""

    @property
    def reversed_sets(self) -> list[DataSet]:
        return reversed_sets(self.cfg, self.sets)


def needs_fetch(setup: Setup) -> bool:
    return any(data.on_hub or not data.path for data in setup.sets)


def inherited_test_set(cfg: Config, results: Path) -> tuple[DataSet, dict[str, Path]]:
    """Return the test set of the experiment that `cfg` updates, and its published files by role."""
    if "parent" in (cfg.data.tests or {}):
        raise InputError("data.tests.parent: in an update, that is the name of the parent's test set. Choose another.")
    parent = Experiment(results / "experiments" / str(cfg.parent.experiment))
    scored, counts = parent.sets["test"], parent.metrics["corpus"]["test"]
    source_lang, target_lang = counts.get("languages") or (parent.settings[key] for key in LANGUAGES)
    tag = next((tag.removesuffix(" ") for tag in scored.tags if scored.sources[0].startswith(tag)), None)
    suffixes = {"source": "src", "target": "ref"}
    suffixes |= {f"reference {number}": f"ref{number}" for number in range(2, len(scored.references) + 1)}
    data = DataSet(
        key=INHERITED_TEST,
        path=str(parent.folder / "test"),
        format="lines",
        source_lang=source_lang,
        target_lang=target_lang,
        tag=tag,
        normalize=cfg.data.normalize,
        as_written=cfg.data.as_written,
        skip_checks=list(CHECKS),  # it is the parent's, and the user has no key for it
        parent_task=True,
    )
    return data, {role: (parent.folder / f"test.{suffix}").absolute() for role, suffix in suffixes.items()}


def inherited_corpora(cfg: Config, sets: Sequence[DataSet], results: Path) -> list[tuple[DataSet, dict[str, Path]]]:
    """Return a corpus for each direction in the memory of the experiment that `cfg` updates, with its files by role.

    A direction without a tag is left out where the update has other languages, since nothing would tell them apart.
    """
    parent = (results / "experiments" / str(cfg.parent.experiment)).absolute()
    stored = CONTENTS.read(parent / MEMORY)["directions"] if (parent / MEMORY / CONTENTS).exists() else []
    trained, corpora = ModelFolder(parent / "model").about["directions"], list[tuple[DataSet, dict[str, Path]]]()
    for place, direction in enumerate(stored):
        data = DataSet(
            key=INHERITED_CORPUS + (f"-{place + 1}" if corpora else ""),
            path=str(folder := parent / MEMORY / str(place)),
            source_lang=direction["source"],
            target_lang=direction["target"],
            tag=direction["tag"],
            as_written=True,
            skip_checks=list(CHECKS),
            train_only=True,
            weight=REPLAY_WEIGHT,
        )
        if any(other.is_training and other.name == data.name for other in sets):
            raise InputError(f"data.corpora.{data.name}: in an update, that names the parent's pairs. Choose another.")
        if direction in trained and (data.tag or any(other.languages == data.languages for other in sets)):
            corpora.append((data, {str(file.relative_to(folder)): file for file in sorted(folder.rglob("*.npy"))}))
    return corpora


def fetch_settings(setup: Setup) -> Record:
    on_hub = [
        DataSet(
            key=data.key,
            path=data.path,
            format=data.format,
            subset=data.subset,
            split=data.split,
            revision=data.revision,
        )
        for data in setup.sets
        if data.on_hub
    ]
    wheel = None if all(data.path for data in setup.sets) else setup.cfg.fetch
    return {"cfg": wheel, "hub": on_hub}


def corpus_settings(setup: Setup) -> Record:
    cfg, sets = setup.cfg.data, setup.sets
    splits = splits_to_take(cfg, sets)
    is_sampled = cfg.train_size or any(data.train_size for data in sets)
    split = SplitConfig(
        train_size=cfg.train_size,
        dev_size=cfg.dev_size if "dev" in splits else None,
        test_size=cfg.test_size if "test" in splits else None,
        split_seed=cfg.split_seed if splits or is_sampled else 0,
        keep_overlap=cfg.keep_overlap and not all(data.is_training for data in sets),
    )
    # The corpus step needs to know only whether a weight is 0.
    unweighted = [
        replace(data, weight=1.0 if data.weight and data.loss_weight else 0.0, loss_weight=1.0)
        for data in (*sets, *setup.reversed_sets)
    ]
    return {
        "cfg": split,
        "clean": setup.cfg.clean,
        "sets": unweighted[: len(sets)],
        "reversed_sets": unweighted[len(sets) :],
        "languages": [cfg.source_lang, cfg.target_lang],
    }


def monolingual_settings(setup: Setup) -> Record:
    texts = monolingual_texts(setup.cfg.data)
    is_sampled = any(text.train_size for text in texts)
    return {"texts": texts, "clean": setup.cfg.clean, "split_seed": setup.cfg.data.split_seed if is_sampled else 0}


def denoised_texts(setup: Setup) -> dict[str, str | None]:
    """Name the monolingual texts in a language that the child writes, each with the tag of a corpus that has it."""
    if back_translation_rounds(setup.cfg):
        return {}
    corpora = [data for data in (*setup.sets, *setup.reversed_sets) if data.is_trained_on]
    tags = {data.target_lang: data.tag for data in reversed(corpora)}
    return {text.name: tags[text.target_lang] for text in monolingual_texts(setup.cfg.data) if text.target_lang in tags}


def generate_settings(setup: Setup) -> Record:
    """A teacher translates sources. A named reverse model or the child itself translates targets back."""
    cfg = setup.cfg
    named = "teacher" if cfg.distill.teacher else "reverse_model" if cfg.backtranslate.model else "child"
    model = setup.generator or named
    languages = [cfg.data.source_lang, cfg.data.target_lang][:: -1 if model == "child_reversed" else 1]
    corpora = [data for data in (*setup.sets, *setup.reversed_sets) if data.is_trained_on]

    def tag_for(languages: list[str | None]) -> str:
        return next((data.tag or "" for data in corpora if list(data.languages) == languages), "")

    own_prefix = f"{tag} " if (tag := tag_for(languages[::-1])) else None
    mark = "" if model == "teacher" else cfg.backtranslate.tag
    return {
        "cfg": replace(cfg.generate, beam=1) if cfg.generate.samples else cfg.generate,
        "clean": cfg.clean,
        "languages": languages,
        "backwards": model != "teacher",
        "prefix": {"teacher": cfg.distill.prefix, "reverse_model": cfg.backtranslate.prefix}.get(model, own_prefix),
        "tag": f"{tag_for(languages)} {mark}".strip() or None,  # as in every stored set, no tag is None
    }


def dev_stems(setup: Setup) -> list[str]:
    """Return the further dev sets that choose the checkpoint: all but those in directions that are not trained."""
    sets = [*setup.sets, *setup.reversed_sets]
    corpora = [data for data in sets if data.is_training]
    own = setup.cfg.data.source_lang, setup.cfg.data.target_lang
    left_out = (
        {data.languages for data in corpora} - {data.languages for data in corpora if setup.trains_on(data)} - {own}
    )
    further = [data for data in sets if data.key.startswith("data.devs.")]
    return [f"dev.{data.name}" for data in further if data.languages not in left_out]


def mix_settings(setup: Setup) -> Record:
    corpora, mix = [data for data in (*setup.sets, *setup.reversed_sets) if data.is_training], setup.cfg.mix
    if mix.mode != "temperature":
        mix = replace(mix, temperature=MixConfig.temperature)
    return {
        "mix": MixConfig(mode="concat") if mix.mode == "concat" else mix,
        "weights": [data.weight if setup.trains_on(data) else 0.0 for data in corpora],
        "loss_weights": [data.loss_weight for data in corpora],
    }

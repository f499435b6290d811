"""What each step gets to know of the data sets. A change to anything else does not rerun it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from regraft.base.errors import InputError
from regraft.config.data_schema import SplitConfig
from regraft.config.datasets import DataSet, splits_to_take
from regraft.config.schema import Config, MixConfig
from regraft.formats.naming import fit
from regraft.workflow.graph import Step


def fetch_steps(cfg: Config, sets: Sequence[DataSet]) -> tuple[Step, ...]:
    hub = [
        DataSet(
            key=data.key,
            path=data.path,
            format=data.format,
            subset=data.subset,
            split=data.split,
            revision=data.revision,
        )
        for data in sets
        if data.on_hub
    ]
    wheel = None if all(data.path for data in sets) else cfg.fetch
    return (Step("fetch", {"cfg": wheel, "hub": hub or None}),) if wheel or hub else ()


def corpus_settings(cfg: Config, sets: Sequence[DataSet]) -> dict[str, Any]:
    """Of a weight, the corpus needs to know only whether it is 0."""
    data, splits = cfg.data, splits_to_take(cfg.data, sets)
    split = SplitConfig(
        train_size=data.train_size,
        dev_size=data.dev_size if "dev" in splits else None,
        test_size=data.test_size if "test" in splits else None,
        split_seed=data.split_seed if splits or data.train_size else 0,
        keep_overlap=data.keep_overlap and not all(own.is_training for own in sets),
    )
    unweighted = [replace(own, weight=float(bool(own.weight and own.loss_weight)), loss_weight=1.0) for own in sets]
    return {"cfg": split, "clean": cfg.clean, "sets": unweighted, "languages": [data.source_lang, data.target_lang]}


def mix_settings(cfg: Config, sets: Sequence[DataSet]) -> dict[str, Any]:
    corpora, mix = [data for data in sets if data.is_training], cfg.mix
    if mix.mode != "temperature":
        mix = replace(mix, temperature=MixConfig.temperature)
    return {
        "mix": MixConfig() if mix.mode == "concat" else mix,
        "weights": [data.weight for data in corpora],
        "loss_weights": [data.loss_weight for data in corpora],
    }


def check_told_apart(corpora: Sequence[DataSet]) -> None:
    """Without language tags, only the source can tell a model which language is wanted."""
    seen: dict[tuple[str | None, str | None], DataSet] = {}
    for data in corpora:
        first = seen.setdefault((data.source_lang, data.tag), data)
        if not fit(str(first.target_lang), str(data.target_lang)):
            raise InputError(
                f"{first.key} and {data.key} translate {data.source_lang} into different languages, and nothing tells "
                f"the model which. Give one a tag, as in {data.key}.tag='<2{data.target_lang}>'."
            )

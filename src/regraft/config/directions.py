"""What a model that learns several directions needs: tags that tell them apart, and the reversed sets."""

from collections.abc import Sequence
from dataclasses import replace

from regraft.base.errors import InputError
from regraft.base.language_codes import are_one_target
from regraft.config.datasets import INHERITED_TEST, DataSet, language_tag, splits_to_take
from regraft.config.schema import Config

REVERSED = "reversed"


def back_translation_rounds(cfg: Config) -> int:
    if not cfg.data.monolingual:
        return 0
    return int(bool(cfg.backtranslate.model)) if cfg.backtranslate.rounds is None else cfg.backtranslate.rounds


def reversed_sets(cfg: Config, sets: Sequence[DataSet]) -> list[DataSet]:
    """Return the sets that are made by swapping the sides of others.

    A child that learns the other direction only to back-translate is not scored on it, and so gets no such test set.
    """
    own_rounds = back_translation_rounds(cfg) - bool(cfg.backtranslate.model)
    if not cfg.data.both_directions and own_rounds < 1:
        return []

    def swapped(key: str, reverses: str, languages: Sequence[str | None], **weights: float) -> DataSet:
        if any(data.key == key for data in sets):
            raise InputError(f"{key}: that name is needed for the other direction. Choose another.")
        target, source = languages
        tag = None if cfg.data.language_tags is False else language_tag(str(target))
        return replace(DataSet(key=key, reverses=reverses, source_lang=source, target_lang=target, tag=tag), **weights)  # type: ignore[arg-type]

    made = [
        swapped(
            f"data.corpora.{data.name}-{REVERSED}",
            data.name,
            data.languages,
            weight=data.weight,
            loss_weight=data.loss_weight,
        )
        for data in sets
        if data.is_trained_on
    ]
    for stem in ("dev", "test") if cfg.data.both_directions else ("dev",):
        made.append(swapped(f"data.{stem}s.{REVERSED}", stem, _languages_of(stem, cfg, sets)))
    return made


def find_ambiguous_corpora(sets: Sequence[DataSet]) -> tuple[DataSet, DataSet] | None:
    """Find two corpora whose sources look alike, and whose targets differ in language, script or region."""
    seen: dict[tuple[str | None, str | None], DataSet] = {}
    for data in (data for data in sets if data.is_trained_on):
        first = seen.setdefault((data.source_lang, data.tag), data)
        if not are_one_target(str(first.target_lang), str(data.target_lang)):
            return first, data
    return None


def _languages_of(stem: str, cfg: Config, sets: Sequence[DataSet]) -> Sequence[str | None]:
    """Return the languages of the set that is stored as plain `dev` or `test`."""
    if stem in splits_to_take(cfg.data, sets):
        return cfg.data.source_lang, cfg.data.target_lang
    given = (data for data in sets if data.key == f"data.{stem}" or (stem == "test" and data.purpose == "test"))
    return next(data for data in given if data.key != INHERITED_TEST).languages

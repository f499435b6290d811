"""Makes the record that tells `translate` what a child was trained on."""

from pathlib import Path

from regraft.base.step_folder import read_stats
from regraft.corpus.store import read_parts
from regraft.realtext.about import About, TrainedDirection
from regraft.reports.records import TokenizeStats
from regraft.training.stats import TranslationTrainingStats

MIN_AUGMENTED_PAIRS_SEEN = 300
"""A child counts as taught a kind of change once it has trained on about this many such pairs, repeats included."""


def about_child(corpus: Path, tokenize: Path, train: Path | None) -> About:
    """Describe the model of a train step. Without one, describe a baseline, which was taught nothing."""
    about: About = {"directions": corpus_directions(corpus), "taught": taught_kinds(tokenize, train) if train else []}
    if _is_for_both_directions(corpus):
        about["both_directions"] = True
    return about


def corpus_directions(corpus: Path) -> list[TrainedDirection]:
    keeps_reversed = _is_for_both_directions(corpus)
    parts = [part for part in read_parts(corpus, "train") if keeps_reversed or not part.is_reversed]
    directions = dict.fromkeys((part.languages[0], part.languages[1], part.tag) for part in parts)
    return [{"source": source, "target": target, "tag": tag} for source, target, tag in directions]


def _is_for_both_directions(corpus: Path) -> bool:
    """Without a reversed test set, any reversed pairs only served back-translation, and the child has left them."""
    return any(part.is_reversed and part.stem.startswith("test") for part in read_parts(corpus))


def taught_kinds(tokenize: Path, train: Path) -> list[str]:
    stored, training = read_stats(tokenize, TokenizeStats)["train"], read_stats(train, TranslationTrainingStats)
    passes = training["pairs"] / stored["pairs"] * training["best_step"] / max(1, training["steps"])
    augmented = stored.get("augmented", {})
    new = [kind for kind, count in augmented.items() if count * passes >= MIN_AUGMENTED_PAIRS_SEEN]
    return list(dict.fromkeys([*stored.get("taught_before", []), *new]))

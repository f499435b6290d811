"""Makes the record that tells `translate` what a child was trained on."""

from pathlib import Path

from regraft.base.step_folder import STATS
from regraft.corpus.store import read_parts
from regraft.realtext.about import About

FEWEST_LESSONS = 500
"""A child counts as taught a kind of change once it has trained on about this many such pairs, repeats included."""


def about_child(corpus: Path, tokenize: Path, train: Path | None) -> About:
    """Describe the model of a train step. Without one, describe a baseline, which was taught nothing."""
    directions = dict.fromkeys((part.languages[0], part.languages[1], part.tag) for part in read_parts(corpus, "train"))
    return {
        "directions": [{"source": source, "target": target, "tag": tag} for source, target, tag in directions],
        "taught": _taught(tokenize, train) if train else [],
    }


def _taught(tokenize: Path, train: Path) -> list[str]:
    stored, training = STATS.read(tokenize)["train"], STATS.read(train)
    passes = training["pairs"] / stored["pairs"] * training["best_step"] / max(1, training["steps"])
    return [kind for kind, count in stored.get("augmented", {}).items() if count * passes >= FEWEST_LESSONS]

"""Chooses how many of the parent's decoder layers the child keeps."""

from pathlib import Path

from regraft.base.choices import Choices
from regraft.base.step_folder import STATS, read_stats
from regraft.config.schema import RemapConfig
from regraft.corpus.scarcity import find_scarcity
from regraft.parents.families import FAMILIES, read_config
from regraft.reports.records import VocabStats

SHALLOW_DECODER, SMALL_DECODER = 2, 8
"""Keeping so few layers is measured only for a T5, and one with a deeper decoder than this has more to lose."""
FEWEST_BYTES = 300_000
"""Less text gives too few updates to make up for the missing layers."""
FOREIGN_PIECES, FOREIGN_CHARACTERS = 1.4, 0.05
"""A parent does not know a language for which it needs so many times the child's pieces, or lacks this share."""


def choose_depth(cfg: RemapConfig, corpus: Path, vocab: Path, choices: Choices) -> RemapConfig:
    """Scarce pairs need a long training, a third of which would go into layers that know only other languages."""
    config = read_config(vocab / "tokenizer")
    family = FAMILIES[config["model_type"]]
    layers = config[family.layer_count_keys["decoder"]]
    may_shrink = cfg.decoder_layers is None and family.anatomy == "t5" and SHALLOW_DECODER < layers <= SMALL_DECODER
    scarcity = find_scarcity(corpus) if may_shrink and _target_is_foreign(vocab) else None
    if scarcity and scarcity.text_bytes >= FEWEST_BYTES:
        reason = f"{scarcity.reason}, and the parent's {layers} layers are slower and know only other languages"
        return choices.fill(cfg, "remap.decoder_layers", SHALLOW_DECODER, reason)
    return choices.fill(cfg, "remap.decoder_layers", layers, "all that there are")


def _target_is_foreign(vocab: Path) -> bool:
    if not (vocab / STATS).exists():  # no vocab step made this folder
        return False
    coverage = read_stats(vocab, VocabStats)["target"]
    parent, child = coverage["parent"], coverage["child"]
    return (
        parent["pieces_per_word"] >= FOREIGN_PIECES * child["pieces_per_word"]
        or parent["unknown_share"] - child["unknown_share"] >= FOREIGN_CHARACTERS
    )

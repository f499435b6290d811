"""The config keys of frame labelling, and the checks among them."""

from collections.abc import Iterator
from dataclasses import dataclass

from regraft.base.errors import InputError
from regraft.config.data_schema import SPLITS
from regraft.config.fields import at_least, between, setting
from regraft.config.shared_schema import RunConfig


@dataclass(kw_only=True)
class FrameSet:
    features: str | None = setting("A Kaldi archive or script file of matrices.", names="file")
    alignments: str | None = setting("One that has the number of a symbol for each frame.", names="file")
    posteriors: str | None = setting("One that has Kaldi's posteriors, in place of alignments.", names="file")
    weights: str | None = setting("One that has a weight for each frame.", names="file")


@dataclass(kw_only=True)
class FrameSettings:
    symbols: str | None = setting(
        "The symbol table of the [classes of frames](frames.md), such as `phones.txt`.", names="file"
    )
    length_tolerance: int = setting(
        "An utterance whose features, targets and weights differ by more frames is dropped. Others are trimmed.",
        at_least(0),
        default=4,
    )
    streams: int = setting("The most utterances in an update.", at_least(1), default=20)
    max_frames: int = setting(
        "The most frames in an update, with padding. A longer training utterance is dropped.",
        between(1, 65535),
        default=8000,
    )
    layers: int = setting("The layers of a new network. A parent brings its own shape.", between(1, 20), default=2)
    cells: int = setting("The cells of a layer, in each direction.", between(1, 8192), default=128)
    projection: int = setting("The outputs of a layer, in each direction.", between(1, 8192), default=64)
    bidirectional: bool = setting("Read each utterance backwards too.", default=True)
    write_posteriors: bool = setting("Write those of dev and test as Kaldi archives.", default=True)
    train: FrameSet
    dev: FrameSet
    test: FrameSet

    def tables(self) -> Iterator[tuple[str, str]]:
        """Yield the key and the specifier of each table that is named."""
        for split in SPLITS:
            yield from ((f"frames.{split}.{kind}", path) for kind, path in vars(getattr(self, split)).items() if path)

    def check(self, has_parent: bool) -> None:
        if not self.symbols:
            raise InputError("frames.symbols is not set. Name a symbol table, such as phones.txt.")
        for split in SPLITS:
            tables, key = getattr(self, split), f"frames.{split}"
            is_needed = split == "dev" or (split == "train" and not has_parent)
            if not (is_needed or any(vars(tables).values())):
                continue
            if not tables.features or bool(tables.alignments) == bool(tables.posteriors):
                raise InputError(f"Set {key}.features, and one of {key}.alignments and {key}.posteriors.")


@dataclass(kw_only=True)
class FramesConfig(RunConfig):
    task = "frames"
    manual = "docs/frames.md"

    frames: FrameSettings

"""What the plan knows of each step of frame labelling. The rules are in `workflow/rules/frames.smk`."""

from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.paths import existing_file
from regraft.base.records import Record
from regraft.config.frames_schema import FramesConfig
from regraft.frames.specifiers import is_script, table_files
from regraft.planning.graph import Setup, StepKind

Kind = StepKind[Setup[FramesConfig]]
MODEL_FILES = ("network.json", "symbols.txt", "model.safetensors")


def _data_settings(setup: Setup[FramesConfig]) -> Record:
    frames = setup.cfg.frames
    return {
        "tables": {key: "scp" if is_script(specifier) else "ark" for key, specifier in frames.tables()},
        "length_tolerance": frames.length_tolerance,
        "max_frames": frames.max_frames,
    }


def _data_files(setup: Setup[FramesConfig]) -> dict[str, Path]:
    cfg = setup.cfg
    cfg.frames.check(_has_parent(cfg))
    files = {"frames.symbols": existing_file("frames.symbols", cfg.data.root, str(cfg.frames.symbols))}
    for key, specifier in cfg.frames.tables():
        files |= table_files(key, specifier, cfg.data.root)
    return files


def _has_parent(cfg: FramesConfig) -> bool:
    return bool(cfg.parent.model or cfg.parent.experiment)


def _remap_settings(setup: Setup[FramesConfig]) -> Record:
    shape = {name: getattr(setup.cfg.frames, name) for name in ("layers", "cells", "projection", "bidirectional")}
    return {} if _has_parent(setup.cfg) else {"shape": shape, "seed": setup.cfg.seed}


def _parent_files(setup: Setup[FramesConfig]) -> dict[str, Path]:
    parent = setup.cfg.parent
    if parent.experiment or not parent.model:
        return {}
    folder = Path(parent.model).expanduser().absolute()
    files = {name: folder / "model" / name if (folder / "model").is_dir() else folder / name for name in MODEL_FILES}
    if not all(map(Path.is_file, files.values())):
        raise InputError(
            f"The parent {parent.model} is not a model of frames, which has {', '.join(MODEL_FILES)}. "
            "Name one, or none for a new network."
        )
    return files


FRAMES_DATA = Kind(
    name="frames_data",
    summary="Match Kaldi's features to their targets, and store each set.",
    version=2,
    settings=_data_settings,
    files=_data_files,
    main_output="symbols.txt",
)
FRAMES_REMAP = Kind(
    name="frames_remap",
    summary="Make a new LSTM, or move the parent's to the child's symbols.",
    version=1,
    settings=_remap_settings,
    files=_parent_files,
    inputs=["frames_data"],
    optional_inputs={"frames_train": lambda setup: setup.cfg.parent.experiment},
    main_output="model/network.json",
)
FRAMES_TRAIN = Kind(
    name="frames_train",
    summary="Train the LSTM by frame-level cross-entropy.",
    version=2,
    settings=lambda setup: {
        "cfg": setup.cfg.train,
        "seed": setup.cfg.seed,
        "streams": setup.cfg.frames.streams,
        "max_frames": setup.cfg.frames.max_frames,
    },
    inputs=["frames_data", "frames_remap"],
    main_output="layers.json",
    uses_ranks=True,
    trains=True,
)
FRAMES_SCORE = Kind(
    name="frames_score",
    summary="Measure the loss and the frame accuracy on dev and test, and write their posteriors.",
    version=2,
    settings=lambda setup: {"write_posteriors": setup.cfg.frames.write_posteriors},
    inputs=["frames_data", "frames_train"],
    main_output="dev.hyp",
    uses_one_gpu=True,
)

FRAMES_REPORT = Kind(
    name="report",
    own_script="run_frames_report.py",
    summary="Gather the network, its outputs and all statistics in experiments/NAME, and write the pages.",
    version=3,
    settings=lambda setup: {"name": setup.cfg.name},
    inputs=["corpus", "remap", "train", "score"],
    takes_more_inputs=True,
)

"""The steps of frame labelling, declared like those of `catalog.py`."""

from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.paths import existing_file
from regraft.base.records import Record
from regraft.config.schema import Config
from regraft.frames.specifiers import is_script, table_files
from regraft.workflow.graph import Resources, Setup, StepKind

MODEL_FILES = ("network.json", "symbols.txt", "model.safetensors")


def _data_settings(setup: Setup) -> Record:
    frames = setup.cfg.frames
    return {
        "tables": {key: "scp" if is_script(specifier) else "ark" for key, specifier in frames.tables()},
        "length_tolerance": frames.length_tolerance,
        "max_frames": frames.max_frames,
    }


def _data_files(cfg: Config) -> dict[str, Path]:
    cfg.frames.check(_has_parent(cfg))
    files = {"frames.symbols": existing_file("frames.symbols", cfg.data.root, str(cfg.frames.symbols))}
    for key, specifier in cfg.frames.tables():
        files |= table_files(key, specifier, cfg.data.root)
    return files


def _has_parent(cfg: Config) -> bool:
    return bool(cfg.parent.model or cfg.parent.experiment)


def _remap_settings(setup: Setup) -> Record:
    shape = {name: getattr(setup.cfg.frames, name) for name in ("layers", "cells", "projection", "bidirectional")}
    return {} if _has_parent(setup.cfg) else {"shape": shape, "seed": setup.cfg.seed}


def _parent_files(cfg: Config) -> dict[str, Path]:
    if cfg.parent.experiment or not cfg.parent.model:
        return {}
    folder = Path(cfg.parent.model).expanduser().absolute()
    files = {name: folder / "model" / name if (folder / "model").is_dir() else folder / name for name in MODEL_FILES}
    if not all(map(Path.is_file, files.values())):
        raise InputError(
            f"The parent {cfg.parent.model} is not a model of frames, which has {', '.join(MODEL_FILES)}. "
            "Name one, or add recipe=frames for a new network."
        )
    return files


FRAMES_DATA = StepKind(
    name="frames_data",
    summary="Match Kaldi's features to their targets, and store each set.",
    function="regraft.frames.data:read_frames",
    version=2,
    settings=_data_settings,
    files=_data_files,
    outputs={"symbols": "symbols.txt", "dev": "dev.json"},
    resources=Resources(threads=1, mem_mb=16000, minutes=120),
)
FRAMES_REMAP = StepKind(
    name="frames_remap",
    summary="Make a new LSTM, or move the parent's to the child's symbols.",
    function="regraft.frames.remap:remap_symbols",
    version=1,
    settings=_remap_settings,
    files=_parent_files,
    inputs=["frames_data"],
    optional_inputs={"frames_train": lambda setup: setup.cfg.parent.experiment},
    outputs={"shape": "model/network.json"},
    resources=Resources(threads=1, mem_mb=8000, minutes=30),
)
FRAMES_TRAIN = StepKind(
    name="frames_train",
    summary="Train the LSTM by frame-level cross-entropy.",
    function="regraft.frames.train:train_frames",
    version=2,
    settings=lambda setup: {
        "cfg": setup.cfg.train,
        "seed": setup.cfg.seed,
        "streams": setup.cfg.frames.streams,
        "max_frames": setup.cfg.frames.max_frames,
    },
    inputs=["frames_data", "frames_remap"],
    outputs={"layers": "layers.json", "weights": "model/model.safetensors"},
    resources=Resources(threads=8, mem_mb=16000, minutes=240),
    uses_all_cores=True,
    uses_ranks=True,
    trains=True,
)
FRAMES_SCORE = StepKind(
    name="frames_score",
    summary="Measure the loss and the frame accuracy on dev and test, and write their posteriors.",
    function="regraft.frames.score:score_frames",
    version=2,
    settings=lambda setup: {"write_posteriors": setup.cfg.frames.write_posteriors},
    inputs=["frames_data", "frames_train"],
    outputs={"outputs": "dev.hyp"},
    resources=Resources(threads=8, mem_mb=16000, minutes=120),
    uses_all_cores=True,
    uses_one_gpu=True,
)

FRAME_KINDS = (FRAMES_DATA, FRAMES_REMAP, FRAMES_TRAIN, FRAMES_SCORE)

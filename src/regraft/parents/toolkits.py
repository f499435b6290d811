"""Recognises the raw checkpoints of other toolkits by their files' names, and gives the command that converts one."""

import shlex
from pathlib import Path

from regraft.base.errors import InputError

CONVERTED = "ct2_model"


def refuse_raw_checkpoint(path: Path) -> None:
    """`path` may be a checkpoint's file or its folder. No file is opened, because some hold code."""
    folder = path if path.is_dir() else path.parent

    def newest(pattern: str) -> Path | None:
        named = path.name, f"{path.name}.index"  # TensorFlow names a checkpoint by the stem of its files
        candidates = [file for file in folder.glob(pattern) if path.is_dir() or file.name in named]
        return max(candidates, key=lambda file: file.stat().st_mtime, default=None)

    commands: dict[str, list[object]] = {}
    if index := newest("ckpt-*.index") or newest("model.ckpt-*.index"):
        config = ["--config", "TRAINING_CONFIG.yml", "--auto_config"]
        commands["OpenNMT-tf"] = ["ct2-opennmt-tf-converter", *config, "--model_path", index.with_suffix("")]
    elif newest("model.[0-9][0-9].safetensors") and (folder / "vocab.json").exists():
        commands["Eole"] = ["ct2-eole-converter", "--model_path", folder]
    elif (weights := newest("*.npz")) and (folder / "decoder.yml").exists():
        commands["OPUS-MT"] = ["ct2-opus-mt-converter", "--model_dir", folder]
    elif weights:
        vocabularies = ["--vocab_paths", "SOURCE_VOCAB.yml", "TARGET_VOCAB.yml"]
        commands["Marian"] = ["ct2-marian-converter", "--model_path", weights, *vocabularies]
    elif not (path / "config.json").exists() and (weights := newest("checkpoint_best.pt") or newest("*.pt")):
        data = folder if any(folder.glob("dict.*txt")) else "DATA_BIN"
        if not weights.name.startswith("checkpoint") and data != folder:
            commands["OpenNMT-py"] = ["ct2-opennmt-py-converter", "--model_path", weights]
        if "_step_" not in weights.name:
            commands["fairseq"] = ["ct2-fairseq-converter", "--model_path", weights, "--data_dir", data]
    if commands:
        lines = (f"\n  {shlex.join(map(str, words))} --output_dir {CONVERTED}" for words in commands.values())
        raise InputError(
            f"{path} is a checkpoint of {' or '.join(commands)}. Convert it where that toolkit is installed, put any "
            f"SentencePiece models into {CONVERTED}, and give that folder:{''.join(lines)}"
        )

"""Scores a contender's snapshots after its time is up: each translates all of dev by greedy search."""

import math
import subprocess
from collections.abc import Callable
from pathlib import Path

from heat import SNAPSHOTS, read_lines
from standings import Curve
from transformers import GenerationConfig

from regraft.inference.metrics import chrf
from regraft.inference.torch_engine import fastest_engine, load_with_tokenizer
from regraft.models.hardware import choose_device

LONGEST_OUTPUT = 160

Translate = Callable[[Path, Path], list[str]]
"""It takes a snapshot and a file of sources."""


def curve(folder: Path, texts: Path, translate: Translate) -> Curve:
    """Return the minutes and the chrF of each snapshot, and leave its translations beside the log."""
    points, references = [], read_lines(texts / "dev.target")
    for snapshot in sorted((folder / SNAPSHOTS).iterdir(), key=lambda path: float(path.name)):
        outputs = folder / f"dev-{snapshot.name}.hyp"
        if not outputs.exists():
            outputs.write_text("".join(f"{line}\n" for line in translate(snapshot, texts / "dev.source")))
        points.append((math.ceil(float(snapshot.name) / 6) / 10, round(chrf(read_lines(outputs), [references]), 1)))
    return points


def translate_with_regraft(snapshot: Path, sources: Path) -> list[str]:
    """This takes the Trainer's models too, and gives the outputs of `generate`."""
    model, tokenizer = load_with_tokenizer(snapshot, choose_device())
    ids = {name: getattr(model.config, name) for name in ("decoder_start_token_id", "eos_token_id", "pad_token_id")}
    model.generation_config = GenerationConfig(max_length=LONGEST_OUTPUT, **ids)
    return [best.text for best, *_ in fastest_engine(model, tokenizer, "fp32").translate(read_lines(sources))]


def translate_with_eole(python: str, snapshot: Path, sources: Path) -> list[str]:
    outputs = snapshot / "outputs"
    options = {"model_path": snapshot, "src": sources, "output": outputs, "beam_size": 1, "max_length": LONGEST_OUTPUT}
    options |= {"compute_dtype": "fp32", "self_attn_backend": "pytorch", "max_length_ratio": 0}
    flags = [part for name, value in options.items() for part in (f"--{name}", str(value))]
    subprocess.run([python, "-m", "eole.bin.main", "predict", *flags], check=True, capture_output=True)
    return read_lines(outputs)

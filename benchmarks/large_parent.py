"""Measures the peak memory of the steps that hold a whole model, for new bf16 Llamas of several sizes."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import torch
from generate import write_corpus
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
STEPS = "parent", "remap", "export"
UNTRAINED = "train.max_steps=0", "vocab.mode=merge", "parent.prefix=", "baselines.parent=false", "evaluate.max_length=2"
TINY_SETS = "data.dev_size=2", "data.test_size=2", "data.source_lang=en", "data.target_lang=cs"


def write_parent(folder: Path, layers: int) -> int:
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
    shape = {"hidden_size": 2048, "intermediate_size": 7168, "num_attention_heads": 16, "num_key_value_heads": 4}
    config = LlamaConfig.from_dict(shape | {"vocab_size": len(tokenizer), "num_hidden_layers": layers})
    config.tie_word_embeddings = True
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return int(model.num_parameters())


def peaks(command: list[str]) -> dict[str, tuple[int, int]]:
    """Return each step's most resident bytes: its own, and those with the mapped files, which the system can drop."""
    found, run = dict.fromkeys(STEPS, (0, 0)), psutil.Popen(command, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        time.sleep(0.05)
        with suppress(psutil.Error):
            for process in run.children(recursive=True):
                for step in (step for step in STEPS if process.name() == f"run_{step}.py"):
                    memory, (own, mapped) = process.memory_info(), found[step]
                    found[step] = max(own, memory.rss - memory.shared), max(mapped, memory.rss)
    if run.returncode:
        sys.exit("The run failed.")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, nargs="+", default=[2, 8], help="of 55 million weights each")
    for layers in parser.parse_args().layers:
        with tempfile.TemporaryDirectory() as name:
            weights = write_parent(parent := Path(name, "parent"), layers)
            write_corpus(train := Path(name, "train"), 200, 500)
            paths = f"--train={train}", f"--parent={parent}", f"--results={name}/results"
            found = peaks([sys.executable, "-m", "regraft", "run", *paths, *UNTRAINED, *TINY_SETS])
        cells = (f"{step} {own / 2**30:.2f} ({mapped / 2**30:.2f})" for step, (own, mapped) in found.items())
        print(f"{weights:,} weights, GiB (with mapped files): {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()

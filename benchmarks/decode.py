"""Decodes an experiment's test sources in each way, in turns: python benchmarks/decode.py results/experiments/NAME"""

import argparse
import time
from pathlib import Path

import numpy as np

from regraft.inference.torch_backends import Generate
from regraft.inference.torch_engine import engine_with, load_engine, load_with_tokenizer
from regraft.models.hardware import choose_device


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", type=Path)
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=4, help="each decodes a different part of the sentences")
    parser.add_argument("--max-tokens", type=int, default=2048)
    args = parser.parse_args()
    folder, device = args.experiment / "model", choose_device()
    model, tokenizer = load_with_tokenizer(folder, device)
    texts = (args.experiment / "test.src").read_text(encoding="utf-8").splitlines()[: args.sentences]
    low_precision = "bf16" if device.type == "cuda" else "int8"
    engines = {"generate": engine_with(Generate(model), model, tokenizer)} | {
        f"regraft, {precision}": load_engine(folder, None, precision) for precision in ("fp32", low_precision)
    }
    sources = [engines["generate"].prompt.source_ids(text) for text in texts]
    reference = [model.generation_config.forced_bos_token_id]
    outputs, speeds = {name: list[str]() for name in engines}, {name: list[float]() for name in engines}
    for turn in range(args.turns):
        for name, engine in engines.items():
            started, part = time.perf_counter(), sources[turn :: args.turns]
            outputs[name] += [output.text for output in sorted(engine.translate_ids(part, reference, args.max_tokens))]
            speeds[name].append(len(part) / (time.perf_counter() - started))
    print("| Way | Sentences/s | Against generate | Same outputs |\n|---|---|---|---|")
    for name, by_turn in speeds.items():
        same = sum(map(str.__eq__, outputs[name], outputs["generate"]))
        mean, deviation = np.mean(by_turn), np.std(by_turn, ddof=1)
        ratio = mean / np.mean(speeds["generate"])
        print(f"| {name} | {mean:.1f} ± {deviation:.1f} | {ratio:.2f}× | {same:,} of {len(sources):,} |")


if __name__ == "__main__":
    main()

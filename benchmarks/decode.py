"""Decodes an experiment's test sources in each way, in turns: python benchmarks/decode.py results/experiments/NAME"""

import argparse
import time
from pathlib import Path

import numpy as np

from regraft.inference.decoding import decode
from regraft.inference.search import Generate, fastest_search
from regraft.models.hardware import choose_device
from regraft.models.io import load_model
from regraft.vocabulary.hf_tokenizer import encode, load_tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", type=Path)
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=4, help="each decodes a different part of the sentences")
    parser.add_argument("--max-tokens", type=int, default=2048)
    args = parser.parse_args()
    folder, device = args.experiment / "model", choose_device()
    model, tokenizer = load_model(folder).to(device), load_tokenizer(folder)
    texts = (args.experiment / "test.src").read_text(encoding="utf-8").splitlines()[: args.sentences]
    sources = encode(tokenizer, [model.config.prefix + text for text in texts], "source")
    low_precision = "bf16" if device.type == "cuda" else "int8"
    searches = {"generate": Generate(model)} | {
        f"regraft, {precision}": fastest_search(load_model(folder).to(device), precision)
        for precision in ("fp32", low_precision)
    }
    outputs, speeds = {name: list[str]() for name in searches}, {name: list[float]() for name in searches}
    for turn in range(args.turns):
        for name, search in searches.items():
            started, part = time.perf_counter(), sources[turn :: args.turns]
            outputs[name] += [output.text for output in sorted(decode(search, tokenizer, part, args.max_tokens))]
            speeds[name].append(len(part) / (time.perf_counter() - started))
    print("| Way | Sentences/s | Against generate | Same outputs |\n|---|---|---|---|")
    for name, by_turn in speeds.items():
        same = sum(map(str.__eq__, outputs[name], outputs["generate"]))
        mean, deviation = np.mean(by_turn), np.std(by_turn, ddof=1)
        ratio = mean / np.mean(speeds["generate"])
        print(f"| {name} | {mean:.1f} ± {deviation:.1f} | {ratio:.2f}× | {same:,} of {len(sources):,} |")


if __name__ == "__main__":
    main()

"""Measures `regraft align` and the judging of noise against labels. docs/measurements.md has the method."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from regraft.cli import main as regraft
from regraft.parallel.noise import judge

Link = tuple[str, tuple[int, ...], tuple[int, ...]]


def gold_links(folder: Path, article: str) -> set[Link]:
    """Each line is as `[6]:[6, 7]`, counted from 0."""
    lines = ([json.loads(side) for side in line.split(":")[:2]] for line in (folder / f"{article}.defr").open())
    return {(article, tuple(source), tuple(target)) for source, target in lines if source and target}


def found_links(folder: Path, articles: list[str]) -> set[Link]:
    """Align some articles in one command."""
    with tempfile.TemporaryDirectory() as temporary:
        for name in (f"{article}.{language}" for article in articles for language in ("de", "fr")):
            Path(temporary, name).symlink_to((folder / name).absolute())
        output = Path(temporary, "pairs.jsonl")
        regraft(["align", temporary, temporary, "--source-lang=de", "--target-lang=fr", "--sentences", f"-o{output}"])
        records = [json.loads(line) for line in output.open()] if output.exists() else []
    return {
        (
            Path(each["file"]).stem,
            tuple(n - 1 for n in each["source_lines"]),
            tuple(n - 1 for n in each["target_lines"]),
        )
        for each in records
    }


def measure_aligning(folder: Path) -> None:
    tests = sorted(path.stem for path in folder.glob("test*.defr"))
    ways = {"dev": [["dev"]], "test, as one folder": [tests], "test, each alone": [[article] for article in tests]}
    for name, commands in ways.items():
        found = {link for articles in commands for link in found_links(folder, articles)}
        gold = {link for articles in commands for article in articles for link in gold_links(folder, article)}
        print(f"{name}: strict F1 {2 * len(found & gold) / (len(found) + len(gold)):.3f}")


def measure_judging(folder: Path) -> None:
    for language in "de", "fr":
        records = [json.loads(line) for line in (folder / f"en-{language}.jsonl").open()]
        found = judge([each["en"] for each in records], [each[language] for each in records])
        is_good, is_bad = (np.isin([each["label"] for each in records], list(labels)) for labels in ("VF", "AL"))
        is_dropped, is_held_out = found.is_unrelated | found.is_foreign, np.arange(len(records)) % 2 == 1
        for name, rows in {"all lines": True, "every second line, which shaped nothing": is_held_out}.items():
            gaps = found.scores[is_good & rows, None] - found.scores[is_bad & rows]
            print(f"{language}, {name}: ROC AUC {(np.sign(gaps).mean() + 1) / 2:.3f}")
        of_bad, of_good = is_dropped[is_bad].mean(), is_dropped[is_good].mean()
        print(f"{language}: drops {of_bad:.1%} of the bad, and {of_good:.1%} of the good")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder of the corpora")
    root = parser.parse_args().root
    measure_aligning(root / "text-berg")
    measure_judging(root / "paracrawl-labelled")

"""What the end of a run prints."""

import re
from pathlib import Path

from regraft.report import METRICS
from regraft.storage import read_record

SAMPLES = 3


def summary(experiment: Path) -> str:
    metrics = read_record(experiment / METRICS)
    sides = [
        (experiment / f"test.{suffix}").read_text(encoding="utf-8").splitlines() for suffix in ("src", "ref", "hyp")
    ]
    triples = list(zip(*sides, strict=False))
    lines = [""]
    for triple in triples[:: max(1, len(triples) // SAMPLES)][:SAMPLES]:
        lines += [
            f"{label:<10} {_shown(text)}" for label, text in zip(("source", "reference", "output"), triple, strict=True)
        ]
        lines.append("")
    lines += [f"warning: {warning}" for warning in metrics["warnings"]]
    further = {f"test.{name}": scores for name, scores in metrics.get("tests", {}).items()}
    for split, scores in ({split: metrics.get(split) for split in ("dev", "test")} | further).items():
        if scores:
            lines.append(
                f"{split:<10} chrF {scores['chrf']:.1f}, BLEU {scores['bleu']:.1f}, "
                f"exact match {scores['exact_match']:.1f}% ({scores['sentences']:,} sentences)"
            )
    return "\n".join([*lines, f"{'model':<10} {experiment / 'model'}"])


def _shown(text: str) -> str:
    """Short, and without the control characters that a terminal would obey."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
    return text if len(text) <= 200 else text[:199] + "…"

"""Brings the `stats.json` and `metrics.json` of earlier releases up to date, so that no reader need know their age.

Format 1 gained entries from release to release, so each migration from it adds only what is missing.
"""

from typing import cast

from regraft.base.records import Record
from regraft.base.stems import Splits, by_stem

OVERWRITTEN = "(overwritten)"
"""Stands for the `earlier` result in the statistics of a report that did not keep any."""


def stats_from_format_1(stats: Record) -> Record:
    _add_names_and_seen_counts(stats)
    _add_unknown_start(stats)
    _mark_overwritten_result(stats)
    return stats


def metrics_from_format_1(metrics: Record) -> Record:
    _add_empty_comparisons(metrics)
    for scores in (metrics, *metrics["baselines"].values()):
        _add_names_and_seen_counts(scores)
    for role in metrics["steps"].keys() & metrics.keys():
        _add_unknown_start(metrics[role])
    return metrics


def _add_names_and_seen_counts(record: Record) -> None:
    """Only the first test and dev set had a name, and no sentence was left out for having been seen in training."""
    for stem, entry in by_stem(cast(Splits[Record], record)).items():
        if "signatures" in entry:  # other steps have counts under the same keys
            entry |= {"name": stem.split(".", 1)[-1], "seen": 0, "seen_lines": []} | entry
        if "outputs_cut" in entry:  # they were only counted
            entry.setdefault("cut_lines", [])


def _add_unknown_start(stats: Record) -> None:
    """A training did not measure the model before its first update."""
    if "best_step" in stats:
        stats.setdefault("start", None)


def _mark_overwritten_result(stats: Record) -> None:
    """A report overwrote any earlier result of the same name."""
    if "published" in stats:
        stats.setdefault("earlier", OVERWRITTEN)


def _add_empty_comparisons(metrics: Record) -> None:
    """An experiment without baselines could lack these entries, and none chose anything."""
    for key in ("baselines", "forgetting", "against_parent", "against_copying", "choices"):
        metrics.setdefault(key, {})
    metrics.setdefault("near_repeats", None)
    metrics.setdefault("verdict", [])

"""What the end of a run prints."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from regraft.base.records import Record
from regraft.config.schema import COMPETENT_LOSS
from regraft.corpus.store import is_dev
from regraft.inference.metrics import chosen
from regraft.inference.unseen import without_lines
from regraft.reports.comparison import LEVEL, with_seen_count
from regraft.reports.experiments import METRICS, PAGE, all_sets, scores_by_stem, titles_of

SAMPLES = 3
BASELINES = {"parent": "the untouched parent", "remapped": "remapped, before training"}
FURTHER_FIGURES = {"exact_match": "exact match {:.1f}%", "loss": "loss {:.3f}"}
VERDICTS = {
    (True, False): "better than the parent",
    (False, True): "worse than the parent",
    (True, True): "better than the parent on some sets, and worse on others",
    (False, False): "no difference from the parent that could not be chance",
}
"""By whether any set is significantly better, and whether any is significantly worse."""
NARROW_DEV = (
    "The parent could do this task already, and dev was split off the training pairs. So dev cannot show what the "
    "model has lost on other text. Give general text as --dev, or as a test set with parent_task=true."
)


def summary(experiment: Path) -> str:
    metrics = METRICS.read(experiment)
    first, first_scores = next(iter(scores_by_stem(metrics).items()))
    sides = [
        (experiment / f"{first}.{suffix}").read_text(encoding="utf-8").splitlines() for suffix in ("src", "ref", "hyp")
    ]
    triples = without_lines(list(zip(*sides, strict=False)), first_scores.get("seen_lines", ()))
    lines = [""]
    for triple in triples[:: max(1, len(triples) // SAMPLES)][:SAMPLES]:
        lines += [
            f"{label:<10} {_for_terminal(text)}"
            for label, text in zip(("source", "reference", "output"), triple, strict=True)
        ]
        lines.append("")
    lines += [f"warning: {warning}" for warning in metrics["warnings"]]
    lines += [f"warning: {NARROW_DEV}"] if dev_cannot_show_losses(metrics) else []
    lines += [f"{'training':<10} {change}"] if (change := change_from_start(metrics["train"])) else []
    for stem, scores in sorted(scores_by_stem(metrics).items()):
        lines += [f"{label:<10} {line}" for label, line in zip((stem, ""), score_lines(scores), strict=False)]
        if not scores["sentences"]:
            continue
        if "mbr" in scores:
            lines.append("{:<10} chrF {}, BLEU {}: chosen among samples".format("", *_chrf_and_bleu(scores["mbr"])))
        lines += [f"{'':<10} {line}" for line in _real_text_lines(scores)]
        for name, baseline in metrics.get("baselines", {}).items():
            lines.append(
                "{:<10} chrF {}, BLEU {}: {}".format(
                    "", *_chrf_and_bleu(scores_by_stem(baseline)[stem]), BASELINES[name]
                )
            )
    lines += [f"{'verdict':<10} {said}"] if (said := verdict(metrics.get("against_parent", {}))) else []
    return "\n".join([*lines, f"{'report':<10} {experiment / PAGE}", f"{'model':<10} {experiment / 'model'}"])


def score_lines(scores: Record) -> list[str]:
    """Return a line with a set's scores, and a second if they leave sentences out."""
    return [_all_scores(scores) if scores["sentences"] else "no score", *filter(None, [seen_note(scores)])]


def seen_note(scores: Record) -> str:
    """Say how many sentences a set's scores leave out, if any."""
    if not (seen := scores.get("seen")):
        return ""
    flattered = f"With them, chrF would be {scores['with_seen']['chrf']:.1f}."
    if not scores["sentences"]:
        return f"All {seen:,} sentences were seen in training, and are left out. {flattered} Score on other text."
    return f"Left out, as they were seen in training: {seen:,} of {seen + scores['sentences']:,} sentences. {flattered}"


def change_from_start(train: Record) -> str:
    """Describe what training did on dev. An experiment of an earlier release has no figures of its start."""
    if "start" not in train or not train["steps"]:
        return ""
    if not train["best_step"]:
        return f"no better on dev than the start, which is kept (dev loss {train['dev_loss']:.3f})"
    layouts = {
        "dev_loss": "dev loss from {:.3f} to {:.3f} ({:+.3f})",
        "dev_chrf": "chrF from {:.1f} to {:.1f} ({:+.1f})",
    }
    return ", ".join(
        layouts[name].format(start, train[name], train[name] - start)
        for name, start in train["start"].items()
        if name in layouts
    )


def verdict(changes: Record) -> str:
    """Say whether training helped, from each test set's change in chrF. Dev chose the model, so it has no say."""
    tests = {stem: entry for stem, entry in sorted(changes.items()) if not is_dev(stem)}
    if not tests:
        return ""
    is_better = {entry["change"] > 0 for entry in tests.values() if entry["p"] < LEVEL and entry["change"]}
    figures = ", ".join(f"{entry['change']:+.1f} on {stem} (p = {entry['p']:.3f})" for stem, entry in tests.items())
    return f"{VERDICTS[True in is_better, False in is_better]}: chrF {figures}"


def dev_cannot_show_losses(metrics: Record) -> bool:
    """Tell whether a model that could do the task was trained and judged on one corpus's kind of text alone."""
    train, corpus = metrics["train"], metrics["corpus"]
    knew_the_task = "start" in train and train["start"]["dev_loss"] < COMPETENT_LOSS
    return bool(knew_the_task and train["best_step"] and corpus["dev"].get("split_off") and not metrics["forgetting"])


def sweep_summary(results: Path, outcomes: dict[str, str | None]) -> str:
    """Return the table that ends a sweep. `outcomes` say by name why an experiment is not finished."""
    done = {name: METRICS.read(results / "experiments" / name) for name, why in outcomes.items() if not why}
    stems = [stem for stem in ("dev", "test") if any(stem in metrics for metrics in done.values())]
    titles = titles_of(all_sets(done.values()))
    rows = [["experiment", *(f"{stem} {title}" for stem in stems for title in titles.values())]]
    for name, metrics in done.items():
        rows.append([name, *(cell for stem in stems for cell in _cells(metrics.get(stem, {}), titles))])
    failures = [f"{name}: {reason}" for name, reason in outcomes.items() if reason]
    return "\n".join(["", *([aligned(rows), f"report: {results / PAGE}"] if rows[1:] else []), *failures])


def with_interval(value: float | None, low: float | None = None, high: float | None = None) -> str:
    if value is None:
        return ""
    return f"{value:.1f}" if low is None else f"{value:.1f} ({low:.1f} to {high:.1f})"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _all_scores(scores: Record) -> str:
    figures = [f"{metric.title} {_figure(scores, metric.name)}" for metric in chosen(scores)]
    figures += [layout.format(scores[name]) for name, layout in FURTHER_FIGURES.items() if name in scores]
    return f"{', '.join(figures)} ({scores['sentences']:,} {scores.get('unit', 'sentences')})"


def _cells(scores: Record, names: Iterable[str]) -> list[str]:
    first, *others = (_figure(scores, name) for name in names)
    return [with_seen_count(first, scores.get("seen", 0)), *others]


def _real_text_lines(scores: Record) -> list[str]:
    """Describe what the bare model loses, if anything, and then what `translate` delivers, if that was scored."""
    lines = [losses] if (losses := _losses(scores)) else []
    if delivered := scores.get("delivered"):
        figures = ["chrF {}, BLEU {}".format(*_chrf_and_bleu(delivered)), _losses(delivered)]
        lines.append(f"{', '.join(filter(None, figures))}: as translate delivers it")
    return lines


def _losses(scores: Record) -> str:
    measures = scores.get("real_text", {})
    kept = [
        f"{measures[f'{name}_kept']:.1f}% of {measures[name]:,} {name} kept"
        for name in ("placeholders", "terms")
        if measures.get(name)
    ]
    return ", ".join(kept + ([f"{measures['loops']:.1f}% loops"] if measures.get("loops") else []))


def _chrf_and_bleu(scores: Record) -> list[str]:
    return [_figure(scores, name) for name in ("chrf", "bleu")]


def _figure(scores: Record, name: str) -> str:
    return with_interval(scores.get(name), *scores.get("intervals", {}).get(name, ()))


def _for_terminal(text: str) -> str:
    """Shorten a text, and remove the control characters that a terminal would obey."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
    return text if len(text) <= 200 else text[:199] + "…"

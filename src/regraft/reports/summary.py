"""What the end of a run prints."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from regraft.inference.metrics import Estimates, chosen, estimate_of, task_of, value_of
from regraft.inference.unseen import UnseenScores
from regraft.reports.comparison import leads, table, with_seen_count
from regraft.reports.experiments import PAGE, Experiment, titles_of
from regraft.reports.records import DeliveredScores, SetScores, is_repeated

BASELINES = {"parent": "the untouched parent", "remapped": "remapped, before training"}


def summary(folder: Path) -> str:
    experiment = Experiment(folder)
    lines = ["", *(f"warning: {warning}" for warning in experiment.metrics["warnings"])]
    lines += [f"{'training':<10} {change}"] if (change := change_from_start(experiment)) else []
    for stem, scores in sorted(experiment.scores.items()):
        if is_repeated(experiment.metrics, stem):
            continue
        first, *further = score_lines(scores)
        further += _further_lines(experiment, stem) if scores["sentences"] else ()
        if (delivered := scores.get("delivered")) and scores["sentences"]:
            further.insert(0, f"{first}: the bare model")
            first = f"{', '.join([_chrf_and_bleu(delivered), *_losses(delivered)])}: as translate delivers it"
        lines += [f"{stem:<10} {first}", *(f"{'':<10} {line}" for line in further)]
    lines += [f"{'report':<10} {folder / PAGE}", f"{'model':<10} {folder / 'model'}", ""]
    for prose, *texts in (entry.split("\n") for entry in experiment.metrics["verdict"]):
        lines += [prose, *(f"  {printable(text)}" for text in texts)]
    return "\n".join(lines)


def score_lines(scores: UnseenScores) -> list[str]:
    """Return a line with a set's scores, and a second if they leave sentences out."""
    return [_all_scores(scores) if scores["sentences"] else "no score", *filter(None, [seen_note(scores)])]


def seen_note(scores: UnseenScores) -> str:
    """Say how many sentences a set's scores leave out, if any."""
    if not (seen := scores["seen"]):
        return ""
    flattered = f"With them, chrF would be {scores['with_seen']['chrf']:.1f}."
    if not scores["sentences"]:
        return f"All {seen:,} sentences were seen in training, and are left out. {flattered} Score on other text."
    return f"Left out, as they were seen in training: {seen:,} of {seen + scores['sentences']:,} sentences. {flattered}"


def change_from_start(experiment: Experiment) -> str:
    """Describe what training did on dev."""
    train = experiment.metrics["train"]
    if not (start := train["start"]) or not train["steps"]:
        return ""
    if (contest := train.get("contest")) and contest["parent_won"]:
        return "chrF {child_chrf:.1f} on dev, so the parent is kept, with {parent_chrf:.1f}".format(**contest)
    if not train["best_step"]:
        return f"no better on dev than the start, which is kept (dev loss {train['dev_loss']:.3f})"
    before, after = start["dev_loss"], train["dev_loss"]
    change = f"dev loss from {before:.3f} to {after:.3f} ({after - before:+.3f})"
    if "dev_chrf" in start:
        before, after = start["dev_chrf"], train["dev_chrf"]
        change += f", chrF from {before:.1f} to {after:.1f} ({after - before:+.1f})"
    is_graft = experiment.settings.get("vocab.mode", "keep") != "keep" and "weights" in experiment.metrics["parent"]
    return change + ("; the start is the model with its new vocabulary, not the parent" if is_graft else "")


def sweep_summary(results: Path, outcomes: dict[str, str | None]) -> str:
    """Return the table that ends a sweep. `outcomes` say by name why an experiment is not finished."""
    done = [Experiment(results / "experiments" / name) for name, why in outcomes.items() if not why]
    stems = [stem for stem in ("dev", "test") if any(stem in experiment.scores for experiment in done)]
    titles = titles_of(done)
    rows = [["experiment", *(f"{stem} {title}" for stem in stems for title in titles.values())]]
    for experiment in done:
        rows.append(
            [experiment.name, *(cell for stem in stems for cell in _cells(experiment.scores.get(stem), titles))]
        )
    failures = [f"{name}: {reason}" for name, reason in outcomes.items() if reason]
    lines = [aligned(rows), f"report: {results / PAGE}", *leads(table(done, results)[1])] if done else []
    return "\n".join(["", *lines, *failures])


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _all_scores(scores: UnseenScores) -> str:
    task = task_of(scores)
    figures = [f"{metric.title} {estimate_of(scores, metric.name)}" for metric in chosen(scores)]
    figures += [layout.format(value_of(scores, name)) for name, layout in task.further_figures.items()]
    return f"{', '.join(figures)} ({scores['sentences']:,} {task.unit})"


def _cells(scores: SetScores | None, names: Iterable[str]) -> list[str]:
    first, *others = (str(estimate_of(scores, name) or "") for name in names)
    return [with_seen_count(first, scores["seen"] if scores else 0), *others]


def _further_lines(experiment: Experiment, stem: str) -> Iterator[str]:
    """Describe what the bare model loses of a set, and the other outputs that were scored on it."""
    scores = experiment.scores[stem]
    if losses := _losses(scores):
        yield ", ".join(losses)
    if "mbr" in scores:
        yield f"{_chrf_and_bleu(scores['mbr'])}: chosen among samples"
    for name, baseline in experiment.baselines.items():
        yield f"{_chrf_and_bleu(baseline[stem])}: {BASELINES[name]}"


def _losses(scores: SetScores | DeliveredScores) -> list[str]:
    if not (measures := scores.get("real_text")):
        return []
    kept = [
        f"{value_of(measures, f'{name}_kept'):.1f}% of {measures[name]:,} {name} kept"
        for name in ("placeholders", "terms")
        if measures[name]
    ]
    return kept + ([f"{measures['loops']:.1f}% loops"] if measures["loops"] else [])


def _chrf_and_bleu(scores: Estimates) -> str:
    return f"chrF {estimate_of(scores, 'chrf')}, BLEU {estimate_of(scores, 'bleu')}"


def printable(text: str) -> str:
    """Remove the control characters that a terminal would obey. A command may need a tab."""
    return re.sub(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", " ", text)

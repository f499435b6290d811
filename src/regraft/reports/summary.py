"""What the end of a run prints."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from regraft.base.stems import is_dev
from regraft.config.schema import COMPETENT_LOSS
from regraft.inference.metrics import TRANSLATION, Estimates, chosen, estimate_of, task_of, value_of
from regraft.inference.unseen import UnseenScores, without_lines
from regraft.reports.comparison import LEVEL, with_seen_count
from regraft.reports.experiments import PAGE, Experiment, titles_of
from regraft.reports.records import DeliveredScores, Metrics, SetScores, TestedChange
from regraft.training.stats import TrainingStats

SAMPLES = 3
BASELINES = {"parent": "the untouched parent", "remapped": "remapped, before training"}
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


def summary(folder: Path) -> str:
    experiment = Experiment(folder)
    metrics, lines = experiment.metrics, ["", *_sample_lines(experiment)]
    lines += [f"warning: {warning}" for warning in metrics["warnings"]]
    lines += [f"warning: {NARROW_DEV}"] if experiment.task is TRANSLATION and dev_cannot_show_losses(metrics) else []
    lines += [f"{'training':<10} {change}"] if (change := change_from_start(metrics["train"])) else []
    for stem, scores in sorted(experiment.scores.items()):
        first, *further = score_lines(scores)
        further += _further_lines(experiment, stem) if scores["sentences"] else ()
        lines += [f"{stem:<10} {first}", *(f"{'':<10} {line}" for line in further)]
    lines += [f"{'verdict':<10} {said}"] if (said := verdict(metrics["against_parent"])) else []
    return "\n".join([*lines, f"{'report':<10} {folder / PAGE}", f"{'model':<10} {folder / 'model'}"])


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


def change_from_start(train: TrainingStats) -> str:
    """Describe what training did on dev."""
    if not (start := train["start"]) or not train["steps"]:
        return ""
    if not train["best_step"]:
        return f"no better on dev than the start, which is kept (dev loss {train['dev_loss']:.3f})"
    before, after = start["dev_loss"], train["dev_loss"]
    change = f"dev loss from {before:.3f} to {after:.3f} ({after - before:+.3f})"
    if "dev_chrf" in start:
        before, after = start["dev_chrf"], train["dev_chrf"]
        change += f", chrF from {before:.1f} to {after:.1f} ({after - before:+.1f})"
    return change


def verdict(changes: Mapping[str, TestedChange]) -> str:
    """Say whether training helped, from each test set's change in chrF. Dev chose the model, so it has no say."""
    tests = {stem: entry for stem, entry in sorted(changes.items()) if not is_dev(stem)}
    if not tests:
        return ""
    is_better = {entry["change"] > 0 for entry in tests.values() if entry["p"] < LEVEL and entry["change"]}
    figures = ", ".join(f"{entry['change']:+.1f} on {stem} (p = {entry['p']:.3f})" for stem, entry in tests.items())
    return f"{VERDICTS[True in is_better, False in is_better]}: chrF {figures}"


def dev_cannot_show_losses(metrics: Metrics) -> bool:
    """Tell whether a model that could do the task was trained and judged on one corpus's kind of text alone."""
    train, corpus = metrics["train"], metrics["corpus"]
    knew_the_task = train["start"] and train["start"]["dev_loss"] < COMPETENT_LOSS
    return bool(knew_the_task and train["best_step"] and corpus["dev"]["split_off"] and not metrics["forgetting"])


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
    return "\n".join(["", *([aligned(rows), f"report: {results / PAGE}"] if rows[1:] else []), *failures])


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _sample_lines(experiment: Experiment) -> Iterator[str]:
    """Show some of the first set's sentences that were not seen in training."""
    stem, scores = next(iter(experiment.scores.items()))
    files = (experiment.folder / f"{stem}.{suffix}" for suffix in ("src", "ref", "hyp"))
    sides = (file.read_text(encoding="utf-8").splitlines() for file in files)
    triples = without_lines(list(zip(*sides, strict=False)), scores["seen_lines"])
    for triple in triples[:: max(1, len(triples) // SAMPLES)][:SAMPLES]:
        for label, text in zip(("source", "reference", "output"), triple, strict=True):
            yield f"{label:<10} {_for_terminal(text)}"
        yield ""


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
    if "mbr" in scores:
        yield f"{_chrf_and_bleu(scores['mbr'])}: chosen among samples"
    if losses := _losses(scores):
        yield ", ".join(losses)
    if delivered := scores.get("delivered"):
        yield f"{', '.join([_chrf_and_bleu(delivered), *_losses(delivered)])}: as translate delivers it"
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


def _for_terminal(text: str) -> str:
    """Shorten a text, and remove the control characters that a terminal would obey."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
    return text if len(text) <= 200 else text[:199] + "…"

"""Says in plain words whether a child is good, and what to do next.

An entry's first line is prose. Any further lines are the user's text, or in the last entry a command, and are shown as
they are.
"""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path

from regraft.base.records import Record
from regraft.base.stems import is_dev
from regraft.config.command import as_overrides
from regraft.corpus.cleaning import DUPLICATE
from regraft.corpus.edits import IN_DROP_LINES
from regraft.corpus.held_out import HELD_OUT
from regraft.corpus.loss_weights import ZERO_WEIGHT
from regraft.corpus.splitting import BEYOND_TRAIN_SIZE
from regraft.corpus.store import DROPPED
from regraft.corpus.updating import KNOWN
from regraft.realtext.scripts import is_wide
from regraft.reports.comparison import LEVEL
from regraft.reports.experiments import Experiment
from regraft.reports.learning import MEANINGS, trend
from regraft.reports.records import (
    Metrics,
    TestedChange,
    dropped_pairs,
    is_repeated,
    is_trained,
    parent_won,
    stats_by_role,
)
from regraft.reports.summary import seen_note
from regraft.training.stats import TrainingStats

USES = {
    35: "means that much of the meaning is lost",
    50: "gives the gist, with many errors",
    math.inf: "gives drafts that a person must check",
}
"""What a chrF below each bound tends to be good for. This is a rule of thumb, and is called one."""
EXAMPLES = {"A typical translation": 0.5, "A bad one, as about one in ten are": 0.1}
"""With the share of the sentences that score lower."""
READABLE_LENGTHS = range(20, 200)
FEWEST_FOR_A_RANGE, FEW_SENTENCES = 10, 200
MANY_NEAR_REPEATS, MANY_DROPPED = 0.05, 0.1
NO_PAIRS = ("untranslated", "fuzzy", "unreviewed", "obsolete")
HARMLESS_DROPS = (DUPLICATE, HELD_OUT, IN_DROP_LINES, BEYOND_TRAIN_SIZE, ZERO_WEIGHT, KNOWN, *NO_PAIRS)
"""The ends of the reasons for which a dropped pair is no loss, or is one that the user has asked for."""
LENGTH_KEYS = ("train.epochs", "train.max_steps", "train.step_limit")


def verdict(experiment: Experiment, asked: Record, results: Path) -> list[str]:
    """`asked` are the settings by dotted key, before any was chosen."""
    test = experiment.scores["test"]
    if not test["sentences"]:
        command = _command(["evaluate", experiment.name, "NEW_PAIRS.tsv"], results)
        return [seen_note(test), f"Next, put a file of new pairs in the place of NEW_PAIRS.tsv:\n{command}"]
    return [
        _headline(experiment.metrics),
        *_explaining_p(_comparisons(experiment, asked)),
        *_use(experiment),
        *_cautions(experiment.metrics),
        _advice(experiment, asked, results),
    ]


def _sign(change: TestedChange) -> int:
    """Return 1 for a lead, -1 for a loss, and 0 for a difference that could be chance."""
    return 0 if change["p"] >= LEVEL or not change["change"] else 1 if change["change"] > 0 else -1


def _lost_sets(metrics: Metrics) -> list[str]:
    """Return the test sets on which the parent is better. Dev chose the model, so it has no say."""
    return [stem for stem, change in metrics["against_parent"].items() if _sign(change) < 0 and not is_dev(stem)]


def _headline(metrics: Metrics) -> str:
    if parent_won(metrics):
        return "The trained model was worse than its parent on dev, so the result is the parent as it was."
    words = {1: "better than", 0: "not clearly better than", -1: "worse than"}
    rivals = {"its parent": metrics["against_parent"], "copying the source": metrics["against_copying"]}
    findings = [f"{words[_sign(changes['test'])]} {name}" for name, changes in rivals.items() if "test" in changes]
    subject = "The new model" if is_trained(metrics) else "The result, a model without any training,"
    lost = ", ".join(stem for stem in _lost_sets(metrics) if stem != "test" and not is_repeated(metrics, stem))
    return f"{subject} is {', and '.join(findings)}." + (f" It is worse than its parent on {lost}." if lost else "")


def _comparisons(experiment: Experiment, asked: Record) -> Iterator[str]:
    metrics, test = experiment.metrics, experiment.scores["test"]
    delivered = test.get("delivered")
    subject, lead = ("As regraft translate delivers it, it", delivered) if delivered else ("It", test)
    bare = f" The bare model, without a memory and checks, scores {test['chrf']:.1f}, and what follows is about that."
    yield (
        f"{subject} scores chrF {lead['chrf']:.1f} on {test['sentences']:,} test sentences. chrF runs from 0 to 100, "
        "and measures how far the outputs share runs of characters with the reference translations."
    ) + (bare if delivered else "")
    if change := metrics["against_parent"].get("test"):
        yield f"Its parent, the model that it started from, {_scores(test['chrf'], change)}"
    else:
        yield _why_no_parent(metrics, asked)
    copying = _scores(test["chrf"], metrics["against_copying"]["test"])
    yield f"Copying the source, without translating, {copying}"
    for stem, change in metrics["against_copying"].items():
        if stem != "test" and not is_repeated(metrics, stem):
            own, of_parent = experiment.scores[stem]["chrf"], metrics["against_parent"].get(stem)
            parent = f" The parent {_scores(own, of_parent)}" if of_parent else ""
            yield f"On {stem} it scores {own:.1f}.{parent} Copying {_scores(own, change)}"


def _explaining_p(entries: Iterator[str]) -> Iterator[str]:
    for entry in entries:
        if "(p = " in entry:
            yield f"{entry} p is how often chance alone would give such a gap."
            break
        yield entry
    yield from entries


def _scores(own: float, change: TestedChange) -> str:
    """Describe a rival's score."""
    if not (lead := change["change"]):
        return "scores the same."
    chance = "is unlikely to be chance" if _sign(change) else "could be chance"
    gap = f"lead of {lead:.1f} over that" if lead > 0 else f"loss of {-lead:.1f} against that"
    return f"scores {abs(own - lead):.1f}. A {gap} {chance} (p = {change['p']:.3f})."


def _why_no_parent(metrics: Metrics, asked: Record) -> str:
    if "weights" not in metrics["parent"]:
        return "It started from a new network, so there is no parent to compare it with."
    if (probe := metrics.get("probe")) and probe["skill"] == "none":
        why = (
            f"it cannot translate this pair (chrF {probe['chrf']:.1f} on {probe['sentences']} trial sentences, and "
            f"{probe['copying_chrf']:.1f} for copying them)"
        )
    elif asked["baselines.parent"] is False:
        why = "the settings have baselines.parent=false"
    else:
        why = "it does not claim to translate this pair"
    return f"Its parent, the model that it started from, is not scored: {why}."


def _use(experiment: Experiment) -> Iterator[str]:
    metrics, worst_first = experiment.metrics, experiment.sentences["test"]
    use = next(use for bound, use in USES.items() if metrics["test"]["chrf"] < bound)
    references = "".join(row.references[0] for row in worst_first[:1000])
    if _sign(metrics["against_copying"]["test"]) <= 0:
        yield "Until a model beats copying, its score is no sign that it translates."
    elif sum(map(is_wide, references)) > len(references) / 2:
        yield (
            "In Chinese and Japanese a character is nearly a word, so chrF runs far lower than in other scripts. Judge "
            "by the translations."
        )
    else:
        yield (
            f"As a rule of thumb, such a score {use}. But that depends much on the language and the text, so judge by "
            "the translations."
        )
    for title, share in EXAMPLES.items():
        rank, reach = int(share * len(worst_first)), len(worst_first) // 20
        near = sorted(range(rank - reach, rank + reach + 1), key=lambda place: abs(place - rank))
        row = worst_first[next((place for place in near if len(worst_first[place].source) in READABLE_LENGTHS), rank)]
        texts = {"source": row.source, "reference": row.references[0], "output": row.output}
        lines = (f"{label:<10} {text if len(text) <= 300 else text[:299] + '…'}" for label, text in texts.items())
        yield "\n".join([f"{title} (line {row.line}, chrF {row.chrf:.0f}):", *lines])


def _cautions(metrics: Metrics) -> Iterator[str]:
    test, corpus = metrics["test"], metrics["corpus"]
    if note := seen_note(test):
        yield note
    if test["sentences"] < FEWEST_FOR_A_RANGE:
        yield "The test set is too small to say what chrF would be on more text."
    elif test["sentences"] < FEW_SENTENCES:
        low, high = test["intervals"]["chrf"]
        yield f"The test set is small: on more text of its kind, chrF may be anywhere from {low:.1f} to {high:.1f}."
    if corpus["dev"].get("borrowed"):
        yield "The new pairs are few, so all were trained on. Dev is made of them, and shows what was learnt."
    if corpus["test"].get("borrowed"):
        yield "The test set is the parent's. It shows what was lost, and its references lack your corrections."
    elif corpus["test"]["split_off"]:
        yield "The test set was split off the training text, so expect less on text from anywhere else."
    if (near := metrics["near_repeats"]) and len(near["lines"]) >= MANY_NEAR_REPEATS * test["sentences"]:
        others = "" if near["chrf_without"] is None else f" The others score {near['chrf_without']:.1f}."
        yield (
            f"{len(near['lines']):,} of the {test['sentences']:,} test sentences differ from a training sentence in at "
            f"most one word, which can flatter the score.{others}"
        )
    if _parent_translates(metrics) and is_trained(metrics) and corpus["dev"]["split_off"] and not metrics["forgetting"]:
        yield (
            "The parent could translate this pair already, and this run cannot show what the model has lost on other "
            "text. For that, give general text as --dev, or as a test set with parent_task=true."
        )


def _parent_translates(metrics: Metrics) -> bool:
    return bool((probe := metrics.get("probe")) and probe["skill"] == "translates")


def _advice(experiment: Experiment, asked: Record, results: Path) -> str:
    """Where dev was trained on, its curve says nothing about more training."""
    if not experiment.metrics["corpus"]["dev"].get("borrowed"):
        return f"{MEANINGS[trend(experiment)]} Next, {_next_step(experiment, asked, results)}"
    if _lost_sets(experiment.metrics):
        return f"Next, {_next_step(experiment, asked, results)}"
    command = _command(["translate", experiment.name, "FOLDER"], results)
    return f"Next, translate with it. Put your project in the place of FOLDER:\n{command}"


def _next_step(experiment: Experiment, asked: Record, results: Path) -> str:
    """Return the advice, and on a second line its command."""
    metrics, curve, lost = experiment.metrics, trend(experiment), _lost_sets(experiment.metrics)

    def run(suffix: str, changes: Record, unset: tuple[str, ...] = ()) -> str:
        name = f"{experiment.name.encode()[:180].decode(errors='ignore')}-{suffix}"
        kept = {key: value for key, value in asked.items() if not key.startswith(("name", "pins", *unset, *changes))}
        return _command(["run", *as_overrides(kept | changes | {"name": name})], results)

    if curve == "untrained":
        return f"train it:\n{run('trained', {}, LENGTH_KEYS)}"
    if "test" in lost and _parent_translates(metrics) and experiment.settings["vocab.mode"] == "replace":
        return f"keep the parent's vocabulary, and with it what the parent knows:\n{run('kept', {}, ('vocab.',))}"
    read, dropped = dropped_pairs(metrics, HARMLESS_DROPS)
    if dropped >= MANY_DROPPED * read:
        command = shlex.join(["less", str(results.absolute() / "experiments" / experiment.name / DROPPED)])
        return f"look at why {dropped:,} of the {read:,} training pairs were dropped as faulty or too long:\n{command}"
    if curve == "worse":
        rate = float(f"{metrics['train']['lr'] / 10:.2g}")
        return f"try a tenth of the learning rate:\n{run('gentler', {'train.lr': rate})}"
    if curve == "rising" and not set(lost) - {"test"}:
        return f"give it about three times as long:\n{run('longer', *_longer(metrics, asked))}"
    key = f"data.corpora.more{len(metrics['corpus']['corpora'])}"
    kind = "pairs of the kind on which it has lost to its parent" if lost else "more pairs"
    return f"add {kind}. Put their file in the place of MORE_PAIRS.tsv:\n{run('more', {key: 'MORE_PAIRS.tsv'})}"


def _longer(metrics: Metrics, asked: Record) -> tuple[Record, tuple[str, ...]]:
    """Return the keys to set and to unset. `train.minutes` serves only an experiment with one training."""
    if epochs := asked["tune.epochs"]:
        return {"tune.epochs": round(3 * epochs, 6)}, ()
    if len(stats_by_role(metrics, "train", TrainingStats)) > 1:
        return {"train.max_steps": 3 * metrics["train"]["steps"]}, LENGTH_KEYS
    return {"train.minutes": math.ceil(3 * metrics["train"]["seconds"] / 60) or 1}, LENGTH_KEYS


def _command(arguments: list[str], results: Path) -> str:
    return shlex.join(["regraft", *arguments, "--results", str(results.absolute())])

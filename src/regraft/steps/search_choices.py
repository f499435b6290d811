"""Chooses the settings of the search that the user left unset. It reads dev and train, and never a test set."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regraft.base.choices import Choices
from regraft.base.logs import bar
from regraft.base.spacing import evenly_spaced
from regraft.base.stems import is_dev
from regraft.batches.token_store import Sentences
from regraft.config.schema import LONGEST_SENTENCE, EvaluateConfig
from regraft.corpus.store import read_pairs, read_references
from regraft.inference.backend import DEFAULT_MAX_LENGTH, Beam, Ids, best_under
from regraft.inference.engine import Engine
from regraft.inference.metrics import References, resampled_gains
from regraft.models.ranks import Ranks
from regraft.realtext.checks import is_loop

LENGTH_MARGIN = 1.25
FEWEST_SENTENCES, MOST_PIECES, TRAINING_PAIRS_PER_SENTENCE = 50, 8000, 10
"""These bound the sample of dev, so that searching it takes a small share of the run's time."""
USUAL_PENALTY, PENALTIES = 1.0, (0.1, 0.5, 1.0, 1.5, 2.0, 3.0)
"""At exactly 0, CTranslate2 stops by another rule than `generate` does."""
GUARDS, MOST_HONEST_REPEATS = (3, 4, 6, 8), 0.15
"""A guard may forbid at most this share of the references, and fewer than there are outputs that loop."""
MANY_LOOPS = 0.1
"""Where such a share of the outputs loops, the guard's gain need not be clear: a weak model's scores vary much."""
REFERENCES_PER_SET = 1000
CHANCE, LEAST_GAIN = 0.1, 0.1
"""A gain counts if all but this share of the resamples have so much of it, in chrF and BLEU together."""
GAIN = "{:+.1f} chrF and {:+.1f} BLEU"


class Winner(NamedTuple):
    setting: float
    gain: str
    """In words, or "" if the usual setting stays."""


def length_limit(tokenize: Path, model_limit: int) -> tuple[int, str]:
    """Return a limit with room for every reference, and the reason. `translate` reads sources of that length too."""
    longest = max(int(np.diff(targets.offsets).max()) for targets in _targets(tokenize).values())
    limit = min(max(DEFAULT_MAX_LENGTH, int(LENGTH_MARGIN * longest)), model_limit, LONGEST_SENTENCE)
    reason = f"the longest translation in train and dev has {longest} pieces"
    return limit, reason + (", and the model takes no more than this" if limit == model_limit else "")


def choose_search(
    cfg: EvaluateConfig, engine: Engine, corpus: Path, tokenize: Path, ranks: Ranks, choices: Choices
) -> EvaluateConfig:
    """Settle the length penalty and the guard against repeats. Every rank calls this, and all choose alike."""
    if engine.family.is_decoder_only:
        reason = "with a guard, transformers would keep this kind of model from copying names out of its source"
        cfg = choices.fill(cfg, "evaluate.no_repeat_ngram", 0, reason)
    usual = USUAL_PENALTY if cfg.length_penalty is None else cfg.length_penalty
    penalties = PENALTIES if cfg.length_penalty is None and cfg.beam > 1 else (usual,)
    if len(penalties) == 1 and cfg.no_repeat_ngram is not None:
        return cfg
    sample = _Sample(corpus, tokenize, ranks, cfg.max_tokens)
    penalty, guard = Winner(usual, ""), 0
    if (size := len(sample.rows)) < FEWEST_SENTENCES:
        penalty_reason = guard_reason = f"dev has only {size} sentences, too few to choose by"
    else:
        beams = sample.search(engine, range(size))
        outputs = _by_penalty(engine, beams, penalties)
        penalty = _winner(outputs, usual, sample.references)
        loops = sample.count_loops(engine, beams, penalties)
        guard_reason = f"the output loops for {loops or 'none'} of {size} sentences of dev"
        if loops and cfg.no_repeat_ngram is None:
            if pieces := _harmless_guard(tokenize, loops / size):
                guarded = replace(engine, settings=engine.settings.without_repeats(pieces))
                changed = [row for row, beam in beams.items() if any(_repeats(ids, pieces) for ids, _ in beam)]
                others = _by_penalty(engine, beams | sample.search(guarded, changed), penalties)
                best = _winner(others, usual, sample.references)
                if gain := _gain_of_guard(outputs[penalty.setting], others[best.setting], sample.references, loops):
                    penalty, guard = best, pieces
                guard_reason += f", and the guard gains {gain}" if gain else ", but a guard brings no clear gain"
            else:
                guard_reason += ", but the references repeat themselves too"
        found = f"it gains {penalty.gain} over {usual}" if penalty.gain else "no other is clearly better"
        penalty_reason = f"{found} on {size} sentences of dev"
    if cfg.beam > 1:
        cfg = choices.fill(cfg, "evaluate.length_penalty", penalty.setting, penalty_reason)
    return choices.fill(cfg, "evaluate.no_repeat_ngram", guard, guard_reason)


def dev_sample(tokenize: Path) -> list[int]:
    """Return evenly spaced rows of dev."""
    targets = _targets(tokenize)
    dev, trained_on = targets["dev"], len(targets.get("train", ()))
    size = min(trained_on // TRAINING_PAIRS_PER_SENTENCE, MOST_PIECES * len(dev) // int(dev.offsets[-1]))
    return list(evenly_spaced(len(dev), max(FEWEST_SENTENCES, size)))


class _Sample:
    """The sentences of `dev_sample`, which all ranks search together."""

    def __init__(self, corpus: Path, tokenize: Path, ranks: Ranks, max_tokens: int | None) -> None:
        dev, self.rows = Sentences(tokenize, "dev.target"), dev_sample(tokenize)
        self.references = [[column[row] for row in self.rows] for column in read_references(corpus / "dev.jsonl")]
        pairs, sources = list(read_pairs(corpus / "dev.jsonl")), Sentences(tokenize, "dev.source")
        self._texts, self._sources = [pairs[row].source for row in self.rows], [sources[row] for row in self.rows]
        self._first_target, self._ranks, self._max_tokens = dev[0], ranks, max_tokens

    def search(self, engine: Engine, places: Sequence[int]) -> dict[int, Beam]:
        """Return the whole beam of the sentence at each of these places in the sample."""
        ranks, sources, own = self._ranks, [self._sources[place] for place in places], {}
        with bar("evaluate", len(places), "sentences of dev", shown=ranks.is_first) as shown:
            for index, beam in engine.beams_for_ids(sources, self._first_target, self._max_tokens, ranks.shard):
                own[places[index]] = beam
                shown.update(min(ranks.count, len(places) - shown.n))
        return dict(sorted(found for shard in ranks.gather(own) for found in shard.items()))

    def count_loops(self, engine: Engine, beams: Mapping[int, Beam], penalties: Iterable[float]) -> int:
        """Count the sentences whose output loops or never ends, under any of the penalties."""

        def loops(ids: Ids, source: str) -> bool:
            return engine.settings.eos_token_id not in ids or is_loop(engine.tokenizer.decode(ids), source)

        return sum(
            any(loops(best_under(penalty, beam), self._texts[place]) for penalty in penalties)
            for place, beam in beams.items()
        )


def _by_penalty(engine: Engine, beams: Mapping[int, Beam], penalties: Iterable[float]) -> dict[float, list[str]]:
    decode = engine.tokenizer.decode
    return {penalty: [*map(decode, map(partial(best_under, penalty), beams.values()))] for penalty in penalties}


def _winner(outputs: Mapping[float, Sequence[str]], usual: float, references: References) -> Winner:
    """Leave the `usual` setting only for a clear gain.

    Length alone raises chrF. So BLEU must not clearly fall, unless the outputs just grow to the references' length.
    """
    lengths, right_length = {each: len("".join(texts)) for each, texts in outputs.items()}, len("".join(references[0]))
    gains = dict(zip(outputs, resampled_gains(outputs[usual], [*outputs.values()], references), strict=True))
    clear = [
        setting
        for setting, (chrf, bleu) in gains.items()
        if np.quantile(chrf + bleu, CHANCE) >= LEAST_GAIN
        and (np.quantile(bleu, 1 - CHANCE) >= 0 or lengths[usual] < lengths[setting] <= right_length)
    ]
    if not clear:
        return Winner(usual, "")
    best = max(clear, key=lambda setting: (gains[setting][:, 0].sum(), -abs(setting - usual)))
    return Winner(best, GAIN.format(*gains[best][:, 0]))


def _gain_of_guard(plain: Sequence[str], guarded: Sequence[str], references: References, loops: int) -> str:
    """Return the gain in words, or "" if it does not count."""
    if loops < MANY_LOOPS * len(plain):
        return _winner({0: plain, 1: guarded}, 0, references).gain
    gain = resampled_gains(plain, [guarded], references)[0, :, 0]
    return GAIN.format(*gain) if gain.sum() > 0 else ""


def _harmless_guard(tokenize: Path, looping_share: float) -> int:
    """Return the strictest guard that would forbid few references, or 0."""
    references = [
        targets[row]
        for targets in _targets(tokenize).values()
        for row in evenly_spaced(len(targets), REFERENCES_PER_SET)
    ]
    allowed = min(looping_share, MOST_HONEST_REPEATS) * len(references)
    return next((pieces for pieces in GUARDS if sum(_repeats(ids, pieces) for ids in references) < allowed), 0)


def _repeats(ids: Ids, pieces: int) -> bool:
    runs = [tuple(ids[start : start + pieces]) for start in range(len(ids) - pieces + 1)]
    return len(set(runs)) < len(runs)


def _targets(tokenize: Path) -> dict[str, Sentences]:
    """Return the references of each dev set, and of train, which the parent's baseline lacks."""
    stems = sorted(path.name.removesuffix(".target.offsets.npy") for path in tokenize.glob("*.target.offsets.npy"))
    return {stem: Sentences(tokenize, f"{stem}.target") for stem in stems if stem == "train" or is_dev(stem)}

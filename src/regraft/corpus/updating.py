"""What an update does with the pairs of its parent: newer translations replace them, and some others are replayed."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from random import Random

from regraft.formats.entry import Entry
from regraft.realtext.checks import words_of
from regraft.realtext.memory import Memory
from regraft.realtext.translation import Approved

KNOWN = "known to the parent"
FEWEST_REPLAYED, REPLAYED_PER_NEW, REPLAY_WEIGHT = 900, 6, 1 / 3
"""An epoch draws a third of these pairs, so that each of three has others. Repeating a few harms the rest."""
FEWEST_CORRECTIONS, MOST_COMPARED = 5, 50_000
LEAST_DICE, MOST_STILL_USED = 0.4, 0.2
"""The parent's word for a term is tied to it at least so closely, and at most this share of the new pairs has it."""
SHORTEST_STEM = 4

log = logging.getLogger(__name__)


class Update:
    """Of one direction. All new entries pass through `new_entries` before anything else is asked."""

    def __init__(self, parent: Memory) -> None:
        self._parent = parent
        self._new: list[Approved] = []
        self._contexts = defaultdict[str, set[str | None]](set)
        """Those in which each source has a newer translation. None stands for all."""

    def new_entries(self, entries: Iterable[Entry], has_contexts: bool) -> Iterator[Entry]:
        """Skip what the parent has already, so that a whole catalogue comes down to its corrections."""
        for entry in entries:
            if not entry.skipped and entry.source and entry.target:
                old = self._parent.exact(entry.source, entry.context)
                if old and old.target == entry.target:
                    entry = entry._replace(skipped=KNOWN)
                else:
                    self._contexts[entry.source].add(entry.context if has_contexts else None)
                    self._new += [Approved(entry.source, entry.target)] if len(self._new) < MOST_COMPARED else []
            yield entry

    def replayed(self) -> Iterator[Entry]:
        """Yield a sample of the parent's pairs that contradict no new one."""
        available = sum(map(len, self._parent.own))
        share = max(FEWEST_REPLAYED, REPLAYED_PER_NEW * len(self._contexts)) / max(1, available)
        rng = Random(available)
        for line, pair in enumerate(self.current(), 1):
            if rng.random() < share and pair.source not in self._contexts:
                yield Entry(line, pair.source, pair.target, context=pair.context)

    def current(self) -> Iterator[Approved]:
        """Yield the parent's pairs that may serve as near matches."""
        return (pair for pair in self._not_replaced(self._parent.own) if not self._has_outdated_term(pair))

    def spare(self) -> Iterator[Approved]:
        """Yield those that are still approved, but only as they stand."""
        yield from filter(self._has_outdated_term, self._not_replaced(self._parent.own))
        yield from self._not_replaced(self._parent.spare)

    def _not_replaced(self, indexes: Iterable[Iterable[Approved]]) -> Iterator[Approved]:
        return (pair for pair in chain(*indexes) if not self._contexts.get(pair.source, set()) & {None, pair.context})

    def _has_outdated_term(self, pair: Approved) -> bool:
        return any(_has(pair.source, term) and _has(pair.target, old) for term, old in self._outdated_terms.items())

    @cached_property
    def _outdated_terms(self) -> dict[str, str]:
        step = sum(map(len, self._parent.own)) // MOST_COMPARED + 1
        terms = outdated_terms(self._new, [*islice(chain(*self._parent.own), 0, None, step)])
        for term, old in terms.items():
            log.info('the new pairs no longer translate "%s" as "%s", so old pairs that do are not replayed', term, old)
        return terms


def outdated_terms(new: Sequence[Approved], old: Sequence[Approved]) -> dict[str, str]:
    """Return the source words that the new pairs translate otherwise, each with its usual word in the old pairs."""
    uses = defaultdict[str, list[Approved]](list)
    for pair in new:
        for word in words_of(pair.source):
            uses[word].append(pair)
    frequent = {word for word, pairs in uses.items() if len(pairs) >= FEWEST_CORRECTIONS and len(word) >= SHORTEST_STEM}
    sources, targets, together = Counter[str](), Counter[str](), defaultdict[str, Counter[str]](Counter)
    for pair in old:
        translations = [word for word in words_of(pair.target) if len(word) >= SHORTEST_STEM]
        targets.update(translations)
        for word in words_of(pair.source) & frequent:
            sources[word] += 1
            together[word].update(translations)
    terms = {}
    for word, counts in sorted(together.items()):
        dices = ((2 * count / (sources[word] + targets[other]), count, other) for other, count in counts.items())
        dice, count, usual = max(dices, default=(0, 0, ""))
        still_used = sum(_has(pair.target, usual) for pair in uses[word]) / len(uses[word])
        if dice >= LEAST_DICE and 2 * count > max(sources[word], FEWEST_CORRECTIONS) and still_used <= MOST_STILL_USED:
            terms[word] = usual
    return terms


def _has(text: str, word: str) -> bool:
    """Any ending counts."""
    stem = word[: max(SHORTEST_STEM, len(word) - 2)]
    return stem in text.lower() and any(each.startswith(stem) for each in words_of(text))

"""Says how far each corpus resembles dev, in its words, the length of its sentences and its case."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from textwrap import shorten

from regraft.corpus.store import StoredSet, sample_set
from regraft.realtext.scripts import folded_words

OTHER_CASE = 0.25
"""A corpus is written otherwise than dev if so much more of it has no capital letter."""
EXAMPLE_CHARACTERS = 60


def describe_resemblance(corpora: Sequence[StoredSet], dev: StoredSet, folder: Path) -> Iterator[str]:
    """Yield a line on the targets of each corpus in dev's language. A lone one gets a line only for its case.

    All are judged by samples of one size, so that a corpus does not resemble dev merely by being large.
    """
    wanted = sample_set(folder, dev)[1]
    wanted_words = folded_words(wanted)
    sampled = ((part, sample_set(folder, part)[1]) for part in corpora if part.languages[1] == dev.languages[1])
    samples = [(part, texts, words) for part, texts in sampled if wanted_words and (words := folded_words(texts))]
    size = min((len(words) for *_, words in samples), default=0)
    for part, texts, words in samples:
        findings = []
        if len(samples) > 1:
            known = {words[index * len(words) // size] for index in range(size)}
            findings += [
                f"{size:,} of its words cover {mean(word in known for word in wanted_words):.0%} of dev's",
                f"a sentence has {len(words) / len(texts):.0f} words, against {len(wanted_words) / len(wanted):.0f}",
            ]
        if (share := mean(map(str.islower, texts))) - mean(map(str.islower, wanted)) >= OTHER_CASE:
            example = shorten(next(filter(str.islower, texts)), EXAMPLE_CHARACTERS, placeholder=" ...")
            findings.append(f'unlike dev, {share:.0%} of its sentences have no capital letter, as "{example}"')
        if findings:
            yield f"{part.name}: {'; '.join(findings)}"

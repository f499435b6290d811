"""The `denoising` step: damages monolingual sentences, from whose repair the child learns their language."""

import random
from pathlib import Path

import regex

from regraft.corpus.store import StoredSet, as_line, main_languages, read_parts, untagged_records, write_parts
from regraft.realtext.scripts import UNSPACED
from regraft.reports.records import DenoisingStats

TAG = "<denoise>"
"""It stands before each damaged sentence. It tells the child that this is no text to translate."""
DROPPED_WORDS, MOVED_PLACES = 0.3, 3
"""This share of a sentence's words is left out, and the others move by fewer places than this."""
WORD = regex.compile(rf"[{UNSPACED}]{{1,2}}\p{{M}}*\s*|\S+\s*")
"""Each has the space after it. In a script without spaces, two characters count as a word."""


def make_denoising_pairs(tags: dict[str, str | None], seed: int, monolingual: Path, out: Path) -> DenoisingStats:
    """Store a corpus whose sources are damaged copies of their targets.

    `tags` names the texts to take, each with the tag that asks the child for its language.
    """
    rng, parts, counts = random.Random(seed), [], dict.fromkeys(tags, 0)
    with (out / "train.jsonl").open("wb") as file:
        for text in (text for text in read_parts(monolingual) if text.name in tags):
            tag = f"{tags[text.name] or ''} {TAG}".strip()
            part = StoredSet(text.name, "train", text.origin, text.languages, tag, start=file.tell())
            for record in untagged_records(monolingual, text, []):
                file.write(as_line(record | {"source": part.tagged(damaged(record["target"], rng))}))
                counts[text.name] += 1
            part.end = file.tell()
            parts.append(part)
    write_parts(out, parts, main_languages(monolingual))
    return {"sentences": counts}


def damaged(sentence: str, rng: random.Random) -> str:
    """Drop some words and shuffle the others a little, as Lample et al. (2018) do. At least one word stays."""
    words = WORD.findall(f"{sentence} ")
    kept = [word for word in words if rng.random() >= DROPPED_WORDS] or words[:1]
    places = [place + MOVED_PLACES * rng.random() for place in range(len(kept))]
    return "".join(word for _, word in sorted(zip(places, kept, strict=True))).strip()

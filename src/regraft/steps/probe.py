"""The `probe` step: the untouched parent translates some of dev, and later steps choose by how well it does."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from transformers import GenerationConfig

from regraft.base.errors import InputError
from regraft.base.spacing import evenly_spaced
from regraft.base.step_folder import STATS
from regraft.corpus.store import Pair, StoredSet, read_parts, untagged_records
from regraft.inference.metrics import chrf
from regraft.inference.torch_backends import Generate
from regraft.inference.torch_engine import engine_with, load_with_tokenizer
from regraft.models.hardware import CPU
from regraft.models.io import generation_ids
from regraft.parents.direction import Direction
from regraft.parents.families import read_config
from regraft.parents.prompt import truncated
from regraft.parents.tasks import find_prompt
from regraft.reports.records import ProbeStats, Skill
from regraft.vocabulary.hf_tokenizer import read_vocabulary
from regraft.vocabulary.tables import Vocabulary

SENTENCES, LONGEST_SOURCE = 50, 200
"""So many sentences are translated, and those with more characters only where dev has too few others."""
LEAD_OF_TRANSLATING, LEAD_OF_KNOWING_SOME = 15.0, 5.0
"""By so much chrF a parent's outputs beat both a copy and its outputs for other sources. These are rules of thumb."""
SKILLS: dict[Skill, str] = {
    "translates": "translates this pair already",
    "some": "knows something of this pair",
    "none": "cannot translate this pair",
}

log = logging.getLogger(__name__)


def probe(prefix: str | None, corpus: Path, parent: Path) -> ProbeStats:
    """Ask with the user's `prefix`, or else with the parent's own. It runs on the CPU, so a GPU changes no choice."""
    parts, vocabulary = read_parts(corpus), read_vocabulary(parent / "model")
    [dev] = read_parts(corpus, "dev")
    if prefix is None:
        prefix = _own_prefix(parent / "model", vocabulary, parts)
    pairs = _sample([Pair(record["source"], record["target"]) for record in untagged_records(corpus, dev, parts)])
    tag = dev.tag if dev.origin else next(part.tag for part in parts if part.languages == dev.languages)
    try:
        outputs = _translate(parent / "model", vocabulary, prefix, Direction(*dev.languages)._replace(tag=tag), pairs)
    except InputError:  # it has no token for one of the languages
        outputs = [""] * len(pairs)

    sources, references = zip(*pairs, strict=True)
    score, copying = chrf(outputs, [references]), chrf(sources, [references])
    # A copy scores nothing in another script, where any text in that script scores something.
    lead = score - max(copying, chrf([*outputs[1:], ""], [references]))
    skill: Skill = "translates" if lead >= LEAD_OF_TRANSLATING else "some" if lead >= LEAD_OF_KNOWING_SOME else "none"
    if STATS.read(corpus)["dev"].get("borrowed"):  # a small update's dev is just what the parent gets wrong
        skill = "translates"
    finding = f"the parent {SKILLS[skill]}"
    log.info("%s: chrF %.1f on %d sentences of dev, and %.1f for copying them", finding, score, len(pairs), copying)
    return {
        "skill": skill,
        "finding": finding,
        "prefix": prefix,
        "sentences": len(pairs),
        "chrf": score,
        "copying_chrf": copying,
    }


def _own_prefix(model: Path, vocabulary: Vocabulary, parts: Sequence[StoredSet]) -> str:
    """A prefix stands before every source. So a prompt for one direction will not do for several, or beside a tag."""
    config, directions = read_config(model), {Direction(*part.languages) for part in parts}
    if config.get("prefix") or len(directions) > 1:
        return config.get("prefix") or ""
    prompt = find_prompt(config, vocabulary.sides["source"].table, *directions)
    return "" if any(prompt.strip() in (part.tag or "") for part in parts) else prompt


def _sample(pairs: Sequence[Pair]) -> list[Pair]:
    """Take evenly spaced pairs. Long ones would take most of the time, and tell no more."""
    short = [pair for pair in pairs if len(pair.source) <= LONGEST_SOURCE]
    if len(short) < SENTENCES:
        return sorted(pairs, key=lambda pair: len(pair.source))[:SENTENCES]
    return [short[row] for row in evenly_spaced(len(short), SENTENCES)]


def _translate(
    folder: Path, vocabulary: Vocabulary, prefix: str, direction: Direction, pairs: Sequence[Pair]
) -> list[str]:
    """Search greedily, and not much beyond the longest reference: a model that is lost may never stop."""
    model, tokenizer = load_with_tokenizer(folder, CPU)
    longest = max(map(len, vocabulary.sides["target"].encode([pair.target for pair in pairs])))
    model.config.prefix = prefix
    model.generation_config = GenerationConfig(**generation_ids(vocabulary))
    engine = engine_with(Generate(model), model, tokenizer).for_direction(direction)
    engine = replace(engine, settings=replace(engine.settings, max_length=min(longest + 10, engine.longest)))
    sources = [truncated(engine.prompt.source_ids(pair.source), engine.longest, tokenizer.end_length) for pair in pairs]
    outputs = engine.translate_ids(sources, [engine.settings.forced_bos_token_id or 0])
    return [output.text for output in sorted(outputs)]

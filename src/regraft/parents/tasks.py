"""What a parent says that it translates, and the prompt or tag with which it wants to be asked. It needs no torch."""

import re
from collections.abc import Iterable

from regraft.base.languages import closest_code, code_of
from regraft.base.records import Record
from regraft.parents.decoder_only import instruction
from regraft.parents.direction import Direction, does
from regraft.parents.families import FAMILIES

OPUS_TAG = re.compile(r">>[^\s<>]+<<")
"""Such a tag starts the source of an OPUS-MT model with several target languages. Marian's tokenizer cuts it off."""
MADLAD_TAG = re.compile(r"<2[a-z]{2}[\w-]*>")
"""MADLAD, which is a T5, has such a piece for each target language."""
TARGET_TAG = re.compile(f"{OPUS_TAG.pattern}|{MADLAD_TAG.pattern}")
T5_TASK = re.compile(r"translation_([^_]+)_to_(.+)")


def listed_directions(config: Record) -> list[Direction] | None:
    """Return the translations among a config's tasks, each with its prompt as the tag. None if it lists no tasks."""
    if not (tasks := config.get("task_specific_params")):
        return None
    matches = ((T5_TASK.fullmatch(name), task) for name, task in tasks.items())
    return [Direction(match[1], match[2], task.get("prefix")) for match, task in matches if match]


def find_prompt(config: Record, pieces: Iterable[str], wanted: Direction) -> str:
    """Return what asks the model for a direction: its task's prompt, an instruction, its language tag, or ""."""
    for listed in listed_directions(config) or ():
        if does(listed, wanted):
            return listed.tag or ""
    if FAMILIES[config["model_type"]].is_decoder_only and "prefix" not in config:  # a child has its own
        return instruction(wanted)
    tags = {tag.strip("<>").removeprefix("2"): tag for tag in pieces if TARGET_TAG.fullmatch(tag)}
    code = code_of(str(wanted.target))
    closest = code and closest_code(code, list(tags))
    return f"{tags[closest]} " if closest else ""

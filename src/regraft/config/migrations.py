"""Gives a stored config the values that it ran with, whatever today's defaults are.

A stored config is a published `config.yaml`, or the `experiment.yaml` of a run that may be resumed. It has every key of
the regraft that wrote it. So a changed default needs no migration, and a new key does: raise the format, and give the
older files the value that does what regraft did without the key.
"""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf

from regraft.base.records import Record, RecordFile
from regraft.config.keys import by_dotted_key, is_of_another_task, schema_for
from regraft.config.shared_schema import RunConfig

FORMAT_LINE = re.compile(rb"^format: \d+\b", re.MULTILINE)
SECTIONS_OF_FORMAT_1 = b"data clean mix fetch parent network vocab remap tokenize train evaluate baselines export slurm"
"""Format 1 has no number. It has all these sections, as no file that a person wrote has."""
ALL_LAYERS = 1000


def _add_keys_of_format_2(config: Record) -> Record:
    """Format 1 is that of defb815 and 113f38e. Neither rewrote its texts, or judged a set by its looks."""
    without_the_key: dict[str, Record] = {
        "data": {"normalize": None, "keep_unreviewed": False, "both_directions": False, "language_tags": False},
        "parent": {"inherit": False},
        "vocab": {"bytes_per_piece": None, "split_digits": False},
        "remap": {"encoder_layers": None, "decoder_layers": None},
        "augment": dict.fromkeys(["placeholders", "terms", "characters", "capitals", "joined"], 0.0),
        "train": {"step_limit": None, "adapting_factor": 1.0, "embedding_factor": 1.0, "adam_beta1": 0.9},
        "tune": {"epochs": None},
        "evaluate": {"samples": None, "delivered": False},
        "baselines": {"usual_search": None},
        "score": {"metrics": None, "bleu_tokenizer": None},
    }
    without_the_key["train"] |= {"minutes": None, "scale_validation": False}
    without_the_key["data"] |= {"as_written": True, "skip_checks": ["filler", "keys", "language", "shift", "tag"]}
    config = config | {name: values | config.get(name, {}) for name, values in without_the_key.items()}
    for flag in ("as_written", "skip_bad_rows", "keep_unreviewed"):  # null stood for false
        config["data"][flag] = config["data"].get(flag) or False
    config["evaluate"]["no_repeat_ngram"] = config["evaluate"].get("no_repeat_ngram") or 0  # null stood for none
    config["remap"]["decoder_layers"] = config["remap"]["decoder_layers"] or ALL_LAYERS  # null stood for all
    return _only_keys_of(schema_for(dict(by_dotted_key(config))), config)


def _add_keys_of_format_3(config: Record) -> Record:
    """No child of format 2 was shown matches. A config of another task has no such section."""
    return config | ({"augment": {"matches": 0.0} | config["augment"]} if "augment" in config else {})


def _add_keys_of_format_4(config: Record) -> Record:
    """No pair was judged by its words, or respelt."""
    return config | ({"clean": {"noise": False, "respell": False} | config["clean"]} if "clean" in config else {})


def _add_keys_of_format_5(config: Record) -> Record:
    """Monolingual text was back-translated, or else served only the vocabulary."""
    return config | ({"train": {"denoising": 0.0} | config["train"]} if "clean" in config else {})


def _only_keys_of(schema: type[RunConfig], tree: Record, prefix: str = "") -> Record:
    """Format 1 has the keys of every task."""
    kept = {
        name: _only_keys_of(schema, value, f"{prefix}{name}.") if isinstance(value, dict) else value
        for name, value in tree.items()
        if not is_of_another_task(f"{prefix}{name}", schema)
    }
    return {name: value for name, value in kept.items() if value != {}}


STORED_CONFIG: RecordFile[Record] = RecordFile(
    "config.yaml",
    format=5,
    upgrades={1: _add_keys_of_format_2, 2: _add_keys_of_format_3, 3: _add_keys_of_format_4, 4: _add_keys_of_format_5},
)


def read_stored(path: Path, resolve: bool = True) -> Record:
    """Return a stored config in the present format. `resolve` undoes the escapes before `${`."""
    config: Any = OmegaConf.to_container(OmegaConf.load(path), resolve=resolve)
    return STORED_CONFIG.upgraded({"format": 1} | config, path)


@lru_cache(256)
def as_experiment_file(path: Path, content: bytes) -> bytes:
    """Return what Hydra is to read for a YAML file: a stored config in the present format, and any other as it is."""
    sections = set(re.findall(rb"(?m)^(\w+):", content))
    if FORMAT_LINE.search(content) or sections.issuperset(SECTIONS_OF_FORMAT_1.split()):
        # A file that was damaged in an edit stays as it is, and is then refused with its line.
        with suppress(yaml.YAMLError, ValueError, TypeError, AttributeError):
            return OmegaConf.to_yaml(read_stored(path, resolve=False)).encode()
    return FORMAT_LINE.sub(b"", content)

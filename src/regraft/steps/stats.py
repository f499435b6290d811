"""Makes and reads the statistics of the data steps. `reports/records.py` has their types."""

from collections.abc import Mapping
from pathlib import Path

from regraft.base.step_folder import read_stats
from regraft.corpus.store import StoredSet
from regraft.reports.records import ParentStats, SetStats


def tally(outcomes: Mapping[str, int]) -> SetStats:
    """Sum up the number of pairs with each outcome. Pairs that were split off for dev and test count as kept."""
    dropped = {outcome: count for outcome, count in outcomes.items() if outcome not in ("", "dev", "test")}
    read = sum(outcomes.values())
    kept = read - sum(dropped.values())
    return {"read": read, "kept": kept, "pairs": outcomes.get("", 0), "split_off": False, "dropped": dropped}


def describe_set(part: StoredSet, outcomes: Mapping[str, int]) -> SetStats:
    return {**tally(outcomes), "name": part.name, "file": part.origin, "languages": part.languages, "tag": part.tag}


def is_new_network(parent: Path) -> bool:
    """Tell whether a finished parent step holds only the shape of a network, and no weights.

    `model` cannot tell, because it is None for the trained descendants of a new network too.
    """
    return "weights" not in read_stats(parent, ParentStats)

"""Chooses, among the directions that a child was trained in, the one that the user asks for."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from regraft.base.errors import InputError


class Direction(NamedTuple):
    """A language is None where it is unknown. `tag` is the text that stands before each source."""

    source: str | None = None
    target: str | None = None
    tag: str | None = None

    @property
    def changes_language(self) -> bool:
        """Whether both sides are codes of languages, and differ by more than a region or a script."""
        source, target = (re.split("[-_@.]", (code or "").lower())[0] for code in (self.source, self.target))
        return source != target and {len(source), len(target)} <= {2, 3}

    def __str__(self) -> str:
        return f"{self.source} to {self.target}" + (f" (tag {self.tag!r})" if self.tag else "")


def choose_direction(trained: Sequence[Direction], wanted: Direction) -> Direction:
    """Fill in what the user left open. What the matching directions disagree on stays None."""
    if not trained:
        return wanted
    matching = directions_for(trained, wanted)
    if not matching and wanted.tag is not None:  # a tag may ask the model for what its parent knew
        return wanted
    if not matching:
        raise InputError(
            f"The model translates {' and '.join(map(str, trained))}, and not "
            f"{wanted.source or 'anything'} to {wanted.target or 'anything'}. Check the languages. "
            'If it does know them, give its tag, or --tag "" for none.'
        )
    matching = [direction for direction in matching if not direction.tag] or matching
    shared = [values[0] if len(set(values)) == 1 else None for values in zip(*matching, strict=True)]
    return Direction(*(known if given is None else given for given, known in zip(wanted, shared, strict=True)))


def directions_for(trained: Sequence[Direction], wanted: Direction) -> list[Direction]:
    """Return those of the `trained` directions that fit the wanted one best."""
    matching = [each for each in trained if does(each, wanted) and wanted.tag in (None, each.tag or "")]
    return _closest_in_target(matching, wanted.target)


def does(trained: Direction, wanted: Direction) -> bool:
    """Tell whether a model that was trained in one direction reads the wanted source, and writes the wanted target."""
    if wanted.source in (None, trained.source) and wanted.target in (None, trained.target):
        return True
    from regraft.base.languages import reads, serves  # its tables are slow to load

    checks = (reads, trained.source, wanted.source), (serves, trained.target, wanted.target)
    return all(known is None or given is None or check(known, given) for check, known, given in checks)


def _closest_in_target(matching: list[Direction], target: str | None) -> list[Direction]:
    """Keep the directions whose target is the wanted one in any spelling, if there are such."""
    if target is None or len(matching) == 1:
        return matching
    from regraft.base.language_codes import are_one_target

    exact = [direction for direction in matching if direction.target == target]
    return exact or [direction for direction in matching if are_one_target(direction.target or "", target)] or matching

"""All the memories that a translator has, and which of them serve a text."""

from collections.abc import Iterable, Mapping, Sequence

from regraft.parents.direction import Direction, directions_for
from regraft.realtext.memory import Memory, read_memory
from regraft.realtext.memory_index import MemoryIndex
from regraft.realtext.pair_files import Paths, as_list
from regraft.realtext.translation import Approved


class Memories:
    """`own` are the child's by their direction. The `files` are read for the `direction` that is translated."""

    def __init__(self, own: Mapping[Direction, Memory], files: Paths, direction: Direction) -> None:
        self._own, self._direction = own, direction
        self._files = [read_memory(path, direction.source, direction.target) for path in as_list(files)]
        self._remembered: list[MemoryIndex] = []
        self._held_out = frozenset[str]()

    def remember(self, *groups: Sequence[Approved] | MemoryIndex) -> None:
        """Put pairs above all others, in the place of any that were remembered before. A later group wins."""
        self._remembered = [each if isinstance(each, MemoryIndex) else MemoryIndex.of(each) for each in groups]

    def hold_out(self, sources: Iterable[str]) -> None:
        """Hide the pairs of these sources, since they are about to be scored."""
        self._held_out = Memory().without(sources).held_out

    def for_tag(self, tag: str | None = None) -> Memory:
        """Return the memory for the texts with a tag. A tag that asks for other languages has only the child's own."""
        tag = self._direction.tag if tag is None else tag
        directions = directions_for([*self._own], self._direction._replace(tag=tag))
        is_same_pair = directions or not tag or tag == self._direction.tag
        own = [self._own[each] for each in directions] or [
            self._own[each] for each in directions_for([*self._own], Direction(tag=tag)) if not is_same_pair
        ]
        return Memory(
            own=[index for memory in own for index in memory.own],
            given=[*self._files, *self._remembered] if is_same_pair else [],
            spare=[index for memory in own for index in memory.spare],
            held_out=self._held_out,
        )

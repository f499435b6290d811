"""Where each row of a child's table comes from, and the tensors that follow from that."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import torch

from regraft.base.records import Record
from regraft.models.graft.blends import Blend, by_rank, by_spelling, unspellable
from regraft.vocabulary.tables import Side, Vocabulary

EXAMPLES = 15
STRAY_SHARE = 0.05
"""Of the new pieces. With more that the parent cannot spell, they are a script, and not some stray letters."""


@dataclass
class Rows:
    """Of one table, by the child's ids."""

    parent: Side
    tokens: Sequence[str]
    shared: dict[int, int]
    added: dict[int, str]
    """The other tokens, in the parent's notation."""
    fill: str
    """For a new row without a blend: `mean`, `random` or `zeros`."""
    blends: dict[int, tuple[str, Blend]] = field(default_factory=dict)
    """Each with the name of its method."""
    unspelt: list[int] = field(default_factory=list)
    """The new pieces that their spelling does not tell apart, until they get another blend."""

    @classmethod
    def between(cls, old: Vocabulary, new: Vocabulary, side: str, init: str) -> Self:
        """Rows are matched by token, never by position."""
        parent, child = old.sides[side], new.sides[side]
        alike, specials = parent.segmenter.byte_level == child.segmenter.byte_level, set(new.specials)
        tokens = [token if alike or token in specials else parent.segmenter.notation(token) for token in child.table]
        shared = {index: parent.ids[token] for index, token in enumerate(tokens) if token in parent.ids}
        added = {index: token for index, token in enumerate(tokens) if index not in shared}
        rows = cls(parent, child.table, shared, added, fill=init if init in ("random", "zeros") else "mean")
        if init in ("align", "subword"):
            rows.blend("subword", by_spelling(added, parent))
            rows.unspelt = unspellable(added, parent)
        return rows

    def blend(self, method: str, blends: Mapping[int, Blend]) -> None:
        self.blends |= {index: (method, blend) for index, blend in blends.items()}
        self.unspelt = [index for index in self.unspelt if index not in blends]

    def borrow(self, among: Container[int] | None = None) -> None:
        """For a script that the parent lacks. Rows that start alike learn more slowly than random ones."""
        if len(self.unspelt) > STRAY_SHARE * len(self.added):
            pieces = {index: self.added[index] for index in self.unspelt if among is None or index in among}
            lent = (known for method, blend in self.blends.values() if method == "borrowed" for known in blend)
            self.blend("borrowed", by_rank(pieces, self.parent, {*self.shared.values(), *lent}))

    def made_of(self, index: int) -> Blend:
        """Empty for a row that is filled."""
        return {self.shared[index]: 1.0} if index in self.shared else self.blends.get(index, ("", {}))[1]

    def apply(self, tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
        """[parent's rows, width] to [child's rows, width]"""
        old = tensor[: len(self.parent.table)]  # spare rows after these were never trained
        new = old.new_zeros(len(self.tokens), old.shape[1])
        if self.fill != "zeros":
            new += old.mean(dim=0)
        if self.fill == "random":
            new += old.std(dim=0) * torch.randn(new.shape, generator=generator)
        new[list(self.shared)] = old[list(self.shared.values())]
        for index, (_, blend) in self.blends.items():
            new[index] = old.new_tensor(list(blend.values())) @ old[list(blend)]
        return new

    def describe(self, index: int) -> Record:
        origin, blend = self.blends.get(index, ("parent" if index in self.shared else self.fill, {}))
        heaviest = sorted(blend.items(), key=lambda item: -item[1])[:3]
        sources = {self.parent.table[known]: round(weight, 2) for known, weight in heaviest}
        return {"piece": self.tokens[index], "origin": origin, "from": sources}

    def examples(self, old: torch.Tensor, new: torch.Tensor) -> list[Record]:
        """Some common new words, each with the parent's pieces whose rows point most nearly the same way."""
        words = [index for index, token in self.added.items() if token[0] in "▁Ġ" and token[1:].isalpha()]
        chosen = ([index for index in words if len(self.tokens[index]) > 4] or words or list(self.added))[:EXAMPLES]
        old = old[: len(self.parent.table)]
        similarities = new[chosen] @ old.T / old.norm(dim=1).clamp(min=1e-9)
        return [
            self.describe(index) | {"nearest": [self.parent.table[known] for known in nearest] * bool(new[index].any())}
            for index, nearest in zip(chosen, similarities.topk(3).indices.tolist(), strict=True)
        ]

    def counts(self) -> Record:
        origins = Counter(self.describe(index)["origin"] for index in range(len(self.tokens)))
        dropped = len(self.parent.table) - len(set(self.shared.values()))
        return {
            "kept": len(self.shared),
            "added": len(self.added),
            "dropped": dropped,
            "origins": dict(origins.most_common()),
        }


def rows_by_side(old: Vocabulary, new: Vocabulary, init: str) -> dict[str, Rows]:
    """The sides of a joint table have the same object."""
    tables = {group: Rows.between(old, new, group[-1], init) for group in new.groups}
    return {side: table for group, table in tables.items() for side in group}


def remap_tensors(
    tensors: dict[str, torch.Tensor], new: Vocabulary, rows: Mapping[str, Rows], seed: int
) -> dict[str, torch.Tensor]:
    """A checkpoint's stored tensors, for the tables that `rows` describe by side. Tied ones are not stored."""
    generator, remapped = torch.Generator().manual_seed(seed), dict(tensors)
    sides = new.family.vocab_tensors
    shared, encoder, decoder = list(sides)[:3]
    if new.separate and shared in remapped:
        table = remapped.pop(shared)
        remapped = {encoder: table, decoder: table} | remapped
    for name in filter(remapped.__contains__, sides):
        table_rows, tensor = rows["source" if sides[name] == "source" else "target"], remapped[name]
        is_bias = len(tensor) == 1  # [1, pieces]
        remapped[name] = (
            table_rows.apply(tensor.T, generator).T.contiguous() if is_bias else table_rows.apply(tensor, generator)
        )
    return remapped

"""Where each row of a child's table comes from, and the tensors that follow from that."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import torch
from torch.nn.functional import normalize, pad

from regraft.models.graft.blends import Blend, by_best_speller, by_rank, by_spelling, unspellable
from regraft.models.graft.stats import RowCounts, RowExample, RowOrigin
from regraft.vocabulary.tables import Side, Vocabulary

EXAMPLE_COUNT = 15
STRAY_SHARE = 0.05
"""If the parent cannot spell more than this share of the new pieces, they are a new script, not stray letters."""
UNUSED_BIAS = -30.0
"""This output bias gives a row no probability to speak of. With a far lower one, label smoothing would go astray."""


@dataclass
class Rows:
    """The recipe for each row of one of the child's tables. Every index is an id of the child."""

    parent: Side
    tokens: Sequence[str]
    shared: dict[int, int]
    """The parent's id of each token that the parent has too."""
    added: dict[int, str]
    """The tokens that the parent lacks, in the parent's notation."""
    fill: str
    """How a new row without a blend is filled: `mean`, `random` or `zeros`."""
    blends: dict[int, tuple[str, Blend]] = field(default_factory=dict)
    """The name of the method and the blend, for each new row that has a blend."""
    unspelt: list[int] = field(default_factory=list)
    """The new pieces that the parent cannot spell, and that no other method has blended yet."""
    rescales: bool = False
    """Whether a blend is moved as far from the mean as the parent's rows lie. Averaging has pulled it towards that."""

    @classmethod
    def between(cls, parent: Vocabulary, child: Vocabulary, group: Sequence[str], init: str) -> Self:
        """Match the child's rows to the parent's by token, never by position, and spell the others if `init` asks.

        `group` has the sides that use the table.
        """
        parent_side, child_side = parent.sides[group[-1]], child.sides[group[-1]]
        tokens = child_side.table
        if parent_side.segmenter.byte_level != child_side.segmenter.byte_level:
            specials = set(child.specials)
            tokens = [token if token in specials else parent_side.segmenter.notation(token) for token in tokens]
        shared = {index: parent_side.ids[token] for index, token in enumerate(tokens) if token in parent_side.ids}
        added = {index: token for index, token in enumerate(tokens) if index not in shared}
        rows = cls(parent_side, child_side.table, shared, added, fill=init if init in ("random", "zeros") else "mean")
        rows.rescales = init == "align" and child.family.is_decoder_only
        if init in ("align", "subword"):
            for speller, pieces in by_best_speller(added, [parent.sides[side] for side in reversed(group)]).items():
                rows.set_blends("subword", by_spelling(pieces, speller))
                rows.unspelt = sorted([*rows.unspelt, *unspellable(pieces, speller)])
        return rows

    def set_blends(self, method: str, blends: Mapping[int, Blend]) -> None:
        """Give some rows a blend, replacing any that they had."""
        self.blends |= {index: (method, blend) for index, blend in blends.items()}
        self.unspelt = [index for index in self.unspelt if index not in blends]

    def borrow(self, among: Container[int] | None = None) -> None:
        """Lend a row of the parent to each piece in a script that it lacks, or only to those `among` some ids.

        Spelling would give all of them much the same row, and such rows learn more slowly than random ones.
        """
        if len(self.unspelt) > STRAY_SHARE * len(self.added):
            pieces = {index: self.added[index] for index in self.unspelt if among is None or index in among}
            lent = {lender for method, blend in self.blends.values() if method == "borrowed" for lender in blend}
            self.set_blends("borrowed", by_rank(pieces, self.parent, taken={*self.shared.values(), *lent}))

    def made_of(self, index: int) -> Blend:
        """Return the parent's rows that make up a row. The blend is empty for a row that `fill` makes."""
        if index in self.shared:
            return {self.shared[index]: 1.0}
        return self.blends[index][1] if index in self.blends else {}

    def apply(self, tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
        """Turn a tensor of [parent's rows, width] into one of [child's rows, width], of the same type."""
        parent_rows = tensor[: len(self.parent.table)].float()  # spare rows after these were never trained
        child_rows = parent_rows.new_zeros(len(self.tokens), parent_rows.shape[1])
        if self.fill != "zeros":
            child_rows += parent_rows.mean(dim=0)
        if self.fill == "random":
            child_rows += parent_rows.std(dim=0) * torch.randn(child_rows.shape, generator=generator)
        child_rows[list(self.shared)] = parent_rows[list(self.shared.values())]
        for index, (_, blend) in self.blends.items():
            child_rows[index] = parent_rows.new_tensor(list(blend.values())) @ parent_rows[list(blend)]
        if self.rescales and self.blends:
            kept, blended = child_rows[list(self.shared)], list(self.blends)
            mean = kept.mean(dim=0)
            distance = kept.sub_(mean).norm(dim=1).median()
            child_rows[blended] = mean + distance * normalize(child_rows[blended] - mean)
        return child_rows.to(tensor.dtype)

    def describe(self, index: int) -> RowOrigin:
        """Say which method made a row, and name the three pieces of the parent that weigh most in it."""
        origin, blend = self.blends.get(index, ("parent" if index in self.shared else self.fill, {}))
        heaviest = sorted(blend.items(), key=lambda item: -item[1])[:3]
        weights = {self.parent.table[parent_id]: round(weight, 2) for parent_id, weight in heaviest}
        return {"piece": self.tokens[index], "origin": origin, "from": weights}

    def examples(self, parent_tensor: torch.Tensor, child_tensor: torch.Tensor) -> list[RowExample]:
        """Describe some common new words, each with the parent's pieces whose rows are nearest to its row."""
        words = [index for index, token in self.added.items() if token[0] in "▁Ġ" and token[1:].isalpha()]
        long_words = [index for index in words if len(self.tokens[index]) > 4]
        chosen = (long_words or words or list(self.added))[:EXAMPLE_COUNT]
        parent_rows = parent_tensor[: len(self.parent.table)].float()
        similarities = child_tensor[chosen].float() @ parent_rows.T / parent_rows.norm(dim=1).clamp(min=1e-9)
        examples: list[RowExample] = []
        for index, nearest_ids in zip(chosen, similarities.topk(3).indices.tolist(), strict=True):
            is_zero = not child_tensor[index].any()
            nearest = [] if is_zero else [self.parent.table[parent_id] for parent_id in nearest_ids]
            examples.append({**self.describe(index), "nearest": nearest})
        return examples

    def counts(self) -> RowCounts:
        origins = Counter(self.describe(index)["origin"] for index in range(len(self.tokens)))
        return {
            "kept": len(self.shared),
            "added": len(self.added),
            "dropped": len(self.parent.table) - len(set(self.shared.values())),
            "origins": dict(origins.most_common()),
        }


def rows_by_side(parent: Vocabulary, child: Vocabulary, init: str) -> dict[str, Rows]:
    """Return the recipe for each side's table. The sides of a joint table get the same object."""
    tables = {group: Rows.between(parent, child, group, init) for group in child.side_groups}
    return {side: table for group, table in tables.items() for side in group}


def remap_tensors(
    tensors: dict[str, torch.Tensor], child: Vocabulary, rows: Mapping[str, Rows], seed: int
) -> dict[str, torch.Tensor]:
    """Rewrite a checkpoint's stored tensors for the child's tables. A tied tensor is stored under one name only."""
    generator = torch.Generator().manual_seed(seed)
    remapped = dict(tensors)
    names = child.family.tables
    if child.separate and names.shared in remapped:
        table = remapped.pop(names.shared)
        remapped = {names.encoder: table, names.decoder: table} | remapped
    for name in (name for name in names if name in remapped):
        recipe = rows["source" if name == names.encoder else "target"]
        if name == names.bias:  # [1, pieces]
            remapped[name] = recipe.apply(remapped[name].T, generator).T.contiguous()
        else:
            remapped[name] = recipe.apply(remapped[name], generator)
    return with_one_table_size(remapped, child)


def with_one_table_size(tensors: dict[str, torch.Tensor], vocabulary: Vocabulary) -> dict[str, torch.Tensor]:
    """Store separate tables as a family needs them that has one size for all: untied, and with spare rows."""
    if not (vocabulary.separate and vocabulary.family.has_one_table_size):
        return tensors
    shared, encoder, decoder, head, bias = vocabulary.family.tables
    rows = vocabulary.stored_rows["target"]
    tables = {encoder: tensors[encoder], decoder: tensors[decoder], head: tensors.get(head, tensors[decoder])}
    padded = {name: pad(table, (0, 0, 0, rows - len(table))).clone() for name, table in tables.items()}
    padded[bias] = pad(tensors[bias], (0, rows - tensors[bias].shape[1]), value=UNUSED_BIAS)
    return tensors | padded | {shared: torch.zeros_like(padded[encoder])}

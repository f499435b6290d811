"""Constrains an output to have each stand-in once, in an order and a nesting that its message allows.

CTranslate2 cannot be asked for that during its search. So where no output of the beam has it, the best one keeps its
words and the stand-ins that are in order, and each other stand-in goes where the model finds it likeliest.
"""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

import regex

from regraft.realtext.edits import Edit, spliced
from regraft.realtext.scripts import WORD_CHARACTER
from regraft.realtext.stand_ins import PIECES, StandIns, single_spaced, spaced

MOST_PLACES = 16
"""So many places are scored for a stand-in: the nearest to where the source has it."""
_NAME = re.compile(PIECES.pattern)
_TOKEN = regex.compile(rf"{PIECES.pattern}|{WORD_CHARACTER}+|\S")


def with_all_stand_ins(output: str, shown: StandIns, score: Callable[[Sequence[str]], list[float]]) -> str:
    """`score` gives the log-probability of each of some outputs."""
    found = [*_NAME.finditer(output)]
    written = [name[0] for name in found]
    order = _order(written, shown)
    blocks = SequenceMatcher(None, written, order, autojunk=False).get_matching_blocks()
    kept = {index for block in blocks for index in range(block.a, block.a + block.size)}
    dropped = [name for index, name in enumerate(found) if index not in kept]
    output = single_spaced(spliced(output, [Edit(*name.span(), "") for name in dropped]))
    for index, name in enumerate(order):
        if name not in output and (candidates := _insertions(output, order[:index], name, order[index + 1 :], shown)):
            output = max(zip(score(candidates), candidates, strict=True))[1]
    return output


def _order(written: Sequence[str], shown: StandIns) -> list[str]:
    """Return the output's order with each missing stand-in after its neighbour, if that is valid, or the source's."""
    names = shown.names
    order = [name for name in dict.fromkeys(written) if name in names]
    for index, name in enumerate(names):
        if name not in order:
            order.insert(order.index(names[index - 1]) + 1 if index else 0, name)
    return order if shown.allows(order) else names


def _insertions(output: str, before: Sequence[str], name: str, after: Sequence[str], shown: StandIns) -> list[str]:
    """Return the output with a stand-in at each place between its neighbours that leaves no pair of tags empty."""
    start = output.find(before[-1]) + len(before[-1]) if before and before[-1] in output else 0
    end = next((output.index(later) for later in after if later in output), len(output))
    places = {start, end, *(place for token in _TOKEN.finditer(output, start, end) for place in token.span())}
    if before and name == before[-1].replace("<", "</"):
        places = {place for place in places if output[start:place].strip()}
    elif after and after[0] == name.replace("<", "</"):
        places = {place for place in places if output[place:end].strip()}
    expected = len(output) * shown.text.index(name) / len(shown.text)
    nearest = sorted(places, key=lambda place: (abs(place - expected), place))
    return [*dict.fromkeys(spliced(output, [spaced(name, output, place, place)]) for place in nearest)][:MOST_PLACES]

"""The text around a decoder-only model's source, and the tokenizer that puts it there. It needs no transformers."""

import json
import re
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import Self, TypedDict
from uuid import uuid4

from tokenizers import AddedToken, Tokenizer

from regraft.base.records import RecordFile
from regraft.parents.prompt import Ids

SEPARATOR = "<|translation|>"
"""This token alone stands between source and target in the shortest prompt."""


class Frame(TypedDict):
    """What a chat template writes around a user's message."""

    before: str
    after: str
    is_one_line: bool
    """The model has learnt no translation with a line break, so further lines of an output are chatter."""


FRAME: RecordFile[Frame] = RecordFile("prompt.json")


class ChatTokenizer:
    """Gives a source the ids that the chat template gives it, except that special tokens in the source are text."""

    unknown: int | None = None
    """Bytes spell whatever the pieces cannot."""

    def __init__(self, backend: Tokenizer, frame: Frame, end: str, max_length: int, is_child: bool) -> None:
        """This takes the `backend` over. The token `end` follows a translation."""
        self.ids: Mapping[str, int] = backend.get_vocab()
        self.max_length, self.needs_instruction = max_length, not is_child
        self._backend, self._end, self._is_one_line = backend, self.ids[end], frame["is_one_line"]
        specials = [token.content for token in backend.get_added_tokens_decoder().values() if token.special]
        self._special_ids = {self.ids[token] for token in specials}
        # A mark that no text holds takes the place of each special token of the frame. The text between the marks is
        # then split just as it is between those tokens, also where it joins the source.
        mark, special = uuid4().hex, re.compile("|".join(map(re.escape, sorted(specials, key=len, reverse=True))))
        backend.add_tokens([AddedToken(mark, normalized=False)])
        backend.encode_special_tokens = True
        self._mark = backend.token_to_id(mark)
        self._before, self._after = special.sub(mark, frame["before"]), special.sub(mark, frame["after"])
        self._marked = [self.ids[token] for token in special.findall(frame["before"] + frame["after"])]
        self.end_length = len(self._split(mark + self._after)) - 1

    @classmethod
    def of_child(cls, folder: Path) -> Self:
        config = json.loads((folder / "tokenizer_config.json").read_bytes())
        backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
        return cls(backend, FRAME.read(folder), config["eos_token"], config["model_max_length"], is_child=True)

    def encode(self, text: str, side: str = "source") -> Ids:
        """A target is split alone, as the model will write it, so that no piece reaches back into the prompt."""
        if side == "target":
            return [*self._split(text), self._end]
        marked, ids = iter(self._marked), self._split(self._before + text + self._after)
        return [next(marked) if index == self._mark else index for index in ids]

    def decode(self, ids: Ids, side: str = "target") -> str:
        """A target ends at any special token, since that would start another turn."""
        if side == "source":
            return self._backend.decode(ids, skip_special_tokens=True)
        text = self._backend.decode([*takewhile(lambda index: index not in self._special_ids, ids)])
        return _without_chatter(text) if self._is_one_line and "\n" in text else text

    def _split(self, text: str) -> Ids:
        return self._backend.encode(text, add_special_tokens=False).ids


def _without_chatter(text: str) -> str:
    """Keep the first line, or the second after one such as `Here is the translation:`."""
    first, *others = [line.strip() for line in text.split("\n") if line.strip()] or [""]
    return others[0] if others and first.endswith(":") else first

"""What a child's folder records about the text that it was trained on."""

from typing import NotRequired, TypedDict

from regraft.base.records import RecordFile
from regraft.realtext.labels import Limits


class TrainedDirection(TypedDict):
    source: str
    target: str
    tag: str | None


class About(TypedDict):
    directions: list[TrainedDirection]
    taught: list[str]
    """The kinds of change that some of its training pairs got, such as `terms`."""
    confidence: NotRequired[Limits]
    both_directions: NotRequired[bool]
    """If so, the user must say which of them is wanted."""


ABOUT: RecordFile[About] = RecordFile("regraft.json")

"""What a child's folder records about the text that it was trained on."""

from typing import TypedDict

from regraft.base.records import RecordFile


class TrainedDirection(TypedDict):
    source: str
    target: str
    tag: str | None


class About(TypedDict):
    directions: list[TrainedDirection]
    taught: list[str]
    """The kinds of change that some of its training pairs got, such as `terms`."""


ABOUT: RecordFile[About] = RecordFile("regraft.json")

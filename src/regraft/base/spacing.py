"""Samples a set without a random generator, so that every run and rank takes the same rows."""


def evenly_spaced(total: int, most: int) -> list[int]:
    """Return at most so many of the indices below `total`, in ascending order."""
    count = min(total, most)
    return [number * total // count for number in range(count)]

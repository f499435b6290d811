"""The coordinates of a line chart. `parts.html` draws it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

WIDTH = HEIGHT = 100
"""Coordinates are in percent, so that a chart fits any width while its labels keep their size."""
MOST_POINTS = 400
COINCIDING_GAP = 0.8
"""The width of a line. Two lines that stay this near look like one."""

Point = tuple[float, float]


class Chart(NamedTuple):
    lines: dict[str, list[Point]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]

    @property
    def coinciding(self) -> list[list[str]]:
        """The groups of lines that are drawn over each other, by name."""
        groups: list[list[str]] = []
        for name, points in self.lines.items():
            if group := next((group for group in groups if _coincide(self.lines[group[0]], points)), None):
                group.append(name)
            elif points:
                groups.append([name])
        return [group for group in groups if len(group) > 1]


def chart(series: Mapping[str, Sequence[Point]]) -> Chart | None:
    """Place the series in a chart. There is none where there is nothing to draw."""
    series = {
        name: line_points[:: -(len(line_points) // MOST_POINTS + 1)][::-1] for name, line_points in series.items()
    }
    if not (points := [point for line_points in series.values() for point in line_points]):
        return None
    xs = _ticks(0, max(5, *(x for x, _ in points)), 5)
    ys = _ticks(min(y for _, y in points), max(y for _, y in points), 6)

    def place(x: float, y: float) -> Point:
        return round(WIDTH * x / xs[-1], 2), round(HEIGHT * (ys[-1] - y) / (ys[-1] - ys[0]), 2)

    return Chart(
        {name: [place(*point) for point in line_points] for name, line_points in series.items()},
        [(place(x, 0)[0], f"{x:,.10g}") for x in xs],
        [(place(0, y)[1], f"{y:,.4g}") for y in ys],
    )


def _coincide(first: Sequence[Point], second: Sequence[Point]) -> bool:
    return len(first) == len(second) and all(gap <= COINCIDING_GAP for gap in map(math.dist, first, second))


def _ticks(low: float, high: float, parts: int) -> list[float]:
    """Return round values that enclose both ends, and divide the span into about so many `parts` or fewer."""
    span = max(high - low, abs(high) / 100, 1e-3)
    unit = 10 ** math.floor(math.log10(span / parts))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= span / parts)
    first = math.floor(low / step)
    return [step * index for index in range(first, max(first + 1, math.ceil(high / step)) + 1)]

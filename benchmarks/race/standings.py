"""The race's results: as they are stored, as a table, and as a plot."""

import math
from collections.abc import Iterator
from html import escape
from typing import NamedTuple, NotRequired, TypedDict

from tasks import TASKS

Curve = list[tuple[float, float]]
"""Minutes and dev chrF."""


class Result(TypedDict):
    curve: Curve
    cpu: str
    gflops: int
    """The matmul speed, which shows whether two results can be compared."""
    trials: NotRequired[list[tuple[float, int, float]]]
    """Each has a rate, a batch and a dev loss, and the best comes first."""


Standings = dict[str, dict[str, Result]]
"""By task and contender."""


class Contender(NamedTuple):
    label: str
    colour: str


CONTENDERS = {
    "regraft": Contender("regraft, the plain command", "#0072b2"),
    "minutes": Contender("regraft with train.minutes=4", "#56b4e9"),
    "trainer": Contender("Hugging Face Trainer", "#d55e00"),
    "graft": Contender("Trainer on regraft's graft", "#e69f00"),
    "eole": Contender("Eole, a new network", "#009e73"),
}
RIVALS = "trainer", "graft", "eole"

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 760, 340, 50, 240, 36, 46
MINUTE_TICKS = 1, 2, 3, 6, 10, 20, 30, 60
CHRF_TICK = 10


def table(results: dict[str, Result]) -> str:
    """Say how soon each contender has a snapshot that is as good as the best of each peer."""
    rivals = {name: max(chrf for _, chrf in results[name]["curve"]) for name in RIVALS if name in results}
    head = ["Contender", "Best chrF", "After minutes", *(f"Minutes to {chrf}" for chrf in rivals.values()), "GFLOP/s"]
    rows = [head, ["---"] * len(head)]
    for name in filter(results.__contains__, CONTENDERS):
        curve = results[name]["curve"]
        minutes, best = max(curve, key=lambda point: point[1])
        reached = [next((str(at) for at, chrf in curve if chrf >= goal), "") for goal in rivals.values()]
        rows.append([CONTENDERS[name].label, str(best), str(minutes), *reached, str(results[name]["gflops"])])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def plot(standings: Standings) -> str:
    """Return an SVG with a chart for each task, one below the other."""
    charts = [
        f'<g transform="translate(0 {HEIGHT * number})">\n' + "\n".join(_chart(TASKS[task].title, results)) + "\n</g>"
        for number, (task, results) in enumerate(standings.items())
    ]
    size = f'width="{WIDTH}" height="{HEIGHT * len(charts)}"'
    root = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([root, f'<rect {size} fill="white"/>', *charts, "</svg>\n"])


def _chart(title: str, results: dict[str, Result]) -> Iterator[str]:
    all_minutes, all_chrfs = zip(*(point for result in results.values() for point in result["curve"]), strict=True)
    first, last = float(min(1, *all_minutes)), float(max(2, *all_minutes))
    low, high = (CHRF_TICK * int(end // CHRF_TICK + above) for end, above in ((min(all_chrfs), 0), (max(all_chrfs), 1)))
    right, bottom = WIDTH - RIGHT, HEIGHT - BOTTOM

    def x(minutes: float) -> float:
        return round(LEFT + (right - LEFT) * math.log(minutes / first, last / first), 1)

    def y(chrf: float) -> float:
        return round(bottom - (bottom - TOP) * (chrf - low) / (high - low), 1)

    yield f'<text x="{LEFT}" y="22" font-weight="bold">{escape(title)}</text>'
    yield _text((LEFT + right) / 2, HEIGHT - 8, "Minutes from the command's start", "middle")
    yield f'<g transform="rotate(-90)">{_text(-(TOP + bottom) / 2, 16, "Dev chrF", "middle")}</g>'
    for tick in (tick for tick in MINUTE_TICKS if tick <= last):
        yield f'<path d="M{x(tick)} {TOP}V{bottom}" stroke="#ddd"/>' + _text(x(tick), bottom + 17, str(tick), "middle")
    for tick in range(low, high + 1, CHRF_TICK):
        yield f'<path d="M{LEFT} {y(tick)}H{right}" stroke="#ddd"/>' + _text(LEFT - 6, y(tick) + 4, str(tick), "end")
    for number, name in enumerate(filter(results.__contains__, CONTENDERS)):
        (label, colour), key = CONTENDERS[name], (right + 22, TOP + 8 + 22 * number)
        points = [(x(minutes), y(chrf)) for minutes, chrf in results[name]["curve"]]
        line = " ".join(f"{across},{down}" for across, down in points)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield "".join(f'<circle cx="{across}" cy="{down}" r="4" fill="{colour}"/>' for across, down in [*points, key])
        yield _text(key[0] + 10, key[1] + 4, label, "start")


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'

"""The HTML reports. Each is one file that loads nothing, and in which all of a user's text is escaped."""

from datetime import timedelta
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(values)


def render_text(template: str, **values: Any) -> str:
    """Render a template of another package. It can extend and import those of this one."""
    return _ENVIRONMENT.from_string(template).render(values)


def _counted(number: float, noun: str) -> str:
    """Write `1 epoch`, `0.043 epochs`, `2.5 epochs` or `5,797 pairs`."""
    figure = f"{number:.2g}" if number < 1 else f"{number:,.1f}".removesuffix(".0")
    return f"{figure} {noun}{'' if figure == '1' else 's'}"


_ENVIRONMENT = Environment(
    loader=PackageLoader(__name__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {
    "thousands": "{:,}".format,
    "counted": _counted,
    "share": "{:.1%}".format,
    "duration": lambda seconds: timedelta(seconds=round(seconds)),
}

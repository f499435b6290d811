"""The directions that a server translates in, and which of them a request asks for."""

from collections.abc import Sequence
from typing import NamedTuple

from langcodes import Language
from starlette.exceptions import HTTPException

from regraft.base.language_codes import weblate_code
from regraft.base.languages import code_of, is_bare, reads, serves
from regraft.realtext.translation import Translate


class ServedDirection(NamedTuple):
    source: str
    target: str
    translate: Translate

    @property
    def codes(self) -> tuple[str, str]:
        """The two languages as the server lists them."""
        return weblate_code(self.source), weblate_code(self.target)

    def fits(self, source: str, target: str) -> bool:
        # OmegaT sends neither a script nor a region, so a bare code stands for the model's.
        is_served = (reads if is_bare(target) else serves)(self.target, target)
        return is_served and (source == "auto" or reads(self.source, source))


def find_direction(directions: Sequence[ServedDirection], source: object, target: object) -> ServedDirection:
    """Return the one direction that fits a request's fields. Of several, one with the listed codes wins."""
    found = []
    if isinstance(source, str) and isinstance(target, str) and max(len(source), len(target)) <= 50:
        found = [each for each in directions if each.fits(source, target)]
        found = [each for each in found if each.codes[1] == target] or found
        found = [each for each in found if each.codes[0] == source] or found
    if len({each.codes for each in found}) != 1:
        listed = " or ".join("from source={} to target={}".format(*each.codes) for each in directions)
        raise HTTPException(400, f"This server translates only {listed}.")
    return found[0]


def list_languages(directions: Sequence[ServedDirection]) -> list[dict[str, object]]:
    """Weblate wants to find the targets listed too."""
    pairs = sorted({direction.codes for direction in directions})
    return [
        {"code": code, "name": _name(code), "targets": [target for source, target in pairs if source == code]}
        for code in sorted({code for pair in pairs for code in pair})
    ]


def _name(code: str) -> str:
    tag = code_of(code)
    return Language.get(tag, normalize=False).display_name() if tag else code

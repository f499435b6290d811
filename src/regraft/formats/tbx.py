"""Term bases in TBX 2 and 3. A data category may be a `type` (the style DCA) or an element's name (DCT)."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from regraft.config.read_options import ReadOptions
from regraft.formats.entry import Entry
from regraft.formats.variants import paired_variants
from regraft.formats.xml_units import Element, read_units

STATUS_CATEGORIES = ("administrativestatus", "normativeauthorization", "usagestatus", "termstatus", "status")
DEPRECATED = ("deprecated", "superseded", "notrecommended", "obsolete", "forbidden")
TRANSLATABLE_CATEGORIES = ("translatable", "translationneeded")
"""TBX has no category for a term that stays untranslated. These are Crowdin's and Weblate's."""
NOTES = ("descrip", "termNote", "admin")
"""In the style DCA, these elements name their category in `type`."""
SECTIONS = ("langSet", "langSec")
TERM_SECTIONS = ("tig", "ntig", "termSec")


class Term(NamedTuple):
    text: str
    status: str
    translatable: bool


def read_tbx(path: Path, data: ReadOptions) -> Iterator[Entry]:
    """Pair each source term of a concept with the preferred target term. A term that stays is its own target."""
    concepts = read_units(path, ["martif", "tbx"], ["termEntry", "conceptEntry"], data)
    for concept, *sides in paired_variants(path, concepts, SECTIONS, data, needs_target=_has_term_to_translate):
        sources, targets = (_terms(concept, side) for side in sides)
        usable = [term for term in targets if not term.status.startswith(DEPRECATED)]
        usable.sort(key=lambda term: (not term.status.startswith("preferred"), term.status.startswith("admitted")))
        translations = [term.text for term in usable]
        if not sources:
            yield Entry(concept.line, "", "", "not valid XML" if concept.broken else "lacks a language")
        for source in sources:
            if source.status.startswith(DEPRECATED):
                yield Entry(concept.line, source.text, "", "deprecated")
            elif not source.translatable:
                yield Entry(concept.line, source.text, source.text)
            elif translations:
                yield Entry(concept.line, source.text, translations[0], references=translations[1:])
            elif not targets:
                yield Entry(concept.line, source.text, "", "lacks a language")
        yield from (Entry(concept.line, "", term.text, "deprecated") for term in targets if term not in usable)


def _has_term_to_translate(concept: Element) -> bool:
    return all(term.translatable for term in _terms(concept, concept.children(*SECTIONS)))


def _terms(concept: Element, sections: list[Element]) -> list[Term]:
    terms = []
    for section in sections:
        shared = _categories(concept) | _categories(section)
        for term_section in section.children(*TERM_SECTIONS):
            categories = shared | _categories(term_section)
            status = next((categories[name] for name in STATUS_CATEGORIES if name in categories), "")
            stays = any(categories.get(name) in ("no", "false") for name in TRANSLATABLE_CATEGORIES)
            if text := " ".join(" ".join(e.text() for e in term_section.descendants() if e.name == "term").split()):
                terms.append(Term(text, status, not stays and term_section.inherited("translate") != "no"))
    return terms


def _categories(element: Element) -> dict[str, str]:
    """Return the data categories of one level of a concept, with their names and values in bare lowercase letters."""
    categories: dict[str, str] = {}
    for child in element.content:
        if isinstance(child, str) or child.name in (*SECTIONS, *TERM_SECTIONS):
            continue
        if child.name.endswith("Grp"):
            categories |= _categories(child)
        else:
            categories[_letters(child.get("type") if child.name in NOTES else child.name)] = _letters(child.text())
    return categories


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text)).lower()

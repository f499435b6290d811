"""Finds the catalogues of a language pair in a project's folder, and where a missing one belongs.

A slot is the path that the catalogues of all languages share, with `ANY` in the place of the language.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from regraft.base.language_codes import arb_code, are_one_target, bcp47_code, gettext_code
from regraft.base.languages import closest_code, fit
from regraft.formats.naming import side_fit
from regraft.formats.text import read_head

BILINGUAL = (".po", ".xlf", ".xliff")
SUFFIXES = (*BILINGUAL, ".pot", ".json", ".arb", ".xml", ".properties", ".ftl")
FOREIGN_FOLDERS = {"node_modules", "site-packages", "__pycache__", "build", "dist", "target"}
"""These hold copies, or other projects' files. So do hidden ones."""
LOCALE = re.compile(r"[a-z]{2,3}(?:[-_][A-Z][a-z]{3})?(?:[-_](?:[A-Za-z]{2}|\d{3}))?(?:@[a-z]{1,12})?")
ANDROID_FILE = re.compile(r"[\w-]*(?:strings|plurals|arrays)[\w-]*\.xml")
BUNDLE = re.compile(r"(?i:message|bundle|string|label|text|translation)")
ANY = "\ufdd0"


class Catalogue(NamedTuple):
    source: Path | None
    """The template, or the source language's catalogue."""
    target: Path
    """It may not exist yet."""


class Project(NamedTuple):
    root: Path
    """All catalogues lie below it. It is above the given folder if that is one language's."""
    catalogues: list[Catalogue]
    left_out: Counter[str]
    """The number of files by the reason."""


def find_catalogues(path: Path, source_lang: str, target_lang: str) -> Project:
    """`path` is a folder, or one catalogue whose partner is wanted."""
    path, languages = path.resolve(), (source_lang, target_lang)
    root, left_out = _root_of(path, languages), Counter[str]()
    slots: dict[str, dict[str, Path]] = defaultdict(dict)  # the files by their label, which is "" for a template
    for file in _files_in(root):
        if found := _slot_of(file, root, languages):
            slots[found[0]][found[1]] = file
        elif file.is_relative_to(path):
            left_out["not of this pair"] += 1
    slots = {slot: files for slot, files in slots.items() if any(file.is_relative_to(path) for file in files.values())}
    labels = sorted({label for files in slots.values() for label in files if label})
    targets = [
        label for label in labels if side_fit(_code(label), target_lang, "target") > fit(_code(label), source_lang)
    ]
    sources = [label for label in labels if label not in targets and fit(_code(label), source_lang)]
    targets = _alike_to_closest(targets, target_lang)
    catalogues = []
    for slot, files in sorted(slots.items()):
        in_order = (*_alike_to_closest([label for label in sources if label in files], source_lang), "")
        source = files.get("") or next((files[label] for label in in_order if label in files), None)
        target = next((files[label] for label in targets if label in files), None)
        left_out["for another region"] += len(files.keys() - {"", *sources, *targets})
        if source and not target and _is_seldom_translated(Path(slot)):
            left_out["seldom translated"] += 1
        elif source or target:
            catalogues.append(Catalogue(source, target or Path(slot.replace(ANY, _label(slot, targets, target_lang)))))
    return Project(root, catalogues, +left_out)


def _is_seldom_translated(slot: Path) -> bool:
    """A project may keep the templates of its parts, and translate only the one that joins them."""
    if slot.parent.name != "LC_MESSAGES":
        return False
    names = Counter(file.name for file in slot.parents[2].glob("*/LC_MESSAGES/*.po"))
    return 4 * names[slot.name] < max(names.values(), default=0)


def _root_of(path: Path, languages: Sequence[str]) -> Path:
    folder = path if path.is_dir() else path.parent
    for above in (folder, folder.parent)[: 1 + (folder.name == "LC_MESSAGES" or folder != path)]:
        if above.name == "values" or _names_one_of(above.name.removeprefix("values-"), languages):
            return above.parent
    return folder


def _files_in(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in FOREIGN_FOLDERS)
        for file in (Path(folder, name) for name in sorted(names) if name.endswith(SUFFIXES) and name[0] != "."):
            is_android = file.parent.name.startswith("values") and ANDROID_FILE.fullmatch(file.name)
            is_compiled = file.suffix == ".json" and file.parent.name == "LC_MESSAGES"
            if (is_android or file.suffix != ".xml") and not is_compiled and file.is_file():
                yield file


def _slot_of(file: Path, root: Path, languages: Sequence[str]) -> tuple[str, str] | None:
    """Return a file's slot and its label, if it is a template or is in one of the languages."""
    if file.suffix == ".pot":
        return (slot, "") if (slot := _slot_of_template(file)) else None
    if file.suffix == ".xml":
        label = file.parent.name.removeprefix("values").removeprefix("-")
        slot = str(file.parents[1] / f"values-{ANY}" / file.name)
        return (slot, label) if not label or _names_one_of(label, languages) else None
    *folders, _ = file.relative_to(root).parts
    endings = [file.stem, *(file.stem[found.end() :] for found in re.finditer("[._-]", file.stem))]
    in_name = next((ending for ending in endings if _names_one_of(ending, languages)), "")
    if label := next((name for name in reversed(folders) if _names_one_of(name, languages)), in_name):
        name = file.stem.removesuffix(label) + ANY + file.suffix if in_name == label else file.name
        return str(root.joinpath(*(ANY if folder == label else folder for folder in folders), name)), label
    if file.suffix == ".po":
        stated = re.search(rb'"Language: *([\w@-]+)', read_head(file))
        is_target = stated and not any(map(LOCALE.fullmatch, folders[-2:])) and fit(stated[1].decode(), languages[1])
        return (str(file), stated[1].decode()) if stated and is_target else None
    separator = "_" if file.suffix == ".properties" else "."
    has_label = any(LOCALE.fullmatch(ending) for ending in endings[1:]) and _has_unlabelled_sibling(file, separator)
    if file.suffix in (".properties", ".xlf", ".xliff") and not has_label:
        siblings = _labels_beside(file, separator)
        if siblings or BUNDLE.search(file.stem):
            return str(file.with_name(f"{file.stem}{separator}{ANY}{file.suffix}")), ""
    return None


def _labels_beside(file: Path, separator: str, suffix: str = "") -> list[str]:
    """Return the labels of the files that are named as this one, with a language after its stem."""
    start, suffix = file.stem + separator, suffix or file.suffix
    names = (other.stem for other in file.parent.iterdir() if other.suffix == suffix)
    return [name[len(start) :] for name in names if name.startswith(start) and LOCALE.fullmatch(name[len(start) :])]


def _has_unlabelled_sibling(file: Path, separator: str) -> bool:
    stems = (file.stem[: found.start()] for found in re.finditer(re.escape(separator), file.stem))
    return any(
        stem and (file.with_stem(stem).exists() or _labels_beside(file.with_stem(stem), separator)[1:])
        for stem in stems
    )


def _slot_of_template(template: Path) -> str | None:
    """Follow the other languages. A template of which none of them has a catalogue is not translated by itself."""
    folder = template.parent
    while folder.name in ("LC_MESSAGES", "templates", "pot"):
        folder = folder.parent
    nested = folder / ANY / "LC_MESSAGES" / f"{template.stem}.po"
    if names := {file.name for file in folder.glob("*/LC_MESSAGES/*.po")}:
        return str(nested) if nested.name in names else None
    for separator in "-_.":
        if _labels_beside(template, separator, ".po"):
            return str(template.with_name(f"{template.stem}{separator}{ANY}.po"))
    is_flat = folder.name == "po" or any(folder.glob("*.po"))
    return str(folder / f"{ANY}.po" if is_flat and len([*folder.glob("*.pot")]) <= 1 else nested)


def _names_one_of(label: str, languages: Sequence[str]) -> bool:
    return bool(LOCALE.fullmatch(code := _code(label))) and any(fit(code, language) for language in languages)


def _code(label: str) -> str:
    """Rewrite Android's `pt-rBR`, `b+sr+Latn` and its codes of 1988."""
    label = re.sub(r"-r([A-Z]{2})$", r"-\1", label).removeprefix("b+").replace("+", "-")
    return {"in": "id", "iw": "he"}.get(label, label)


def _alike_to_closest(labels: Sequence[str], language: str) -> list[str]:
    """Of `es_ES` and `es_MX`, only one is wanted. But `es`, `es-ES` and `es_ES` are the same in different formats."""
    if not labels:
        return []
    by_code = {bcp47_code(_code(label)): label for label in labels}
    closest = next(iter(by_code))
    with suppress(ValueError):
        closest = closest_code(bcp47_code(language), [*by_code]) or closest
    alike = [label for label in labels if are_one_target(bcp47_code(_code(label)), closest)]
    return sorted(alike, key=lambda label: label != by_code[closest])


def _label(slot: str, existing: Sequence[str], language: str) -> str:
    """Spell the language of a new catalogue as its format does. The project's other catalogues choose the region."""
    language = _code(existing[0]) if existing else language
    if slot.endswith(".xml"):
        code, *more = bcp47_code(language).split("-")
        code = {"id": "in", "he": "iw"}.get(code, code)
        is_simple = len(more) <= 1 and len(code) == 2 and all(len(part) == 2 for part in more)
        return "-r".join([code, *more]) if is_simple else "+".join(["b", code, *more])
    if slot.endswith(".po"):
        return gettext_code(language)
    has_underscores = slot.endswith((".arb", ".properties")) or "/_locales/" in slot
    return arb_code(language) if has_underscores else bcp47_code(language)

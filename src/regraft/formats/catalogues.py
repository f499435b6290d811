"""A project's catalogues as pairs. Files with one language each are joined by key."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from regraft.base.errors import InputError, gist, reasons
from regraft.config.read_options import ReadOptions
from regraft.formats.entry import LARGEST_DOCUMENT, Entry
from regraft.formats.layouts import BILINGUAL, LOCALE, find_catalogues
from regraft.formats.po import read_po
from regraft.formats.text import decoded, open_bytes
from regraft.formats.xliff import read_xliff

if TYPE_CHECKING:
    from moz.l10n.model import Message, Resource

TARGET, SOURCE = "catalogue ", "source of "
"""A file's role is one of these, and then the path of the target's catalogue within the project."""
PLURAL_ENDING = re.compile(r"(?<=[_.\[])(?:zero|one|two|few|many)(?=\]?$)")
MESSAGE_FIELDS = ("message", "defaultMessage")
MOST_NAMED = 10

log = logging.getLogger(__name__)


class Text(NamedTuple):
    text: str
    line: int = 0
    is_unreviewed: bool = False


def catalogue_files(path: Path, data: ReadOptions) -> dict[str, Path]:
    """Return by role the files of each catalogue that has translations."""
    project, files = find_catalogues(path, *data.languages), {}
    for source, target in project.catalogues:
        name = target.relative_to(project.root)
        if not target.exists():
            project.left_out["without a translation"] += 1
        elif target.suffix in BILINGUAL or (target.suffix == ".json" and not source):
            files[f"{TARGET}{name}"] = target
        elif source:
            files |= {f"{TARGET}{name}": target, f"{SOURCE}{name}": source}
        else:
            project.left_out["without a source"] += 1
    left_out = reasons(project.left_out).replace("dropped", "files left out")
    if not files:
        first, second = data.languages
        raise InputError(
            f"{data.key}: {path} has no catalogues from {first} to {second}{left_out}. Check the languages, or give "
            f"a file of pairs, or the stem of NAME.{first} and NAME.{second}."
        )
    if left_out:
        _warn_once(f"{path}: catalogues found: {sum(role.startswith(TARGET) for role in files)}{left_out}")
    return files


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def read_catalogues(files: Mapping[str, Path], data: ReadOptions) -> Iterator[Entry]:
    targets = {role.removeprefix(TARGET): path for role, path in files.items() if role.startswith(TARGET)}
    counts = Counter[str]()
    for name, path in targets.items():
        for entry in _entries(files.get(SOURCE + name), path, replace(data, path=str(path))):
            counts[name if len(targets) <= MOST_NAMED else f"{path.suffix} files"] += not entry.skipped
            yield entry
    for name, count in counts.items():
        log.info("%s: %s translations", name, f"{count:,}")


def _entries(source: Path | None, target: Path, data: ReadOptions) -> Iterator[Entry]:
    if target.suffix in BILINGUAL:
        return (read_po if target.suffix == ".po" else read_xliff)(target, data)
    targets = _texts(target, data)
    sources = _texts(source, data) if source else {key: Text(key) for key in targets if _is_a_text(key)}
    return joined(sources, targets, data)


def _is_a_text(key: str) -> bool:
    """Laravel and others have no file for the source language, whose texts are the keys."""
    return " " in key or key.istitle()


def joined(sources: Mapping[str, Text], targets: Mapping[str, Text], data: ReadOptions) -> Iterator[Entry]:
    """A plural form that only the target's language has is paired with the source's `other`."""
    for key, (text, line, is_unreviewed) in targets.items():
        source = sources.get(key) or sources.get(PLURAL_ENDING.sub("other", key))
        skipped = "key without a source" if not source else "" if text.strip() else "untranslated"
        skipped = skipped or ("unreviewed" if is_unreviewed and not data.keep_unreviewed else "")
        yield Entry(line, source.text.strip() if source else "", text.strip(), skipped, context=key)
    yield from (Entry(line, text, "", "untranslated") for key, (text, line, _) in sources.items() if key not in targets)


def resource_texts(resource: "Resource[Message]", lines: Mapping[str, int], text: str) -> dict[str, Text]:
    from regraft.formats import resources

    marks = resources.marks_in(text)
    return {
        resources.variant_key(key, selectors): Text(
            resources.Codes().text(pattern), lines.get(entry.id[0], 0), resources.mark_of(entry) in marks
        )
        for entry in resource.all_entries()
        if entry.get_meta("translatable") != "false"
        for key, message in resources.messages_of(entry)
        for selectors, pattern in message
        if pattern
    }


def _texts(path: Path, data: ReadOptions) -> dict[str, Text]:
    if path.stat().st_size > LARGEST_DOCUMENT:
        raise InputError(f"{path} has over {LARGEST_DOCUMENT:,} bytes. Divide it.")
    with open_bytes(path) as file:
        text = "".join(decoded(file, str(path), data))
    if path.suffix not in (".json", ".arb"):
        from regraft.formats import resources  # moz.l10n is slow to load

        return resource_texts(*resources.parse(path, text, resources.FORMAT_OF_SUFFIX[path.suffix]), text)
    try:
        tree = json.loads(text or "{}")
        if isinstance(tree, dict) and len(tree) == 1 and LOCALE.fullmatch(only := next(iter(tree))):
            tree = tree[only] if isinstance(tree[only], dict) else tree  # Rails puts the language around all
        texts = dict(_json_texts(tree, ""))
        json.dumps(texts, ensure_ascii=False).encode()  # raises for half of a surrogate pair
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({gist(error)}). Mend it.") from None
    return {key: Text(text, number) for number, (key, text) in enumerate(texts.items(), 1)}


def _json_texts(node: object, key: str) -> Iterator[tuple[str, str]]:
    """Yield each text with its dotted key, but not the notes of ARB, Chrome and FormatJS."""
    if isinstance(node, str):
        yield key, node
    elif isinstance(node, dict | list):
        members = node if isinstance(node, dict) else dict(enumerate(node))
        fields = [
            name for name in MESSAGE_FIELDS if name in members and members.keys() & {"description", "placeholders"}
        ]
        for name in fields or members:
            if not str(name).startswith("@"):
                yield from _json_texts(members[name], f"{key}.{name}" if key else str(name))

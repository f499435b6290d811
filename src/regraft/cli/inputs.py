"""Opens what `translate` and `analyze` are given: lines, a document, or all the catalogues of a project."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from regraft.base.errors import InputError, in_plain_words, reasons
from regraft.base.paths import nearest
from regraft.cli.outputs import has_content, refuse_to_replace, state_of
from regraft.cli.parser import Parser
from regraft.config.read_options import ReadOptions
from regraft.documents.document import Document
from regraft.documents.kinds import KIND_OF_SUFFIX, LINES, kind_of, open_document
from regraft.formats.reading import sample_key
from regraft.formats.text import OPENERS, line_chunks, open_bytes

if TYPE_CHECKING:
    from regraft.realtext.memory import Memory

READING_KEYS = (
    *("format", "encoding", "source_column", "target_column", "where"),
    *("header", "delimiter", "quoting", "skip_bad_rows", "skip_checks", "subset"),
)


class Input(NamedTuple):
    file: Path | None
    output: Path | None
    kind: str
    document: Document | None
    """Lines have none."""
    state: object = None
    """That of the output when it was read."""

    @property
    def name(self) -> str:
        return str(self.file or "stdin")


@dataclass
class Inputs:
    opened: list[Input] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """What is wrong with each file of a folder that could not be opened."""
    left_out: Counter[str] = field(default_factory=Counter)


def add_input_arguments(parser: Parser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE|FOLDER",
        nargs="?",
        default="-",
        help=f"a project's folder, lines of text, or one of {' '.join(KIND_OF_SUFFIX)} (default: lines from stdin)",
    )
    parser.add_argument("overrides", nargs="*", metavar="data.KEY=VALUE", help="how to read it, as for regraft preview")
    parser.add_argument(
        "--keep", metavar="PATTERN", action="append", help="keys of a JSON catalogue to leave alone, such as '*.icon'"
    )
    parser.add_argument("--paragraphs", action="store_true", help="FILE is plain text with blank lines between them")


def parse_with_input(parser: Parser, arguments: list[str]) -> argparse.Namespace:
    args = parser.parse_intermixed_args(arguments)
    if args.file.startswith("data.") and "=" in args.file and not Path(args.file).exists():
        args.file, args.overrides = "-", [args.file, *args.overrides]
    args.file = path_or_stream(args.file)
    if args.file and not args.file.exists():
        raise InputError(f"{args.file} is not a file. {nearest(args.file.absolute(), 'Check the path.')}")
    args.is_folder = bool(args.file and args.file.is_dir())
    return args


def path_or_stream(text: str) -> Path | None:
    return None if text == "-" else Path(text).expanduser()


def reading_keys(args: argparse.Namespace) -> ReadOptions:
    data = ReadOptions()
    for override in args.overrides:
        if "=" not in override:
            raise InputError(f"{override}: give only one FILE. Name the file to write with -o.")
        if override.partition("=")[0].split(".")[:2] not in (["data", key] for key in READING_KEYS):
            raise InputError(
                f"{override}: a file to translate takes only the keys data.{', data.'.join(READING_KEYS)}."
            )
    if args.overrides:
        from regraft.config.compose import read_options  # slow, and most files need no key

        data = read_options(args.overrides)
    source, target = args.model.languages(args.source_lang, args.target_lang, args.tag)
    return replace(data, path=str(args.file), source_lang=source, target_lang=target)


def open_inputs(args: argparse.Namespace, data: ReadOptions, memory: Callable[[], "Memory"]) -> Inputs:
    """An output that exists is merged with, or else refused. The `memory` tells which fuzzy messages have changed."""
    if args.is_folder:
        inputs = _open_folder(args, data)
    else:
        kind = _kind(args, data)
        if args.keep and kind != "json":
            raise InputError("--keep names keys of a JSON catalogue, and the input is none. Leave it out.")
        state = state_of(args.output) if args.output else None
        document = _document(args.file, kind, data, args.keep)
        document = document if args.overwrite else _merged(document, args.output)
        inputs = Inputs([Input(args.file, args.output, kind, document, state)])
    for each in inputs.opened:
        if each.document:
            each.document.add_changed(memory)
    return inputs


def chunks_of_lines(file: Path | None, data: ReadOptions) -> Iterator[list[str]]:
    with open_bytes(file) if file else nullcontext(sys.stdin.buffer) as stream:
        yield from line_chunks(stream, str(file or "stdin"), data)


def _open_folder(args: argparse.Namespace, data: ReadOptions) -> Inputs:
    from regraft.formats.layouts import find_catalogues  # the tables of languages are slow to load

    if not data.source_lang or not data.target_lang:
        raise InputError(
            "A folder needs both languages, and the model does not say. Give --source-lang and --target-lang."
        )
    if args.overwrite and not args.output:
        raise InputError(f"--overwrite would discard all the translations in {args.file}. Name another folder with -o.")
    if args.output and args.output.is_file():
        raise InputError(f"{args.output} is a file, and the input is a folder. Name a folder with -o.")
    project = find_catalogues(args.file, data.source_lang, data.target_lang)
    inputs = Inputs(left_out=project.left_out)
    for source, target in (map(_shortened, catalogue) for catalogue in project.catalogues):
        assert target
        output = args.output / target.absolute().relative_to(project.root) if args.output else target
        earlier = output if has_content(output) and not args.overwrite else target
        try:
            file, state = source or target, state_of(output)
            kind = KIND_OF_SUFFIX[file.suffix]
            if not source and kind not in ("po", "xliff"):
                inputs.left_out["without a source"] += 1
                continue
            keep = args.keep if kind == "json" else None
            document = _document(file, kind, replace(data, path=str(file)), keep, is_one_of_many=True)
            inputs.opened.append(
                Input(file, output, kind, document if earlier == file else _merged(document, earlier), state)
            )
        except (InputError, OSError) as error:
            inputs.errors.append(str(in_plain_words(error)).partition(" Or add --overwrite")[0])
    if not inputs.opened and not inputs.errors:
        left_out = reasons(inputs.left_out).replace("dropped", "files left out")
        raise InputError(
            f"{args.file} has no catalogues from {data.source_lang} to {data.target_lang}{left_out}. "
            "Check the languages, or name a file."
        )
    return inputs


def _shortened(path: Path | None) -> Path | None:
    return path.relative_to(Path.cwd()) if path and path.is_relative_to(Path.cwd()) else path


def _kind(args: argparse.Namespace, data: ReadOptions) -> str:
    """Return the kind of the input. Refuse an output whose name promises another."""
    kind = "paragraphs" if args.paragraphs else data.format
    if args.file:
        kind = kind_of(args.file, replace(data, format=kind))
    elif (kind := kind or LINES) != LINES:
        raise InputError(f"Only lines can come from stdin, and not {kind}. Name the file.")
    suffix = args.output.suffix.lower() if args.output else ""
    is_renamed = not args.file or suffix != args.file.suffix.lower()
    if suffix in OPENERS or (is_renamed and KIND_OF_SUFFIX.get(suffix, kind) != kind):
        raise InputError(f"{args.output}: the output will be {kind}, as the input is, and not {suffix}. Rename it.")
    if kind == "xlsx" and not args.output and sys.stdout.isatty():
        raise InputError("A workbook cannot be shown in a terminal. Name the file to write with -o.")
    return kind


def _document(
    file: Path, kind: str, data: ReadOptions, keep: list[str] | None, is_one_of_many: bool = False
) -> Document | None:
    """Return what there is to fill, or None for lines."""
    options = {"keep": keep, "may_lack_keys": is_one_of_many} if keep else {}
    document = None if kind == LINES else open_document(kind, file, replace(data, format=kind), **options)
    if document and data.checks("keys") and (key := sample_key([message.text for message in document.messages])):
        raise InputError(
            f"{file}: most sources look like keys, such as {key}. Give a file with the keys' texts, "
            "or add data.skip_checks=keys if these are the texts."
        )
    return document


def _merged(document: Document | None, output: Path | None) -> Document | None:
    if not output or not has_content(output):
        return document
    try:
        if document and (merged := document.merged_into(output)):
            return merged
    except InputError as error:
        raise InputError(f"{error} Or add --overwrite, which discards all that {output} holds.") from None
    refuse_to_replace(output)
    return document

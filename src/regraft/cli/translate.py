"""`regraft translate`: translates lines of text with a child, or fills a catalogue, table or document."""

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path
from typing import IO, TYPE_CHECKING

from regraft.base.errors import InputError
from regraft.base.paths import nearest
from regraft.cli.outputs import check_distinct, has_content, refuse_to_replace, state_of, whole_file
from regraft.cli.parser import Parser
from regraft.cli.translator_options import add_translator_options, files_read, load_translator, search_options
from regraft.config.read_options import ReadOptions
from regraft.documents.document import Document, Message
from regraft.documents.filling import batch_sizes, in_batches, translate_messages
from regraft.documents.journal import Journal, journal_path
from regraft.documents.kinds import HIDES_UNREVIEWED, KIND_OF_SUFFIX, LINES, kind_of, open_document
from regraft.documents.review import RANKING_START, Review
from regraft.formats.reading import sample_key
from regraft.formats.text import OPENERS, line_chunks, open_bytes
from regraft.parents.model_folder import open_model
from regraft.realtext.translation import Approved, Translate, Translation

if TYPE_CHECKING:
    from regraft.inference.translator import Translator

READING_KEYS = (
    *("format", "encoding", "source_column", "target_column", "where"),
    *("header", "delimiter", "quoting", "skip_bad_rows", "skip_checks", "subset"),
)
SOME_WITHHELD = 3
"""The exit status when the output is written, but lacks translations that were broken."""


def main(arguments: list[str]) -> int:
    args = _parse(arguments)
    logging.basicConfig(format="regraft: warning: %(message)s")
    if args.file and (args.file.is_dir() or not args.file.exists()):
        raise InputError(f"{args.file} is not a file. {nearest(args.file.absolute(), 'Check the path.')}")
    args.model = open_model(args.model, args.results)
    data = _reading_keys(args)
    read = files_read(args, data.source_lang, data.target_lang)
    check_distinct(
        {"the input": [args.file or sys.stdin.buffer], **read},
        {"the output": args.output or sys.stdout.buffer, "--confidence": args.confidence},
    )
    _check_ranking(args.confidence)
    kind = _kind(args, data)
    withholds = not args.raw and kind not in HIDES_UNREVIEWED
    review = Review(str(args.file or "stdin"), withholds, keeps_all=bool(args.confidence))
    with ExitStack() as journal, ExitStack() as files:  # the journal outlasts a failure to write the files
        ranking = files.enter_context(whole_file(args.confidence)) if args.confidence else None
        output = files.enter_context(whole_file(args.output))
        document = _document(args, kind, data)
        translate = journal.enter_context(
            _resumable(args, [*chain(*read.values())], document.approved if document else [])
        )
        if document:
            output.write(document.filled(list(_translate_document(document, translate, review))))
        else:
            _translate_lines(args, data, translate, output, review)
        output.flush()
        if ranking:
            ranking.write(review.ranking())
    if document or not args.raw:
        print(f"regraft: {review.summary(document.skipped if document else {})}", file=sys.stderr)
    return SOME_WITHHELD if review.withheld else 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(
        "regraft translate",
        description="Write one translated line for each line read, or fill what is untranslated in a file.",
    )
    add_translator_options(parser)
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        default="-",
        help=f"lines of text, perhaps compressed, or one of {' '.join(KIND_OF_SUFFIX)} (default: lines from stdin)",
    )
    parser.add_argument("overrides", nargs="*", metavar="data.KEY=VALUE", help="how to read it, as for regraft preview")
    parser.add_argument("-o", "--output", metavar="OUT", type=_path, help="default: stdout")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT, with all that people have put there")
    parser.add_argument(
        "--keep", metavar="PATTERN", action="append", help="keys of a JSON catalogue to leave alone, such as '*.icon'"
    )
    parser.add_argument("--paragraphs", action="store_true", help="FILE is plain text with blank lines between them")
    parser.add_argument(
        "--confidence", metavar="FILE", type=_path, help="list the translations there as JSON Lines, the worst first"
    )
    args = parser.parse_intermixed_args(arguments)
    if args.file.startswith("data.") and "=" in args.file and not Path(args.file).exists():
        args.file, args.overrides = "-", [args.file, *args.overrides]
    args.file = _path(args.file)
    return args


def _path(text: str) -> Path | None:
    return None if text == "-" else Path(text).expanduser()


def _reading_keys(args: argparse.Namespace) -> ReadOptions:
    data = ReadOptions()
    for override in args.overrides:
        if "=" not in override:
            raise InputError(f"{override}: translate takes one FILE. Name the file to write with -o.")
        if override.partition("=")[0].split(".")[:2] not in (["data", key] for key in READING_KEYS):
            raise InputError(f"{override}: translate takes only the keys data.{', data.'.join(READING_KEYS)}.")
    if args.overrides:
        from regraft.config.compose import read_options  # slow, and most files need no key

        data = read_options(args.overrides)
    source, target = args.model.languages(args.source_lang, args.target_lang, args.tag)
    return replace(data, path=str(args.file), source_lang=source, target_lang=target)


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


def _check_ranking(path: Path | None) -> None:
    if path and has_content(path):
        with path.open("rb") as file:
            if file.read(len(RANKING_START)) != RANKING_START:
                raise InputError(f"--confidence: {path} holds something else than such a list. Name another file.")


def _document(args: argparse.Namespace, kind: str, data: ReadOptions) -> Document | None:
    """Return what there is to fill, or None for lines. An output that exists is merged with, or else refused."""
    if args.keep and kind != "json":
        raise InputError("--keep names keys of a JSON catalogue, and the input is none. Leave it out.")
    options = {"keep": args.keep} if args.keep else {}
    document = None if kind == LINES else open_document(kind, args.file, replace(data, format=kind), **options)
    if document and data.checks("keys") and (key := sample_key([message.text for message in document.messages])):
        raise InputError(
            f"{args.file}: most sources look like keys, such as {key}. Give a file with the keys' texts, "
            "or add data.skip_checks=keys if these are the texts."
        )
    if args.overwrite or not has_content(args.output):
        return document
    try:
        if document and (merged := document.merged_into(args.output)):
            return merged
    except InputError as error:
        raise InputError(f"{error} Or add --overwrite, which discards all that {args.output} holds.") from None
    refuse_to_replace(args.output)
    return document


@contextmanager
def _resumable(args: argparse.Namespace, files: list[Path], approved: list[Approved]) -> Iterator[Translate]:
    """Yield a function that translates, and saves its work. `files` are those that the translator reads."""

    @cache
    def translator() -> "Translator":
        loaded = load_translator(args)
        if approved and not (args.no_memory or args.raw):
            loaded.remember(approved)
        return loaded

    if not (path := journal_path(args.file, args.output)):
        yield translator().translate_checked
        return
    # The model waits for the first text that is not saved, since there may be none.
    settings = version("regraft"), search_options(args), [(file.name, state_of(file)) for file in files], approved
    with Journal(path, repr(settings), lambda texts: translator().translate_checked(texts)) as journal:
        if saved := len(journal):
            print(f"regraft: going on with the {saved:,} translations that were saved", file=sys.stderr)
        yield journal.translate


def _translate_lines(
    args: argparse.Namespace, data: ReadOptions, translate: Translate, output: IO[bytes], review: Review
) -> None:
    def chunks() -> Iterator[list[str]]:
        with open_bytes(args.file) if args.file else nullcontext(sys.stdin.buffer) as file:
            yield from line_chunks(file, str(args.file or "stdin"), data)

    if args.file and args.file.is_file():
        for _ in chunks():  # a bad file is refused before the model loads
            pass
    numbers, sizes = count(1), batch_sizes()
    for chunk in chunks():
        lines = [Message(next(numbers), " ".join(line.splitlines()) if line.strip() else "") for line in chunk]
        for batch in in_batches(lines, sizes):
            translations = map(review.delivered, batch, translate([line.text for line in batch]))
            output.write("".join(f"{new.text if new else ''}\n" for new in translations).encode())
            output.flush()


def _translate_document(document: Document, translate: Translate, review: Review) -> Iterator[Translation | None]:
    # This is imported here, so that lines start sooner.
    from tqdm.contrib.logging import tqdm_logging_redirect  # type: ignore[import-untyped]

    messages = document.messages
    with tqdm_logging_redirect(total=len(messages), unit=" messages", leave=False, disable=None) as progress:
        for batch in in_batches(messages, batch_sizes()):
            yield from map(review.delivered, batch, translate_messages(batch, translate))
            progress.update(len(batch))

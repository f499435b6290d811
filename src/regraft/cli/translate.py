"""`regraft translate`: translates lines of text with a child, or fills a document or a project's catalogues."""

import argparse
import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, partial
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path
from typing import IO, TYPE_CHECKING

from regraft.base.errors import InputError, in_plain_words
from regraft.cli.inputs import (
    Input,
    Inputs,
    add_input_arguments,
    chunks_of_lines,
    open_inputs,
    parse_with_input,
    path_or_stream,
    reading_keys,
)
from regraft.cli.outputs import check_distinct, has_content, state_of, whole_file
from regraft.cli.parser import Parser
from regraft.cli.translator_options import (
    add_translator_options,
    files_read,
    load_memories,
    load_translator,
    search_options,
)
from regraft.config.read_options import ReadOptions
from regraft.documents.document import Document, Message
from regraft.documents.filling import batch_sizes, in_batches, translate_messages
from regraft.documents.journal import Journal, journal_path
from regraft.documents.kinds import HIDES_UNREVIEWED
from regraft.documents.review import RANKING_START, Review
from regraft.parents.model_folder import open_model
from regraft.realtext.glossary import Glossary
from regraft.realtext.translation import Request, Translate, Translation

if TYPE_CHECKING:
    from regraft.inference.translator import Translator
    from regraft.realtext.memory_index import MemoryIndex

SOME_FAILED, SOME_WITHHELD = 2, 3
"""The exit status when a folder's other files are done, and when an output lacks translations that were broken."""

log = logging.getLogger(__name__)


def main(arguments: list[str]) -> int:
    args = _parse(arguments)
    logging.basicConfig(format="regraft: warning: %(message)s")
    args.model = open_model(args.model, args.results)
    data = reading_keys(args)
    read = files_read(args, data.source_lang, data.target_lang)
    outputs = {"the output": args.output or sys.stdout.buffer, "--confidence": args.confidence}
    check_distinct({"the input": [args.file or sys.stdin.buffer], **read}, outputs)
    _check_ranking(args.confidence)
    inputs = open_inputs(args, data, cache(lambda: load_memories(args).for_tag()))
    filler = _Filler(args, data, inputs, [*chain(*read.values())])
    with ExitStack() as journal, ExitStack() as files:  # the journal outlasts a failure to write the files
        ranking = files.enter_context(whole_file(args.confidence)) if args.confidence else None
        if args.is_folder:
            filler.fill_folder()
        else:
            [only] = inputs.opened
            output = files.enter_context(whole_file(args.output))
            filler.fill(only, journal.enter_context(filler.resumable(only)), output)
        if ranking:
            ranking.write(filler.review.ranking(names_files=args.is_folder))
            filler.write_page(args.confidence)
    documents = [each.document for each in inputs.opened if each.document]
    if documents or args.is_folder or not args.raw:
        summary = filler.review.summary(sum((document.skipped for document in documents), Counter()))
        print(f"regraft: {_files_summary(inputs) if args.is_folder else ''}{summary}", file=sys.stderr)
    return SOME_FAILED if inputs.errors else SOME_WITHHELD if filler.review.withheld else 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(
        "regraft translate",
        description="Write one translated line for each line read, or fill what is untranslated in a file or a folder.",
    )
    add_translator_options(parser)
    add_input_arguments(parser)
    parser.add_argument("-o", "--output", metavar="OUT", type=path_or_stream, help="default: stdout, or FOLDER itself")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT, with all that people have put there")
    parser.add_argument(
        "--confidence",
        metavar="FILE",
        type=path_or_stream,
        help="list the translations there as JSON Lines, the worst first, and on a page beside it",
    )
    return parse_with_input(parser, arguments)


def _check_ranking(path: Path | None) -> None:
    if path and has_content(path):
        with path.open("rb") as file:
            if file.read(len(RANKING_START)) != RANKING_START:
                raise InputError(f"--confidence: {path} holds something else than such a list. Name another file.")


def _files_summary(inputs: Inputs) -> str:
    others = {"failed": len(inputs.errors)} | {f"left out as {why}": files for why, files in inputs.left_out.items()}
    counts = "".join(f", {files:,} {outcome}" for outcome, files in others.items() if files)
    return f"files: {len(inputs.opened):,} done{counts}; messages: "


class _Filler:
    """Fills the inputs with one translator, which is loaded for the first text. `files` are those that it reads."""

    def __init__(self, args: argparse.Namespace, data: ReadOptions, inputs: Inputs, files: Sequence[Path]) -> None:
        self._args, self._data, self._inputs = args, data, inputs
        self._settings = version("regraft"), search_options(args), [(file.name, state_of(file)) for file in files]
        self.review = Review(keeps_all=bool(args.confidence))

    def fill_folder(self) -> None:
        """A file that fails is named, and the others are done."""
        _ = any(each.document and each.document.messages for each in self._inputs.opened) and self._translator
        for each in list(self._inputs.opened):
            assert each.output and each.document
            if not each.document.messages and not self._args.output and not has_content(each.output):
                continue  # an empty catalogue would help nobody
            try:
                each.output.parent.mkdir(parents=True, exist_ok=True)
                with self.resumable(each) as translate, whole_file(each.output) as output:
                    self.fill(each, translate, output)
            except (InputError, OSError) as error:
                self._inputs.opened.remove(each)
                self._inputs.errors.append(str(in_plain_words(error)))
        for message in self._inputs.errors:
            print(f"regraft: error: {message}", file=sys.stderr)

    def fill(self, given: Input, translate: Translate, output: IO[bytes]) -> None:
        if given.output and given.document and state_of(given.output) != given.state:
            raise InputError(
                f"{given.output} was saved by someone else meanwhile, and stays so. Run the command again."
            )
        if given.document:
            output.write(given.document.filled(list(self._translate_document(given, given.document, translate))))
        else:
            self._translate_lines(given, translate, output)
        output.flush()

    @contextmanager
    def resumable(self, given: Input) -> Iterator[Translate]:
        """Yield a function that translates, and saves its work."""
        approved = given.document.approved if given.document else []

        @cache
        def translator() -> "Translator":
            if not (self._args.no_memory or self._args.raw) and (self._approved_in_folder or approved):
                self._translator.memories.remember(*self._approved_in_folder, approved)
            return self._translator

        def translate(texts: Sequence[str | Request]) -> list[Translation]:
            return translator().translate_checked(texts)

        if not (path := journal_path(given.file, given.output)):
            yield translator().translate_checked
            return
        with Journal(path, repr((self._settings, approved)), translate) as journal:
            if saved := len(journal):
                print(f"regraft: going on with the {saved:,} translations that were saved", file=sys.stderr)
            yield journal.translate

    def write_page(self, ranking: Path) -> None:
        from regraft.reports.pages.review import TITLE, review_page  # jinja2 is slow to load

        page = ranking.with_name(f"{ranking.name}.html") if ranking.suffix == ".html" else ranking.with_suffix(".html")
        if (ranking.exists() and not ranking.is_file()) or not (ranked := self.review.ranked()):
            return
        if page.absolute() == (self._args.output or ranking).absolute() or (
            has_content(page) and TITLE not in page.read_bytes()
        ):
            log.warning("%s is another file, so there is no page for the review. Give --confidence another name.", page)
            return
        with whole_file(page) as file:
            file.write(
                review_page(ranked, self._translator.memories.for_tag(), self._translator.glossary or Glossary())
            )
        print(f"regraft: the page for the review is {page}", file=sys.stderr)

    @cached_property
    def _translator(self) -> "Translator":
        return load_translator(self._args)

    @cached_property
    def _approved_in_folder(self) -> list["MemoryIndex"]:
        if not self._args.is_folder:
            return []
        from regraft.realtext.memory_index import MemoryIndex

        return [
            MemoryIndex.of(pair for each in self._inputs.opened if each.document for pair in each.document.approved)
        ]

    def _translate_lines(self, given: Input, translate: Translate, output: IO[bytes]) -> None:
        if given.file and given.file.is_file():
            for _ in chunks_of_lines(given.file, self._data):  # a bad file is refused before the model loads
                pass
        numbers, sizes = count(1), batch_sizes()
        delivered = partial(self.review.delivered, given.name, not self._args.raw)
        for chunk in chunks_of_lines(given.file, self._data):
            lines = [Message(next(numbers), " ".join(line.splitlines()) if line.strip() else "") for line in chunk]
            for batch in in_batches(lines, sizes):
                translations = map(delivered, batch, translate([line.text for line in batch]))
                output.write("".join(f"{new.text if new else ''}\n" for new in translations).encode())
                output.flush()

    def _translate_document(
        self, given: Input, document: Document, translate: Translate
    ) -> Iterator[Translation | None]:
        # This is imported here, so that lines start sooner.
        from tqdm.contrib.logging import tqdm_logging_redirect  # type: ignore[import-untyped]

        delivered = partial(
            self.review.delivered, given.name, not self._args.raw and given.kind not in HIDES_UNREVIEWED
        )
        messages = document.messages
        with tqdm_logging_redirect(total=len(messages), unit=" messages", leave=False, disable=None) as progress:
            for batch in in_batches(messages, batch_sizes()):
                yield from map(delivered, batch, translate_messages(batch, translate))
                progress.update(len(batch))

"""Carries Indico's Spanish from 3.3.6 to 3.3.14, as the tutorial does. The real 3.3.14 stands in for the reviewer."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import polib  # type: ignore[import-untyped]
import sacrebleu

from regraft.translate import Translator

OLD, NEW = "3.3.6", "3.3.14"
CATALOGUES = Path("es_ES/LC_MESSAGES")
MAIN = CATALOGUES / "messages-all.po"
TERM, OLD_WORD, NEW_WORD, CORRECTED = "contribution", r"\bcontribuci(?:ón|on(?=es))e?", "ponencia", 20
Messages = dict[tuple[str | None, str], polib.POEntry]


class Project:
    """The folder has both releases, the project as `msgmerge` leaves it, and the results."""

    def __init__(self, folder: Path, parent: str, overrides: Sequence[str]) -> None:
        self.folder, self.parent, self._overrides = folder.absolute(), parent, overrides
        self.old, self.new = map(self._download, (OLD, NEW))
        self.merged = shutil.copytree(self.new, self.folder / "merged", dirs_exist_ok=True)
        for old in (self.old / CATALOGUES).glob("*.po"):
            files = old, self.new / f"{old.stem}.pot", "-o", self.merged / CATALOGUES / old.name
            subprocess.run(["msgmerge", "--quiet", "--previous", *files], check=True)

    def regraft(self, *arguments: str | Path) -> None:
        subprocess.run([sys.executable, "-m", "regraft", *arguments], cwd=self.folder, check=True)

    def train(self, name: str, pairs: Path, *keys: str) -> None:
        self.regraft("run", "--train", pairs, f"name={name}", *keys, *self._overrides)

    def fill(self, model: str, name: str, *flags: str) -> Path:
        """Fill a copy of the merged project."""
        filled = shutil.copytree(self.merged, self.folder / name, dirs_exist_ok=True)
        self.regraft("translate", model, name, *flags)
        return filled

    def experiment(self, name: str) -> Path:
        return self.folder / "results" / "experiments" / name

    def _download(self, version: str) -> Path:
        if not (self.folder / version).exists():
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--ignore-requires-python"]
            subprocess.run([*pip, "--only-binary=:all:", f"indico=={version}", "--dest", self.folder], check=True)
            with zipfile.ZipFile(next(self.folder.glob(f"indico-{version}-*.whl"))) as wheel:
                wanted = [name for name in wheel.namelist() if re.search(r"translations/(es_ES/|[^/]+\.pot)", name)]
                wheel.extractall(self.folder / version, wanted)
        return self.folder / version / "indico" / "translations"


def messages(catalogue: Path) -> Messages:
    return {(each.msgctxt, each.msgid): each for each in polib.pofile(str(catalogue)) if not each.obsolete}


def correct(project: Path, texts: dict[tuple[str | None, str], str]) -> None:
    """Write and confirm translations, as a reviewer does."""
    catalogue = polib.pofile(str(project / MAIN))
    for entry in catalogue:
        if not entry.obsolete and (text := texts.get((entry.msgctxt, entry.msgid))):
            entry.msgstr, entry.fuzzy = text, False
    catalogue.save()


def chrf(outputs: Messages, references: Messages, keys: Collection[tuple[str | None, str]]) -> float:
    texts, wanted = ([side[key].msgstr for key in keys] for side in (outputs, references))
    return round(sacrebleu.corpus_chrf(texts, [wanted]).score, 1)


def second_release(project: Project, report: Callable[[str, object], None]) -> None:
    """Train, fill, correct half of the new and the changed messages, update, and publish."""
    project.train("indico", project.old, "data.source_lang=en", "data.target_lang=es", f"--parent={project.parent}")
    filled = project.fill("indico", "filled", "--confidence", "review.jsonl")
    before, real = messages(project.merged / MAIN), messages(project.new / MAIN)
    scored = [key for key, each in before.items() if not each.translated() and real[key].msgstr and not real[key].fuzzy]
    changed = [key for key in scored if before[key].msgstr]
    kinds = {"new": [key for key in scored if key not in changed], "changed": changed}
    report("messages", {kind: len(keys) for kind, keys in kinds.items()})
    unaided = project.fill("indico", "unaided", "--no-memory")
    for name, folder in {"msgmerge": project.merged, "no memory": unaided, "regraft": filled}.items():
        report(f"chrF, {name}", {kind: chrf(messages(folder / MAIN), real, keys) for kind, keys in kinds.items()})

    after = messages(filled / MAIN)
    report(
        "approved messages changed", sum(str(old) != str(after[key]) for key, old in before.items() if old.translated())
    )
    report("errors of msgfmt", _msgfmt_errors(filled))
    report("errors of msgfmt with fuzzy messages", _msgfmt_errors(filled, "--use-fuzzy"))
    report("errors of msgfmt in the real release", _msgfmt_errors(project.new))
    approved = {
        key: each.msgstr for key, each in messages(project.old / MAIN).items() if each.msgstr and not each.fuzzy
    }
    report("approved messages not given back", _not_given_back(project, "indico", approved))

    corrections, others = {key: real[key].msgstr for key in scored[::2]}, scored[1::2]
    correct(filled, corrections)
    _update(project, "indico", "updated", corrections, report)
    updated = messages(project.fill("updated", "refilled") / MAIN)
    report("chrF of the other half", {"before": chrf(after, real, others), "after": chrf(updated, real, others)})
    project.regraft("publish", "updated", "indico.argosmodel", "--overwrite")


def changed_term(project: Project, report: Callable[[str, object], None]) -> None:
    """Correct a term in twenty messages, update again, and translate the messages that no model was trained on."""
    entries = messages(project.folder / "filled" / MAIN)
    with_term = {key: each for key, each in entries.items() if TERM in each.msgid.lower() and each.msgstr}
    held_out = {*(project.experiment("indico") / "test.src").read_text(encoding="utf-8").splitlines()}
    unseen = [each.msgid for each in with_term.values() if each.fuzzy or each.msgid in held_out]
    old = {key: each.msgstr for key, each in with_term.items() if each.msgid not in unseen}
    new = [(key, changed) for key, text in old.items() if (changed := re.sub(OLD_WORD, NEW_WORD, text)) != text]
    correct(project.folder / "filled", corrections := dict(new[:: len(new) // CORRECTED][:CORRECTED]))
    _update(project, "updated", "new-term", corrections, report)
    for name in "updated", "new-term":
        files = (project.experiment(name) / f"test.{suffix}" for suffix in ("src", "hyp", "ref"))
        rows = zip(*(file.read_text(encoding="utf-8").splitlines() for file in files), strict=True)
        _, outputs, references = zip(*(row for row in rows if TERM not in row[0].lower()), strict=True)
        report(f"{name}: chrF of the old test set without the term", sacrebleu.corpus_chrf(outputs, [references]).score)
        translator = Translator(project.experiment(name))
        translator.memories.hold_out(unseen)
        uses = sum(NEW_WORD in each.text.lower() for each in translator.translate_checked(unseen))
        report(f"{name}: unseen messages with the new term", f"{uses} of {len(unseen)}")


def _update(
    project: Project,
    parent: str,
    name: str,
    corrections: dict[tuple[str | None, str], str],
    report: Callable[[str, object], None],
) -> None:
    project.train(name, project.folder / "filled", f"parent.experiment={parent}")
    report(f"{name}: corrections not given back", _not_given_back(project, name, corrections))
    metrics = json.loads((project.experiment(name) / "metrics.json").read_bytes())
    report(f"{name}: change in the old test set's chrF", metrics["against_parent"]["test"])


def _msgfmt_errors(project: Path, *flags: str) -> int:
    command = "msgfmt", "--check", *flags, "-o", "-"
    checks = [subprocess.run([*command, file], capture_output=True) for file in project.rglob("*.po")]
    return sum(max(1, len(each.stderr.splitlines()) - 1) for each in checks if each.returncode)


def _not_given_back(project: Project, model: str, approved: dict[tuple[str | None, str], str]) -> int:
    """Fill a template of these messages, so that only the model's own memory can know them."""
    template = polib.POFile()
    template.extend(polib.POEntry(msgctxt=context, msgid=source) for context, source in approved)
    template.save(str(project.folder / "empty.pot"))
    project.regraft("translate", model, "empty.pot", "-o", "again.po", "--overwrite")
    again = messages(project.folder / "again.po")
    return sum(again[key].msgstr.strip() != text.strip() for key, text in approved.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to work")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="for each regraft run")
    parser.add_argument("--parent", default="google-t5/t5-small")
    args, figures = parser.parse_args(), dict[str, object]()
    project = Project(args.folder, args.parent, args.overrides)
    try:
        second_release(project, figures.__setitem__)
        changed_term(project, figures.__setitem__)
    finally:
        print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()

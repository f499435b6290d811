"""`regraft translate` with a stand-in for the model, so that each byte of its output can be foretold."""

import re
from types import SimpleNamespace

import pytest

from regraft.cli import main
from regraft.cli import translate as command
from regraft.parents.model_folder import ModelFolder, local_model
from regraft.realtext.memory import Memory
from regraft.realtext.translation import Translation


def shout(text):
    """Put the words in capitals, and leave placeholders and tags as they are."""
    parts = re.split(r"(%\(\w+\)s|%\w|<[^<>]+>|\{+\w+\}+)", text)
    return "".join(part if index % 2 else part.upper() for index, part in enumerate(parts))


def before_and_after(marked):
    """Return the two files that one text stands for, in which a change is written as «before→after»."""
    return tuple(re.sub("«(.*?)→(.*?)»", rf"\{side}", marked, flags=re.DOTALL) for side in (1, 2))


@pytest.fixture
def model(monkeypatch, tmp_path, tmp_path_factory):
    """The translation of a text with `bad` is broken, and that of one with `odd` is in doubt."""

    def translate_checked(requests):
        texts = [request if isinstance(request, str) else request.text for request in requests]
        model.seen += texts
        model.requests += requests
        return [
            Translation(
                model.translate(text),
                1 / (1 + len(text)),
                ("loop",) * ("bad" in text) + ("far too long",) * ("odd" in text),
            )
            for text in texts
        ]

    def load(_):
        model.loaded += 1
        memories = SimpleNamespace(remember=lambda *groups: model.remembered.extend(groups[-1]), for_tag=Memory)
        return SimpleNamespace(translate_checked=translate_checked, memories=memories, glossary=None)

    model = SimpleNamespace(translate=shout, seen=[], requests=[], remembered=[], loaded=False, languages=("en", "cs"))
    model.cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(command, "load_translator", load)
    monkeypatch.setattr(
        command, "open_model", lambda name, results: ModelFolder(local_model(name, results) or tmp_path / name)
    )
    monkeypatch.setattr(ModelFolder, "languages", lambda *_: model.languages)
    monkeypatch.setenv("XDG_CACHE_HOME", str(model.cache))
    monkeypatch.chdir(tmp_path)
    return model


@pytest.fixture
def filled(model, tmp_path):
    """Translate a file, and return the output. `into` is what that holds before."""

    def filled(name, content, *arguments, into=None, status=0):
        output = tmp_path / f"out-{name}"
        output.unlink(missing_ok=True)
        for path, text in (tmp_path / name, content), (output, into):
            if text is not None:
                path.write_bytes(text.encode() if isinstance(text, str) else text)
        assert main(["translate", "model", name, "-o", output.name, *arguments]) == status
        return output.read_bytes().decode() if isinstance(content, str) else output.read_bytes()

    return filled

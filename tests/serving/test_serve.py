"""The server: its API in this process with a stand-in for the model, and the command with real clients."""

import asyncio
import os
import re
import shutil
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from http.client import HTTPConnection
from urllib.error import HTTPError

import httpx2
import pytest
from libretranslatepy import LibreTranslateAPI
from starlette.testclient import TestClient

from regraft.base.errors import InputError
from regraft.cli import main
from regraft.documents.html_text import HtmlText
from regraft.inference.engine import Engine
from regraft.parents.direction import Direction
from regraft.realtext.about import ABOUT
from regraft.realtext.checks import LOOP, TOO_SHORT
from regraft.realtext.sentence_translator import Hypothesis
from regraft.realtext.translation import Translation
from regraft.serving.access import WebPageGuard
from regraft.serving.api import Api
from regraft.serving.batcher import BATCH_CHARACTERS, Abandoned, Batcher, PendingRequest
from regraft.serving.directions import ServedDirection
from regraft.serving.limits import Limits
from regraft.translate import Translator
from runs import finish, read_until, start
from shouting import shout
from toy import toy_pairs

DIRECTION = {"source": "en", "target": "pt"}
TEXT = "café & 100% +1\n😀"
LIMITS = Limits(characters=100, queue=3, texts=5)
PROBLEMS = {"LOOP": (LOOP,), "DOUBT": (TOO_SHORT,)}
HALF_A_HEADER = b"POST /translate HTTP/1.1\r\nHost: localhost\r\n"
SERVER = """
import resource, sys
from regraft.cli.arguments import show_log
from regraft.realtext.translation import Translation
from regraft.serving.api import Api
from regraft.serving.directions import ServedDirection
from regraft.serving.limits import Limits
from regraft.serving.server import listen, serve

def translate(texts):
    if texts == ["wait"]:
        print("working", flush=True)
        open("gate").read()
    return [Translation(text.upper(), 1) for text in texts]

resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
show_log()
limits = Limits(queue=2, seconds_for_header=0.5, seconds_to_send=3600)
api = Api([ServedDirection("en", "pt", translate)], limits, *sys.argv[1:])
serve(api, listen("127.0.0.1", 0, may_be_public=False))
"""


class Shouting:
    """Translates into capitals, once `free` is set, and remembers its batches."""

    def __init__(self):
        self.batches, self.free = [], threading.Event()
        self.free.set()

    def __call__(self, texts):
        self.batches.append(texts)
        self.free.wait()
        if "fail" in texts:
            raise InputError("Out of memory.")
        shouted = map(shout, texts)
        return [
            Translation(text, 0.25, PROBLEMS[text]) if text in PROBLEMS else Translation(text, 0.5) for text in shouted
        ]


@pytest.fixture
def model():
    return Shouting()


def api_of(model, source="en", target="pt", limits=LIMITS, **options):
    return Api([ServedDirection(source, target, model)], limits, **options)


@pytest.fixture
def client(model):
    return TestClient(api_of(model, "eng_Latn", "pt_PT").app)


def async_client(api):
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(api.app), base_url="http://testserver")


async def until(condition):
    while not condition():
        await asyncio.sleep(0.001)


@pytest.mark.parametrize(
    "body",
    [
        {"json": DIRECTION | {"q": TEXT, "api_key": "", "format": "text", "alternatives": 0}},
        {"data": DIRECTION | {"q": TEXT}},
        {"files": {name: (None, value) for name, value in (DIRECTION | {"q": TEXT}).items()}},
        {"data": {"q": TEXT}, "params": DIRECTION},
        {"content": "source=EN-us&target=pt-PT&q=café %26 100%25 %2B1%0A😀".encode()},
        {"content": b'{"source": "en", "target": "pt", "q": "caf\\u00e9 & 100% +1\\n\\ud83d\\ude00"}'},
    ],
)
def test_every_kind_of_body_gives_the_same_answer(client, body):
    answer = client.post("/translate", **body).json()
    assert answer == {"translatedText": TEXT.upper(), "withheld": False, "confidence": 0.5, "problems": []}


@pytest.mark.parametrize("encoding", ["json", "data"])
def test_a_list_gives_lists(client, encoding):
    answer = client.post("/translate", **{encoding: {"q": ["a", "", "doubt"], "source": "auto", "target": "pt"}}).json()
    assert answer["translatedText"] == ["A", "", "DOUBT"]
    assert answer["problems"] == [[], [], [TOO_SHORT]]
    assert [detected["language"] for detected in answer["detectedLanguage"]] == ["en"] * 3


@pytest.mark.parametrize(
    ("code", "listed"),
    [("es_ES", "es"), ("zh_TW", "zh-Hant"), ("zh", "zh-Hans"), ("tl", "tl"), ("kmr_Latn", "kmr"), ("plain", "plain")],
)
def test_a_language_is_listed_as_weblate_knows_it(model, code, listed):
    client = TestClient(api_of(model, "en", code).app)
    assert [language["code"] for language in client.get("/languages").json()] == ["en", listed]
    for target in (listed, listed.split("-")[0]):  # as Weblate asks, and as OmegaT does
        assert client.post("/translate", data={"q": "a", "source": "en", "target": target}).status_code == 200


@pytest.mark.parametrize(("own", "other"), [("pt-BR", "pt-PT"), ("es_ES", "es-MX"), ("zh", "zh-TW"), ("sr", "sr-Latn")])
def test_another_region_or_script_is_read_and_not_written(model, own, other):
    def status(languages, source, target):
        client = TestClient(api_of(model, *languages).app)
        return client.post("/translate", data={"q": "a", "source": source, "target": target}).status_code

    assert (status(("en", own), "en", other), status((own, "en"), other, "en")) == (400, 200)


def test_each_request_finds_its_direction_among_several_or_is_refused():
    def named(source, target):
        return ServedDirection(source, target, lambda _: [Translation(f"{source}>{target}", 1)])

    def answer(source, target, q="a"):
        found = client.post("/translate", json={"q": q, "source": source, "target": target}).json()
        return found.get("translatedText") or found["error"]

    pairs = ("en", "pt-BR"), ("en", "pt-PT"), ("de", "en"), ("cs", "en"), ("en", "de"), ("de-CH", "en"), ("en", "de-CH")
    client = TestClient(Api([named(*pair) for pair in pairs], LIMITS).app)
    listed = {language["code"]: language["targets"] for language in client.get("/languages").json()}
    assert (listed["en"], listed["cs"], listed["pt-BR"]) == (["de", "de-CH", "pt-BR", "pt-PT"], ["en"], [])
    assert [answer(*pair) for pair in pairs] == [">".join(pair) for pair in pairs]
    assert (answer("auto", "de"), answer("en", "de", ["test"])) == ("en>de", ["en>de"])
    for unclear in ("auto", "en"), ("en", "pt"), ("de", "cs"):
        assert "from source=de to target=en or from source=cs to target=en" in answer(*unclear)


@pytest.mark.parametrize(
    ("flags", "served"),
    [
        ([], [("en", "el", "<el>"), ("el", "en", "<en>"), ("en", "de", "<de>")]),
        (["--source-lang", "en"], [("en", "el", "<el>"), ("en", "de", "<de>")]),
        (["--target-lang", "de-AT"], [("en", "de-AT", "<de>")]),
        (["--tag", "<en>"], [("el", "en", "<en>")]),
    ],
)
def test_the_command_serves_each_direction_that_the_flags_leave_open(monkeypatch, parents, tmp_path, flags, served):
    trained = ("en", "el", "<el>"), ("el", "en", "<en>"), ("en", "de", "<de>")
    shutil.copytree(parents["t5"], folder := tmp_path / "model")
    ABOUT.write(folder, {"directions": [Direction(*direction)._asdict() for direction in trained], "taught": []})
    apis, asked = [], []

    def translate(engine, sentences, **_):
        asked.append((engine.prompt.tag, id(engine.backend)))
        return [[Hypothesis("ok", 0)] for _ in sentences]

    monkeypatch.setattr(Engine, "translate", translate)
    monkeypatch.setattr("regraft.cli.serve.show_log", lambda: None)
    monkeypatch.setattr("regraft.serving.server.serve", lambda api, *_: apis.append(api))
    assert main(["serve", str(folder), "--port", "0", *flags]) == 0
    assert [direction[:2] for direction in apis[0].directions] == [direction[:2] for direction in served]
    for direction, (*_, tag) in zip(apis[0].directions, served, strict=True):
        direction.translate(["dog"])
        assert asked[-1] == (tag, asked[0][1])


def test_a_broken_translation_is_withheld_and_the_others_are_delivered(client, model):
    response = client.post("/translate", json=DIRECTION | {"q": ["a", "loop", "doubt"]})
    assert response.status_code == 200
    assert response.json()["translatedText"] == ["A", "", "DOUBT"]
    assert response.json()["withheld"] == [False, True, False]
    answer = client.post("/translate", json=DIRECTION | {"q": "loop"}).json()
    assert answer == {"translatedText": "", "withheld": True, "confidence": 0.25, "problems": [LOOP]}
    bare = TestClient(api_of(model, raw=True).app)
    assert bare.post("/translate", json=DIRECTION | {"q": "loop"}).json()["translatedText"] == "LOOP"


def test_weblate_can_save_its_settings_for_any_language(client):
    assert client.get("/languages").json() == [
        {"code": "en", "name": "English", "targets": ["pt-PT"]},
        {"code": "pt-PT", "name": "Portuguese (Portugal)", "targets": []},
    ]
    trial = {"api_key": "", "q": ["test"], "source": "en", "target": "de"}
    assert client.post("/translate", json=trial).json()["translatedText"] == ["TEST"]
    assert client.post("/translate", json=trial | {"q": ["other"]}).status_code == 400


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"json": DIRECTION}, 400, "q must be"),
        ({"json": DIRECTION | {"q": ["a", 1]}}, 400, "q must be"),
        ({"json": {"q": "a", "source": "pt", "target": "en"}}, 400, "source=en to target=pt-PT"),
        ({"json": {"q": "a", "source": ["en"]}}, 400, "source=en to target=pt-PT"),
        ({"json": DIRECTION | {"q": "a", "format": "pdf"}}, 400, "text or html"),
        ({"json": ["a"]}, 400, "JSON object"),
        ({"content": b'{"q": "\\ud83d"}'}, 400, "not valid JSON"),
        ({"content": b"q=caf%E9"}, 400, "UTF-8"),
        ({"files": {"q": ("a.txt", b"a")}}, 400, "files"),
        ({"content": b"a", "headers": {"content-type": "multipart/form-data; boundary=b"}}, 400, "multipart"),
        ({"json": DIRECTION | {"q": ["a" * 51] * 2}}, 413, "102 characters"),
        ({"json": DIRECTION | {"q": [""] * 6}}, 413, "6 texts"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(client, model, body, status, message):
    response = client.post("/translate", **body)
    assert (response.status_code, model.batches) == (status, [])
    assert message in response.json()["error"]


def test_every_error_has_one_shape():
    client = TestClient(api_of(lambda _: 1 / 0).app, raise_server_exceptions=False)
    responses = client.get("/translate"), client.post("/detect"), client.post("/translate", data=DIRECTION | {"q": "a"})
    assert [response.status_code for response in responses] == [405, 404, 500]
    assert all(response.json().keys() == {"error"} for response in responses)


def test_the_key_guards_translating_alone(model):
    client = TestClient(api_of(model, key="clé").app)
    for key in (None, "", "cle", "clés", ["clé"], 1):
        assert client.post("/translate", json=DIRECTION | {"q": "a", "api_key": key}).status_code == 403
    assert model.batches == []
    assert client.post("/translate", json=DIRECTION | {"q": "a", "api_key": "clé"}).status_code == 200
    assert client.post("/translate?api_key=clé", data=DIRECTION | {"q": "a"}).status_code == 200
    assert client.get("/languages").status_code == 200


@pytest.mark.parametrize(("headers", "chunks"), [({"content-length": "1000000"}, 0), ({}, 18)])
def test_a_large_body_is_not_read_to_its_end(model, headers, chunks):
    sent = []

    async def endless():
        while True:
            sent.append(chunk := b"a" * 1000)
            yield chunk

    client = async_client(api_of(model))
    assert asyncio.run(client.post("/translate", content=endless(), headers=headers)).status_code == 413
    assert len(sent) == chunks


async def stalled_body():
    yield b"q="
    await asyncio.Event().wait()


def test_a_body_that_stalls_is_given_up(model):
    client = async_client(api_of(model, limits=Limits(seconds_to_send=0.01)))
    assert asyncio.run(client.post("/translate", content=stalled_body())).status_code == 408


def test_the_oldest_stalled_body_makes_room_for_a_new_request(model):
    async def statuses():
        client = async_client(api_of(model, limits=Limits(queue=1, arriving=2, seconds_to_send=3600)))
        oldest, newer = (asyncio.create_task(client.post("/translate", content=stalled_body())) for _ in range(2))
        ordinary = await asyncio.create_task(client.post("/translate", data=DIRECTION | {"q": "a"}))
        return ordinary.status_code, (await asyncio.wait_for(oldest, 60)).status_code, newer.done()

    assert asyncio.run(statuses()) == (200, 408, False)


def test_a_full_queue_refuses_until_the_model_is_free(model):
    async def statuses():
        client = async_client(api_of(model, limits=Limits(queue=1)))
        ask = partial(client.post, "/translate", data=DIRECTION | {"q": "a"})
        first = asyncio.create_task(ask())
        await until(lambda: model.batches)
        second = await ask()
        model.free.set()
        return [response.status_code for response in (await first, second, await ask())]

    model.free.clear()
    assert asyncio.run(statuses()) == [200, 429, 200]


def test_a_stopping_server_finishes_its_batch_and_refuses_the_rest(model):
    async def statuses():
        api = api_of(model)
        ask = partial(async_client(api).post, "/translate", data=DIRECTION | {"q": "a"})
        running = asyncio.create_task(ask())
        await until(lambda: model.batches)
        waiting = asyncio.create_task(ask())
        await until(lambda: api._batcher.unanswered == 2)
        stopped = asyncio.create_task(api.stop())
        await asyncio.sleep(0)
        model.free.set()
        await stopped
        return [response.status_code for response in (await running, await waiting, await ask())]

    model.free.clear()
    assert asyncio.run(statuses()) == [200, 503, 503]


def outcomes_behind_a_busy_model(model, requests, gone=(), other=None, for_other=()):
    """Send all the other requests while the model works on the first."""

    async def send(batcher, texts):
        async def is_abandoned():
            return texts in gone

        request = PendingRequest(other if texts in for_other else model, texts, is_abandoned)
        return [translation.text for translation in await batcher.translate(request)]

    async def send_all():
        batcher = Batcher()
        outcomes = asyncio.gather(*(send(batcher, texts) for texts in requests), return_exceptions=True)
        await until(lambda: model.batches)
        model.free.set()
        return [type(outcome) if isinstance(outcome, Exception) else outcome for outcome in await outcomes]

    model.free.clear()
    return asyncio.run(send_all())


def test_requests_that_wait_share_a_batch_of_bounded_size(model):
    long = "e" * BATCH_CHARACTERS
    requests = [["a"], ["b", "c"], [long, long], [], ["d"]]
    assert outcomes_behind_a_busy_model(model, requests) == [[text.upper() for text in texts] for texts in requests]
    assert model.batches == [["a"], ["b", "c", "d"], [long, long]]


def test_a_batch_holds_one_direction(model):
    other, requests = Shouting(), [["a"], ["b"], ["c"], ["d"], ["e"]]
    outcomes_behind_a_busy_model(model, requests, other=other, for_other=[["b"], ["d"]])
    assert (model.batches, other.batches) == ([["a"], ["c", "e"]], [["b", "d"]])


@pytest.mark.parametrize("order", [["fail", "b", "c"], ["b", "fail", "c"]])
def test_a_request_that_fails_spares_its_batch(model, order):
    outcomes = outcomes_behind_a_busy_model(model, [[text] for text in ("a", *order)])
    assert outcomes[1:] == [InputError if text == "fail" else [text.upper()] for text in order]


def test_nothing_is_translated_for_a_client_that_has_gone(model):
    outcomes = outcomes_behind_a_busy_model(model, [["a"], ["b"], ["c"], ["d"]], gone=[["b"], ["d"]])
    assert outcomes == [["A"], Abandoned, ["C"], Abandoned]
    assert model.batches == [["a"], ["c"]]


@pytest.mark.parametrize(
    ("html", "texts", "translated"),
    [
        (
            "<P class=a>one\n  two</P>\r\n<p> three </p>",
            ["one two", "three"],
            "<P class=a>ONE TWO</P>\r\n<p> THREE </p>",
        ),
        ('a <a title="x>y">b<br>c</a>', ["a <g1>b<x2/>c</g1>"], 'A <a title="x>y">B<br>C</a>'),
        ("caf&eacute; &amp; a &lt; b", ["café & a < b"], "CAFÉ &amp; A &lt; B"),
        ("a &lt;g1&gt; <b>c</b>", ["a <x1/> <g2>c</g2>"], "A &lt;g1&gt; <b>C</b>"),
        (
            "run <code>ls <b>-l</b></code><!-- c --> now",
            ["run <x1/> now"],
            "RUN <code>ls <b>-l</b></code><!-- c --> NOW",
        ),
        ("<b>a<p>b</b></i>", ["<x1/>a", "b<x1/><x2/>"], "<b>A<p>B</b></i>"),
        ("<li translate=no>a<li>b", ["b"], "<li translate=no>a<li>B"),
        ("<div><i class='x notranslate'>a</div>b", ["b"], "<div><i class='x notranslate'>a</div>B"),
        ("<!doctype html><script>if (a<b) c</script><pre>d\n  e</pre><td>1&nbsp;2</td>", [], None),
        ("a <![b]> c", ["a <x1/> c"], "A <![b]> C"),
        ("", [], None),
    ],
)
def test_html_keeps_its_markup(model, html, texts, translated):
    page = HtmlText(html)
    assert page.texts == texts
    assert page.filled(model(texts)).text == (translated or html)


def test_html_has_the_problems_of_all_its_texts(client):
    answer = client.post(
        "/translate", json=DIRECTION | {"q": ["<p>a<p>loop", "<hr>", "<p>doubt"], "format": "html"}
    ).json()
    assert answer == {
        "translatedText": ["", "<hr>", "<p>DOUBT"],
        "withheld": [True, False, False],
        "confidence": [0.25, 1, 0.25],
        "problems": [[LOOP], [], [TOO_SHORT]],
    }


def test_what_keeps_the_server_from_starting_is_one_line(monkeypatch, capsys):
    def refusal(*arguments):
        assert main(["serve", "missing", *arguments]) == 2
        [line] = capsys.readouterr().err.splitlines()
        return line

    monkeypatch.setattr("regraft.cli.serve.show_log", lambda: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"Port {port} of 127.0.0.1 is in use" in refusal("--port", port)
    assert "0 to 65535" in refusal("--port", "70000")
    assert "at least 1" in refusal("--max-queue", "0")
    monkeypatch.setenv("REGRAFT_API_KEY", "")
    assert "key is empty" in refusal()
    monkeypatch.setitem(sys.modules, "hypercorn", None)
    assert "regraft[serve]" in refusal()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0"])
def test_other_machines_are_served_only_with_a_key_or_when_that_is_meant(monkeypatch, capsys, host):
    def bind(*_, **__):
        raise OSError("this test binds nothing")

    monkeypatch.setattr("regraft.cli.serve.show_log", lambda: None)
    monkeypatch.setattr(socket, "create_server", bind)
    monkeypatch.delenv("REGRAFT_API_KEY", raising=False)
    for flags, message in (([], "--allow-anyone"), (["--allow-anyone"], "binds"), (["--api-key", "k"], "binds")):
        assert main(["serve", "missing", "--host", host, *flags]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("headers", "statuses"),
    [
        ({"host": "127.0.0.1:5000"}, [200, 200]),
        ({"host": "[::1]:5000"}, [200, 200]),
        ({"host": "LocalHost", "origin": "http://localhost:3000"}, [200, 200]),
        ({"host": "pages.test:5000"}, [403, 200]),
        ({"host": "127.0.0.1.pages.test"}, [403, 200]),
        ({"host": "["}, [403, 200]),
        ({"host": "localhost", "origin": "https://localhost.pages.test"}, [403, 403]),
        ({"host": "localhost", "origin": "null"}, [403, 403]),
        ({"host": "pages.test", "origin": "http://pages.test"}, [403, 403]),
    ],
)
def test_without_a_key_no_web_page_is_answered(model, headers, statuses):
    clients = [TestClient(WebPageGuard(api_of(model).app, anyone)) for anyone in (False, True)]
    responses = [client.post("/translate", data=DIRECTION | {"q": "a"}, headers=headers) for client in clients]
    assert [response.status_code for response in responses] == statuses
    assert len(model.batches) == statuses.count(200)


@contextmanager
def small_server(monkeypatch, folder, *key):
    """Yield the process of a server that may open 64 files, and its address on loopback."""
    monkeypatch.undo()
    (folder / "small_server.py").write_text(SERVER)
    server = start("small_server", *key, cwd=folder)
    try:
        yield server, ("127.0.0.1", int(re.findall(r":(\d+) ", read_until(server, "Ctrl-C"))[0]))
    finally:
        server.kill()


def sent(address, text, **headers):
    connection = HTTPConnection(*address, timeout=60)
    connection.request("POST", "/translate", f"q={text}&source=en&target=pt&api_key=k", headers)
    return connection


def stall(stack, address, start):
    connection = stack.enter_context(socket.create_connection(address, timeout=60))
    connection.sendall(start)
    return connection


def test_half_sent_headers_are_closed_without_a_word(monkeypatch, tmp_path):
    with small_server(monkeypatch, tmp_path) as (server, address), ExitStack() as stack:
        stalled = [stall(stack, address, HALF_A_HEADER) for _ in range(70)]
        assert sent(address, "a").getresponse().status == 200
        assert sent(address, "a", Origin="http://pages.test").getresponse().status == 403
        assert {connection.recv(1) for connection in stalled} == {b""}
        server.terminate()
        assert finish(server) == ""


def test_stalled_bodies_hold_up_neither_a_client_nor_the_end(monkeypatch, tmp_path):
    os.mkfifo(tmp_path / "gate")
    with small_server(monkeypatch, tmp_path, "k") as (server, address), ExitStack() as stack:
        stalled = [stall(stack, address, HALF_A_HEADER + b"Content-Length: 9\r\n\r\nq=") for _ in range(5)]
        running = sent(address, "wait", Host="behind-a-proxy.test")
        read_until(server, "working")
        server.terminate()
        assert {connection.recv(12) for connection in stalled} == {b"HTTP/1.1 503"}
        (tmp_path / "gate").write_text("")
        assert b"WAIT" in running.getresponse().read()
        finish(server)


@pytest.mark.slow
def test_the_command_serves_fifty_real_clients_and_stops(run_steps, monkeypatch, tmp_path):
    run_steps("report", "train.max_steps=60", "evaluate.max_length=8", "export.enabled=false", "name=served")
    experiment, glossary = tmp_path / "results" / "experiments" / "served", tmp_path / "terms.csv"
    glossary.write_text("en,el\ndog,Rex\n")
    sources = [source for source, _ in toy_pairs(50)]
    outputs = Translator(experiment, beam=1, glossary=glossary).translate_checked(sources)
    expected = ["" if output.is_broken else output.text for output in outputs]
    assert len(set(expected)) > 10

    monkeypatch.undo()  # the server is reached on loopback
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    options = "--port", 0, "--beam", 1, "--glossary", glossary
    server = start("regraft", "serve", experiment, *options, cwd=tmp_path, REGRAFT_API_KEY="secret")
    try:
        [url] = re.findall(r"en to el at (http://127\.0\.0\.1:\d+)", read_until(server, "Ctrl-C"))
        client = LibreTranslateAPI(url, "secret")
        assert [language["code"] for language in client.languages()] == ["el", "en"]
        with ThreadPoolExecutor(50) as clients:
            assert list(clients.map(lambda source: client.translate(source, "en", "el"), sources)) == expected
        with pytest.raises(HTTPError, match="403"):
            LibreTranslateAPI(url).translate("dog", "en", "el")
        server.send_signal(signal.SIGINT)
        finish(server)
    finally:
        server.kill()

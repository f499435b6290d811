"""Stand-ins for the Hugging Face hub on loopback, with as much of its API as `datasets` and an upload ask for."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

COMMIT = "c0ffee" + "0" * 34


@contextmanager
def serving(name, card, files):
    """Serve one data set, and yield the address and a growing list of the requested paths."""
    files = files | {"README.md": f"---\n{yaml.safe_dump(card)}---\n".encode()}
    requested = []
    listing = [{"type": "file", "path": path, "size": len(data), "oid": COMMIT} for path, data in files.items()]

    class Hub(BaseHTTPRequestHandler):
        def answer(self):
            requested.append(path := unquote(urlsplit(self.path).path))
            file = path.partition(f"/datasets/{name}/resolve/{COMMIT}/")[2]
            if file in files:
                body = files[file]
            elif "/paths-info/" in path:
                wanted = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
                body = json.dumps([entry for entry in listing if entry["path"] in wanted]).encode()
            elif path == f"/api/datasets/{name}/tree/{COMMIT}":
                body = json.dumps(listing).encode()
            elif path.startswith(f"/api/datasets/{name}/revision/"):
                body = json.dumps({"id": name, "sha": COMMIT, "cardData": card}).encode()
            else:
                body = b""
            self.send_response(200 if body else 404)
            headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest(), "Content-Length": len(body)}
            for header, value in (headers | ({} if body else {"X-Error-Code": "EntryNotFound"})).items():
                self.send_header(header, str(value))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_POST = answer

        def log_message(self, *_):
            pass

    with _running(Hub) as address:
        yield address, requested


@contextmanager
def accepting():
    """Take uploads for the user `me`. Yield the address, and for each model whether it is private and its files."""
    repositories = {}

    class Hub(BaseHTTPRequestHandler):
        def answer(self):
            path, body = urlsplit(self.path).path, self.rfile.read(int(self.headers["Content-Length"] or 0))
            name, status, reply = "/".join(path.split("/")[3:5]), 200, {}
            if path == "/api/repos/create":
                asked = json.loads(body)
                name, status = f"{asked['organization']}/{asked['name']}", 200 if asked["organization"] == "me" else 403
                if status == 200:
                    repositories.setdefault(name, (asked.get("private") or asked.get("visibility") == "private", {}))
                reply = {"url": f"http://{self.headers['Host']}/{name}"}
            elif "/preupload/" in path:
                files = json.loads(body)["files"]
                reply = {"files": [each | {"uploadMode": "regular", "shouldIgnore": False} for each in files]}
            elif "/commit/" in path:
                files = [each["value"] for each in map(json.loads, body.splitlines()) if each["key"] == "file"]
                repositories[name][1].update({each["path"]: base64.b64decode(each["content"]) for each in files})
                reply = {"commitUrl": f"http://{self.headers['Host']}/{name}/commit/{COMMIT}", "commitOid": COMMIT}
            elif name in repositories:
                reply = {"id": name, "private": repositories[name][0], "sha": COMMIT}
            elif self.command == "GET":
                status = 404
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with _running(Hub) as address:
        yield address, repositories


@contextmanager
def _running(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

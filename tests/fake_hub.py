"""A stand-in for the Hub that keeps repositories in memory, for the real clients to talk to."""

import base64
import hashlib
import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

from helpers import serve

TOKEN = "hf_stand_in"
REPO = r"([\w.-]+/[\w.-]+)"


class Hub(BaseHTTPRequestHandler):
    """Subclass it with fresh `repos`, `private` and `blobs` dicts. Repositories are keyed by (type, id)."""

    def log_message(self, *_):
        pass

    def reply(self, body, status=200, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def revision(self, key):
        return hashlib.sha1(repr(sorted(self.repos[key].items())).encode()).hexdigest()

    def entries(self, key, folder):
        files = {path: data for path, data in self.repos[key].items() if path.startswith(folder)}
        folders = {path.rpartition("/")[0] for path in files} - {"", folder}
        if "recursive=true" not in self.path.lower():
            files = {path: data for path, data in files.items() if path.rpartition("/")[0] == folder}
        listed = [("file", path, data) for path, data in files.items()] + [("directory", path, b"") for path in folders]
        return [{"type": kind, "path": p, "size": len(d), "oid": hashlib.sha1(d).hexdigest()} for kind, p, d in listed]

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        if path == "/api/whoami-v2":
            return self.reply({"name": "me", "orgs": []})
        api = re.fullmatch(rf"/api/(model|dataset|space)s/{REPO}(?:/(\w+)(?:/[^/]+/?(.*))?)?", path)
        file = re.fullmatch(rf"/(?:(dataset|space)s/)?{REPO}/resolve/[^/]+/(.+)", path)
        key = (match := api or file) and (match[1] or "model", match[2])
        if key not in self.repos:
            return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        headers = {"X-Repo-Commit": self.revision(key)}
        missing = {}, 404, headers | {"X-Error-Code": "EntryNotFound"}
        if file:
            data = self.repos[key].get(file[3])
            return (
                self.reply(*missing)
                if data is None
                else self.reply(data, 200, headers | {"ETag": f'"{hashlib.sha1(data).hexdigest()}"'})
            )
        if api[3] == "tree":
            return (
                self.reply(*missing)
                if api[4] and not self.entries(key, api[4])
                else self.reply(self.entries(key, api[4]))
            )
        siblings = [{"rfilename": name} for name in self.repos[key]]
        return self.reply({"id": key[1], "sha": self.revision(key), "private": self.private[key], "siblings": siblings})

    do_HEAD = do_GET

    def do_PUT(self):
        self.blobs[self.path.rpartition("/")[2]] = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply({})

    def do_POST(self):
        path, body = urlsplit(self.path).path, self.rfile.read(int(self.headers["Content-Length"]))
        address = f"http://{self.headers['Host']}"
        if path == "/api/validate-yaml":
            # Names in a card's results may hold only these characters.
            names = re.findall(r"(?m)^ +type: (.*)", json.loads(body)["content"])
            wrong = [{"message": f"{name} is not a name"} for name in names if not re.fullmatch(r"[\w./-]+", name)]
            return self.reply({"errors": wrong}, 400 if wrong else 200)
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply({"error": "Invalid credentials"}, 401)
        if path == "/api/repos/create":
            request = json.loads(body)
            key = request.get("type") or "model", f"{request['organization'] or 'me'}/{request['name']}"
            if not key[1].startswith("me/"):
                return self.reply({"error": "No rights in this namespace"}, 403)
            if key[0] == "space" and request.get("sdk") not in ("gradio", "docker", "static"):
                return self.reply({"error": "A Space needs an SDK"}, 400)
            self.repos.setdefault(key, {})
            self.private.setdefault(key, bool(request.get("private")) or request.get("visibility") == "private")
            return self.reply({"url": f"{address}/{'' if key[0] == 'model' else key[0] + 's/'}{key[1]}"})
        if path.endswith("/info/lfs/objects/batch"):
            wanted = json.loads(body)["objects"]
            return self.reply(
                {"objects": [o | {"actions": {"upload": {"href": f"{address}/lfs/{o['oid']}"}}} for o in wanted]}
            )
        kind, repo, action = re.match(rf"/api/(\w+)s/{REPO}/([\w-]+)", path).groups()
        if action == "preupload":
            modes = {
                f["path"]: "lfs" if f["path"].endswith((".parquet", ".safetensors")) else "regular"
                for f in json.loads(body)["files"]
            }
            return self.reply(
                {"files": [{"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in modes.items()]}
            )
        if action != "commit":
            return self.reply([])
        for line in map(json.loads, body.splitlines()):
            value = line["value"]
            if line["key"] in ("file", "lfsFile"):
                self.repos[kind, repo][value["path"]] = (
                    self.blobs[value["oid"]] if "oid" in value else base64.b64decode(value["content"])
                )
            elif line["key"] == "deletedFile":
                del self.repos[kind, repo][value["path"]]
        revision = self.revision((kind, repo))
        return self.reply({"commitUrl": f"{address}/{repo}/commit/{revision}", "commitOid": revision})


@contextmanager
def empty_hub(home):
    """Yields a running Hub. Its `env` makes a new process talk to it, with its cache in `home`."""
    handler = type("Handler", (Hub,), {"repos": {}, "private": {}, "blobs": {}})
    with serve(handler) as address:
        handler.env = {"HF_ENDPOINT": address, "HF_TOKEN": TOKEN, "HF_HOME": str(home), "HF_HUB_OFFLINE": "0"}
        handler.env |= {"HF_HUB_DISABLE_XET": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
        yield handler

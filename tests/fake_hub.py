"""As much of the Hub's HTTP interface as the real client needs to push and to download."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

DROP = 0


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)

    @property
    def sha(self):
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()


class FakeHub(ThreadingHTTPServer):
    """`fault` is (part of a path, status or DROP, perhaps a message), and fails such requests."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.fault = {}, {}, None
        self.on_request = lambda: None


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def respond(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.on_request()
        if hub.fault and hub.fault[0] in path:
            status, message, *_ = *hub.fault[1:], "injected"
            return status != DROP and self.reply({"error": message}, status)
        if path == "/api/validate-yaml":
            return self.reply({})
        if path == "/api/repos/create":
            asked = json.loads(body)
            key = (asked.get("type", "model"), f"{asked['organization']}/{asked['name']}")
            status = 409 if key in hub.repos else 200
            hub.repos.setdefault(key, Repo(asked.get("visibility") == "private"))
            return self.reply({"url": f"{hub.url}/{key[1]}"}, status)
        if path.startswith("/blob/"):
            hub.blobs[path[6:]] = body
            return self.reply({})
        if path.endswith("/objects/batch"):
            objects = [
                item | {"actions": {"upload": {"href": f"{hub.url}/blob/{item['oid']}"}}}
                for item in json.loads(body)["objects"]
            ]
            return self.reply({"objects": objects})
        parts = re.fullmatch(
            r"(?:/api)?(?:/(model|dataset)s)?/([^/]+/[^/]+)/?(\w*)/?[^/]*/?(.*)", path
        )
        repo = parts and hub.repos.get((parts[1] or "model", parts[2]))
        if not repo:
            return self.reply({"error": "not found"}, 404, X_Error_Code="RepoNotFound")
        if re.search("/revision/(?!main)", path) and repo.sha not in path:
            return self.reply({"error": "not found"}, 404, X_Error_Code="RevisionNotFound")
        return self.respond_for(repo, *parts.groups()[1:], body)

    def respond_for(self, repo, repo_id, action, name, body):
        if action == "auth":
            return self.reply({})
        if action == "preupload":
            files = [
                {"path": f["path"], "shouldIgnore": False}
                | {"uploadMode": "lfs" if f["path"].endswith(("tensors", "parquet")) else "regular"}
                for f in json.loads(body)["files"]
            ]
            return self.reply({"files": files})
        if action == "commit":
            for key, value in (json.loads(line).values() for line in body.splitlines()):
                if key == "file":
                    repo.files[value["path"]] = base64.b64decode(value["content"])
                elif key == "lfsFile":
                    repo.files[value["path"]] = self.server.blobs[value["oid"]]
                elif key == "deletedFile":
                    del repo.files[value["path"]]
            url = f"{self.server.url}/{repo_id}/commit/{repo.sha}"
            return self.reply({"commitUrl": url, "commitOid": repo.sha})
        oids = {path: hashlib.sha1(content).hexdigest() for path, content in repo.files.items()}
        if action == "resolve":
            return self.reply(repo.files[name], ETag=f'"{oids[name]}"', X_Repo_Commit=repo.sha)
        if action == "tree":
            return self.reply(
                [
                    {"type": "file", "path": p, "size": len(repo.files[p]), "oid": oids[p]}
                    for p in oids
                ]
            )
        siblings = [{"rfilename": path} for path in repo.files]
        return self.reply(
            {"id": repo_id, "sha": repo.sha, "private": repo.private, "siblings": siblings}
        )

    do_GET = do_HEAD = do_POST = do_PUT = respond

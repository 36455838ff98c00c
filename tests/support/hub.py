"""A mock of the Hugging Face Hub, with one dataset and one bucket, lab/set."""

import json
from collections import Counter
from urllib.parse import parse_qs, quote, urlsplit

from tests.support.servers import Reply, files_in

COMMIT = "c0ffee" + "0" * 34
API, RESOLVE = "/api/datasets/lab/set/", f"/datasets/lab/set/resolve/{COMMIT}/"
TREE = f"{API}tree/{COMMIT}"


class Hub:
    def __init__(self, root, serve):
        self.root, self.signature, self.token, self.hash = root, 0, None, "a"
        self.revisions = ["main", "refs/pr/7"]
        self.server, self.storage = serve(self.respond), serve(self.send_file)

    def send_file(self, request):
        is_valid = request.target.endswith(f"?signature={self.signature}")
        return files_in(self.root)(request) if is_valid else Reply(403)

    def list(self, request, folder):
        query = parse_qs(urlsplit(request.target).query)
        paths = sorted(folder.rglob("*") if query["recursive"] == ["true"] else folder.iterdir())
        at = int(query.get("cursor", [0])[0])
        page = [
            {"path": str(p.relative_to(self.root)), "size": p.stat().st_size * p.is_file()}
            for p in paths[at : at + 3]
        ]
        link = f"{self.server.url}{request.target.split('&')[0]}&cursor={at + 3}"
        headers = {"Link": f'<{link}>; rel="next"'} if paths[at + 3 :] else {}
        return Reply(200, json.dumps(page).encode(), headers)

    def respond(self, request):
        path = request.path
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return Reply(401, headers={"X-Error-Message": "Access is restricted"})
        if path.removeprefix(f"{API}revision/") in self.revisions:
            return Reply(200, json.dumps({"sha": COMMIT}).encode())
        path = path.replace("/api/buckets/lab/set/tree", TREE)
        path = path.replace("/buckets/lab/set/resolve/", RESOLVE)
        if path.startswith(TREE) and (folder := self.root / path[len(TREE) + 1 :]).is_dir():
            return self.list(request, folder)
        if not path.startswith(RESOLVE) or not (self.root / path[len(RESOLVE) :]).is_file():
            return Reply(404, headers={"X-Error-Message": "Not found"})
        assert (request.method, request.headers["Range"]) == ("HEAD", None)
        location = f"{self.storage.url}/{quote(path[len(RESOLVE) :])}?signature={self.signature}"
        return Reply(302, headers={"Location": location, "X-Xet-Hash": self.hash})

    def resolves(self):
        return Counter(r.path for r in self.server.requests if r.path.startswith(RESOLVE))

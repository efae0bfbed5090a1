"""A stand-in for GitHub and GitLab on loopback, as far as `gh` and `glab` need them to handle a request.

The programs reach it as their proxy, so that nothing of theirs can leave this machine.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from scripts.toolchains import programs_of

SITES = {"gh": "http://github.localhost", "glab": "http://gitlab.localhost"}
PROJECT = "team/calc"
GLAB_SETTINGS = """\
check_update: false
telemetry: false
host: gitlab.localhost
hosts:
  gitlab.localhost: {api_protocol: http, api_host: gitlab.localhost, token: dummy, user: ada}
"""


class Forge(ThreadingHTTPServer):
    """`requests` holds each pull request: its title, body, head, base, draft and state."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.refuses_new = [], False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def environ(self, program, folder, path):
        folder.mkdir(exist_ok=True)
        (folder / "config.yml").touch(0o600)
        (folder / "config.yml").write_text(GLAB_SETTINGS if program == "glab" else "version: 1\n")
        proxy = f"http://127.0.0.1:{self.server_port}"
        return {
            "PATH": f"{programs_of(program)}:{path}",
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
            "GH_CONFIG_DIR": str(folder),
            "GH_TOKEN": "dummy",
            "GH_TELEMETRY": "false",
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GLAB_CONFIG_DIR": str(folder),
        }

    def add(self, title, body, head, base, draft):
        number, state = len(self.requests) + 1, "open"
        self.requests.append(
            {
                "number": number,
                "title": title,
                "body": body,
                "head": head,
                "base": base,
                "draft": draft,
                "state": state,
            }
        )
        return self.requests[-1]

    def github(self, query, variables):
        given = variables.get("input", {})
        action = re.search(r"\{\s*(\w+)", query)[1]
        if action == "createPullRequest":
            if self.refuses_new:
                return {"errors": [{"message": "Requests are turned off."}]}
            made = self.add(*(given[it] for it in ("title", "body", "headRefName", "baseRefName", "draft")))
            return {"data": {action: {"pullRequest": _pull_request(made)}}}
        if "pullRequestId" in given:
            changed = self.requests[int(given["pullRequestId"]) - 1]
            drafts = {"markPullRequestReadyForReview": False, "convertPullRequestToDraft": True}
            changed |= {
                "body": given.get("body", changed["body"]),
                "draft": drafts.get(action, changed["draft"]),
            }
            return {"data": {action: {}}}
        if "pullRequests(" in query:
            head = variables.get("headBranch") or variables.get("headRefName")
            states = variables.get("state") or variables.get("states") or ["OPEN", "CLOSED", "MERGED"]
            found = [
                _pull_request(it)
                for it in reversed(self.requests)
                if it["head"] == head and it["state"].upper() in states
            ]
            return {"data": {"repository": {"pullRequests": {"nodes": found, "totalCount": len(found)}}}}
        if "pr_number" in variables:
            return {
                "data": {
                    "repository": {"pullRequest": _pull_request(self.requests[variables["pr_number"] - 1])}
                }
            }
        if "defaultBranchRef" in query:
            own = {"id": "R", "name": "calc", "owner": {"login": "team"}, "viewerPermission": "WRITE"}
            return {"data": {"repository": own | {"defaultBranchRef": {"name": "main"}}}}
        return {"data": {}}

    def gitlab(self, method, path, query, body):
        if path.endswith("/merge_requests") and method == "GET":
            return [
                _merge_request(it) for it in reversed(self.requests) if [it["head"]] == query["source_branch"]
            ]
        title = body.get("title", "")
        bare = title.removeprefix("Draft: ")
        if path.endswith("/merge_requests"):
            made = self.add(
                bare, body["description"], body["source_branch"], body["target_branch"], bare != title
            )
            return _merge_request(made)
        if found := re.search(r"/merge_requests/(\d+)$", path):
            request = self.requests[int(found[1]) - 1]
            request |= {"title": bare, "draft": bare != title} if title else {}
            request["body"] = body.get("description", request["body"])
            return _merge_request(request)
        site = f"{SITES['glab']}/{PROJECT}"
        return {
            "id": 1,
            "path_with_namespace": PROJECT,
            "default_branch": "main",
            "merge_requests_enabled": True,
            "merge_requests_access_level": "enabled",
            "web_url": site,
            "http_url_to_repo": f"{site}.git",
        }


def _pull_request(request):
    return {
        "id": str(request["number"]),
        "number": request["number"],
        "url": f"{SITES['gh']}/{PROJECT}/pull/{request['number']}",
        "state": request["state"].upper(),
        "isDraft": request["draft"],
        "title": request["title"],
        "body": request["body"],
        "headRefName": request["head"],
        "baseRefName": request["base"],
        "headRepositoryOwner": {"login": "team"},
    }


def _merge_request(request):
    return {
        "id": request["number"],
        "iid": request["number"],
        "web_url": f"{SITES['glab']}/{PROJECT}/-/merge_requests/{request['number']}",
        "state": request["state"].replace("open", "opened"),
        "draft": request["draft"],
        "title": "Draft: " * request["draft"] + request["title"],
        "description": request["body"],
        "source_branch": request["head"],
        "source_project_id": 1,
        "target_project_id": 1,
        "created_at": "2027-01-01T00:00:00Z",
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if url.path == "/graphql":
            answer = self.server.github(body["query"], body.get("variables") or {})
        else:
            answer = self.server.gitlab(self.command, url.path, parse_qs(url.query), body)
        content = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        self.do_GET()

    def do_PUT(self):
        self.do_GET()

    def log_message(self, *_):
        pass

"""Stand-ins for GitHub: its comments API on loopback, and a runner that executes the action's shell steps."""

import json
import os
import re
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

ACTION = Path(__file__).parents[2] / "action.yml"
TOKEN = "token-of-this-job"
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}")
_NAME = re.compile(r"\b(?:inputs|github|runner|steps)\.[\w.-]+")


class FakeGitHub(HTTPServer):
    """The comments of pull request 7 in `acme/agent`. With `refusal` set, every write gets that status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments = []
        self.refusal = None
        self.pull_request = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, body, user):
        self.comments.append({"id": 1000 + len(self.comments), "body": body, "user": user and {"type": user}})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        if address.path == "/repos/acme/agent/pulls/7" and self.server.pull_request:
            return self._reply(200, self.server.pull_request)
        if address.path != "/repos/acme/agent/issues/7/comments":
            return self._reply(404, {})
        query = {name: int(value) for name, (value,) in parse_qs(address.query).items()}
        size = min(query.get("per_page", 30), 100)
        return self._reply(200, self.server.comments[(query.get("page", 1) - 1) * size :][:size])

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self._reply(401, {})
        if self.server.refusal or len(body) > 65_536:
            return self._reply(self.server.refusal or 422, {"message": "\n::error::said by the server"})
        if (self.command, self.path) == ("POST", "/repos/acme/agent/issues/7/comments"):
            self.server.add(body, "Bot")
            return self._reply(201, self.server.comments[-1])
        for comment in self.server.comments:
            if (self.command, self.path) == ("PATCH", f"/repos/acme/agent/issues/comments/{comment['id']}"):
                comment["body"] = body
                return self._reply(200, comment)
        return self._reply(404, {})

    do_PATCH = do_POST

    def _reply(self, status, data):
        content = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def pull_request_event(base, head, labels=(), source="acme/agent"):
    sides = {
        "base": {"sha": base, "repo": {"full_name": "acme/agent"}},
        "head": {"sha": head, "repo": source and {"full_name": source}},
    }
    return {"pull_request": {"number": 7, **sides, "labels": [{"name": name} for name in labels]}}


def merge_group_event(base):
    return {"merge_group": {"base_sha": base, "head_ref": f"refs/heads/gh-readonly-queue/main/pr-7-{base}"}}


@dataclass
class Outcome:
    failed: bool = False
    log: str = ""
    summary: str = ""
    # The inputs of each step that would have called another action, by the step's name.
    used: dict = field(default_factory=dict)
    outputs: dict = field(default_factory=dict)

    def commands(self):
        """The lines of the log that the runner would obey."""
        obeyed, resume = [], None
        for line in map(str.strip, self.log.splitlines()):
            if resume:
                resume = None if line == resume else resume
            elif line.startswith("::stop-commands::"):
                resume = f"::{line.removeprefix('::stop-commands::')}::"
            elif line.startswith("::") or "##[" in line:
                obeyed.append(line)
        assert resume is None, "commands were never resumed"
        return obeyed


def run_action(workspace, temp, server, event, *, file=ACTION, variables=None, only=None, **inputs):
    """`only` names the one step to run."""
    action = yaml.safe_load(file.read_text(encoding="utf-8"))
    temp.mkdir(exist_ok=True)
    files = {name: temp / name for name in ("GITHUB_EVENT_PATH", "GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
    files["GITHUB_EVENT_PATH"].write_text(json.dumps(event), encoding="utf-8")
    files["GITHUB_STEP_SUMMARY"].touch()
    kind = next(iter(event), "push")
    context = {f"inputs.{name}": inputs.get(name, entry.get("default")) for name, entry in action["inputs"].items()}
    context |= {"runner.temp": str(temp), "github.token": TOKEN, "github.event_name": kind}
    context |= {"github.run_id": temp.name, **dict(_flattened("github.event", event))}
    environment = {
        **os.environ,
        **{name: str(path) for name, path in files.items()},
        "GITHUB_API_URL": server.url,
        "GITHUB_REPOSITORY": "acme/agent",
        "GITHUB_EVENT_NAME": kind,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        **(variables or {}),
    }

    def filled(value):
        return _EXPRESSION.sub(lambda found: context.get(found[1].strip(), ""), str(value))

    outcome = Outcome()
    for step in action["runs"]["steps"]:
        if only not in (None, step["name"]) or not _runs(step.get("if", "True"), context, outcome.failed):
            continue
        if "uses" in step:
            outcome.used[step["name"]] = {name: filled(value) for name, value in step["with"].items()}
            continue
        files["GITHUB_OUTPUT"].write_bytes(b"")
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=workspace / filled(step.get("working-directory", ".")),
            env={**environment, **{name: filled(value) for name, value in step["env"].items()}},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        outcome.log += done.stdout
        outcome.failed |= done.returncode != 0
        context[f"steps.{step.get('id')}.outcome"] = "failure" if done.returncode else "success"
        for line in files["GITHUB_OUTPUT"].read_text(encoding="utf-8").splitlines():
            name, _, value = line.partition("=")
            context[f"steps.{step['id']}.outputs.{name}"] = outcome.outputs[name] = value
    outcome.summary = files["GITHUB_STEP_SUMMARY"].read_text(encoding="utf-8")
    return outcome


def _flattened(name, value):
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _flattened(f"{name}.{key}", each)
    elif isinstance(value, str):
        yield name, value


def _runs(condition, context, failed):
    """A condition without a status function holds only while no step has failed."""
    if failed and "cancelled()" not in condition and "always()" not in condition:
        return False
    python = re.sub(r"!(?!=)", " not ", _EXPRESSION.sub(r"\1", condition)).replace("&&", "and")
    python = _NAME.sub(lambda name: repr(context.get(name[0], "")), python)
    return eval(python.strip(), {"cancelled": lambda: False, "always": lambda: True, "endsWith": str.endswith})

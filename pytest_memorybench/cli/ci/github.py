"""GitHub: a step's event, summary and outputs, and the calls to its API, whose failure never fails the job."""

import contextlib
import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from pytest_memorybench.cli.ci.job import CodeChange, git
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import write_text
from pytest_memorybench.support.paths import data_dir

# GitHub drops a step's summary of over 1 MiB.
_SUMMARY_BYTES = 1_000_000
# It takes a comment of 65,536 characters.
_COMMENT_BYTES = 60_000
_PAGE_SIZE = 100
_MOST_PAGES = 50


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise UsageError(f"{name} is not set, so this is not a step of GitHub Actions.")
    return os.environ[name]


def event() -> dict[str, Any]:
    try:
        found: dict[str, Any] = json.loads(Path(_variable("GITHUB_EVENT_PATH")).read_bytes())
    except ValueError as error:
        raise UsageError(f"GITHUB_EVENT_PATH names no JSON file: {error}.") from None
    return found


def change_under_test(queued: Path | None, label: str) -> CodeChange:
    """`queued` is the file in which `look-up` saves a merge queue's pull request, since that event has no labels."""
    if _variable("GITHUB_EVENT_NAME") == "pull_request_target":
        raise UsageError(
            "pull_request_target would run a fork's code with this repository's secrets. Use pull_request."
        )
    given = event()
    if group := given.get("merge_group"):
        if queued is None:
            # An earlier action looks nothing up, and relies on the check that the pull request passed before.
            return CodeChange(group["base_sha"], [label])
        return _change(group["base_sha"], json.loads(queued.read_bytes()))
    if (request := given.get("pull_request")) is None:
        return CodeChange()
    # GitHub checks out a merge of the head into the base, which can be newer than the base that the event names.
    header = git("cat-file", "commit", "HEAD").partition("\n\n")[0]
    parents = [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]
    return _change(parents[0] if parents[1:] == [request["head"]["sha"]] else request["base"]["sha"], request)


def _change(base: str, request: dict[str, Any]) -> CodeChange:
    # The head has no repository once a fork is deleted.
    source, target = (((request.get(side) or {}).get("repo") or {}).get("full_name") for side in ("head", "base"))
    return CodeChange(base, [label["name"] for label in request.get("labels", ())], fork=not source or source != target)


@contextlib.contextmanager
def commands_stopped() -> Iterator[None]:
    """Turn off workflow commands such as `::error::`, which a dataset, a provider or a model could print."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def publish(page: str, failed: bool) -> None:
    """Write the job's summary, and the key under which its datasets are to be cached."""
    _append("GITHUB_STEP_SUMMARY", _shortened(page, _SUMMARY_BYTES))
    if files := sorted((path.as_posix(), path.stat().st_size) for path in data_dir().rglob("*") if path.is_file()):
        _append("GITHUB_OUTPUT", f"data-key={hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]}\n")
    if failed:
        print("::error::The memory gate failed. The job's summary says why.")


def _shortened(page: str, most_bytes: int) -> str:
    """Cut the page to size at the end of a line, so that no Markdown escape is split."""
    content, note = page.encode("utf-8"), "\n\nThe rest is cut. All of it is in the artifact's summary.md.\n"
    if len(content) <= most_bytes:
        return page
    end = "\n\n</details>"
    kept = content[: most_bytes - len(note) - len(end)].rpartition(b"\n")[0].decode("utf-8")
    # A transcript that does not fit is left out whole, since its open fence would swallow the rest.
    blocks = re.finditer(r"^(`{3,})\w+\n.*?^\1$", page, re.MULTILINE | re.DOTALL)
    kept = kept[: next((block.start() for block in blocks if block.start() < len(kept) < block.end()), None)]
    # What follows must not vanish into a fold that was cut open.
    return kept + end * (kept.rfind("\n<details>") > kept.rfind("\n</details>")) + note


def _append(name: str, text: str) -> None:
    with Path(_variable(name)).open("a", encoding="utf-8", newline="\n") as file:
        file.write(text)


def keep_comment(page: str, name: str, report_url: str) -> str:
    """Post the page, and return a log line. It never quotes the server, since the runner obeys commands in logs."""
    request = event().get("pull_request")
    if request is None:
        return "This is no pull request, so there is no comment."
    marker = f"<!-- memorybench: {quote(name, safe='')} -->"
    link = f"[Download the report]({quote(report_url, safe=':/')}) · " if report_url else ""
    body = f"{marker}\n{_shortened(page, _COMMENT_BYTES)}\n{link}Measured at {request['head']['sha']}\n"
    comments = f"issues/{request['number']}/comments"
    try:
        with _client() as client:
            if (own := _find(client, comments, marker)) is None:
                client.post(comments, json={"body": body}).raise_for_status()
                return "Wrote the comment."
            client.patch(f"issues/comments/{own}", json={"body": body}).raise_for_status()
            return "Updated the comment."
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        if status in (403, 404):
            return (
                f"::notice::This token may not comment (HTTP {status}), as is usual for a fork. See the job's summary."
            )
        return f"::warning::The comment was not written (HTTP {status}). See the job's summary."
    except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
        return f"::warning::The comment was not written ({type(error).__name__}). See the job's summary."


def _find(client: httpx.Client, comments: str, marker: str) -> int | None:
    for number in range(1, _MOST_PAGES + 1):
        found = client.get(comments, params={"per_page": _PAGE_SIZE, "page": number}).raise_for_status().json()
        for comment in found:
            # Anyone can type the marker, and a deleted account's comment has no user.
            if comment["user"] and comment["user"]["type"] == "Bot" and comment["body"].startswith(marker):
                return int(comment["id"])
        if len(found) < _PAGE_SIZE:
            break
    return None


def save_queued_request(path: Path) -> str:
    """Save the pull request that a merge queue is testing, and return a log line. Failing that, it has no labels."""
    write_text(path, "{}")
    number = re.search(r"/pr-(\d+)-[0-9a-f]+$", event().get("merge_group", {}).get("head_ref", ""))
    if number is None:
        return "::warning::The merge queue's branch names no pull request, so no label applies."
    try:
        with _client() as client:
            request = client.get(f"pulls/{number[1]}").raise_for_status().json()
        write_text(path, json.dumps({key: request[key] for key in ("labels", "head", "base")}))
    except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
        return f"::warning::Pull request {number[1]} could not be read ({type(error).__name__}), so no label applies."
    return f"The merge queue is testing pull request {number[1]}."


def _client() -> httpx.Client:
    repository = f"{_variable('GITHUB_API_URL').rstrip('/')}/repos/{_variable('GITHUB_REPOSITORY')}"
    headers = {"Authorization": f"Bearer {_variable('GITHUB_TOKEN')}", "Accept": "application/vnd.github+json"}
    return httpx.Client(base_url=repository, headers=headers, timeout=30)

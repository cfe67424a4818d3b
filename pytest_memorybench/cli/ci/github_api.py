"""The calls to GitHub's API: the job's comment, and a merge queue's pull request. No failure here fails the job."""

import json
import re
from pathlib import Path
from urllib.parse import quote

import httpx

from pytest_memorybench.cli.ci.github import event, shortened, variable
from pytest_memorybench.support.files import write_text

# GitHub takes 65,536 characters.
_MOST_BYTES = 60_000
_PAGE_SIZE = 100
_MOST_PAGES = 50


def keep_comment(page: str, name: str, report_url: str) -> str:
    """Post the page, and return a log line. It never quotes the server, since the runner obeys commands in logs."""
    request = event().get("pull_request")
    if request is None:
        return "This is no pull request, so there is no comment."
    marker = f"<!-- memorybench: {quote(name, safe='')} -->"
    link = f"[Download the report]({quote(report_url, safe=':/')}) · " if report_url else ""
    body = f"{marker}\n{shortened(page, _MOST_BYTES)}\n{link}Measured at {request['head']['sha']}\n"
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
    repository = f"{variable('GITHUB_API_URL').rstrip('/')}/repos/{variable('GITHUB_REPOSITORY')}"
    headers = {"Authorization": f"Bearer {variable('GITHUB_TOKEN')}", "Accept": "application/vnd.github+json"}
    return httpx.Client(base_url=repository, headers=headers, timeout=30)

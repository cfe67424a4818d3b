"""Keeping one comment on a pull request up to date. The comment is a courtesy: no failure here fails the job."""

from urllib.parse import quote

import httpx

from pytest_memorybench.cli.ci.github import pull_request, shortened, variable

# GitHub takes 65,536 characters.
_MOST_BYTES = 60_000
_PAGE_SIZE = 100
_MOST_PAGES = 50


def keep_comment(page: str, name: str, report_url: str) -> str:
    """Return a line for the log. It quotes nothing that the server said."""
    request = pull_request()
    if request is None:
        return "This is no pull request, so there is no comment."
    marker = f"<!-- memorybench: {quote(name, safe='')} -->"
    link = f"[Download the report]({quote(report_url, safe=':/')}) · " if report_url else ""
    body = f"{marker}\n{shortened(page, _MOST_BYTES)}\n{link}Measured at {request['head']['sha']}\n"
    repository = f"{variable('GITHUB_API_URL').rstrip('/')}/repos/{variable('GITHUB_REPOSITORY')}"
    headers = {"Authorization": f"Bearer {variable('GITHUB_TOKEN')}", "Accept": "application/vnd.github+json"}
    comments = f"issues/{request['number']}/comments"
    try:
        with httpx.Client(base_url=repository, headers=headers, timeout=30) as client:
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

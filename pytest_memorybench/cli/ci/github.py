"""What GitHub's runner gives a step, and takes from it."""

import contextlib
import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_memorybench.cli.ci.job import git
from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.paths import data_dir

# GitHub drops a step's summary of over 1 MiB.
_SUMMARY_BYTES = 1_000_000


def variable(name: str) -> str:
    if not os.environ.get(name):
        raise UsageError(f"{name} is not set, so this is not a step of GitHub Actions.")
    return os.environ[name]


def pull_request() -> dict[str, Any] | None:
    try:
        event = json.loads(Path(variable("GITHUB_EVENT_PATH")).read_bytes())
    except ValueError as error:
        raise UsageError(f"GITHUB_EVENT_PATH names no JSON file: {error}.") from None
    found: dict[str, Any] | None = event.get("pull_request")
    return found


def base_and_labels() -> tuple[str | None, list[str]]:
    if variable("GITHUB_EVENT_NAME") == "pull_request_target":
        raise UsageError(
            "pull_request_target would run a fork's code with this repository's secrets. Use pull_request."
        )
    request = pull_request()
    if request is None:
        return None, []
    # GitHub checks out a merge of the head into the base, which can be newer than the base that the event names.
    header = git("cat-file", "commit", "HEAD").partition("\n\n")[0]
    parents = [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]
    base = parents[0] if parents[1:] == [request["head"]["sha"]] else request["base"]["sha"]
    return base, [label["name"] for label in request["labels"]]


@contextlib.contextmanager
def commands_stopped() -> Iterator[None]:
    """The runner obeys lines such as `::error::`, and a dataset, a provider or a model could print one."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def publish(page: str, failed: bool) -> None:
    """Write the job's summary, and the key under which its datasets are to be cached."""
    _append("GITHUB_STEP_SUMMARY", shortened(page, _SUMMARY_BYTES))
    if files := sorted((path.as_posix(), path.stat().st_size) for path in data_dir().rglob("*") if path.is_file()):
        _append("GITHUB_OUTPUT", f"data-key={hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]}\n")
    if failed:
        print("::error::The memory gate failed. The job's summary says why.")


def shortened(page: str, most_bytes: int) -> str:
    """Whole lines only: half of one could end inside an escape."""
    content, note = page.encode("utf-8"), "\n\nThe rest is cut. All of it is in the artifact's summary.md.\n"
    if len(content) <= most_bytes:
        return page
    return content[: most_bytes - len(note)].rpartition(b"\n")[0].decode("utf-8") + note


def _append(name: str, text: str) -> None:
    with Path(variable(name)).open("a", encoding="utf-8", newline="\n") as file:
        file.write(text)

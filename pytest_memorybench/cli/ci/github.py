"""Read the event that GitHub Actions gives a step, and write the step's summary and outputs."""

import contextlib
import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_memorybench.cli.ci.job import CodeChange, git
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.paths import data_dir

# GitHub drops a step's summary of over 1 MiB.
_SUMMARY_BYTES = 1_000_000


def variable(name: str) -> str:
    if not os.environ.get(name):
        raise UsageError(f"{name} is not set, so this is not a step of GitHub Actions.")
    return os.environ[name]


def event() -> dict[str, Any]:
    try:
        found: dict[str, Any] = json.loads(Path(variable("GITHUB_EVENT_PATH")).read_bytes())
    except ValueError as error:
        raise UsageError(f"GITHUB_EVENT_PATH names no JSON file: {error}.") from None
    return found


def change_under_test(queued: Path | None, label: str) -> CodeChange:
    """`queued` is the file in which `look-up` saves a merge queue's pull request, since that event has no labels."""
    if variable("GITHUB_EVENT_NAME") == "pull_request_target":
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
    _append("GITHUB_STEP_SUMMARY", shortened(page, _SUMMARY_BYTES))
    if files := sorted((path.as_posix(), path.stat().st_size) for path in data_dir().rglob("*") if path.is_file()):
        _append("GITHUB_OUTPUT", f"data-key={hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]}\n")
    if failed:
        print("::error::The memory gate failed. The job's summary says why.")


def shortened(page: str, most_bytes: int) -> str:
    """Cut the page to size at the end of a line, so that no Markdown escape is split."""
    content, note = page.encode("utf-8"), "\n\nThe rest is cut. All of it is in the artifact's summary.md.\n"
    if len(content) <= most_bytes:
        return page
    end = "\n\n</details>"
    kept = content[: most_bytes - len(note) - len(end)].rpartition(b"\n")[0].decode("utf-8")
    # What follows must not vanish into a fold that was cut open.
    return kept + end * (kept.rfind("\n<details>") > kept.rfind("\n</details>")) + note


def _append(name: str, text: str) -> None:
    with Path(variable(name)).open("a", encoding="utf-8", newline="\n") as file:
        file.write(text)

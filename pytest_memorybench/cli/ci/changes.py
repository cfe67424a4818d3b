"""List a pull request's changes to settings, suites, baselines and recordings, for the job's summary."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_memorybench.cli.ci.job import GateJob, files_at, git
from pytest_memorybench.config.project import parse_toml, project_root
from pytest_memorybench.support.secrets import redact, redact_data
from pytest_memorybench.support.text import one_line

_CONFIGURATION = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "setup.cfg")
# pytest prefers a pyproject.toml that is nearer to the suites.
_NESTED_PROJECTS = ":(glob)*/**/pyproject.toml"
_PIPELINES = (".github/workflows", ".github/actions", ".gitlab-ci.yml")
# The settings that choose which recorded reply a request gets.
_REPLAY_SETTINGS = ("recordings", "record-ignore")


def changes(job: GateJob, base: str) -> Iterator[str]:
    old, new = settings_at(base), settings_at(None)
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            yield f"pyproject.toml: {key} was {_shown(old, key)}, and is now {_shown(new, key)}."
    watched = {
        "Baselines": [f":(literal){job.snapshot_dir}"],
        "Suites": [f":(literal){suite.partition('::')[0]}" for suite in job.suites],
        "pytest's configuration": [_NESTED_PROJECTS, *(f":(top,glob)**/{name}" for name in _CONFIGURATION)],
        "CI": [f":(top){name}" for name in _PIPELINES],
    }
    for what, paths in watched.items():
        if files := changed_files(base, paths):
            yield f"{what}: {', '.join(files)}."


def changed_files(base: str, pathspecs: Sequence[str]) -> list[str]:
    """Each file that differs from the base, as `NAME (added)`, `(changed)` or `(deleted)`."""
    if not pathspecs:
        return []
    fields = git("diff", "--name-status", "--no-renames", "-z", base, "--", *pathspecs).split("\0")[:-1]
    kinds = ({"A": "added", "D": "deleted"}.get(letter, "changed") for letter in fields[::2])
    return [f"{name} ({kind})" for kind, name in zip(kinds, fields[1::2], strict=True)]


def settings_at(commit: str | None) -> dict[str, Any]:
    """`[tool.memorybench]` and `[tool.pytest]` by dotted key, in a commit or else in the working tree."""
    path = Path(os.path.relpath(project_root(Path.cwd()) / "pyproject.toml"))
    if commit is None:
        text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    else:
        text = git("show", f"{commit}:./{path.as_posix()}") if files_at(commit, path) else ""
    try:
        tools = parse_toml(text).get("tool")
    except (ValueError, RecursionError):
        # pytest reports the working tree's fault, and a change that mends the base's must be able to pass.
        return {}
    ours = {name: tools[name] for name in ("memorybench", "pytest") if isinstance(tools, dict) and name in tools}
    return dict(_flattened(redact_data(ours), "tool"))


def _flattened(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}.{key}")
        else:
            yield f"{prefix}.{key}", value


def _shown(settings: Mapping[str, Any], key: str) -> str:
    if key not in settings:
        return "not set"
    return one_line(redact(json.dumps(settings[key], ensure_ascii=False, default=str)), 1000)


def recording_changes(job: GateJob, base: str) -> list[str]:
    """The files and settings by which the pull request changes what is replayed."""
    old, new = ({key.replace("_", "-"): value for key, value in settings_at(at).items()} for at in (base, None))
    keys = [key for name in _REPLAY_SETTINGS if old.get(key := f"tool.memorybench.{name}") != new.get(key)]
    folders = (job.recordings, job.recordings.resolve()) if job.recordings else ()
    return [*keys, *changed_files(base, [f":(literal){folder}" for folder in folders])]

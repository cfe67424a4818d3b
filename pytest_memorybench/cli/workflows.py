"""Fill in the workflows that `memorybench init` writes: the project's branch, and how CI installs the project."""

import json
import shlex
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pytest_memorybench.support.git import quiet_git

_PACKAGE = "pytest-memorybench"
# A file that may list the package, and the commands that install from it.
_INSTALLERS = {
    "uv.lock": ("python -m pip install uv", "uv sync --locked --all-groups --all-extras"),
    "poetry.lock": ("pipx install poetry", "poetry install --all-groups --all-extras"),
    "requirements-dev.txt": ("python -m pip install -r requirements-dev.txt",),
    "requirements.txt": ("python -m pip install -r requirements.txt",),
}
_TO_FILL_IN = """\
      # EDIT THIS STEP: install your project, and pytest-memorybench from where you got it (a wheel, or a pinned
      # git address). It has no release on PyPI, so a package of that name there is someone else's.
      # The action also finds the environment that `uv sync` or `poetry install` makes.
      - name: Install
        run: |
          echo "::error::Fill in this workflow's Install step."
          exit 1"""


def filled(template: Path, root: Path) -> str:
    commands = "".join(f"\n          {command}" for command in install_commands(root))
    step = f"      # Add whatever else your provider needs.\n      - name: Install\n        run: |{commands}"
    text = template.read_text(encoding="utf-8").replace("@BRANCHES@", json.dumps(_branches(root)))
    return text.replace("@INSTALL@", step if commands else _TO_FILL_IN)


def install_commands(root: Path) -> tuple[str, ...]:
    """Empty where CI has no known way to the package."""
    for name, commands in _INSTALLERS.items():
        if (root / name).is_file() and _PACKAGE.encode() in (root / name).read_bytes().replace(b"_", b"-"):
            return commands
    source = _installed_from(root)
    return (f"python -m pip install {shlex.quote(source)}",) if source else ()


def _installed_from(root: Path) -> str | None:
    """What pip recorded of this install, if CI can reach it too: a file in the project, or an https address."""
    try:
        origin = json.loads(metadata.distribution(_PACKAGE).read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url = urlsplit(origin.get("url", ""))
    if url.scheme == "file":
        path = Path(url2pathname(url.path)).resolve()
        return f"./{path.relative_to(root).as_posix()}" if path.is_relative_to(root) and path.exists() else None
    # A user name or a query may be a credential.
    if url.scheme != "https" or url.username or url.query:
        return None
    if commit := origin.get("vcs_info"):
        return f"{_PACKAGE} @ {commit['vcs']}+{url.geturl()}@{commit['commit_id']}"
    return str(url.geturl())


def _branches(root: Path) -> list[str]:
    """The usual names of a default branch, and the remote's own where git knows it."""
    head = quiet_git(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD") or "main"
    return list(dict.fromkeys(["main", "master", head.removeprefix("origin/")]))

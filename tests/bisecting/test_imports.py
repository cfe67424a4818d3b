"""A process in a worktree imports that commit's code, however the project is installed."""

import shutil
import subprocess

import pytest

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.diagnosis.bisecting.repository import Repository
from pytest_memorybench.diagnosis.bisecting.worktree import Project, Worktree, overlay_environment
from pytest_memorybench.support.errors import UsageError

# Like the finder that setuptools installs, it also serves the package's own modules from the checkout.
FINDER = """
import importlib.machinery, importlib.util, sys

class Finder:
    def find_spec(name, path=None, target=None):
        if name == "recall":
            return importlib.util.spec_from_file_location(name, {0!r} + "/__init__.py")
        if name.startswith("recall."):
            return importlib.machinery.PathFinder.find_spec(name, [{0!r}])

sys.meta_path.append(Finder)
"""
SHOW = """
import recall.ranking, recall._version
try:
    import recall.newer
except ImportError:
    print(recall.ranking.AGE, recall._version.NUMBER)
"""


@pytest.fixture
def old(checkout, tmp_path):
    """A function that installs the project in some way, and runs code in a worktree of its first commit."""

    def run(folder, install, code):
        package = checkout.root / folder
        checkout.write(".gitignore", "_version.py\n")
        checkout.write("parts/memory/pyproject.toml", "")
        for name, text in {"__init__": "", "ranking": "AGE = 'old'", "_version": "NUMBER = 7"}.items():
            checkout.write(f"{folder}/{name}.py", text)
        first = checkout.commit()
        checkout.write(f"{folder}/newer.py", "")
        checkout.edit(f"{folder}/ranking.py", "old", "new")
        python = overlay_environment(checkout.root / ".venv")
        install(package, next((checkout.root / ".venv").rglob("site-packages")))
        repository = Repository(checkout.root)
        project = Project(repository, Settings(checkout.root, checkout.root), tmp_path, set(repository.files("HEAD")))
        with Worktree(project, first) as worktree:
            worktree.check_out()
            with worktree.start([str(python), "-c", code], {}, stdout=subprocess.PIPE) as process:
                printed = process.communicate()[0].decode().strip()
            worktree.check_imports()
            return printed or worktree.last_words(), project.borrowed

    return run


def by_path(package, site):
    (site / "editable.pth").write_text(str(package.parent), encoding="utf-8")


def by_finder(package, site):
    (site / "finder.py").write_text(FINDER.format(str(package)), encoding="utf-8")
    (site / "editable.pth").write_text("import finder", encoding="utf-8")


def by_copy(package, site):
    shutil.copytree(package, site / "recall")


@pytest.mark.parametrize(
    ("folder", "install"),
    [
        ("recall", by_finder),
        ("src/recall", by_path),
        ("src/recall", by_finder),
        ("lib/python", by_finder),
        ("parts/memory/src/recall", by_copy),
    ],
)
def test_the_commits_code_is_imported(old, folder, install):
    assert old(folder, install, SHOW) == ("old 7", {f"{folder}/_version.py"})


def test_code_that_is_loaded_from_the_checkout_by_its_path_is_noticed(old, checkout):
    code = f"import runpy; runpy.run_path({str(checkout.root / 'recall/ranking.py')!r})"
    with pytest.raises(UsageError, match=r"recall/ranking\.py was run from your checkout"):
        old("recall", by_path, code)

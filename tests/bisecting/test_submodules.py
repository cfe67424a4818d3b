"""A system that lives in a submodule."""

import shutil

import pytest

from pytest_memorybench.diagnosis.bisecting.repository import Repository
from pytest_memorybench.diagnosis.bisecting.submodules import submodules_of
from tests.bisecting.conftest import BUG, SYSTEM, Checkout
from tests.bisecting.test_command import state

LOCAL = ("-c", "protocol.file.allow=always")


def library(folder, **files):
    made = Checkout(folder)
    made.git("init", "-q", "-b", "main")
    for path in (*folder.glob("*.py"), *folder.glob("*.toml")):
        path.unlink()
    for name, text in files.items():
        made.write(f"{name}.py", text)
    made.commit()
    return made


@pytest.fixture
def bumped(checkout, tmp_path):
    """The tag `good`, then the commit that moves the submodule to a bug, and in `red` a run of that."""
    origin = library(tmp_path / "origin", engine=SYSTEM)
    checkout.git(*LOCAL, "submodule", "add", "-q", str(origin.root), "vendor/lib")
    checkout.write("system.py", "from vendor.lib.engine import Store\n")
    assert checkout.pytest("--provider=system.py:Store", "--update-snapshots", f"--mb-out={tmp_path}/first").code == 0
    checkout.git("tag", "good", checkout.commit())
    origin.edit("engine.py", *BUG)
    checkout.git("-C", "vendor/lib", "pull", "-q")
    bump = checkout.commit()
    assert checkout.pytest("--provider=system.py:Store", f"--mb-out={tmp_path}/red").code == 1
    return bump


def test_the_bump_is_found_and_a_commit_that_the_clone_lacks_is_named(checkout, bumped, bisect, tmp_path):
    before = state(checkout)
    done = bisect(tmp_path / "red", "--good=good", "--provider=system.py:Store")
    assert (done.code, done.output.split()[-1]) == (0, bumped), done
    assert done.says("moves the submodule vendor/lib from")
    assert state(checkout) == before

    for folder in ("vendor/lib", ".git/modules"):
        shutil.rmtree(checkout.root / folder)
    checkout.git("clone", "-q", "--depth=1", (tmp_path / "origin").as_uri(), "vendor/lib")
    done = bisect(tmp_path / "red", "--good=good", "--provider=system.py:Store")
    assert done.code == 1
    assert done.says("The submodule vendor/lib was left empty")


def test_a_nested_submodule_is_checked_out_even_after_its_removal(checkout, tmp_path):
    inner, outer = library(tmp_path / "inner", deep="A = 1\n"), library(tmp_path / "outer", shallow="B = 2\n")
    outer.git(*LOCAL, "submodule", "add", "-q", str(inner.root), "in ner")
    outer.commit()
    checkout.git(*LOCAL, "submodule", "add", "-q", str(outer.root), "lib")
    checkout.git(*LOCAL, "submodule", "update", "-q", "--init", "--recursive")
    old = checkout.commit()
    checkout.git("rm", "-qf", "lib")
    checkout.commit()
    repository = Repository(checkout.root)
    found = submodules_of(repository, old)
    assert [each.check_out(repository, tmp_path / "tree", tmp_path / "hooks") for each in found] == [True, True]
    assert (tmp_path / "tree/lib/in ner/deep.py").read_text(encoding="utf-8") == "A = 1\n"

"""A worker that would measure something else than the controller's checkout is refused before any ingest."""

import shutil
import subprocess
from pathlib import Path

import pytest_memorybench

LAZY = """
import json
import shelf
from stores import Store

class Lazy(Store):
    def search(self, query, k):
        import ranking

        return super().search(query, json.load(open("local.json"))["k"])
"""


def install(packages, name, version, source="", requires=""):
    (packages / f"{name}-{version}.dist-info").mkdir(parents=True)
    metadata = f"Name: {name}\nVersion: {version}\n" + f"Requires-Dist: {requires}\n" * bool(requires)
    (packages / f"{name}-{version}.dist-info" / "METADATA").write_text(metadata)
    (packages / f"{name}.py").write_text(source)


def commit(root):
    for arguments in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm a"):
        subprocess.run(["git", *arguments.split()], cwd=root, check=True)


def append(path, text="\n"):
    path.write_text(path.read_text() + text)


def test_each_difference_from_the_controller_is_named_and_nothing_else(project, machines, tmp_path):
    for name in ("ranking.py", "weights.dat", "README.md"):
        project.write(name, "")
    project.write("lazy.py", LAZY)
    commit(project.root)
    project.write("local.json", '{"k": 5}')
    same, other = machines(), machines()
    ours = tmp_path / "site-packages"
    for packages, source, version in ((ours, "", "1.0"), (same.packages, "", "1.0"), (other.packages, "#", "2.0")):
        install(packages, "shelf", "1.0", source, requires="bolts>=1")
        install(packages, "bolts", version)
    # None of this bears on a score.
    install(ours, "unrelated", "1.0")
    install(same.packages, "unrelated", "2.0")
    append(project.root / "README.md")
    project.write("output.json", "{}")
    shutil.rmtree(same.root / ".git")

    for name in ("ranking.py", "weights.dat", "tiny.json", "test_suite.py", "pyproject.toml"):
        append(other.root / name)
    (other.root / "local.json").unlink()
    (other.root / "left_over.py").touch()
    copy = shutil.copytree(Path(pytest_memorybench.__file__).parent, other.packages / "pytest_memorybench")
    shutil.copytree(Path(__file__).parents[2] / "fixtures", copy / "_bundled" / "fixtures")
    append(copy / "scoring" / "retrieval.py")
    arguments, env = ("--provider=lazy:Lazy", "-d", same.ssh()), {"PYTHONPATH": str(ours)}

    run = project.pytest(*arguments, other.ssh(), env=env)

    assert run.refused(
        "The worker gw1 (machine2) is not like this machine: left_over.py is missing here; local.json is missing "
        "there; pyproject.toml differs; ranking.py differs; test_suite.py differs; the package pytest_memorybench "
        "differs; the package shelf differs; the version of bolts is 2.0 there and 1.0 here; tiny.json differs; "
        "weights.dat differs. "
    ), run
    assert not same.calls("__init__") and not other.calls("__init__") and not run.folder.exists()
    accepted = project.pytest(*arguments, env=env)
    assert accepted.code == 0, accepted


def test_a_socket_worker_one_commit_behind_is_refused_until_its_server_is_restarted(project, machines):
    commit(project.root)
    machine = machines()
    worker = machine.socket()
    append(project.root / "stores.py", "Store.search = lambda *_: []\n")
    commit(project.root)

    behind = project.store("-d", worker)
    assert behind.refused("The worker gw0 (127.0.0.1:", "stores.py differs."), behind

    # The server's process still holds the module of the commit before.
    shutil.copy(project.root / "stores.py", machine.root)
    stale = project.store("-d", worker)
    assert stale.refused("stores.py differs.", "restart its socket server"), stale
    assert not machine.calls("__init__")
    assert project.store("-d", machine.socket()).score("recall@10") == (0, 12)


def test_workers_must_agree_on_data_that_the_controller_lacks(project, machines):
    one, two = machines(), machines()
    data = (project.root / "tiny.json").read_text()
    (one.home / "big.json").write_text(data)
    (two.home / "big.json").write_text(data.replace("amber", "agate"))

    run = project.store("--mb-data=../big.json", "-d", one.ssh(), two.ssh())

    assert run.refused("has other data or models than the first", "its data is"), run
    assert not one.calls("__init__") and not two.calls("__init__")


def test_tx_without_d_does_not_run_a_benchmark_here(project):
    run = project.python("pytest", "--tx=popen")

    assert run.refused("Add -d."), run


def test_a_worker_that_always_dies_at_its_start_ends_the_run(project, machines):
    machine = machines()
    (machine.root / "conftest.py").write_text("import os; os._exit(1)")

    # By then the other worker has collected every test, and none has failed.
    run = project.store("-d", "--tx=popen", machine.ssh())

    assert (run.code, run.verdict) == (1, "incomplete") and run.says("maximum crashed workers reached: 8"), run

"""`run()` and `merge` give the verdict of a whole pytest run."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import pytest_memorybench as mb
from pytest_memorybench.config.request import Request, flags_of, typed_request
from pytest_memorybench.support.commands import shell_command
from tests.engine.conftest import here  # noqa: F401
from tests.recordings.conftest import model, run, system  # noqa: F401
from tests.support import STORE, SUITE

ALL_BOXES = [f"box{number}" for number in range(0, 12, 2)]


def tiny(**settings):
    return mb.run("locomo", STORE, data="tiny.json", progress=False, **settings)


def commit(project):
    for command in ("init -q", "add -A", "-c user.name=tests -c user.email=tests@example.invalid commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=project.root, check=True)


def test_run_does_not_stand_in_for_an_edited_test(here):  # noqa: F811
    missing = {"miss": ALL_BOXES[:4]}
    here.write("test_suite.py", SUITE.replace("retrieval.found_evidence", "retrieval.seconds >= 0"))
    assert here.store("--update-snapshots", **missing).code == 0
    written = here.baselines()

    assert tiny(options=missing).verdict == "pass"
    assert tiny(options={"miss": ALL_BOXES}).verdict == "regression"
    assert tiny(options=missing, update_snapshots=True).verdict == "updated" and here.baselines() == written


def test_a_strict_run_from_python_fails_on_a_miss(here):  # noqa: F811
    assert [tiny(strict=True, options={"miss": miss}).failed for miss in ([], ["box0"])] == [False, True]
    assert not tiny(options={"miss": ["box0"]}).failed


def test_runs_on_threads_each_record_their_own_replies(run, model):  # noqa: F811
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda name: run(recordings=name), ["one", "two"]))
    paid = len(model.requests)

    assert [run(recordings=name, record="none").verdict for name in ("one", "two")] == ["no-baseline"] * 2
    assert paid == len(model.requests) == 2 * 2 * (3 + 6)


def test_shards_are_refused_if_a_tracked_file_was_edited_between_them(project):
    for name in ("settings.yaml", "README.md"):
        project.write(name, "depth: 1")
    commit(project)
    project.store("--mb-shard=1/2", "--mb-out=one")
    project.write("README.md", "More.")
    project.store("--mb-shard=2/2", "--mb-out=two")
    project.write("settings.yaml", "depth: 2")
    project.store("--mb-shard=2/2", "--mb-out=edited")

    assert project.command("merge", "one", "edited", "--out=all", "--update-snapshots").refused("settings.yaml")
    assert not project.baselines() and project.command("merge", "one", "two", "--out=all").code == 0


def test_a_merged_baseline_with_recordings_is_that_of_a_whole_run(system):  # noqa: F811
    flags = ("--provider=systems.py:Extractor", "--mb-recordings=replies")
    shards = [system.pytest(*flags, f"--mb-shard={number}/2").folder for number in (1, 2)]
    assert system.command("merge", *shards, "--out=all", "--update-snapshots").code == 0
    (merged,) = system.baselines().values()
    assert system.pytest(*flags, "--update-snapshots", "--mb-snapshot-dir=whole").code == 0

    assert [path.read_bytes() for path in system.root.glob("whole/*/*.json")] == [merged]
    assert len(json.loads(merged)["replies"]) == 2


def test_a_run_of_the_lost_questions_is_resumed_with_the_same_ones(project):
    project.store("--update-snapshots")
    project.store("--mb-out=red", miss=["box0"])

    assert project.store("--mb-only=lost", fault="search raise room1").says("--mb-only=red --mb-resume=")


@pytest.mark.parametrize(
    ("typed", "taken", "printed"),
    [
        ("pytest --mb-k 5 a --mb-strict -- b", (), "pytest a --mb-k=5 --mb-strict -- b"),
        ("pytest --provider x --mb-provider=y", (), "pytest --provider=x --provider=y"),
        ("pytest --provider x --mb-provider=y", ["provider"], "pytest --provider x --mb-provider=y"),
        ("pytest --junitxml out.xml --mb-record=all -q", (), "pytest -q"),
    ],
)
def test_a_command_is_taken_apart_and_made_again(typed, taken, printed):
    assert " ".join(typed_request(typed.split(), taken=taken).later().command()) == printed


def test_a_stored_request_names_the_variables_of_its_secrets(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "first-0123456789")
    options = {"api_key": "first-0123456789", "token": "second-0123456789", "password": "third one", "depth": "3"}
    stored = Request(("pytest",), tuple(flags_of({"option": options}))).without_secrets()
    monkeypatch.delenv("SHOP_API_KEY")

    assert "0123456789" not in repr(stored)
    assert shell_command(stored.command()).split(" --mb-option=") == [
        "pytest",
        'api_key="$SHOP_API_KEY"',
        'token="${SECRET:?}"',
        'password="${SECRET_2:?}" \'--mb-option=depth="3"\'',
    ]

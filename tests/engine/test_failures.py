"""A provider's failure is never a score, results of different systems are not joined, and what is printed is inert."""

import asyncio
import concurrent.futures
import os
import signal
import subprocess
import sys
import threading

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.support.commands import shell_command
from pytest_memorybench.support.secrets import redact
from tests import stores
from tests.engine.test_python import tiny


async def _lose():
    raise OSError("lost")


def _failed():
    future = concurrent.futures.Future()
    future.set_exception(OSError("lost"))
    return future


async def _in_a_task(self, session):
    return asyncio.create_task(_lose())


async def _in_a_generator(self, session):
    yield await _lose()


@pytest.mark.parametrize("add", [lambda *_: _failed(), lambda *_: [_failed()], _in_a_task, _in_a_generator])
def test_a_write_that_fails_later_is_an_error(here, add):
    run = tiny(type("Later", (stores.Store,), {"add": add, "ready": None}), update_snapshots=True)

    assert (run.verdict, here.baselines()) == ("incomplete", {}) and "OSError: lost" in str(run)


def test_a_write_that_only_ready_completes_is_not_waited_for_sooner(here):
    class Batched(stores.Store):
        def add(self, session):
            super().add(session)
            self.written = getattr(self, "written", None) or concurrent.futures.Future()
            return self.written

        def ready(self):
            self.written.set_result(None)

    assert tiny(Batched, timeout=5).score("recall@10").value == 1


def test_the_time_limit_is_for_each_search_and_not_for_their_sum(here):
    run = tiny(options={"delay": 0.4}, timeout=2, histories=1)

    assert (run.verdict, len(here.calls("search"))) == ("no-baseline", 6)


def test_a_search_that_returns_after_its_limit_is_not_scored_and_none_follows_it(here):
    released, threads = threading.Event(), []

    class Late(stores.Store):
        def search(self, query, k):
            threads.append(threading.current_thread())
            if len(threads) == 3:
                released.wait(60)
            return super().search(query, k)

        def close(self):
            released.set()
            threads[0].join(60)

    run = tiny(Late, timeout=2, histories=1)

    assert (run.verdict, run.score("recall@10").n, len(threads)) == ("incomplete", 2, 3)
    assert "search() timed out after 2 s" in " ".join(str(run).split()) and not threads[0].is_alive()


def test_a_constructor_that_fails_has_its_namespace_deleted_only_if_it_took_one(here):
    class Half(stores.Persistent):
        def __init__(self, namespace, early):
            if not early:
                super().__init__(namespace)
            raise OSError("down")

        def delete(self):
            deleted.append(getattr(self, "namespace", "everything"))

    deleted = []
    tiny(Half, options={"early": True})
    tiny(Half, options={"early": False})

    assert deleted == [call["namespace"] for call in here.calls("__init__")] and len(deleted) == 2


def test_a_provider_that_sets_a_signal_handler_is_told_how_it_can(here):
    here.write(
        "alarmed.py",
        "import signal, stores\nclass Alarmed(stores.Store):\n"
        f"    def ready(self): signal.signal({int(signal.SIGTERM)}, print)",
    )

    assert "options=" in " ".join(str(tiny("alarmed.py:Alarmed")).split())
    assert tiny("alarmed.py:Alarmed", options={"python": sys.executable}).score("recall@10").value == 1


def test_check_stops_once_with_the_traceback_where_nothing_can_be_added(here, capsys):
    code = main(["check", "--provider=stores.py:Store", "--option=fault=add raise"])

    output = capsys.readouterr().out
    assert (code, output.count("Traceback"), output.count("FAILED")) == (1, 1, 0) and "in _called" in output


def test_a_commit_between_two_attempts_is_named_unless_nothing_was_measured_before_it(here):
    def commit():
        for command in (
            ["init"],
            ["add", "prompt.txt"],
            ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-mx"],
        ):
            subprocess.run(["git", *command], check=True, capture_output=True)

    here.write("prompt.txt", "old")
    commit()
    faults = {"some": "search raise box2 of room1", "none": "add raise"}
    for name, fault in faults.items():
        tiny(options={"fault": fault}, out=name)
    here.write("mended", "")
    here.write("prompt.txt", "new")
    commit()

    some, none = (tiny(options={"fault": fault}, resume=name) for name, fault in faults.items())

    assert (some.verdict, some.failed, some.score("recall@10").n, none.verdict) == (
        "not-gated",
        False,
        12,
        "no-baseline",
    )
    assert "prompt.txt changed" in str(some)


def test_reused_memories_name_their_maker_and_give_another_system_no_baseline(here):
    tiny(stores.Persistent, keep=True, out="kept")

    other = tiny(stores.Persistent, options={"delay": 0.001}, reuse="kept", update_snapshots=True, out="other")

    assert (other.verdict, other.failed, here.baselines()) == ("not-gated", True, {})
    assert "the option delay was None and is now 0.001" in " ".join(str(other).split())
    assert '"ingested_by": {' in (other.folder / "manifest.json").read_text(encoding="utf-8")
    assert tiny(stores.Persistent, reuse="kept", update_snapshots=True).verdict == "updated"


def test_the_summary_says_where_the_system_came_from_and_warns_of_a_copy_that_was_passed_over(here):
    here.write("src/tabulate/__init__.py", "")
    here.write("wrapper.py", "import stores\nclass Wrapper(stores.Store):\n    def ready(self): import tabulate")

    said = " ".join(str(tiny("wrapper.py:Wrapper")).split())

    assert "site-packages/tabulate (tabulate-" in said and "not from this project's src/tabulate/" in said


def test_an_error_s_text_cannot_drive_the_terminal_or_the_runner(project):
    project.write(
        "loud.py",
        "import stores\nclass Loud(stores.Store):\n"
        "    def ready(self): raise OSError('\\x1b[2J\\n::error::x\\n##[error]y\\n::stop-commands::z')",
    )

    output = project.pytest("--provider=loud.py:Loud").output

    assert "OSError" in output and not any(raw in output for raw in ("\x1b", "::error::", "##[", "::stop-commands"))


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    "arguments",
    [
        ["--provider=postgres_store.py:Store", "suites/postgres", "--provider=postgres"],
        ["-k", "a or b", "it's $HOME"],
        ["--mb-option", "password=postgres", "--mb-option=url=https://me:sk-12345678@host/x?a=b&c"],
    ],
)
def test_a_printed_command_runs_as_printed_and_holds_no_secret(monkeypatch, arguments):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("STORE_API_KEY", "sk-12345678")
    monkeypatch.setenv("SECRET", "me:sk-12345678")
    printed = shell_command(["printf", r"%s\n", *arguments])

    ran = subprocess.run(["sh", "-c", printed], capture_output=True, text=True, check=True).stdout.splitlines()

    assert ran == arguments and "sk-12345678" not in printed and "password=postgres" not in printed
    assert redact("the password postgres failed in postgres_store.py") == "the password *** failed in postgres_store.py"


def test_a_secret_from_no_variable_is_asked_for():
    assert shell_command(["--mb-option=api_key=abc"]) == '--mb-option=api_key="${SECRET:?}"'

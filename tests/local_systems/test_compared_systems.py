"""The real Hindsight and MemPalace, each in an environment of its own, with stand-in embeddings."""

import importlib.util
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_memorybench import Query
from pytest_memorybench.core.errors import ProviderError, Unavailable
from pytest_memorybench.hosting.loading import load_target
from pytest_memorybench.providers import mempalace
from pytest_memorybench.providers.catalog import BUILT_IN
from pytest_memorybench.support.errors import UsageError
from tests.fake_openai import Fault
from tests.local_systems.conftest import ROOT
from tests.local_systems.processes import wait_for

SYSTEMS = ["hindsight", "mempalace"]


@pytest.mark.parametrize("name", SYSTEMS)
def test_without_its_package_it_is_skipped_with_the_way_to_install_it(name, monkeypatch):
    provider = load_target(BUILT_IN[name], ROOT)
    monkeypatch.setattr(importlib.util, "find_spec", lambda module: None)
    with pytest.raises(Unavailable, match=r"pip install .*python=PATH"):
        provider.preflight()


@pytest.fixture
def install_mempalace(monkeypatch, tmp_path):
    """Puts an empty package with this version on the path."""

    def install(release):
        (tmp_path / "mempalace.py").touch()
        (tmp_path / f"mempalace-{release}.dist-info").mkdir()
        metadata = f"Name: mempalace\nVersion: {release}\n"
        (tmp_path / f"mempalace-{release}.dist-info" / "METADATA").write_text(metadata, encoding="utf-8")
        monkeypatch.syspath_prepend(tmp_path)

    return install


@pytest.mark.parametrize("release", ["2.0.0", "3.9.0"])
def test_an_old_mempalace_is_refused_with_the_release_to_install(release, install_mempalace):
    install_mempalace(release)
    with pytest.raises(UsageError, match=rf"mempalace {release} is too old.*pip install mempalace==3\.11\.0"):
        mempalace.MemPalace.preflight()


@pytest.mark.parametrize("release", ["3.10.0", "3.11.0", "4.0.0rc1"])
def test_a_later_mempalace_is_accepted(release, install_mempalace, models):
    install_mempalace(release)
    mempalace.MemPalace.preflight(embedder=models.spec())


@pytest.mark.system
@pytest.mark.parametrize("name", SYSTEMS)
def test_turns_are_found_and_forgotten_a_failure_is_raised_and_nothing_is_left(
    name, start, environment, models, sessions, budget, monkeypatch
):
    # Not under tmp_path, which the database's user could not enter.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        monkeypatch.setenv("TMPDIR", scratch)
        system = start(name, python=str(environment(name) / "python"), embedder=models.spec("vectors"))
        system.add(sessions[0])
        system.add(replace(sessions[1], time=None))

        def best(text):
            return system.search(Query(text, None), 1)[0]

        dog, city = best("Ada adopted a greyhound"), best("Ada moved to Porto")
        assert (dog.text, dog.sources) == ("Ada: I adopted a greyhound.", ("D1:1",))
        assert (dog.time.replace(tzinfo=None), city.sources, city.time) == (sessions[0].time, ("D2:1",), None)
        assert sum(spend.calls for spend in budget.totals()) == len(models.requests)
        assert system.memories()[::2] == [dog, city]
        system.forget("D1:1")
        assert [memory.sources for memory in system.memories()] == [("D1:2",), ("D2:1",)]
        assert "greyhound" not in repr(system.search(Query("Ada adopted a greyhound", None), 10))
        models.script(Fault.http(400))
        with pytest.raises(ProviderError, match="400"):
            best("Who plays cello?")
        system.close()
        wait_for(lambda: not list(Path(scratch).glob("memorybench-*")))


@pytest.mark.system
@pytest.mark.parametrize(("name", "lacking"), [("hindsight", ["finds", "early-sessions"]), ("mempalace", [])])
def test_conformance(name, lacking, environment, tmp_path):
    """From inside the environment, where the system starts once and not for each of some forty namespaces."""
    command = [environment(name) / "python", "-m", "pytest_memorybench", "check", "--provider", name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
    assert [line.split()[1] for line in done.stdout.splitlines() if line.startswith("  FAILED")] == lacking
    assert f"{len(lacking)} failed" in done.stdout, done.stdout + done.stderr

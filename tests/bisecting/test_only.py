"""`--mb-only RUN`: the questions that a run lost, from a folder anywhere."""

import json
import shutil
import sys

import pytest

import pytest_memorybench as mb
from tests.support import STORE

LOST = ["h0-q004", "h0-q005", "h1-q004", "h1-q005"]


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda **settings: mb.run("locomo", settings.pop("provider", STORE), data="tiny.json", **settings)


@pytest.fixture
def artifact(run, tmp_path):
    run(update_snapshots=True)
    shutil.move(run(options={"miss": ["box8", "box10"]}).folder, tmp_path / "artifact" / "run")
    return tmp_path / "artifact"


def test_the_list_outlives_a_passing_run_and_a_sample(run, artifact):
    for settings in ({"only": artifact}, {"only": artifact / "run"}, {"only": artifact, "sample": 1}):
        again = run(**settings)
        assert (again.verdict, [row["id"] for row in again.rows()]) == ("pass", LOST)
    assert run(only=artifact, options={"miss": ["box8", "box10"]}).verdict == "regression"


def test_what_it_refuses(run, artifact, tmp_path):
    with pytest.raises(mb.UsageError, match=r"lost questions of stores\.py:Store on locomo-tiny"):
        run(only=artifact, provider="bm25")
    with pytest.raises(mb.UsageError, match="would replace the one"):
        run(only=artifact, out=artifact / "run")
    with pytest.raises(mb.UsageError, match="lost no question"):
        run(only=run().folder)
    with pytest.raises(mb.UsageError, match="Name a run's folder"):
        run(only=tmp_path / "nowhere")
    result = {"dataset": "a", "provider": "b", "gate": {"findings": [{"lost": [["x"]]}]}}
    (artifact / "run/summary.json").write_text(json.dumps({"format": 1, "results": [result]}), encoding="utf-8")
    with pytest.raises(mb.UsageError, match="damaged"):
        run(only=artifact)

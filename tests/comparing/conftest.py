import json

import pytest

from pytest_memorybench.cli.main import main
from tests.support import Project, Run, tiny_locomo

ARMS = {"sharp": [], "twin": [], "near": ["box0"], "blind": ["box8", "box10"]}


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs `memorybench` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        out = next((a.partition("=")[2] for a in map(str, arguments) if a.startswith("--out=")), "")
        return Run(code, captured.out + captured.err, tmp_path / out)

    return call


@pytest.fixture(scope="package")
def arena(tmp_path_factory):
    """A project of 8 histories and 48 questions, with four providers.

    `sharp` and `twin` find everything. `near` misses one single-hop question of each history, and `blind` all 16
    temporal ones.
    """
    project = Project(tmp_path_factory.mktemp("arena") / "my project")
    project.write("tiny.json", json.dumps(tiny_locomo(histories=8)))
    project.configure(
        "\n".join(
            f'[tool.memorybench.providers.{name}]\nuse = "stores.py:Store"\nmiss = {json.dumps(miss)}'
            for name, miss in ARMS.items()
        )
    )
    project.env = {"MEMORYBENCH_CACHE": str(project.root / "cache"), "MEMORYBENCH_DATA": str(project.root / "data")}
    return project


@pytest.fixture(scope="package")
def contest(arena):
    """One run of the four, which also wrote their baselines."""
    run = arena.pytest(f"--provider={','.join(ARMS)}", "--update-snapshots", env=arena.env)
    assert run.code == 0, run
    return run

"""Every block of the guides in docs/start is run, and every output that it shows is checked."""

import shutil

import pytest

from pytest_memorybench.cli.main import main
from pytest_memorybench.support.paths import bundled
from tests.fake_openai import FakeOpenAI
from tests.studies import story_model
from tests.studies.guides import GUIDES, commands, shows


@pytest.fixture
def follow(project, monkeypatch, capsys):
    def run(page):
        monkeypatch.chdir(project.root)
        steps = 0
        for (program, *arguments), shown in commands(page, project, monkeypatch):
            if program == "pytest":
                done = project.pytest(*arguments)
                code, output = done.code, done.output
            else:
                assert program == "memorybench"
                code, output = main(arguments), capsys.readouterr().out
            assert code == 0, output
            assert shown and shows(output, shown), f"{' '.join(arguments)} printed:\n{output}"
            steps += 1
        assert steps

    return run


def test_every_guide_has_its_test():
    guides = {page.name for page in GUIDES.glob("*.md") if "```console" in page.read_text(encoding="utf-8")}
    assert guides == {"locomo.md", "methods.md", "metrics.md"}


def test_an_output_that_differs_is_noticed():
    assert shows("a  1\n\nb 2\nc 3 in 2 s\n", ["a 1", "...", "c 3 ..."])
    assert not shows("a 1\nb 2\nc 3\n", ["a 1", "c 3"])
    assert not shows("a 1\nb 2\n", ["b 2", "...", "a 1"])
    assert not shows("a 12\n", ["a 1"])


def test_the_metrics(follow):
    follow("metrics.md")


def test_the_tour_of_locomo(follow, project, real_data, monkeypatch):
    monkeypatch.setenv("MEMORYBENCH_DATA", str(real_data("locomo/locomo10.json").parents[1]))
    shutil.copytree(bundled("suites") / "locomo", project.root / "suites" / "locomo")
    follow("locomo.md")


@pytest.mark.needs("onnxruntime", "tokenizers")
def test_watching_the_methods(follow, monkeypatch):
    with FakeOpenAI(reply=story_model.reply) as server:
        monkeypatch.setenv("MODEL", server.spec())
        follow("methods.md")

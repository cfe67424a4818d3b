"""Gating a part of a dataset, and a dataset that changes: what needs the label in CI, and what does not."""

import json
import re

import pytest

from pytest_memorybench.cli.main import main
from tests.ci.conftest import DROP, LABEL, SETTINGS
from tests.support import tiny_locomo


def update(repository, *arguments):
    run = repository.pytest("--update-snapshots", *arguments)
    assert run.code == 0, run


def test_the_first_pull_request_after_init_is_green(repository, gate, capsys):
    repository.git("switch", "-q", "main")
    repository.git("rm", "-qr", "snapshots", "pyproject.toml")
    repository.commit()
    repository.git("switch", "-q", "-C", "change")
    assert main(["init", "--sample=20", "--histories=1"]) == 0
    (command,) = re.findall(r"pytest (.*) --update-snapshots", capsys.readouterr().out)
    update(repository, *command.split())

    first = gate(f"--suites={command}")
    assert first.code == 0, first
    repository.git("branch", "-f", "main")
    later = gate(f"--suites={command}")
    assert later.code == 0, later


def test_added_questions_need_no_label_and_hide_no_drop(repository, gate):
    repository.write("tiny.json", json.dumps(tiny_locomo(histories=3)))
    update(repository)
    grown = gate()
    assert grown.code == 0, grown

    repository.configure(SETTINGS + DROP)
    update(repository)
    fallen = gate()
    assert (fallen.code, fallen.verdict) == (1, "regression")

    accepted = gate(LABEL)
    assert accepted.code == 0, accepted
    assert re.search(r"overall *\| *recall@10 .* 1\.000 \(n=12\) *\| *-0\.333 *\| *accepted", accepted.output)
    assert accepted.says("- mine on locomo-tiny: pass, with an accepted drop")


@pytest.mark.parametrize("change", [list.pop, lambda questions: questions[0].update(answer="jade")])
def test_a_removed_or_changed_question_needs_the_label(repository, gate, change):
    data = tiny_locomo()
    change(data[0]["qa"])
    repository.write("tiny.json", json.dumps(data))
    update(repository)

    plain = gate()
    assert plain.code == 1
    assert plain.says("add the label accept-memory-drop"), plain
    labelled = gate(LABEL)
    assert labelled.code == 0, labelled


def test_a_metric_cannot_be_dropped_unnoticed(repository, gate):
    repository.configure(SETTINGS.replace("\n\n", '\ngate = ["precision@5"]\n\n'))
    update(repository)

    plain = gate()
    assert plain.code == 1
    assert plain.says("recall@10"), plain
    assert plain.says("add the label accept-memory-drop"), plain
    assert gate(LABEL).code == 0


def test_a_metric_that_no_row_stores_is_gated_in_the_second_verdict_too(repository, gate):
    chosen = SETTINGS.replace("\n\n", '\ngate = ["recall@3"]\n\n')
    repository.configure(chosen)
    update(repository)
    repository.git("branch", "-f", "main", repository.commit())
    unchanged = gate()
    assert unchanged.code == 0, unchanged

    repository.configure(f'addopts = "--mb-accept-drop"\n{chosen}{DROP}')
    assert repository.pytest("--update-snapshots", "-o", "addopts=").code == 0
    assert gate().says("passed only through the project's own pytest settings")

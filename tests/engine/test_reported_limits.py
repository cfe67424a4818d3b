"""--mb-max-cost and --mb-max-calls over the calls that a provider reports through usage()."""

import json

import pytest

from tests.support import tiny_locomo

PROVIDER = """
import stores

class Paying(stores.Store):
    concurrent_searches = 4
    calls = 0

    def __init__(self, namespace, pays="add", without=""):
        self.pays, self.without = pays, without.split()
        super().__init__(namespace)

    def answer(self, query):
        self._called("answer", query.text)
        return "amber"

    def usage(self):
        told = {"model": "big", "calls": self.calls, "input_tokens": 1_000_000 * self.calls, "output_tokens": 0}
        return {name: value for name, value in told.items() if name not in self.without}

    def _called(self, method, argument):
        self.calls += method == self.pays
        return super()._called(method, argument)
"""
# Each call costs $4.
PRICES = "[tool.memorybench]\nsimilarity = false\n[tool.memorybench.models.big]\ninput-price = 4\noutput-price = 1"
PAYING = "--provider=paying.py:Paying"


@pytest.fixture(autouse=True)
def _six_histories(project):
    project.write("paying.py", PROVIDER)
    project.write("tiny.json", json.dumps(tiny_locomo(6)))
    project.configure(PRICES)


def made(project, method):
    return [json.loads(line)["method"] for line in (project.root / "calls.log").read_bytes().splitlines()].count(method)


def test_nothing_starts_once_the_cost_is_passed_and_a_resume_finishes(project, workers):
    run = project.pytest(PAYING, "--mb-max-cost=1", *workers)
    assert run.code != 0 and run.verdict == "incomplete" and run.says("$1 (--mb-max-cost) was passed"), run
    # Each worker may have had one call under way.
    adds, most = made(project, "add"), 2 if workers else 1
    assert 1 <= adds <= most and made(project, "__init__") <= most and made(project, "search") == 0
    assert sum(each["cost"] for each in run.result["spending"]) == 4 * adds
    resumed = project.pytest(PAYING, f"--mb-resume={run.folder.name}", "--mb-max-cost=72", *workers)
    assert resumed.code == 0 and resumed.score("recall@10") == (1, 36), resumed


@pytest.mark.parametrize("method", ["search", "answer"])
def test_the_next_search_or_answer_of_a_history_does_not_start(project, method):
    run = project.pytest(PAYING, f"--mb-option=pays={method}", "--mb-max-calls=4", "--mb-answerer=provider")
    assert run.verdict == "incomplete" and run.says("4 model calls (--mb-max-calls) was passed"), run
    assert (made(project, method), made(project, "__init__")) == (5, 1)


@pytest.mark.parametrize(
    ("limit", "without", "advice"),
    [
        ("--mb-max-cost=1000", "model", 'under [tool.memorybench.models."unknown"]'),
        ("--mb-max-cost=1000", "input_tokens", "Let usage() give model, input_tokens"),
        ("--mb-max-calls=1000", "calls", "Let usage() give calls"),
    ],
)
def test_a_limit_that_cannot_be_measured_stops_the_run(project, limit, without, advice):
    run = project.pytest(PAYING, limit, f"--mb-option=without={without}")
    assert run.verdict == "incomplete" and run.says(advice) and made(project, "add") == 1, run

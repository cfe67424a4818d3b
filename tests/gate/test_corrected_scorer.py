"""Baselines of scorer 1, which trusted a memory's sources, against runs that are traced by content."""

import json
from dataclasses import replace

import pytest

from pytest_memorybench.gate.baseline import find_baseline, write_baseline

CITING = """
from pytest_memorybench import Memory
from stores import Store

class Citing(Store):
    def __init__(self, namespace, text):
        super().__init__(namespace)
        self.text = text

    def search(self, query, k):
        return [Memory(self.text or memory.text, memory.sources) for memory in super().search(query, k)]
"""
OF_SCORER_2 = ("content_hit@1k_tokens", "unsupported", "sources_right")


@pytest.fixture
def released(project):
    """Runs the provider against the baseline that scorer 1 gave its right sources. `intact` is for their texts."""
    project.write("citing.py", CITING)

    def run(*flags, text=""):
        return project.pytest("--provider=citing.py:Citing", f"--mb-option=text={json.dumps(text)}", *flags)

    def against(intact, *flags, text=""):
        run("--update-snapshots")
        (path,) = project.root.glob("snapshots/*/*.json")
        stored = find_baseline(path)
        gated = tuple(name for name in stored.gated if name not in OF_SCORER_2)
        damage = {"text_intact": intact, "words_kept": intact}
        questions = [replace(q, metrics={name: q.metrics[name] for name in gated} | damage) for q in stored.questions]
        old = {"retrieval": {**stored.retrieval, "scorer": 1}, "secondary": stored.secondary & set(gated)}
        write_baseline(path, replace(stored, gated=gated, questions=questions, **old))
        return run(*flags, text=text)

    return against


def test_a_store_that_quotes_turns_keeps_its_baseline(released):
    assert released(1).verdict == "pass"


def test_its_breaking_is_still_a_regression(released):
    assert released(1, text="They talked.").verdict == "regression"


def test_a_baseline_that_rested_on_sources_alone_is_incomparable(released):
    run = released(0, text="They talked.")

    assert (run.verdict, run.score("recall@10")) == ("incomparable", (0, 12))
    assert run.says("Tracing was corrected") and run.says("--update-snapshots")

"""Baselines of scorer 1, which trusted a memory's sources, against runs that are traced by content."""

import json

import pytest

CITING = """
from pytest_memorybench import Memory
from stores import Store

class Citing(Store):
    def search(self, query, k):
        return [Memory(self._returns or memory.text, memory.sources) for memory in self._found(query, k)]

    def _found(self, query, k):
        text, self._returns = self._returns, "memories"
        found, self._returns = super().search(query, k), text
        return found
"""
OF_SCORER_2 = ("content_hit@1k_tokens", "unsupported", "sources_right")


@pytest.fixture
def released(project):
    """Runs the provider against the baseline that scorer 1 gave its right sources. `intact` is for their texts."""
    project.write("citing.py", CITING)

    def run(*flags, text=""):
        return project.pytest("--provider=citing.py:Citing", f"--mb-option=returns={json.dumps(text)}", *flags)

    def against(intact, *flags, text=""):
        run("--update-snapshots")
        (path,) = project.root.glob("snapshots/*/*.json")
        stored = json.loads(path.read_bytes())
        stored["fingerprints"]["retrieval"]["scorer"] = 1
        for part in ("metrics", "secondary"):
            stored["gate"][part] = [name for name in stored["gate"][part] if name not in OF_SCORER_2]
        for question in stored["questions"].values():
            kept = {name: value for name, value in question["metrics"].items() if name not in OF_SCORER_2}
            question["metrics"] = kept | {"text_intact": intact, "words_kept": intact}
        path.write_text(json.dumps(stored))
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

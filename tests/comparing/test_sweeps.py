import json
from collections import Counter

import pytest

TUNABLE = """
from stores import Memory, Store

class Tunable(Store):
    '''Returns the right turn after `decoys` wrong ones. Each session costs one model call.'''

    def __init__(self, namespace, decoys=0, shelf="a", deterministic=True):
        super().__init__(namespace)
        self.decoys, self.deterministic = decoys, deterministic

    def search(self, query, k):
        wrong = self.sessions[0].turns[1]
        return ([Memory(wrong.text, (wrong.id,))] * self.decoys + super().search(query, k))[:k]

    def usage(self):
        return {"calls": len(self.sessions)}

class Retunable(Tunable):
    def retune(self, decoys=None):
        self.decoys = decoys
"""


@pytest.fixture
def sweep(project):
    project.write("tunable.py", TUNABLE)

    def run(name, *flags):
        done = project.pytest(f"--provider=tunable.py:{name}", *flags)
        assert done.code == 0, done
        lines = (project.root / "calls.log").read_text().splitlines()
        return done, Counter(json.loads(line)["method"] for line in lines)

    return run


def found(run):
    return {each["provider"].partition("+")[2]: each["scores"]["overall"]["mrr"]["value"] for each in run.results}


@pytest.mark.parametrize("workers", [(), ("-n", "2")])
def test_a_grid_ingests_once_for_all_arms_that_differ_only_in_their_searches(sweep, workers):
    run, calls = sweep("Retunable", "--mb-sweep=shelf=a,b", "--mb-sweep=decoys=0,1", "--mb-sweep=k=1,2", *workers)
    scores = {"decoys=0+k=1": 1, "decoys=0+k=2": 1, "decoys=1+k=1": 0, "decoys=1+k=2": 0.5}
    assert found(run) == {f"shelf={shelf}+{arm}": score for shelf in "ab" for arm, score in scores.items()}
    # Two shelves, and two histories of three sessions.
    assert (calls["__init__"], calls["add"], calls["close"], calls["search"]) == (4, 12, 4, 8 * 12)
    summary = run.read("summary.json")
    assert len(summary["comparisons"]) == 7
    assert {each["costs"]["model_calls"] for each in summary["rankings"][0]["standings"]} == {6}
    assert sum(spend["calls"] for each in run.results for spend in each["spending"]) == 12


def test_an_option_that_cannot_be_retuned_gets_an_ingest_of_its_own(sweep):
    run, calls = sweep("Tunable", "--mb-sweep=decoys=0,1", "--mb-sweep=k=1,2")
    assert list(found(run).values()) == [1, 1, 0, 0.5]
    assert calls["__init__"] == calls["close"] == 4


def test_a_provider_whose_searches_may_leave_traces_is_ingested_for_each_k(sweep, cli):
    run, calls = sweep("Tunable", "--mb-option=deterministic=false", "--mb-option=decoys=1", "--mb-sweep=k=1,2")
    assert found(run) == {"k=1": 0, "k=2": 0.5} and calls["__init__"] == 4
    assert cli("compare", run.folder).says("They differ in k")
    assert cli("publish", run.folder, "--out=arms.zip").code == 0
    assert cli("verify", "arms.zip", "--data", run.folder.parent / "tiny.json").code == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["k=1,2", "k=3,4"], "given once for each key"),
        (["k=0,1"], "k must be"),
        ([f"{key}={','.join(map(str, range(1, 21)))}" for key in ("k", "delay")], "400 arms, and the limit is 256"),
    ],
)
def test_a_wrong_grid_is_refused(project, flags, message):
    assert project.store(*(f"--mb-sweep={flag}" for flag in flags)).refused(message)


@pytest.mark.parametrize(("default", "flags"), [(0, ["--mb-option=decoys=1"]), (1, [])])
def test_retuning_keeps_the_options_that_are_not_swept(sweep, project, default, flags):
    two_options = f"""
class Two(Tunable):
    def __init__(self, namespace, boost=1, decoys={default}):
        super().__init__(namespace, decoys)

    def retune(self, boost=1, decoys=0):
        self.decoys = decoys
"""
    project.write("tunable.py", TUNABLE + two_options)
    run, calls = sweep("Two", "--mb-sweep=boost=1,2", *flags)
    # One decoy puts the right turn second.
    assert found(run) == {"boost=1": 0.5, "boost=2": 0.5} and calls["__init__"] == 2

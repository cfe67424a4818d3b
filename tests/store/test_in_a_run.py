"""What a run makes of a provider's `memories()`."""

import json
import sys

import pytest

import pytest_memorybench as mb
from pytest_memorybench.cli.main import main
from pytest_memorybench.core.scored import Result, Scored
from pytest_memorybench.gate.decide import against
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.gate.stored import Baseline
from tests.support import tiny_locomo

INVENTED = (
    "Zoltan sails a yacht near Fiji.",
    "Zoltan breeds alpacas for wool.",
    "Zoltan plays the bassoon at weddings.",
)


def keeper(*, drops=(), hides=(), copies=1, invents=(), lists=True, steady=True):
    """A store of whole turns. It never keeps the boxes that it `drops`, and never finds those that it `hides`."""

    class Keeper:
        deterministic = steady

        def __init__(self, namespace):
            self.held = []

        def add(self, session):
            for turn in session.turns:
                if not set(drops) & set(turn.text.split()):
                    self.held.append(mb.Memory(f"{turn.speaker}: {turn.text}", (turn.id,), session.time))

        def search(self, query, k):
            box = query.text.split()[3]
            return [each for each in self.held if box in each.text.split() and box not in hides]

        if lists:

            def memories(self):
                yield from self.held * copies
                yield from invents

    return Keeper


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.chdir(project.root)

    def run(kind, **settings):
        result = mb.run("locomo", kind, data="tiny.json", out="run", progress=False, **settings)
        result_json = json.loads((project.root / "run/summary.json").read_bytes())["results"][0]
        return result, result_json

    return run


def overall(entry, metric):
    score = entry["scores"]["overall"][metric]
    return round(score["value"], 6), score["n"]


def test_a_run_tells_what_was_lost_in_writing_from_what_was_lost_in_searching(run):
    result, entry = run(keeper(drops=["box0", "box2"], hides=["box4"], copies=2, invents=INVENTED[:2]))

    # Each history has 6 questions, and lists 10 turns twice and 2 inventions.
    assert overall(entry, "stored") == (round(4 / 6, 6), 12)
    assert overall(entry, "store_duplicates") == (round(10 / 22, 6), 2)
    assert overall(entry, "store_unsupported") == (round(2 / 22, 6), 2)
    assert "store_chars" not in entry["scores"]["temporal"]
    assert "33.3% was lost in writing, and 16.7% in searching" in " ".join(str(result).split())


@pytest.mark.parametrize("steady", [True, False], ids=["deterministic", "not declared"])
@pytest.mark.parametrize(
    ("fault", "metric", "quote"),
    [
        ({"copies": 3}, "store_duplicates", "Stored 3 times: "),
        ({"invents": INVENTED}, "store_unsupported", "never said"),
    ],
)
def test_junk_that_no_search_returns_is_a_regression_that_quotes_three(run, fault, metric, quote, steady):
    run(keeper(steady=steady), update_snapshots=True)
    assert run(keeper(steady=steady))[0].verdict == "pass"

    result, entry = run(keeper(steady=steady, **fault))

    assert metric in {each["metric"] for each in entry["gate"]["findings"] if each["verdict"] == "regression"}
    assert (result.verdict, "lost" in entry, " ".join(str(result).split()).count(quote)) == ("regression", False, 3)


def test_gaining_the_method_fails_nothing_and_losing_it_does(run):
    run(keeper(lists=False), update_snapshots=True)
    gained, _ = run(keeper(copies=3), fail_on="no-baseline,partial")
    assert (gained.verdict, gained.failed, "would also gate stored" in " ".join(str(gained).split())) == (
        "pass",
        False,
        True,
    )

    run(keeper(), update_snapshots=True)
    assert run(keeper(lists=False))[0].failed


def test_a_fix_may_store_more(run):
    run(keeper(drops=[f"box{n}" for n in range(8)]), update_snapshots=True)

    assert run(keeper())[0].verdict == "improved"


def test_diagnose_needs_no_provider(run, project):
    run(keeper(), update_snapshots=True)
    _, entry = run(keeper(drops=["box0", "box2"], hides=["box4"]))
    main(["diagnose", "run"])

    expected = {f"h{h}-q00{n}": "not-stored" if n < 2 else "cut-off" for h in range(2) for n in range(3)}
    assert {each["id"]: each["stage"] for each in entry["lost"]} == expected
    diagnosed = json.loads((project.root / "run/diagnosis.json").read_bytes())["questions"]
    assert {each["id"]: each["stage"] for each in diagnosed} == expected


def test_a_question_asked_midway_sees_the_store_of_that_time(project, monkeypatch):
    class KeepsTheNewest:
        def __init__(self, namespace):
            self.held = []

        def add(self, session):
            self.held = [f"The user says that {turn.text}".replace(" my ", " their ") for turn in session.turns]

        def search(self, query, k):
            return []

        def memories(self):
            return self.held

    said = ["the spare key of my garage hangs behind the boiler", "the dentist moved my appointment to Friday"]
    sessions = [
        {"id": f"s{n}", "turns": [{"id": f"t{n}", "role": "user", "text": text}]} for n, text in enumerate(said)
    ]
    asked = {"question": "Where is the spare key?", "answer": "behind the boiler", "evidence": ["t0"]}
    questions = [{"id": "early", "after": "s0", **asked}, {"id": "late", **asked}]
    project.write(
        "own.json", json.dumps({"conversations": [{"id": "h", "sessions": sessions, "questions": questions}]})
    )
    monkeypatch.chdir(project.root)

    mb.run("custom", KeepsTheNewest, data="own.json", out="run", progress=False)

    early, late = (
        json.loads(line)["metrics"] for line in (project.root / "run/questions.jsonl").read_bytes().splitlines()
    )
    assert (early["stored"], late["stored"], "store_chars" in early, late["store_memories"]) == (1, 0, False, 1)


def test_a_list_that_fails_is_no_score(run):
    class Broken(keeper()):
        def memories(self):
            raise RuntimeError("page 2 is gone")

    result, entry = run(Broken)

    assert (result.verdict, "memories() failed" in entry["reason"]) == ("incomplete", True)


def test_workers_another_interpreter_and_a_bundle_keep_the_scores(project):
    project.write("tiny.json", json.dumps(tiny_locomo(3)))
    run = project.pytest("--provider=bm25", f"--mb-option=python={sys.executable}", "-n2")
    size = sum(
        len(f"{t['speaker']}: {t['text']}") for n in (1, 2, 3) for t in tiny_locomo()[0]["conversation"][f"session_{n}"]
    )

    assert (run.score("stored"), run.score("store_chars")) == ((1, 18), (size, 3))
    assert [row["listing"]["total"] for row in run.rows if row.get("listing")] == [12, 12, 12]
    assert main(["publish", str(run.folder), f"--out={project.root / 'b.zip'}"]) == 0
    assert main(["verify", str(project.root / "b.zip")]) == 0


@pytest.mark.parametrize(("intact", "lost", "verdict"), [(0, 5, "pass"), (0, 7, "regression"), (1, 5, "regression")])
def test_only_a_system_that_rewords_may_lose_a_little_of_stored(tmp_path, intact, lost, verdict):
    def result(kind, lost):
        metrics = [{"stored": float(n >= lost), "text_intact": float(intact)} for n in range(200)]
        questions = [Scored(f"q{n}", "h", "facts", f"q{n}", each) for n, each in enumerate(metrics)]
        return kind("data", "store", "complete", questions, ("stored", "text_intact"), {}, deterministic=True)

    assert against(result(Result, lost), result(Baseline, 0), GateSettings(tmp_path)).verdict == verdict

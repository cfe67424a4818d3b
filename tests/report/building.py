"""Run folders made in this process, from searches that a test spells out."""

import json
import re
from dataclasses import dataclass, field
from datetime import datetime, timezone

from pytest_memorybench.cli.main import main
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.reports.conclusion import conclude
from pytest_memorybench.runs.folder import RunFolder
from pytest_memorybench.runs.manifest import DatasetRecord, Manifest, ProviderRecord, Subject
from pytest_memorybench.runs.rows import EvidenceTurn, FullRow, Tracing
from pytest_memorybench.runs.saved import save_run
from pytest_memorybench.scoring.retrieval import Hit, score_retrieval

GOLD_TURN = "Ana: The key is under the blue pot."
FOUND = (Hit("Bo: Fine weather today.", ("t0",)), Hit(GOLD_TURN, ("t1",), evidence=("t1",)))
NOT_FOUND = FOUND[:1]


@dataclass
class Search:
    """`row` overrides fields of the stored row."""

    hits: tuple = FOUND
    category: str = "single-hop"
    evidence: tuple = ("t1",)
    text: str = "Where is the key?"
    seconds: float = 0.01
    in_overall: bool = True
    row: dict = field(default_factory=dict)


def make_run(path, *repeats, provider="store", dataset="notes", k=10, baseline=None, update=False, **details):
    """Each of `repeats` lists the searches for the questions q0, q1 and so on, which alternate between two histories.

    `baseline` is the folder of baselines that the run is gated against.
    """
    data_hash, fail_on = details.pop("data_hash", "a" * 64), frozenset(details.pop("fail_on", ()))
    subject = Subject(
        dataset=dataset,
        provider=provider,
        data=DatasetRecord(
            name=dataset,
            variant=None,
            data_hash=data_hash,
            total=len(repeats[0]),
            rules=ScoringRules(),
            licence="CC BY-NC 4.0",
            shareable=False,
        ),
        system=ProviderRecord(options=details.pop("options", {}), deterministic=True),
        retrieval={"data": data_hash, "k": k},
        tests={"test_retrieval": False},
        questions={f"q{number}": number for number in range(len(repeats[0]))},
        **details,
    )
    started = datetime(2024, 5, 1, tzinfo=timezone.utc)
    manifest = Manifest(
        run_id="r", started=started, command=["pytest"], versions={}, k=k, repeats=len(repeats), results=[subject]
    )
    rows = [
        _row(subject, number, repeat, search, k)
        for repeat, searches in enumerate(repeats, 1)
        for number, search in enumerate(searches)
    ]
    run = save_run(RunFolder(path), manifest, {row.key: row.without_texts() for row in rows}, rows, {})
    conclude(run, baseline and GateSettings(snapshot_dir=baseline, update=update, fail_on=fail_on))
    return path


def failed_search(message="the store is down"):
    return Search(row={"status": "error", "error": message, "metrics": {}, "tests": {}, "retrieved": None})


def untraceable_search():
    return Search((Hit("It is by the blue pot."),), row={"tracing": Tracing(untraced=1), "tests": {}})


def _row(subject, number, repeat, search, k):
    history = f"h{number % 2}"
    question = Question(f"q{number}", history, search.category, search.text, "blue pot", evidence=search.evidence)
    metrics = score_retrieval(question, (), search.hits, k, ScoringRules())
    fields = {
        "status": "ok",
        "metrics": metrics,
        "tests": {"test_retrieval": metrics.get("recall_any@10") == 1},
        "timings": {"search": search.seconds},
        "tracing": Tracing(sourced=len(search.hits)),
        "question": question,
        "evidence": [EvidenceTurn(turn, GOLD_TURN) for turn in search.evidence],
        "retrieved": list(search.hits),
        "history": history,
    }
    return FullRow(
        dataset=subject.dataset,
        provider=subject.provider,
        id=question.id,
        category=search.category,
        cluster=question.id,
        in_overall=search.in_overall,
        repeat=repeat,
        **fields | search.row,
    )


def kill(path):
    """Leave a run as a killed process does: no end, no summary, no tests' outcomes, and half a last line."""
    manifest = read(path / "manifest.json")
    manifest["ended"] = None
    manifest["results"][0] |= {"status": "incomplete", "reason": "The run has not ended, or was killed."}
    (path / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    rows = [json.loads(line) | {"tests": {}} for line in (path / "questions.jsonl").read_bytes().splitlines()]
    (path / "questions.jsonl").write_text("\n".join(map(json.dumps, rows))[:-40], encoding="utf-8")
    (path / "summary.json").unlink()
    return path


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def report(*runs):
    page = runs[-1].parent / "report.html"
    assert main(["report", *map(str, runs), "--out", str(page)]) == 0
    return page


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text(encoding="utf-8"), re.DOTALL)[1])


def columns_of(*runs):
    (board,) = data_of(report(*runs))["boards"]
    return board["columns"]

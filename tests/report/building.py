"""Run folders made in this process, from searches that a test spells out."""

import json
import re
from dataclasses import dataclass, field
from datetime import datetime, timezone

from pytest_memorybench.cli.main import main
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.gate.conclude import conclude
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.reports.results import write_summary
from pytest_memorybench.scoring.hits import EvidenceTurn, Hit
from pytest_memorybench.scoring.retrieval import score_retrieval
from pytest_memorybench.storage.folder import RunFolder
from pytest_memorybench.storage.manifest import DatasetRecord, Manifest, ProviderRecord, ResultRecord
from pytest_memorybench.storage.rows import FullRow, Judgement, Tracing
from pytest_memorybench.storage.saved import save_run

GOLD_TURN = "Ana: The key is under the blue pot."
FOUND = (Hit("Bo: Fine weather today.", ("t0",)), Hit(GOLD_TURN, ("t1",), evidence=("t1",)))
NOT_FOUND = FOUND[:1]


@dataclass
class Search:
    """`metrics` are added to those of the search, and `row` overrides fields of the stored row."""

    hits: tuple = FOUND
    category: str = "single-hop"
    evidence: tuple = ("t1",)
    text: str = "Where is the key?"
    seconds: float = 0.01
    in_overall: bool = True
    metrics: dict = field(default_factory=dict)
    row: dict = field(default_factory=dict)


def make_run(path, *repeats, provider="store", dataset="notes", k=10, baseline=None, update=False, **details):
    """Each of `repeats` lists the searches for the questions q0, q1 and so on, which alternate between two histories.

    `baseline` is the folder of baselines that the run is gated against, and `gate` has further settings of the gate.
    """
    data_hash, fail_on = details.pop("data_hash", "a" * 64), frozenset(details.pop("fail_on", ()))
    gate = baseline and GateSettings(snapshot_dir=baseline, update=update, fail_on=fail_on, **details.pop("gate", {}))
    # A sample holds the first questions of a dataset twice its size.
    seed = details.pop("seed", None)
    subject = ResultRecord(
        dataset=dataset,
        provider=provider,
        data=DatasetRecord(
            name=dataset,
            variant=None,
            data_hash=data_hash,
            total=len(repeats[0]) * (1 if seed is None else 2),
            notes={} if seed is None else {"sample": {"size": len(repeats[0]), "seed": seed}},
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
        run_id="r",
        started=started,
        command=["pytest"],
        versions={},
        k=k,
        seed=seed,
        repeats=len(repeats),
        results=[subject],
    )
    rows = [
        _row(subject, number, repeat, search, k)
        for repeat, searches in enumerate(repeats, 1)
        for number, search in enumerate(searches)
    ]
    run = save_run(RunFolder(path), manifest, {row.key: row.without_texts() for row in rows}, rows, {})
    write_summary(run.folder, conclude(run, gate))
    return path


def failed_search(message="the store is down"):
    return Search(row={"status": "error", "error": message, "metrics": {}, "tests": {}, "retrieved": None})


def skipped_search(message="KEY is not set."):
    return Search(row=failed_search(message).row | {"status": "skipped", "tracing": None, "timings": {}})


def answered(correct, cause=None, hits=FOUND, **metrics):
    """A search with an answer that is right, wrong, or with None unscored."""
    graded = {"unscored": 1.0} if correct is None else {"accuracy": float(correct)}
    verdict = Judgement(correct, "As the key says.")
    return Search(hits, metrics=graded | metrics, row={"answer": "Under a pot.", "verdict": verdict, "cause": cause})


def untraceable_search():
    """As scorer 1 left it."""
    metrics = {"content_hit@10": 1.0, "content_mrr": 1.0, "context_chars": 22.0, "empty": 0.0}
    row = {"tracing": Tracing(untraced=1, withheld=True), "tests": {}, "metrics": metrics}
    return Search((Hit("It is by the blue pot."),), row=row)


def _row(subject, number, repeat, search, k):
    history = f"h{number % 2}"
    question = Question(f"q{number}", history, search.category, search.text, "blue pot", evidence=search.evidence)
    metrics = score_retrieval(question, (), search.hits, k, ScoringRules())
    fields = {
        "status": "ok",
        "metrics": metrics | search.metrics,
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

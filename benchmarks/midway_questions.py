"""CPU time against the length of a history in which a question follows every session.

    python -m benchmarks.midway_questions

It exits with 1 if ten times the sessions cost more than 12 times as much.
"""

import json
import random
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

import pytest_memorybench as mb

SESSIONS, TURNS, MOST_GROWTH = (20, 200), 20, 12


class Quoting:
    """Returns the newest turns without their ids, so they are traced by their text."""

    def __init__(self, namespace: str) -> None:
        self.texts: list[str] = []

    def add(self, session: mb.Session) -> None:
        self.texts += [turn.text for turn in session.turns]

    def search(self, query: mb.Query, k: int) -> list[str]:
        return self.texts[-k:]


def dataset(folder: Path, sessions: int) -> Path:
    rng = random.Random(0)
    said = [[" ".join(f"w{rng.randrange(5000)}" for _ in range(25)) for _ in range(TURNS)] for _ in range(sessions)]
    history = {
        "id": "h",
        "sessions": [
            {
                "id": f"s{n}",
                "turns": [{"id": f"s{n}t{t}", "speaker": "Ana", "text": text} for t, text in enumerate(texts)],
            }
            for n, texts in enumerate(said)
        ],
        "questions": [
            {"question": texts[0][:40], "answer": texts[0][-20:], "evidence": [f"s{n}t0"], "after": f"s{n}"}
            for n, texts in enumerate(said)
        ],
    }
    (path := folder / f"midway-{sessions}.json").write_text(json.dumps({"histories": [history]}), encoding="utf-8")
    return path


def cpu_seconds(provider: object, data: Path) -> float:
    started = time.process_time()
    run = mb.run("custom", provider, data=data, out=data.with_suffix(""), snapshot_dir=data.parent, progress=False)
    if run.failed:
        raise SystemExit(str(run))
    return time.process_time() - started


def main() -> int:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        files = [dataset(Path(scratch), sessions) for sessions in SESSIONS]
        for name, provider in (("recent", "recent"), ("traced by text", Quoting), ("bm25", "bm25")):
            short, long = (min(cpu_seconds(provider, file) for _ in range(3)) for file in files)
            rows.append([name, short, long, long / short])
    print(tabulate(rows, ["provider", *(f"{n} sessions, s" for n in SESSIONS), "growth"], "github", floatfmt=".2f"))
    return int(any(row[-1] > MOST_GROWTH for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())

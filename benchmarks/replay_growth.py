"""How the CPU time of a replay grows with the histories, after a change of prompt. The target is linear growth.

    python -m benchmarks.replay_growth

A provider asks a loopback model to rewrite each question. Its calls are recorded, its prompt is changed, and the run is
replayed with `--mb-record=none`. So every request misses, and is looked for in the other histories' recordings too.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import pytest_memorybench as mb
from tests.fake_openai import FakeOpenAI
from tests.recordings.systems import ask
from tests.support import tiny_locomo

# Of the CPU time's ratio to that of the histories. The rest is room for noise.
TARGET = 1.1


class Rewriter:
    wording = ""

    def __init__(self, namespace):
        pass

    def add(self, session):
        ask(f"Extract facts: {session.turns[0].text}")

    def search(self, query, k):
        return [ask(f"{self.wording} {query.text}")]


def replay_seconds(folder, histories):
    data = folder / f"{histories}.json"
    data.write_text(json.dumps([{**each, "qa": each["qa"] * 3} for each in tiny_locomo(histories)]), encoding="utf-8")

    def run(wording, record):
        Rewriter.wording, started = wording, time.process_time()
        result = mb.run("locomo", Rewriter, data=data, recordings=folder / "recordings", record=record, progress=False)
        assert (result.verdict == "incomplete") == (record == "none")
        return time.process_time() - started

    run("Rewrite:", "new")
    return min(run("Reword:", "none") for _ in range(3))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--histories", type=int, default=4, help="the smaller run's; the larger has ten times as many")
    few = parser.parse_args().histories
    # As long as a list of extracted facts.
    with tempfile.TemporaryDirectory() as folder, FakeOpenAI("A fact. " * 500) as model:
        os.environ.update(OPENAI_BASE_URL=model.url, OPENAI_API_KEY="unused")
        os.chdir(folder)
        small, large = (replay_seconds(Path(folder), histories) for histories in (few, 10 * few))
        os.chdir(Path(__file__).parent)
    print(f"{few} histories: {small:.2f} s of CPU. {10 * few}: {large:.2f} s, which is {large / small:.1f} times that.")
    sys.exit(large / small > 10 * TARGET)


if __name__ == "__main__":
    main()

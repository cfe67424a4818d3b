"""Record a dataset through the real mem0 with `infer=true`, then replay it 400 days later with no key and no model.

    python -m benchmarks.recorded_mem0
    python -m benchmarks.recorded_mem0 --dataset smoke

The model is scripted and noisy: it restates a turn, but leaves out some words and one turn in ten, differently on
every call. So the scores say nothing of mem0, only of the replay. It fails unless every question gets the same
memories and scores. The replay runs in a fresh process, with another hash seed.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import time_machine

import pytest_memorybench as mb
from tests.fake_openai import FakeOpenAI

_noise = random.SystemRandom()


def extract(request):
    said = request.prompt.partition("## New Messages\n")[2].partition("\n\n## ")[0]
    words = [word for word in said.split()[1:] if _noise.random() < 0.9]
    return json.dumps({"memory": [{"text": " ".join(words)}] if words and _noise.random() < 0.9 else []})


def run(arguments, folder, mode):
    options = {"infer": True, "llm": "openai:scripted", "turns_per_add": arguments.turns_per_add}
    places = {"recordings": folder / "recordings", "out": folder / mode, "snapshot_dir": folder / "snapshots"}
    started = time.process_time()
    result = mb.run(arguments.dataset, "mem0", options=options, record=mode, progress=False, **places)
    print(
        f"{result}\nOn {time.strftime('%Y-%m-%d')}, in {time.process_time() - started:.0f} CPU seconds.\n", flush=True
    )
    if result.failed:
        sys.exit(f"The run with record={mode} failed.")


def outcome(folder):
    """Each question's memories and scores, and each history's digest of replies."""
    rows = map(json.loads, (folder / "questions.jsonl").read_bytes().splitlines())
    histories = json.loads((folder / "manifest.json").read_bytes())["results"][0]["histories"]
    digests = {name: history["calls"]["digest"] for name, history in histories.items()}
    return {row["id"]: (row["retrieved"], row["metrics"]) for row in rows}, digests


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="locomo")
    parser.add_argument("--turns-per-add", type=int, default=1)
    parser.add_argument("--replay", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.replay:
        with time_machine.travel(time.time() + 400 * 86400):
            run(arguments, arguments.replay, "none")
        return
    with tempfile.TemporaryDirectory() as name, FakeOpenAI(extract) as model:
        folder = Path(name)
        os.environ.update(OPENAI_BASE_URL=model.url, OPENAI_API_KEY="a-scripted-key")
        run(arguments, folder, "new")
        paid = len(model.requests)
        del os.environ["OPENAI_API_KEY"]
        replay = [sys.executable, "-m", __spec__.name, *sys.argv[1:], f"--replay={folder}"]
        subprocess.run(replay, env={**os.environ, "PYTHONHASHSEED": "1"}, check=True)
        (rows, digests), (replayed_rows, replayed_digests) = outcome(folder / "new"), outcome(folder / "none")
        equal, later = sum(replayed_rows[id] == rows[id] for id in rows), len(model.requests) - paid
        size = sum(path.stat().st_size for path in folder.glob("recordings/**/*.jsonl"))
    print(f"{paid:,} calls were recorded in {size / 1e6:.1f} MB. The replay made {later}.")
    print(f"{equal:,} of {len(rows):,} questions got the same memories and scores.")
    sys.exit(bool(later or equal < len(rows) or digests != replayed_digests))


if __name__ == "__main__":
    main()

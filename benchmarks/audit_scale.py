"""The time and memory that `memorybench audit-store` needs, on generated stores of two sizes.

    python -m benchmarks.audit_scale [--memories 100000]

The store is an export of mem0's. A tenth of its memories repeat another, and a twentieth were never said. It is audited
with the logs of users who have 500 memories each, and alone as the store of one user. Exits with 1 if the larger size
takes over a minute of CPU or 1 GB, or if ten times the memories take over 15 times the CPU.
"""

import argparse
import itertools
import json
import random
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tabulate import tabulate

from benchmarks import processes

MOST_SECONDS, MOST_MIB, MOST_GROWTH = 60, 1e9 / 2**20, 15
PER_USER = 500
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
WORDS = ["".join(parts) for parts in itertools.islice(itertools.product(SYLLABLES, repeat=3), 0, None, 7)]
# As in a language, a word's frequency falls with its rank.
WEIGHTS = list(itertools.accumulate(1 / (rank + 10) for rank in range(len(WORDS))))


def build(folder: Path, size: int, with_logs: bool) -> None:
    dice = random.Random(0)
    results, conversations = [], []
    for user in range(max(1, size // PER_USER)):
        facts, texts, turns = [], [], []
        for _ in range(PER_USER):
            fact = "{} {} with the {} {} and a {} in {} {}".format(*dice.choices(WORDS, cum_weights=WEIGHTS, k=7))
            chance = dice.random()
            facts.append(dice.choice(facts) if facts and chance < 0.1 else fact)
            texts.append(f"{dice.choice(['Likes', 'The user likes'])} {facts[-1]}")
            if chance > 0.15:
                turns.append({"role": "user", "text": f"These days I really like {fact}, you know."})
                turns.append({"role": "assistant", "text": " ".join(dice.choices(WORDS, cum_weights=WEIGHTS, k=20))})
        sessions = [{"turns": turns[start : start + 20]} for start in range(0, len(turns), 20)]
        conversations.append({"id": f"u{user}", "sessions": sessions})
        results += [
            {
                "id": f"{dice.getrandbits(128):032x}",
                "memory": text,
                "hash": f"{dice.getrandbits(128):032x}",
                "metadata": None,
                "created_at": "2025-03-01T09:00:00.000000+00:00",
                "user_id": f"u{user if with_logs else 0}",
            }
            for text in texts
        ]
    (folder / "export.json").write_text(json.dumps({"results": results}))
    (folder / "said.json").write_text(json.dumps({"conversations": conversations}))


def measure(size: int, with_logs: bool) -> tuple[str, int, int, float, float]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        # In a process of its own, since a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as builder:
            builder.submit(build, folder, size, with_logs).result()
        data = ["--data=said.json"] if with_logs else []
        cost = processes.module(folder, "pytest_memorybench", "audit-store", "export.json", "--out=out", *data)
        findings = len(json.loads((folder / "out/audit.json").read_bytes())["findings"])
        return "many users, with logs" if with_logs else "one user, alone", size, findings, cost.cpu, cost.mib


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--memories", type=int, default=100_000, help="the size of the larger store")
    size = parser.parse_args().memories
    pairs = [(measure(size // 10, with_logs), measure(size, with_logs)) for with_logs in (False, True)]
    headers = ["store", "memories", "findings", "CPU seconds", "peak MiB"]
    print(tabulate([row for pair in pairs for row in pair], headers, floatfmt=".1f"))
    return int(
        any(large[3] > min(MOST_SECONDS, MOST_GROWTH * small[3]) or large[4] > MOST_MIB for small, large in pairs)
    )


if __name__ == "__main__":
    sys.exit(main())

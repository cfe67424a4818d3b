"""Whether the diagnosis names the stage of each planted bug, and keeps quiet about noise.

    python -m benchmarks.diagnosis stages [WORDS...]
    python -m benchmarks.diagnosis noise [RUNS]

`stages` diagnoses the bugs of `benchmarks.mutations` whose system or name holds one of the words, or all. A bug counts
as right if more of its lost questions get its stage than get any other. It exits with 1 under 85%.
`noise` looks for patterns in RUNS runs (25) of each noisy system, and exits with 1 if over 5% have one.
Both need LoCoMo (MEMORYBENCH_DATA, or a download), and `stages` the extra `mem0`.
"""

import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tabulate import tabulate

import pytest_memorybench as mb
from benchmarks.mutations import BUGS, Change, planted
from benchmarks.mutations.__main__ import gate
from benchmarks.mutations.planting import each_turn
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.diagnosis.diagnosing import Diagnoser
from pytest_memorybench.diagnosis.losses import read_losses
from pytest_memorybench.diagnosis.patterns import patterns_in
from pytest_memorybench.gate.summary import read_summary
from pytest_memorybench.hosting.registry import spec_of_callable
from pytest_memorybench.models.runtime import runtime_for
from pytest_memorybench.storage.saved import open_run


def stages(words: list[str], folder: Path) -> int:
    settings, rows, shares = Settings(folder, folder), [], []
    for bug in (bug for bug in BUGS if not words or any(word in f"{bug.system} {bug.name}" for word in words)):
        run = gate(bug, folder)
        spec = spec_of_callable(planted(bug), run.provider, settings, runtime_for(settings))
        with Diagnoser(
            open_run(run.folder), settings, spec.runtime, lambda record, runtime, spec=spec: spec
        ) as diagnoser:
            results = diagnoser.diagnose()
        found = Counter(staged.stage for result in results for staged in result.stages.values())
        right = found[bug.stage] > max((n for stage, n in found.items() if stage != bug.stage), default=0)
        shares += [found[bug.stage] / found.total()] if found else []
        counts = ", ".join(f"{n} {stage}" for stage, n in found.most_common()) or "nothing lost"
        pattern = next((pattern for result in results for pattern in result.patterns), "")
        rows.append([bug.system, bug.name, bug.stage, "right" if right else "WRONG", counts, pattern])
        print(*rows[-1][:5], sep=" | ", file=sys.stderr)
    print(tabulate(rows, ["system", "bug", "its stage", "", "lost questions", "pattern"]))
    right = sum(row[3] == "right" for row in rows)
    print(f"The stage is right for {right} of {len(rows)} bugs, of which {len(rows) - len(shares)} lost no question.")
    print(f"On average, {sum(shares) / max(len(shares), 1):.0%} of a bug's lost questions get its stage.")
    return int(right < 0.85 * len(rows))


def noisy_systems(seed: int) -> Iterator[Change]:
    dice = random.Random(seed)

    def jitter(found):
        return [memory for _, memory in sorted(enumerate(found), key=lambda pair: pair[0] + dice.gauss(0, 2))]

    def guess(store, query, k):
        return store.system.search(
            replace(query, text=dice.choice(store.queries).text) if dice.random() < 0.1 else query, k
        )

    yield Change("ranks jitter", read=jitter)
    yield Change(
        "one result in 10 is dropped",
        search=lambda s, q, k: [m for m in s.system.search(q, 2 * k) if dice.random() > 0.1][:k],
    )
    yield Change("one write in 10 is lost", write=each_turn(lambda turn: turn if dice.random() > 0.1 else None))
    yield Change("one session in 10 is lost", write=lambda session: [session] * (dice.random() > 0.1))
    yield Change("one search in 10 is for another question", search=guess)


def noise(runs: int, folder: Path) -> int:
    """Against the same system without noise, on one history, or on three for every fifth seed."""
    found: dict[str, list[list[str]]] = {}
    for seed in range(runs):
        chosen = {
            "histories": 1 if seed % 5 else 3,
            "seed": seed,
            "snapshot_dir": folder / str(seed),
            "progress": False,
        }
        mb.run("locomo", planted(Change("bm25")), out=folder / "base", update_snapshots=True, **chosen)
        for change in noisy_systems(seed):
            with tempfile.TemporaryDirectory(dir=folder) as out:
                run = open_run(mb.run("locomo", planted(change), out=out, **chosen).folder)
                losses = read_losses(run, run.manifest.results[0], read_summary(run).results[0])
                if losses.lost:
                    found.setdefault(change.name, []).append(patterns_in(losses))
    rows = [[name, len(each), sum(map(bool, each)), next(filter(None, each), [""])[0]] for name, each in found.items()]
    print(tabulate(rows, ["noise", "runs that lost questions", "with a pattern", "such as"]))
    total, false = sum(row[1] for row in rows), sum(row[2] for row in rows)
    print(f"{false} of {total} noisy runs have a pattern.")
    return int(false > 0.05 * total)


def main(arguments: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        match arguments:
            case ["stages", *words]:
                return stages(words, Path(folder))
            case ["noise", *runs]:
                return noise(int(runs[0]) if runs else 25, Path(folder))
    raise SystemExit(__doc__)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

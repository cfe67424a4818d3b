"""What the default gate makes of each planted bug and harmless change.

    python -m benchmarks.mutations [WORDS...]

Runs the changes whose system or name holds one of the words, or all. Needs LoCoMo under MEMORYBENCH_DATA,
and the extra `mem0`. Exits with 1 if under 90% of the bugs are caught, or a harmless change fails.
"""

import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

import pytest_memorybench as mb
from benchmarks.mutations import BUGS, EXTRACTOR_CHANGES, HARMLESS, Change, planted
from pytest_memorybench.gate.summary import read_summary
from pytest_memorybench.storage.saved import open_run

# Fewer than all ten histories, to save time. That makes bugs harder to see.
HISTORIES = {"bm25": 5, "dense": 3, "mem0": 1, "rules": 3, "observations": 3}


def gate(change: Change, folder: Path) -> "mb.Run":
    """Run the change against a baseline of its unchanged system, which is made on first use."""
    snapshots = folder / f"{change.unchanged.name} on {change.dataset}"
    histories = None if change.dataset == "smoke" else HISTORIES[change.system]
    settings = {"snapshot_dir": snapshots, "histories": histories, "progress": False}
    if not snapshots.exists():
        mb.run(change.dataset, planted(change.unchanged), out=f"{snapshots} run", update_snapshots=True, **settings)
    return mb.run(change.dataset, planted(change), out=tempfile.mkdtemp(dir=folder), **settings)


def main(words: list[str]) -> int:
    rows, caught, alarms, broken = [], [], [], False
    with tempfile.TemporaryDirectory() as folder:
        for change in (*BUGS, *HARMLESS, *EXTRACTOR_CHANGES):
            if words and not any(word in f"{change.system} {change.name}" for word in words):
                continue
            decision = read_summary(open_run(gate(change, Path(folder)).folder)).results[0].gate
            if decision.verdict not in ("pass", "improved", "inconclusive", "regression", "contaminated"):
                # A run that broke has failed too, but the gate has not caught anything.
                print(f"{change.name}: {decision.verdict}.", *decision.messages, file=sys.stderr)
                broken = True
                continue
            print(f"{change.name}: {decision.verdict}", file=sys.stderr, flush=True)
            (caught if change.stage else alarms).append(decision.failed)
            fallen = list(dict.fromkeys(each.metric for each in decision.findings if each.verdict == "regression"))
            kind = f"{change.path} bug" if change.stage else "harmless"
            rows.append([change.system, kind, change.name, str(decision.verdict), ", ".join(fallen)])
    print(tabulate(rows, ["system", "kind", "change", "verdict", "what fell"]))
    print(
        f"Caught {sum(caught)} of {len(caught)} bugs. Passed {alarms.count(False)} of {len(alarms)} harmless changes."
    )
    return int(sum(caught) < 0.9 * len(caught) or any(alarms) or broken)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""The figures of docs/results/changing-facts.md that need no model.

python benchmarks/changing_facts.py DATA_FOLDER
"""

import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

import pytest_memorybench as mb
from pytest_memorybench.providers.plain import NoMemory


class LongestOption(NoMemory):
    """Remembers nothing, and chooses the longest of the four options."""

    def answer(self, query: mb.Query) -> str:
        options = query.text.split("\n(a)")[-1]
        for label in "bcd":
            options = options.replace(f"\n({label})", "\0")
        lengths = [len(option) for option in options.split("\0")]
        return f"<final_answer>({'abcd'[lengths.index(max(lengths))]})"


def table(dataset: str, data: Path, providers: list, cells: list[tuple[str, str]], **settings: object) -> None:
    rows = [[f"`{metric}`, {name}"] for metric, name in cells]
    for provider in providers:
        with tempfile.TemporaryDirectory() as out:
            run = mb.run(dataset, provider, data=data, out=out, snapshot_dir=out, progress=False, **settings)
            for row, (metric, name) in zip(rows, cells, strict=True):
                score = run.score(metric, name)
                row.append(f"{score.value:.3f} ({score.low:.2f} to {score.high:.2f}), n={score.n}")
    headers = [dataset, *(getattr(provider, "__name__", provider) for provider in providers)]
    print(tabulate(rows, headers, "github"), end="\n\n")


def main(folder: Path) -> None:
    cells = [("current_first", f"single-hop-{size}") for size in ("6k", "32k", "64k", "262k")]
    cells += [(metric, "overall") for metric in ("current_first", "stale_first", "recall@10", "stale_hit@10")]
    table("factconsolidation", folder / "memoryagentbench", ["bm25", "recent"], cells)
    cells = [("recall@10", task) for task in ("remembering", "reasoning", "recommending")]
    cells += [(metric, "overall") for metric in ("recall@10", "current_first", "stale_first")]
    table("memora-bench", folder / "memora" / "weekly.tar.gz", ["bm25", "recent"], cells)
    kinds = ["overall", "generalizing-to-new-scenarios", "suggest-new-ideas"]
    cells = [("accuracy", kind) for kind in kinds]
    table("personamem", folder / "personamem", [LongestOption], cells, answerer="provider")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Memory and collection time on a file as large as LongMemEval-S, built by repeating a smaller one.

    python -m benchmarks.large_dataset SAMPLE.json.gz [--megabytes 280] [--gzip]

Exits with 1 if a process needs over 400 MiB, or if a second collection costs over twice the CPU of as many empty
tests. It reads the kernel's accounts of child processes, which Windows does not keep.
"""

import argparse
import gzip
import itertools
import json
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks import processes
from benchmarks.processes import Cost, write_empty_tests
from pytest_memorybench.datasets.reading import read_records
from pytest_memorybench.support.paths import bundled

MAX_MIB = 400
MAX_RATIO = 2
REPEATS = 5


def build(sample: Path, target: Path, megabytes: int) -> int:
    """Write the sample's questions again and again, under new ids. Returns how many there are."""
    records = ((copy, record.value) for copy in itertools.count() for record in read_records(sample))
    written = count = 0
    with gzip.open(target, "wb", compresslevel=1) if target.suffix == ".gz" else target.open("wb") as file:
        while written < megabytes * 1_000_000:
            copy, record = next(records)
            record["question_id"] = f"{copy}-{record['question_id']}"
            written += file.write((b"," if count else b"[") + json.dumps(record, indent=4).encode())
            count += 1
        file.write(b"]")
    return count


def pytest(folder: Path, *arguments: str) -> Cost:
    return processes.pytest(folder, "-p", "no:cacheprovider", *arguments, MEMORYBENCH_CACHE=str(folder / "cache"))


def measure(folder: Path, data: Path) -> dict[str, Cost]:
    for source in (bundled("suites") / "longmemeval").glob("test_*.py"):
        (folder / "suite").mkdir(exist_ok=True)
        (folder / "suite" / source.name).write_bytes(source.read_bytes())
    suite = ["suite", f"--mb-data={data}"]
    costs = {"first collection": pytest(folder, *suite, "--collect-only")}
    write_empty_tests(folder / "test_empty.py", costs["first collection"].output.count("::test_"))
    pairs = [
        (pytest(folder, *suite, "--collect-only"), pytest(folder, "test_empty.py", "--collect-only"))
        for _ in range(REPEATS)
    ]
    costs["second collection"], costs["as many empty tests"] = map(min, zip(*pairs, strict=True))
    costs["whole run, bm25, -n 2"] = pytest(folder, *suite, "-n", "2")
    return costs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sample", type=Path, help="a file in LongMemEval's layout")
    parser.add_argument("--megabytes", type=int, default=280)
    parser.add_argument("--gzip", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch) / ("large.json.gz" if args.gzip else "large.json")
        questions = build(args.sample, data, args.megabytes)
        costs = measure(Path(scratch), data)
    ratio = costs["second collection"].cpu / costs["as many empty tests"].cpu
    peak = max(cost.mib for cost in costs.values())
    rows = [(name, cost.cpu, round(cost.mib)) for name, cost in costs.items()]
    print(f"{questions} questions, {args.megabytes} MB\n")
    print(tabulate(rows, ("", "CPU seconds", "peak MiB"), floatfmt=".2f"))
    print(
        f"\nsecond collection / empty tests: {ratio:.2f} (at most {MAX_RATIO}); peak {peak:.0f} MiB (under {MAX_MIB})"
    )
    return int(ratio > MAX_RATIO or peak >= MAX_MIB)


if __name__ == "__main__":
    sys.exit(main())

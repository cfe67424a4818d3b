"""The memory and CPU that `memorybench import` needs, on generated logs of two sizes.

    python -m benchmarks.log_import [--megabytes 100]

Each request carries a system prompt and all earlier messages, and names its user but no session. The larger log is four
times the smaller. Exits with 1 if the memory that it needs beyond the smaller's is over a quarter of the added bytes.
It reads the kernel's accounts of child processes, which Windows does not keep.
"""

import argparse
import gzip
import itertools
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tabulate import tabulate

from benchmarks import processes

MOST_GROWTH = 0.25
EXCHANGES = 12


def requests() -> Iterator[bytes]:
    dice = random.Random(0)
    words = [f"word{number}" for number in range(5000)]
    system = {"role": "system", "content": " ".join(dice.choices(words, k=300))}
    for session in itertools.count():
        sent = [system]
        for exchange in range(EXCHANGES):
            sent.append({"role": "user", "content": " ".join(dice.choices(words, k=15))})
            reply = {"role": "assistant", "content": " ".join(dice.choices(words, k=50))}
            record = {
                "timestamp": 1_700_000_001 + 3600 * session + 30 * exchange,
                "request": {"user": f"u{session % 200}", "messages": sent},
                "response": {"choices": [{"message": reply}]},
            }
            yield json.dumps(record).encode()
            sent.append(reply)


def build(path: Path, megabytes: int) -> None:
    start, between, end = (b"", b"\n", b"\n") if ".jsonl" in path.suffixes else (b"[", b",", b"]")
    with gzip.open(path, "wb", compresslevel=1) if path.suffix == ".gz" else path.open("wb") as file:
        written = file.write(start)
        for number, record in enumerate(requests()):
            written += file.write((between if number else b"") + record)
            if written >= megabytes * 1_000_000:
                break
        file.write(end)


def measure(name: str, megabytes: int) -> tuple[str, int, float, float, float]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        build(folder / name, megabytes)
        cost = processes.module(folder, "pytest_memorybench", "import", name, "--out=out.json", "--plant=200")
        return name, megabytes, (folder / "out.json").stat().st_size / 1e6, cost.cpu, cost.mib


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=100, help="the size of the smaller log")
    small = parser.parse_args().megabytes
    rows = [measure("logs.jsonl", small), *(measure(name, 4 * small) for name in ("logs.jsonl", "logs.json.gz"))]
    print(tabulate(rows, ["logs", "MB, unpacked", "MB written", "CPU seconds", "peak MiB"], floatfmt=".0f"))
    growth = (max(row[-1] for row in rows[1:]) - rows[0][-1]) * 2**20 / (3 * small * 1e6)
    print(f"\nMemory added for each added byte of logs: {growth:.2f}, of at most {MOST_GROWTH}.")
    return int(growth > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())

"""Recall and latency against the length of a history, on the synthetic dataset.

    python benchmarks/history_size.py --provider bm25,recent --sessions 10 100 1000 10000

Every length is asked the same questions: only the filler around their evidence grows.
"""

import argparse
import tempfile

from tabulate import tabulate

import pytest_memorybench as mb
from pytest_memorybench.cli.shared import add_flags, settings_from
from pytest_memorybench.storage.folder import SUMMARY, RunFolder

COLUMNS = ("provider", "sessions", "n", "recall@10", "stale_hit@10", "ingest s", "search ms", "search x")


def rows_of(provider: str, args: argparse.Namespace) -> list[list[object]]:
    rows, first_search, settings = [], None, settings_from(args)
    for sessions in args.sessions:
        with tempfile.TemporaryDirectory() as scratch:
            size = {"sessions": sessions, "histories": args.histories}
            chosen = {"k": 10, "timeout": settings.timeout, "out": scratch, "snapshot_dir": scratch}
            run = mb.run("synthetic", provider, options=settings.option, data_option=size, progress=False, **chosen)
            if run.failed:
                raise SystemExit(str(run))
            result = RunFolder(run.folder).read_json(SUMMARY)["results"][0]
        overall, search = result["scores"]["overall"], result["latency"]["search_p50"]
        first_search = first_search or search
        scores = [overall.get(metric, {}).get("value") for metric in ("recall@10", "stale_hit@10")]
        times = [result["latency"]["ingest_p50"], search * 1000, search / first_search]
        rows.append([provider, sessions, overall["empty"]["n"], *scores, *times])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_flags(parser, "provider", "option", "timeout")
    parser.add_argument("--sessions", type=int, nargs="+", default=[10, 100, 1000, 10_000])
    parser.add_argument("--histories", type=int, default=10)
    args = parser.parse_args()
    try:
        rows = [row for provider in settings_from(args).provider or ["bm25"] for row in rows_of(provider, args)]
    except mb.UsageError as error:
        raise SystemExit(str(error)) from None
    print(tabulate(rows, COLUMNS, "github", floatfmt=[".3f"] * 5 + [".2f", ".2f", ".1f"], missingval="n/a"))


if __name__ == "__main__":
    main()

"""Recall and latency against the length of a history, on the synthetic dataset.

    python benchmarks/history_size.py --provider bm25,recent --sessions 10 100 1000 10000

Every length is asked the same questions: only the filler around their evidence grows.
"""

import argparse
import statistics
import sys
from collections import defaultdict

from tabulate import tabulate

from pytest_memorybench.cli.shared import add_flags, settings_from
from pytest_memorybench.core.errors import MemorybenchError
from pytest_memorybench.core.provider import new_namespace, new_run_id
from pytest_memorybench.core.question import History, ScoringRules
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.runs.handle import ProviderHandle
from pytest_memorybench.runs.registry import ProviderSpec, resolve_providers
from pytest_memorybench.scoring.retrieval import locate, score_retrieval
from pytest_memorybench.scoring.tracing import Tracer

K = 10
COLUMNS = ("provider", "sessions", "turns", "n", "recall@10", "stale_hit@10", "ingest s", "search ms", "search x")


def measure(spec: ProviderSpec, history: History, timeout: float | None, into: dict[str, list[float]]) -> None:
    tracer = Tracer(history.sessions)
    provider = ProviderHandle(spec.create, new_namespace(new_run_id()), timeout)
    try:
        ingest = 0.0
        for session in history.sessions:
            provider.add(session)
            ingest += provider.seconds
        provider.ready()
        into["ingest"].append(ingest + provider.seconds)
        into["turns"].append(sum(len(session.turns) for session in history.sessions))
        for question in history.questions:
            hits = [locate(question, memory, tracer) for memory in provider.search(question.query, K)[:K]]
            into["search"].append(provider.seconds)
            into["traced"] += [float(bool(hit.sources)) for hit in hits]
            for metric, value in score_retrieval(question, (), hits, K, ScoringRules()).items():
                if question.in_overall:
                    into[metric].append(value)
    finally:
        provider.close()


def rows_of(spec: ProviderSpec, args: argparse.Namespace, timeout: float | None) -> list[list[object]]:
    rows, first_search = [], None
    for sessions in args.sessions:
        dataset = open_dataset(DatasetRequest("synthetic", options={"sessions": sessions, "histories": args.histories}))
        values: dict[str, list[float]] = defaultdict(list)
        for name in dataset.sizes:
            measure(spec, dataset.load(name), timeout, values)
        search = statistics.median(values["search"])
        first_search = first_search or search
        # Results that lead to no turn say nothing about recall; no results at all do.
        scorable = any(values["traced"]) or not values["traced"]
        scores = [statistics.fmean(values[metric]) if scorable else None for metric in ("recall@10", "stale_hit@10")]
        size = [sessions, round(statistics.fmean(values["turns"])), len(values["recall@10"])]
        times = [statistics.median(values["ingest"]), search * 1000, search / first_search]
        rows.append([spec.name, *size, *scores, *times])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_flags(parser, "provider", "option", "timeout")
    parser.add_argument("--sessions", type=int, nargs="+", default=[10, 100, 1000, 10_000])
    parser.add_argument("--histories", type=int, default=10)
    args = parser.parse_args()
    try:
        settings = settings_from(args)
        rows = [row for spec in resolve_providers(settings) for row in rows_of(spec, args, settings.timeout)]
    except MemorybenchError as error:
        sys.exit(str(error))
    print(tabulate(rows, COLUMNS, "github", floatfmt=[".3f"] * 6 + [".2f", ".2f", ".1f"], missingval="n/a"))


if __name__ == "__main__":
    main()

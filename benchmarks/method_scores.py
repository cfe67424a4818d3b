"""Retrieval scores of the methods that need no language model, beside `bm25`.

    python benchmarks/method_scores.py locomo bm25 hybrid hybrid,window_weight=0

LoCoMo's first three conversations, on which `hybrid` was tuned, are shown apart from the other seven.
"""

import argparse
import statistics
from pathlib import Path

from tabulate import tabulate

from pytest_memorybench.core.loading import load_target
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.providers.catalog import BUILT_IN
from pytest_memorybench.runs.values import json_or_text
from pytest_memorybench.scoring.retrieval import evidence_sessions, locate, score_retrieval
from pytest_memorybench.scoring.tracing import Tracer

K = 30
METRICS = ("recall@10", "recall@1k_tokens", "content_hit@10", "context_chars")


def measure(dataset, history, arm):
    """The metrics of each question that counts in `overall`."""
    name, *settings = arm.split(",")
    options = {key: json_or_text(value) for key, _, value in (setting.partition("=") for setting in settings)}
    provider = load_target(BUILT_IN[name], Path.cwd())("mb-scores", **options)
    for session in history.sessions:
        provider.add(session)
    provider.ready()
    tracer = Tracer(history.sessions)
    for question in history.questions:
        if question.in_overall:
            hits = [locate(question, memory, tracer) for memory in provider.search(question.query, K)]
            yield score_retrieval(question, evidence_sessions(question, tracer), hits, K, dataset.rules)


def summary(histories):
    questions = [metrics for history in histories for metrics in history]
    values = [[metrics[name] for metrics in questions if name in metrics] for name in METRICS]
    return [len(values[0]), *(statistics.fmean(each) if each else None for each in values)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("arms", nargs="+", metavar="PROVIDER[,KEY=VALUE]")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--histories", type=int, help="only the first so many")
    args = parser.parse_args()
    dataset = open_dataset(DatasetRequest(args.dataset, args.data))
    parts = {"all": slice(None)} | (
        {"tuning": slice(3), "held out": slice(3, None)} if args.dataset == "locomo" else {}
    )
    rows = []
    for arm in args.arms:
        scored = [list(measure(dataset, dataset.load(each), arm)) for each in list(dataset.sizes)[: args.histories]]
        rows += [[arm, part, *summary(scored[which])] for part, which in parts.items() if scored[which]]
    print(tabulate(rows, ["provider", "histories", "n", *METRICS], "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()

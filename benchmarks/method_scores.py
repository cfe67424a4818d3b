"""Retrieval scores of the methods that need no language model, beside `bm25`.

    python benchmarks/method_scores.py locomo bm25 hybrid hybrid,window_weight=0
    python benchmarks/method_scores.py synthetic dense hybrid-2 --seeds 1 2 3 4 5

LoCoMo's first three conversations, on which `hybrid` and `hybrid-2` were tuned, are shown apart from the other seven.
"""

import argparse
import statistics
from dataclasses import replace
from pathlib import Path

from tabulate import tabulate

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.config.values import json_or_text
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.engine.workbench import Workbench
from pytest_memorybench.hosting.registry import find_provider
from pytest_memorybench.models.runtime import Runtime

METRICS = ("recall@10", "recall@1k_tokens", "content_hit@10", "context_chars")


def measure(bench, dataset, history, arm):
    """The metrics of each question that counts in `overall`."""
    name, *settings = arm.split(",")
    options = {key: json_or_text(value) for key, _, value in (setting.partition("=") for setting in settings)}
    spec = replace(find_provider(name, bench.settings), options=options)
    return [row.metrics for row in bench.measure(spec, dataset, dataset.load(history)) if row.in_overall]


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
    parser.add_argument("--seeds", nargs="+", type=int, help="of the synthetic dataset, whose questions are pooled")
    args = parser.parse_args()
    variants = [{"seed": seed} for seed in args.seeds] if args.seeds else [{}]
    datasets = [open_dataset(DatasetRequest(args.dataset, args.data, options=options)) for options in variants]
    histories = [(dataset, each) for dataset in datasets for each in list(dataset.sizes)[: args.histories]]
    parts = {"all": slice(None)} | (
        {"tuning": slice(3), "held out": slice(3, None)} if args.dataset == "locomo" else {}
    )
    rows = []
    for arm in args.arms:
        with Workbench(Settings(Path(), Path()), Runtime()) as bench:
            scored = [measure(bench, dataset, history, arm) for dataset, history in histories]
        rows += [[arm, part, *summary(scored[which])] for part, which in parts.items() if scored[which]]
    print(tabulate(rows, ["provider", "histories", "n", *METRICS], "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()

"""Model steps for each history, and the share of them that fell back, for the methods that need a language model.

    python -m benchmarks.method_calls locomo
    python -m benchmarks.method_calls smoke --llm local:google/flan-t5-small --histories 1

Without `--llm`, the tests' scripted model replies and hashed words stand in for embeddings. That counts the steps
on a method's usual path; a real model finds other numbers of entities, facts and episodes.
"""

import argparse
import contextlib
import statistics
from dataclasses import replace
from pathlib import Path
from unittest import mock

from tabulate import tabulate

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.engine.workbench import Workbench
from pytest_memorybench.hosting.registry import find_provider
from pytest_memorybench.methods.shared import base
from pytest_memorybench.models.runtime import Runtime
from tests.methods.scripted import HandEmbedder, ScriptedModel

METHODS = ("facts", "nemori", "memora", "memoryos", "temporal-graph")


def measure(name, history, llm):
    """The steps and the fallbacks of one ingest."""
    with Workbench(Settings(Path(), Path()), Runtime()) as bench:
        with bench.opened(replace(find_provider(name, bench.settings), options={"llm": llm})) as provider:
            for session in history.sessions:
                provider.add(session)
            provider.wait_until_searchable()
        return bench.counters["model_steps"], bench.counters["fallbacks"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--llm")
    parser.add_argument("--histories", type=int, help="only the first so many")
    args = parser.parse_args()
    dataset = open_dataset(DatasetRequest(args.dataset))
    histories = [dataset.load(each) for each in list(dataset.sizes)[: args.histories]]
    scripted = mock.patch.multiple(base, chat_model=lambda *_: ScriptedModel(), embedder=lambda *_: HandEmbedder())
    rows = []
    with contextlib.nullcontext() if args.llm else scripted:
        for name in METHODS:
            steps, fallbacks = zip(*(measure(name, each, args.llm or "scripted") for each in histories), strict=True)
            rows.append([name, round(statistics.fmean(steps)), f"{sum(fallbacks) / sum(steps):.0%}"])
    turns = statistics.fmean(sum(len(session.turns) for session in each.sessions) for each in histories)
    print(f"{len(histories)} histories of {turns:.0f} turns on average")
    print(tabulate(rows, ["method", "steps for each history", "fell back"], "github"))


if __name__ == "__main__":
    main()

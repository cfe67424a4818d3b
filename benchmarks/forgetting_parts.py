"""Which part of cause-aware eviction keeps the evidence: its causes, or its care for sole sources?

python benchmarks/forgetting_parts.py locomo
"""

import argparse
import statistics

from tabulate import tabulate

from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.methods.forgetting.policies import CauseAware, LowestFirst, heat
from pytest_memorybench.methods.forgetting.replay import items_of, replay
from pytest_memorybench.methods.forgetting.store import TurnStore

BUDGETS = (50, 25, 10)


class WithoutCauses(CauseAware):
    def victims(self, store):
        return (victim for victim in super().victims(store) if victim[1] == "coldest")


class WithoutSoleSources(CauseAware):
    def _is_sole_source(self, item):
        return False


PARTS = {
    "cause-aware": CauseAware,
    "without the four causes": WithoutCauses,
    "without care for sole sources": WithoutSoleSources,
    "heat": lambda: LowestFirst("coldest", heat),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    dataset = open_dataset(DatasetRequest(parser.parse_args().dataset))
    shares = {(name, budget): [] for name in PARTS for budget in BUDGETS}
    for history in map(dataset.load, dataset.sizes):
        items = items_of(history.sessions)
        whole = sum(item.tokens for item in items)
        stores = {(name, budget): TurnStore(PARTS[name](), whole * budget // 100) for name, budget in shares}
        replay(items, list(stores.values()))
        evidence = [set(q.evidence) for q in history.questions if q.in_overall and q.evidence]
        for arm, store in stores.items():
            held = {item.turn.id for item in store.held}
            shares[arm] += [len(turns & held) / len(turns) for turns in evidence]
    rows = [[name, *(statistics.fmean(shares[name, budget]) for budget in BUDGETS)] for name in PARTS]
    print(tabulate(rows, ["evidence surviving", *(f"{budget}%" for budget in BUDGETS)], floatfmt=".3f"))


if __name__ == "__main__":
    main()

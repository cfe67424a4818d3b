"""A run's `content_hit@5` beside YourMemory's hit rule, which matches substrings, and what the five memories held.

python benchmarks/substring_hits.py RUN_FOLDER
"""

import argparse
import statistics
from collections import defaultdict
from pathlib import Path

from tabulate import tabulate

from pytest_memorybench.storage.folder import RunFolder
from pytest_memorybench.storage.rows import FullRow


def holds_as_substrings(answer, texts):
    """The answer is split at spaces alone, so a word keeps its punctuation."""
    context, wanted = " ".join(texts).lower(), answer.lower().strip()
    found = [word in context for word in wanted.split() if len(word) > 3]
    return wanted in context or (bool(found) and statistics.fmean(found) >= 0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    measured = defaultdict(list)
    for row in RunFolder(parser.parse_args().run).read_rows(FullRow):
        if row.in_overall and "content_hit@5" in row.metrics:
            texts = [hit.text for hit in row.retrieved[:5]]
            theirs = holds_as_substrings(row.question.answer, texts)
            measured[row.provider].append((row.metrics["content_hit@5"], theirs, len(texts), sum(map(len, texts))))
    rows = [[name, len(each), *map(statistics.fmean, zip(*each, strict=True))] for name, each in measured.items()]
    print(tabulate(rows, ["provider", "n", "content_hit@5", "by substrings", "memories", "characters"], floatfmt=".3f"))


if __name__ == "__main__":
    main()

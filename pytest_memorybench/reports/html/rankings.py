"""A board's rankings as the terminal words them: one without a limit, and one for each budget of tokens."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_memorybench.core.scored import Adapter, Result
from pytest_memorybench.gate.limits import Limit, figure_of
from pytest_memorybench.gate.pairing import rankings_of
from pytest_memorybench.reports.comparison.blocks import ranking_blocks
from pytest_memorybench.reports.html.columns import Board
from pytest_memorybench.reports.html.plots import Reach, recall_within
from pytest_memorybench.reports.layout import Heading, Table
from pytest_memorybench.scoring.retrieval import CHARS_PER_TOKEN

_Reaches = Mapping[str, Sequence[Reach]]


def rankings(board: Board, reaches: Sequence[_Reaches]) -> list[dict[str, Any]]:
    """Each is what `compare --within` gives. Ties take the gate's test, so the page cannot work out other budgets."""
    # A label says the mode already.
    results = [replace(each.result, provider=each.label, adapter=Adapter()) for each in board.columns]
    found = list(_ranking(results, None))
    sizes = [size / CHARS_PER_TOKEN for each in results if (size := figure_of(each, "context_chars")) is not None]
    if sizes and sum(not column.superseded for column in board.columns) > 1:
        budgets = list(_budgets_up_to(max(1000, *sizes)))
        results = [_with_budgets(result, own, budgets) for result, own in zip(results, reaches, strict=True)]
        found += [ranking for budget in budgets for ranking in _ranking(results, budget)]
    return found


def _budgets_up_to(tokens: float) -> Iterator[int]:
    for power in itertools.count(2):
        for lead in (1, 2, 3, 5):
            yield lead * 10**power
            if lead * 10**power >= tokens:
                return


def _with_budgets(result: Result, reaches: _Reaches, budgets: Sequence[int]) -> Result:
    questions = []
    for question in result.questions:
        recalls = recall_within(reaches[question.id], budgets) if reaches.get(question.id) else {}
        added = {f"recall@{budget}_tokens": recall for budget, recall in recalls.items()}
        if "context_chars" in question.metrics:
            added["context_tokens"] = question.metrics["context_chars"] / CHARS_PER_TOKEN
        questions.append(replace(question, metrics={**question.metrics, **added}))
    return replace(result, questions=questions)


def _ranking(results: Sequence[Result], budget: int | None) -> Iterator[dict[str, Any]]:
    labels = [result.provider for result in results]
    for ranking in rankings_of(results, limits=[Limit("context_tokens", "<=", budget)] if budget else []):
        heading, table, *sentences = ranking_blocks(ranking)
        assert isinstance(heading, Heading) and isinstance(table, Table)
        yield {
            "budget": budget,
            "title": heading.text,
            "metric": ranking.metric,
            "headers": table.headers,
            "align": table.align,
            "rows": [
                {"column": labels.index(each.provider), "score": each.score, "unbeaten": each.unbeaten, "cells": cells}
                for each, cells in zip(ranking.standings, table.rows, strict=True)
            ],
            "ranked": [labels.index(each.provider) for each in ranking.ranked],
            # Under a limit the last block is the winner's name, which is for scripts.
            "sentences": sentences[:-1] if budget and ranking.ranked else sentences,
        }

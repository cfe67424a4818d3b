"""A ranking as a person reads it."""

from collections.abc import Iterator

from pytest_memorybench.gate.ranking import Ranking, Standing
from pytest_memorybench.reports.layout import Block, Heading, Table
from pytest_memorybench.support.wording import count, duration, listed


def ranking_blocks(ranking: Ranking) -> Iterator[Block]:
    """With limits, the last block is the winner's name alone."""
    within = f", within {' and '.join(ranking.limits)}" if ranking.limits else ""
    yield Heading(f"Ranking on {ranking.dataset} by {ranking.metric}{within}")
    rows = [_cells(standing, ranking) for standing in ranking.standings]
    columns = [name for name in rows[0] if name == "rank" or any(row[name] != "-" for row in rows)]
    align = "".join("l" if name in ("result", "95% interval", "outside") else "r" for name in columns)
    yield Table(columns, [[row[name] for name in columns] for row in rows], align)
    if not ranking.ranked:
        yield from ranking.notes
        yield "No result keeps the limits."
        return
    yield (
        f"Over {count(ranking.standings[0].score.n)}. = chance could explain every gap within that rank. "
        "* nothing beats it on score, context, latency and cost at once."
    )
    yield from ranking.notes
    yield from _about_the_winner(ranking)


def _cells(standing: Standing, ranking: Ranking) -> dict[str, str]:
    score, costs = standing.score, standing.costs
    tied = sum(other.rank == standing.rank for other in ranking.standings) > 1
    cost = "unknown" if costs.model_cost is None else f"${costs.model_cost:,.4f}"
    return {
        "rank": f"{'=' * tied}{standing.rank}" if standing.rank else "-",
        "result": standing.name + " *" * standing.unbeaten,
        ranking.metric: f"{score.value:.3f}",
        "95% interval": "-" if score.low is None else f"{score.low:.3f} to {score.high:.3f}",
        **(
            {}
            if ranking.metric == "accuracy"
            else {"accuracy": "-" if standing.accuracy is None else f"{standing.accuracy:.3f}"}
        ),
        "context tokens": "-" if standing.context_tokens is None else f"{standing.context_tokens:,.0f}",
        "search p95": "-" if costs.search_p95 is None else duration(costs.search_p95),
        "model cost": "no calls"
        if costs.model_calls is None and costs.workers
        else "-"
        if costs.model_calls is None
        else cost,
        "outside": ", ".join(standing.broken_limits) or "-",
    }


def _about_the_winner(ranking: Ranking) -> Iterator[str]:
    winner, *others = ranking.ranked
    if not others:
        yield "It is the only one that keeps the limits." if ranking.limits else "Only one result could be ranked."
    elif tied := [each.name for each in others if each.rank == winner.rank]:
        yield f"The runner-up is tied with the best: chance could explain its lead over {listed(tied, most=3)}."
    else:
        yield f"The best is ahead of the runner-up, {others[0].name}, by more than chance."
    if ranking.held_out is not None:
        yield (
            f"Choosing the best of {len(ranking.ranked)} can flatter it. On histories that took no part in the choice, "
            f"the chosen one scores {ranking.held_out:.3f}, against {winner.score.value:.3f} above."
        )
    elif others:
        yield "There is one history, so none can be held out from choosing the best, whose score may flatter it."
    if ranking.limits:
        yield winner.name

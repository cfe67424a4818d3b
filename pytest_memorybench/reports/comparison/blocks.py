"""Comparisons as a person reads them: in full for `memorybench compare`, and in brief at the end of a run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_memorybench.core.scored import OVERALL
from pytest_memorybench.core.wording import count
from pytest_memorybench.gate.verdict import IMPROVED, REGRESSION
from pytest_memorybench.reports.comparison.data import BETTER, TIED, WORSE
from pytest_memorybench.reports.layout import Block, Heading, Table, duration, signed

Entry = Mapping[str, Any]
_CLEAR = (BETTER, WORSE, IMPROVED, REGRESSION)
_MOST_LISTED = 20


def comparison_blocks(summary: Entry) -> Iterator[Block]:
    """For each dataset of a run with several providers, the leading metrics of each pair."""
    comparisons = summary.get("comparisons", ())
    for dataset in dict.fromkeys(pair["a"]["dataset"] for pair in comparisons):
        pairs = [pair for pair in comparisons if pair["a"]["dataset"] == dataset]
        sides = _lettered(pairs)
        yield Heading(f"Comparison on {dataset}")
        yield _side_table(sides)
        if len(pairs) == 1:
            rows = [row for row in _by_metric(pairs[0]) if row["metric"] in _leading(pairs[0])]
            yield _difference_table(rows, *sides)
            yield from _detectable(rows)
            yield from _close_calls(rows)
            yield from _caveats(pairs[0], *sides)
        else:
            yield from _overview(pairs, sides)
        yield "For every metric, and the questions won and lost, run memorybench compare on the run's folder."


def full_blocks(comparisons: Sequence[Entry]) -> Iterator[Block]:
    sides = _lettered(comparisons)
    for pair in comparisons:
        a, b = _letters(pair, sides)
        datasets = " and ".join(dict.fromkeys(pair[side]["dataset"] for side in "ab"))
        yield Heading(f"{b} against {a} on {datasets}: {count(pair['questions'])} in common")
        yield _side_table({a: pair["a"], b: pair["b"]})
        yield from _caveats(pair, a, b)
        rows = _by_metric(pair)
        yield _difference_table(rows, a, b)
        yield from _detectable(rows)
        yield from _close_calls(rows)
        yield from _moved(rows, b)


def _identity(side: Entry) -> tuple[str, ...]:
    return side["source"], side["dataset"], side["provider"]


def _lettered(pairs: Sequence[Entry]) -> dict[str, Entry]:
    """Letters keep the tables narrow, however long the providers' names are."""
    sides: dict[tuple[str, ...], Entry] = {}
    for side in (pair[name] for pair in pairs for name in "ab"):
        sides.setdefault(_identity(side), side)
    return {chr(ord("A") + n % 26) + str(n // 26 or ""): side for n, side in enumerate(sides.values())}


def _letters(pair: Entry, sides: Mapping[str, Entry]) -> list[str]:
    letters = {_identity(side): letter for letter, side in sides.items()}
    return [letters[_identity(pair[name])] for name in "ab"]


def _by_metric(pair: Entry) -> list[Entry]:
    metrics = list(dict.fromkeys(row["metric"] for row in pair["differences"]))
    return sorted(pair["differences"], key=lambda row: metrics.index(row["metric"]))


def _leading(pair: Entry) -> set[str]:
    return {"accuracy", *(row["metric"] for row in pair["differences"][:1])}


def _side_table(sides: Mapping[str, Entry]) -> Table:
    def cells(side: Entry) -> dict[str, str]:
        calls, cost = side["model_calls"], side["model_cost"]
        cached = f" (+{side['cached_calls']:,} cached)" if side["cached_calls"] else ""
        times = {name: side[name.replace(" ", "_")] for name in ("search p50", "search p95", "ingest p50")}
        return {
            "provider": side["provider"] + ("" if side["status"] == "complete" else f" ({side['status']})"),
            "from": side["source"] or "-",
            "context": "-" if side["context_chars"] is None else f"{side['context_chars']:,.0f} chars",
            **{name: "-" if seconds is None else duration(seconds) for name, seconds in times.items()},
            "model calls": "-" if calls is None else f"{calls:,}{cached}",
            "model cost": "-" if calls is None else "unknown" if cost is None else f"${cost:,.4f}",
        }

    rows = {letter: cells(side) for letter, side in sides.items()}
    columns = [name for name in next(iter(rows.values())) if any(row[name] != "-" for row in rows.values())]
    return Table(
        ["", *columns],
        [[letter, *(row[name] for name in columns)] for letter, row in rows.items()],
        "l" + "".join("l" if name in ("provider", "from") else "r" for name in columns),
    )


def _figures(row: Entry) -> list[str]:
    interval = "one cluster" if row["low"] is None else f"{signed(row['low'])} to {signed(row['high'])}"
    scores = [f"{row[side]['value']:.3f}" for side in "ab"]
    moved = f"{len(row['won'])}/{len(row['lost'])}"
    return [row["metric"], str(row["a"]["n"]), *scores, signed(row["delta"]), interval, row["verdict"], moved]


def _share(row: Entry) -> str:
    return "-" if row["share"] is None else f"{round(100 * row['share'])}%"


def _difference_table(rows: Sequence[Entry], a: str, b: str) -> Table:
    headers = ["category", "metric", "n", a, b, f"{b} - {a}", "95% interval", "verdict", "won/lost", "of gap"]
    return Table(headers, [[row["slice"], *_figures(row), _share(row)] for row in rows], "llrrrrllrr")


def _overview(pairs: Sequence[Entry], sides: Mapping[str, Entry]) -> Iterator[Block]:
    """A line for each pair, and only those of its categories that clearly differ."""
    lines, remarks = [], []
    for pair in pairs:
        a, b = _letters(pair, sides)
        rows = [row for row in _by_metric(pair) if row["metric"] in _leading(pair)]
        for row in (row for row in rows if row["slice"] == OVERALL):
            smallest = "none" if row["detectable"] is None else f"{row['detectable']:.3f}"
            lines.append([f"{b} - {a}", *_figures(row), smallest])
        clear = [
            f"{row['slice']} {row['metric']} {signed(row['delta'])}"
            + ("" if row["share"] is None else f" ({_share(row)} of the gap)")
            for row in rows
            if row["slice"] != OVERALL and row["verdict"] in _CLEAR
        ]
        remarks += [f"{b} - {a}, beyond chance: {', '.join(clear)}."] if clear else []
        remarks += [*_caveats(pair, a, b), *_close_calls([row for row in rows if row["slice"] == OVERALL])]
    headers = ["pair", "metric", "n", "from", "to", "difference", "95% interval", "verdict", "won/lost", "detects"]
    yield Table(headers, lines, "llrrrrllrr")
    yield from dict.fromkeys(remarks)


def _caveats(pair: Entry, a: str, b: str) -> Iterator[str]:
    for reason in pair["unlike"]:
        yield f"Warning: the scores of {a} and {b} do not measure the same thing. {reason}"
    for name, letter, other in (("a", a, "b"), ("b", b, "a")):
        side = pair[name]
        if side["status"] != "complete":
            yield f"Warning: {letter} is {side['status']}, so there is no verdict. {side['reason'] or ''}".strip()
        elif alone := len(pair[f"only_in_{name}"]):
            yield f"{letter} has {count(alone)} more, left out of the scores but not of its latency and cost."
        if side["has_answers"] and not pair[other]["has_answers"]:
            yield f"Only {letter} has answers, so retrieval alone is compared."
    workers = [pair[name]["workers"] for name in "ab"]
    if None not in workers and workers[0] != workers[1]:
        yield f"{a} ran on {count(workers[0], 'worker')} and {b} on {workers[1]}, which changes latency."


def _detectable(rows: Sequence[Entry]) -> Iterator[str]:
    overall = [row for row in rows if row["slice"] == OVERALL]
    if sizes := [f"{row['detectable']:.3f} in {row['metric']}" for row in overall if row["detectable"] is not None]:
        yield f"The smallest overall change that these questions can detect is about {', '.join(sizes)}."
    if blind := [row["metric"] for row in overall if row["detectable"] is None]:
        yield f"These questions are too few, or too closely related, to detect a change in {', '.join(blind)}."


def _close_calls(rows: Sequence[Entry]) -> Iterator[str]:
    if any(row["verdict"] == TIED and row["low"] is not None and row["low"] * row["high"] > 0 for row in rows):
        yield "An interval is for its score alone. A verdict allows for all that are tested, so a tie can exclude 0."


def _moved(rows: Sequence[Entry], b: str) -> Iterator[str]:
    """Metrics that moved on the very same questions share a sentence."""
    for way in ("lost", "won"):
        metrics_of: dict[tuple[str, ...], list[str]] = {}
        for metric in dict.fromkeys(row["metric"] for row in rows):
            if ids := tuple(sorted({key for row in rows if row["metric"] == metric for key in row[way]})):
                metrics_of.setdefault(ids, []).append(metric)
        for ids, metrics in metrics_of.items():
            rest = f" and {len(ids) - _MOST_LISTED:,} more (CSV and JSON list all)" if len(ids) > _MOST_LISTED else ""
            yield f"{b} {way} {count(len(ids))} in {', '.join(metrics)}: {', '.join(ids[:_MOST_LISTED])}{rest}."

"""A summary as a person reads it, in the terminal and in `summary.md`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_memorybench.core.scored import OVERALL
from pytest_memorybench.reports.comparison.blocks import comparison_blocks
from pytest_memorybench.reports.layout import Block, Heading, Table, duration, signed
from pytest_memorybench.reports.summary import Summary
from pytest_memorybench.scoring.retrieval import needs_tracing

Entry = Mapping[str, Any]
_CAUSES = ("not-retrieved", "partly-retrieved", "misanswered", "abstained", "unknown")
# Shown beside the gated metrics, where a run has them.
_BESIDE = ("f1", "abstained", "context_holds_answer")


def summary_blocks(summary: Summary) -> Iterator[Block]:
    for entry in summary["results"]:
        yield from _result_blocks(entry)
    yield from comparison_blocks(summary)
    yield from summary["notes"]


def spending_table(spending: Sequence[Entry]) -> Table:
    def amount(value: int | None) -> str:
        return "unknown" if value is None else f"{value:,}"

    rows = [
        [
            spend["phase"],
            spend["model"],
            *(amount(spend[name]) for name in ("calls", "cached", "input_tokens", "output_tokens")),
            "unknown" if spend["cost"] is None else f"${spend['cost']:,.4f}",
        ]
        for spend in spending
    ]
    return Table(["phase", "model", "calls", "cached", "tokens in", "tokens out", "cost"], rows, "llrrrrr")


def _result_blocks(entry: Entry) -> Iterator[Block]:
    gate, counts = entry["gate"], entry["questions"]
    scope = (
        f" ({counts['selected']:,} of {counts['dataset']:,} questions)"
        if counts["selected"] < counts["dataset"]
        else ""
    )
    yield Heading(f"{entry['provider']} on {entry['dataset']}{scope}: {gate['verdict']}", gate["failed"])
    if any(entry["scores"].values()):
        yield _score_table(entry)
        yield from _costs(entry)
    if entry["causes"]:
        yield _cause_table(entry["causes"])
    if entry["spending"]:
        yield spending_table(entry["spending"])
    yield from (f"Warning: {warning}" for warning in entry["warnings"])
    yield from gate["messages"]


def _score_table(entry: Entry) -> Table:
    findings = {(finding["slice"], finding["metric"]): finding for finding in entry["gate"]["findings"]}
    shown = _cells_to_show(entry, findings)
    rows = []
    for name, metric in shown:
        score, finding = entry["scores"][name].get(metric), findings.get((name, metric))
        if score is None:
            rows.append([name, metric, "", "n/a", "", "", "", ""])
            continue
        interval = "one history" if score["low"] is None else f"{score['low']:.3f} to {score['high']:.3f}"
        gated = [f"{finding['baseline']:.3f}", signed(finding["delta"]), finding["verdict"]] if finding else ["-"] * 3
        if entry["status"] != "complete":
            gated[2] = "incomplete"
        elif finding and finding["n"] != score["n"]:
            gated[0] += f" (n={finding['n']})"
        rows.append([name, metric, str(score["n"]), f"{score['value']:.3f}", interval, *gated])
    return Table(
        ["category", "metric", "n", "score", "95% interval", "baseline", "change", "verdict"], rows, "llrrlrrl"
    )


def _cells_to_show(entry: Entry, findings: Mapping[tuple[str, str], Entry]) -> list[tuple[str, str]]:
    """The leading metrics in every category, the other gated ones overall, and whatever else has a verdict to tell."""
    scores = entry["scores"]
    measured = {metric for by_metric in scores.values() for metric in by_metric}
    retrieval = [metric for metric in entry["gated"] if metric in measured and metric != "accuracy"]
    leading = [*retrieval[:1], "stale_hit@10", "accuracy", "trap_given"]
    cells = [(name, metric) for metric in leading for name in scores if metric in scores[name]]
    for metric in (*entry["gated"], *_BESIDE):
        if metric in scores[OVERALL] or (
            needs_tracing(metric) and metric in entry["gated"] and entry["latency"]["searches"]
        ):
            cells.append((OVERALL, metric))
    cells += [cell for cell, finding in findings.items() if finding["verdict"] != "pass" and cell[0] in scores]
    return list(dict.fromkeys(cells))


def _costs(entry: Entry) -> Iterator[str]:
    latency = entry["latency"]
    scores = entry["scores"][OVERALL] or next(scores for scores in entry["scores"].values() if scores)
    parts = []
    if latency["searches"]:
        parts.append(f"search p50 {duration(latency['search_p50'])}, p95 {duration(latency['search_p95'])}")
    if latency["ingests"]:
        parts.append(f"ingest {duration(latency['ingest_p50'])} a history, {duration(latency['ingest_total'])} in all")
    if parts and latency["workers"] > 1:
        parts[-1] += f" ({latency['workers']} workers)"
    if "context_chars" in scores:
        parts.append(f"context {scores['context_chars']['value']:,.0f} chars")
    if "answer_words" in scores:
        parts.append(f"answers {scores['answer_words']['value']:,.1f} words")
    if parts:
        yield " | ".join(parts)
    if entry["contexts_cut"]:
        yield f"{entry['contexts_cut']:,} contexts were cut to fit the model, from the lowest rank up."
    if spread := entry["noise"].get(OVERALL):
        spreads = ", ".join(f"{metric} {value:.3f}" for metric, value in spread.items())
        yield f"Scores are means of {entry['questions']['repeats']} repeats. Highest less lowest: {spreads}."
    if entry["counters"]:
        yield "Counted: " + ", ".join(f"{name} {count:,.0f}" for name, count in entry["counters"].items()) + "."


def _cause_table(causes: Mapping[str, Mapping[str, int]]) -> Table:
    columns = [cause for cause in _CAUSES if cause != "unknown" or any(cause in found for found in causes.values())]
    rows = [[category, *(str(found.get(cause, 0)) for cause in columns)] for category, found in causes.items()]
    return Table(["wrong answers", *columns], rows, "l" + "r" * len(columns))

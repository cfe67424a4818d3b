"""What a result is held against: its baseline, its provider's earlier run, and the other providers."""

import json
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_memorybench.core.scored import OVERALL
from pytest_memorybench.gate.comparison import Difference, compare, why_incomparable
from pytest_memorybench.gate.paired import pair_up
from pytest_memorybench.reports.html.columns import Board, Column
from pytest_memorybench.scoring.retrieval import CHARS_PER_TOKEN

_NOTABLE_SHARE = 0.1


def comparisons(column: Column, board: Board) -> list[dict[str, Any]]:
    """`other` is the column whose memories stand beside this one's, by its position in the board."""
    first, *rest = [other for other in board.columns if not other.superseded]
    # Every pair would grow with the square of a sweep's size, so each provider is held against the first.
    rivals = [] if column.superseded else rest[:1] if column is first else [first]
    found = [_paired(other, column, board) for other in (column.before, *rivals) if other]
    if column.verdict.findings:
        found.insert(0, _against_baseline(column, found[0] if column.before else None))
    return found


def _against_baseline(column: Column, earlier: dict[str, Any] | None) -> dict[str, Any]:
    findings = [vars(finding) for finding in column.verdict.findings]
    notes = list(earlier["notes"]) if earlier else []
    if earlier and not _is_baseline(earlier["findings"], findings):
        notes.append(
            f"{earlier['label']} does not have the baseline's scores, so its memories may not be those behind them."
        )
    other = earlier["other"] if earlier else None
    return {"kind": "baseline", "label": "the baseline", "other": other, "findings": findings, "notes": notes}


def _is_baseline(earlier: Sequence[dict[str, Any]], gated: Sequence[dict[str, Any]]) -> bool:
    """Of the scores that both have: a run without answers may still have the baseline's retrieval."""
    by_cell = {(finding["slice"], finding["metric"]): finding for finding in earlier}
    return all(
        math.isclose(same["baseline"], finding["baseline"], abs_tol=1e-6)
        and (tuple(same["lost"]), tuple(same["won"])) == (finding["lost"], finding["won"])
        for finding in gated
        if (same := by_cell.get((finding["slice"], finding["metric"])))
    )


def _paired(other: Column, column: Column, board: Board) -> dict[str, Any]:
    reasons = why_incomparable(other.result, column.result)
    differences = () if reasons else compare(other.result, column.result).differences
    return {
        "kind": "before" if other is column.before else "provider",
        "label": other.label,
        "other": next(position for position, listed in enumerate(board.columns) if listed is other),
        "findings": [_finding(difference) for difference in differences],
        "notes": [f"Not compared with {other.label}. {' '.join(reasons)}"] if reasons else [],
    }


def _finding(difference: Difference) -> dict[str, Any]:
    same = ("slice", "metric", "delta", "low", "high", "verdict", "p_value", "lost", "won")
    sides = {"baseline": difference.a.value, "value": difference.b.value, "n": difference.b.n}
    return {name: getattr(difference, name) for name in same} | sides


def setup_changes(column: Column) -> list[tuple[str, str, str]]:
    """How the run differs from its provider's earlier one: a name, and the value on each side."""
    if column.before is None:
        return []
    before, after = dict(setup(column.before)), dict(setup(column))
    changed = [
        (name, before.get(name, "not set"), after.get(name, "not set"))
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]
    return [*changed, *_symptoms(column.before, column)]


def _symptoms(before: Column, after: Column) -> Iterator[tuple[str, str, str]]:
    """Changes in what came back, which point to a cause where a change of code leaves the setup as it was."""
    if why_incomparable(before.result, after.result):
        return
    paired = pair_up(before.result.questions, after.result.questions, ["context_chars", "empty"])[OVERALL]
    if sizes := paired.get("context_chars"):
        was, now = (statistics.fmean(side) / CHARS_PER_TOKEN for side in (sizes.before, sizes.after))
        if abs(now - was) > max(_NOTABLE_SHARE * was, 1):
            yield "mean context", f"{was:,.0f} tokens", f"{now:,.0f} tokens"
    if (empty := paired.get("empty")) and sum(empty.before) != sum(empty.after):
        n = len(empty.questions)
        yield "empty searches", f"{sum(empty.before):g} of {n:,}", f"{sum(empty.after):g} of {n:,}"


def setup(column: Column) -> Iterator[tuple[str, str]]:
    manifest, subject = column.run.manifest, column.subject
    commit = manifest.git_commit and manifest.git_commit[:12] + (" with changes" if manifest.git_dirty else "")
    facts = {
        "provider": subject.system.target,
        "provider version": subject.system.version,
        **{f"option {name}": json.dumps(value, ensure_ascii=False) for name, value in subject.system.options.items()},
        **subject.system.details,
        "k": manifest.k,
        "repeats": manifest.repeats if manifest.repeats > 1 else None,
        "sample": manifest.sample and f"{manifest.sample} (seed {manifest.seed or 0})",
        "shard": manifest.shard and "/".join(map(str, manifest.shard)),
        **(subject.answers or {}),
        "git commit": commit,
        **manifest.versions,
    }
    return ((name, str(value)) for name, value in facts.items() if value not in (None, ""))

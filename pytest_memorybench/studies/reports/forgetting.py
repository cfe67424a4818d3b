"""The forgetting suite's tables, its verdict on cause-aware eviction, and its plot."""

from collections.abc import Callable, Iterator, Mapping

from pytest_memorybench.core.scored import OVERALL
from pytest_memorybench.methods.forgetting.replay import CAUSE_AWARE
from pytest_memorybench.reports.layout import Block, Heading, Table
from pytest_memorybench.scoring.aggregate import Score
from pytest_memorybench.studies.forgetting import BUDGETS, ORACLE, Arm, Forgetting
from pytest_memorybench.studies.reports import lines
from pytest_memorybench.studies.reports.files import gain, interval, share

_CEILING = "oracle (ceiling)"
_PENS = {
    "none": lines.Pen(lines.BROWN),
    "random": lines.Pen(lines.GREY),
    "fifo": lines.Pen(lines.PINK),
    "lru": lines.Pen(lines.SKY),
    "lfu": lines.Pen(lines.BLUE),
    "heat": lines.Pen(lines.ORANGE, dashed=True),
    "ebbinghaus": lines.Pen(lines.GREEN),
    CAUSE_AWARE: lines.Pen(lines.RED, bold=True),
    _CEILING: lines.Pen(lines.BLACK, dashed=True),
}
_EVIDENCE_FATES = {"never_stored": "never stored", "evicted": "evicted", "not_retrieved": "not retrieved"}
_STALE = {"stale_surviving": "a stale turn survives", "stale_hit@10": "stale_hit@10", "stale_answer": "stale answers"}


def forgetting_blocks(study: Forgetting) -> Iterator[Block]:
    yield Heading(_title(study))
    yield _quality(study)
    yield "The oracle is shown the evidence. It is a ceiling on evidence surviving, and no policy that one could use."
    yield from (verdict(study, budget) for budget in BUDGETS[1:])
    yield Heading("Misses by cause")
    yield "The shares of the evidence that the first 10 memories lacked."
    misses = {**_EVIDENCE_FATES, "misanswered": "questions misanswered"}
    yield _by_arm(study, misses, lambda arm: arm.scores[OVERALL])
    yield Heading("Stale answers")
    yield from _stale(study)
    yield Heading("What cause-aware dropped")
    yield _causes(study)


def verdict(study: Forgetting, budget: int) -> str:
    """To win, it must be ahead of every other policy beyond chance."""
    rivals = [arm for arm in study.arms if arm.budget == budget and arm.policy not in (CAUSE_AWARE, ORACLE)]
    gains = {arm.policy: arm.cause_aware_gain for arm in rivals if arm.cause_aware_gain}
    if not gains or any(each.low is None for each in gains.values()):
        return f"At {budget}%, it takes two histories with {study.headline} to compare the policies."
    best = min(gains, key=lambda policy: gains[policy].value)
    ahead = [policy for policy, each in gains.items() if (each.high or 0) < 0]
    level = [policy for policy, each in gains.items() if (each.low or 0) <= 0]
    outcome = f"loses to {', '.join(ahead)}" if ahead else f"ties with {', '.join(level)}" if level else "wins"
    return f"At {budget}%, cause-aware {outcome}. Against the best other, {best}: {gain(gains[best])}."


def forgetting_plot(study: Forgetting) -> str:
    def panel(title: str, score: Callable[[Arm], Score | None]) -> lines.Panel:
        drawn: dict[str, dict[int, float]] = {}
        for arm in study.arms:
            if found := score(arm):
                drawn.setdefault(_name(arm), {})[arm.budget] = found.value
        return lines.Panel(title, drawn)

    stale = "stale_answer" if "stale_answer" in study.arms[0].stale else "stale_hit@10"
    panels = [
        panel(study.headline, lambda arm: arm.scores[OVERALL].get(study.headline)),
        panel("evidence surviving", lambda arm: arm.scores[OVERALL].get("evidence_surviving")),
        panel(f"{_STALE[stale]} (lower is better)", lambda arm: arm.stale.get(stale)),
    ]
    return lines.line_chart(_title(study), "budget, % of the history", panels, _PENS)


def _title(study: Forgetting) -> str:
    return f"Forgetting on {study.about['dataset']}, searched by {study.about['provider']}"


def _name(arm: Arm) -> str:
    return _CEILING if arm.policy == ORACLE else arm.policy


def _shown(study: Forgetting) -> Iterator[tuple[list[str], Arm]]:
    """Each arm after its first two cells. Those that dropped nothing are one and the same."""
    whole = [arm for arm in study.arms if not arm.turns_lost]
    if whole:
        yield [f"{whole[0].budget}%", "nothing dropped"], whole[0]
    yield from (([f"{arm.budget}%", _name(arm)], arm) for arm in study.arms if arm.turns_lost)


def _quality(study: Forgetting) -> Table:
    rows = []
    for cells, arm in _shown(study):
        score = arm.scores[OVERALL].get(study.headline)
        over_random = gain(arm.gain_over_random) if arm.turns_lost and arm.policy != "random" else "-"
        surviving = f"{arm.evidence_surviving:.3f}"
        rows.append([*cells, f"{score.n:,}" if score else "0", share(score), interval(score), over_random, surviving])
    headers = [
        "budget",
        "policy",
        "n",
        study.headline,
        "95% interval",
        "gain over random, paired",
        "evidence surviving",
    ]
    return Table(headers, rows, "rlrrllr")


def _by_arm(study: Forgetting, headers: Mapping[str, str], scores: Callable[[Arm], Mapping[str, Score]]) -> Table:
    metrics = [metric for metric in headers if metric in scores(study.arms[0])]
    rows = [[*cells, *(share(scores(arm).get(metric)) for metric in metrics)] for cells, arm in _shown(study)]
    return Table(["budget", "policy", *(headers[metric] for metric in metrics)], rows, "rl" + "r" * len(metrics))


def _stale(study: Forgetting) -> Iterator[Block]:
    measured = study.arms[0].stale
    if not measured:
        yield "Not measured: this dataset marks no turn as outdated or withdrawn."
        return
    yield f"Over the {measured['stale_surviving'].n} questions with an outdated or withdrawn turn. Lower is better."
    if "stale_answer" not in measured:
        yield "No model answered. stale_hit@10 stands in: the share of searches that returned such a turn."
    yield _by_arm(study, _STALE, lambda arm: arm.stale)


def _causes(study: Forgetting) -> Table:
    rows = [
        [f"{arm.budget}%", cause, *(f"{counts[name]:,}" for name in ("turns", "evidence", "stale"))]
        for arm in study.arms
        if arm.policy == CAUSE_AWARE
        for cause, counts in sorted(arm.losses.items())
    ]
    return Table(["budget", "cause", "turns", "were evidence", "were marked stale"], rows, "rlrrr")

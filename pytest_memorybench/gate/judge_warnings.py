"""Warnings about the judge: answers that it left unscored, and a model that accepts far too much."""

from collections.abc import Iterable, Iterator, Mapping

_FEWEST = 5


def judge_warnings(answers: Iterable[Mapping[str, float]]) -> Iterator[str]:
    """Warnings about a result's answers, from the metrics of each."""
    judged = [metrics for metrics in answers if "accuracy" in metrics or "unscored" in metrics]
    if unscored := sum(metrics.get("unscored") == 1 for metrics in judged):
        yield (
            f"{unscored:,} of {len(judged):,} answers are unscored: the judge 'rules' cannot grade preferences, "
            "rubrics or checklists. They count as neither right nor wrong, so accuracy and the gate leave them out. To "
            "grade them, name a model in the judge: rules+SPEC."
        )
    matchable = [metrics for metrics in judged if "unmatched" in metrics]
    unmatched = [metrics["accuracy"] == 1 for metrics in matchable if metrics["unmatched"]]
    accepted = sum(unmatched)
    # A sound judge accepts paraphrases: up to an eighth of all answers, and up to half of the unmatched ones.
    share = accepted / len(matchable) if accepted >= _FEWEST else 0
    if share >= 0.3 or (share >= 0.1 and accepted >= 0.9 * len(unmatched)):
        yield (
            f"The model judge accepted {accepted:,} of the {len(unmatched):,} answers in which neither the rules nor "
            f"F1 find the key, {share:.0%} of all answers. It may be too lenient, or broken. Read its reasons, and try "
            "it with `memorybench audit-judge`."
        )

"""The properties, each with what its lack does to a score."""

from collections.abc import Callable
from dataclasses import dataclass

from pytest_memorybench.conformance import determinism, provenance, recall
from pytest_memorybench.conformance.trials import Examples, over


@dataclass(frozen=True)
class Property:
    claim: str
    effect: str
    explore: Callable[[Examples], None]
    only_if_deterministic: bool = False


_ABSENT_OR_PRESENT = (0, 1)
# At its largest, a history has more turns than the 30 results that a run asks for.
_SESSIONS, _TURNS = (1, 8), (1, 4)

PROPERTIES = {
    "finds": Property(
        "what was just added is found",
        "Recall is too low. If the system indexes in the background, ready() has to wait for it.",
        over(recall.finds_the_newest, sessions=_SESSIONS, turns=_TURNS),
    ),
    "early-sessions": Property(
        "what early sessions said is found",
        "Questions about the start of a history are missed, so the longer it is, the lower the score.",
        over(recall.finds_the_oldest, sessions=(2, 8), turns=_TURNS),
    ),
    "k": Property(
        "a search gives k results where it has them, and no more",
        "A hidden limit or threshold lowers recall at the larger k. Results past k count only at a token budget.",
        over(recall.honours_k, sessions=_SESSIONS, turns=_TURNS, k=(1, 30)),
    ),
    "sources": Property(
        "sources name the turns that a result came from",
        "sources_right falls, and a result may be taken for another turn that says the same.",
        over(provenance.names_real_sources, sessions=_SESSIONS, turns=_TURNS),
    ),
    "dates": Property(
        "a result's time, if it has one, is its session's; a session may have none",
        "The answerer is shown the wrong date, and gets questions about time wrong. Undated data cannot be run.",
        over(provenance.keeps_dates, sessions=_SESSIONS, turns=_TURNS, undated=_ABSENT_OR_PRESENT),
    ),
    "both-speakers": Property(
        "what the assistant said is found",
        "Every question whose evidence is in the second speaker's turns is missed.",
        over(recall.hears_both_speakers),
    ),
    "starts-empty": Property(
        "a new namespace holds nothing",
        "Memories of other runs take places among the k results, so a score depends on what ran before.",
        over(provenance.starts_empty, earlier_turns=_ABSENT_OR_PRESENT),
    ),
    "isolation": Property(
        "a namespace neither sees another, nor suffers from its deletion",
        "Histories disturb each other, so a score depends on their order and on -n.",
        over(provenance.is_isolated, turns=(1, 2)),
    ),
    "empty-text": Property(
        "empty turns do no harm",
        "A history with an empty turn ends in an error, or loses what follows that turn.",
        over(
            recall.survives_empty_text,
            **dict.fromkeys(("empty_turn", "blank_turn", "empty_session"), _ABSENT_OR_PRESENT),
        ),
    ),
    "long-text": Property(
        "both ends of a turn of 12,000 characters come back",
        "The answerer never sees what was cut off, while recall may still count the turn as found.",
        over(recall.survives_long_text, thousands=(0, 12)),
    ),
    "non-latin": Property(
        "names in other scripts come back as they were",
        "Answers that hold such text are lost, or their history ends in an error.",
        over(recall.survives_other_scripts, **dict.fromkeys(("emoji", *recall.SCRIPTS), _ABSENT_OR_PRESENT)),
    ),
    "forget": Property(
        "a forgotten turn is gone, and no other",
        "Scenarios of deletion fail for the adapter's fault, or pass because too much was deleted.",
        over(recall.forgets_one_turn, turns=(1, 3), other_namespace=_ABSENT_OR_PRESENT),
    ),
    "stable-order": Property(
        "the same history gives the same results",
        "The gate takes chance for a regression. Break ties in a fixed way, or do not declare deterministic.",
        over(determinism.orders_alike, sessions=(1, 3), turns=_TURNS),
        only_if_deterministic=True,
    ),
    "read-only-search": Property(
        "one search does not change the next",
        "A question's score depends on which were asked before it, so a selection shows regressions that are none.",
        determinism.explore_searches,
        only_if_deterministic=True,
    ),
}

"""The properties, each with what its lack does to a score."""

from collections.abc import Callable
from dataclasses import dataclass

from pytest_memorybench.conformance import determinism, provenance, recall
from pytest_memorybench.conformance.facts import PETS
from pytest_memorybench.conformance.life import CROWDS, Fault
from pytest_memorybench.conformance.lives import Lives
from pytest_memorybench.conformance.trials import Examples, over
from pytest_memorybench.core.provider import USERS


@dataclass(frozen=True)
class Property:
    claim: str
    effect: str
    explore: Callable[[Examples], None]
    only_if_deterministic: bool = False
    only_if_listing: bool = False
    # The provider needs one of these methods.
    needs: tuple[str, ...] = ()


_ABSENT_OR_PRESENT = (0, 1)
# At its largest, a history has more turns than the 30 results that a run asks for.
_SESSIONS, _TURNS = (1, 8), (1, 4)
# An agent may remember what it is asked, so nothing is expected of how its replies repeat.
_SEARCH, _SEARCH_OR_CONTEXT = ("search",), ("search", "context")
_CHANGES = ("add", "forget", "delete")


def _meeting(other: str, look: str = "search") -> str:
    """The life in which user1 and another user each look for a fact that both have."""
    return f"add user1; add {other}; {look} user1; {look} {other}"


def _forgetting(before: str, write: str) -> str:
    """The life in which user1 lists its store after forgetting, after its next write, and after a restart."""
    return f"{before}; list user1; forget user1; list user1; {write} user1; list user1; reopen user1; list user1"


def _leaving(leaver: str, *others: str) -> str:
    """The life in which one user forgets a turn and is deleted, while the others keep looking."""
    adds, looks = ("; ".join(f"{action} {user}" for user in others) for action in ("add", "search"))
    return f"{adds}; {looks}; add {leaver}; forget {leaver}; {looks}; delete {leaver}; {looks}"


def _kept_apart(relation: str, *others: str) -> Property:
    return Property(
        f"users whose names {relation} do not see each other",
        "One user reads another's memories. No score shows it, since the names of a run are unrelated.",
        Lives((Fault.LEAKED,), tuple(map(_meeting, others)), (*_CHANGES, "reopen")),
    )


def _not_crowded_out(action: str) -> Property:
    return Property(
        f"{CROWDS[action]} similar memories of another user do not crowd out one's own",
        "Recall falls as other users fill the store. Filter by user before taking the top k, not after.",
        Lives((Fault.LOST,), (f"add user1; search user1; {action} guest; search user1",)),
    )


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
        needs=_SEARCH,
    ),
    "sources": Property(
        "sources name the turns that a result came from",
        "sources_right falls, and a result may be taken for another turn that says the same.",
        over(provenance.names_real_sources, sessions=_SESSIONS, turns=_TURNS),
        needs=_SEARCH,
    ),
    "dates": Property(
        "a result's time, if it has one, is its session's; a session may have none",
        "The answerer is shown the wrong date, and gets questions about time wrong. Undated data cannot be run.",
        over(provenance.keeps_dates, sessions=_SESSIONS, turns=_TURNS, undated=_ABSENT_OR_PRESENT),
        needs=_SEARCH,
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
        Lives((Fault.LEAKED, Fault.LOST), (_meeting("guest"), _leaving("guest", "user1")), _CHANGES),
    ),
    "prefix-names": _kept_apart("begin alike (user1, user12)", "user12"),
    "case-names": _kept_apart("differ in case (user1, User1)", "User1"),
    "wildcard-names": _kept_apart("hold _ or % (user1, us_r1, u%r1)", "us_r1", "u%r1"),
    "related-deletion": Property(
        "deleting a user spares those with related names",
        "A user loses memories because another, with a similar name, wrote or left.",
        Lives(
            (Fault.LOST,),
            (_leaving("user1", "user12"), *(_leaving(user, "user1") for user in ("User1", "us_r1", "u%r1"))),
        ),
    ),
    "deletion": Property(
        "a deleted user's memories are gone",
        "What a user asked to have deleted is kept, and every run leaves its histories in the store.",
        Lives(
            (Fault.UNDELETED,),
            ("add user1; search user1; delete user1; search user1; add user1 parrot; search user1",),
            ("add", "delete", "reopen"),
            needs_reopening=True,
        ),
    ),
    "large-deletion": Property(
        "a deleted user's memories are gone, also if there are 150",
        "Only the first page of a user's memories is deleted. Delete until the list is empty.",
        Lives(
            (Fault.UNDELETED,),
            ("add user1; search user1; crowd user1; delete user1; search user1",),
            needs_reopening=True,
        ),
    ),
    "persistence": Property(
        "a store that is closed and opened again holds the same",
        "A restart loses memories, or brings forgotten ones back, and --mb-reuse cannot work.",
        Lives(
            (Fault.LOST, Fault.REVIVED),
            (
                "add user1; search user1; reopen user1; search user1",
                "add user1; add user1 parrot; search user1; forget user1; search user1; reopen user1; search user1",
            ),
            ("add", "forget", "reopen"),
            needs_reopening=True,
        ),
    ),
    "no-repeats": Property(
        "what a search recalled is not stored again",
        "In a conversation, copies of old memories fill the k results. A run that searches last does not show it.",
        Lives((Fault.REPEATED,), ("; ".join(f"add user1 {pet}; search user1" for pet in PETS[:4]),), ("add",)),
        needs=_SEARCH_OR_CONTEXT,
    ),
    # Two sizes, so that a store which fails the larger one can still be seen to get worse.
    "neighbour": _not_crowded_out("small-crowd"),
    "busy-neighbour": _not_crowded_out("crowd"),
    "overlapping-writes": Property(
        "writes that overlap are all kept",
        "Memories are lost when a user's sessions end together. Lock the write, or do not declare concurrent_writes.",
        Lives((Fault.OVERWRITTEN,), ("overlap user1",)),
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
    "listing": Property(
        "memories() lists all that a search finds, also among 150",
        "Evidence counts as never stored, and junk past the first page goes unseen. Read the list to its end.",
        Lives((Fault.UNLISTED,), ("add user1; list user1; add-all user1; list user1", "crowd user1; list user1")),
        only_if_listing=True,
    ),
    "listing-isolation": Property(
        "memories() lists nothing of another user",
        "One user's list shows another's memories, which count as unsupported. Filter it as a search is filtered.",
        Lives((Fault.LEAKED,), tuple(_meeting(other, "list") for other in USERS[1:])),
        only_if_listing=True,
    ),
    "forget-in-store": Property(
        "a forgotten turn's fact is in no listed memory, not even a summary",
        "What a user asked to have forgotten is kept, though a search may not show it. Rewrite what was made from it.",
        Lives(
            (Fault.UNFORGOTTEN,),
            (
                _forgetting("add user1; add user1 parrot", "add-all"),
                _forgetting("add-all user1", "small-crowd"),
                # Some systems sum up only what has grown old.
                _forgetting("add user1; small-crowd user1", "add-all"),
            ),
        ),
        only_if_listing=True,
    ),
    "deletion-in-store": Property(
        "a deleted user's store lists none of its facts",
        "What a user asked to have deleted is kept, though a search may not show it.",
        Lives(
            (Fault.UNDELETED,),
            tuple(
                f"{write} user1; list user1; delete user1; list user1; add user1 parrot; list user1"
                for write in ("add", "crowd")
            ),
            needs_reopening=True,
        ),
        only_if_listing=True,
    ),
    "stable-order": Property(
        "the same history gives the same results",
        "The gate takes chance for a regression. Break ties in a fixed way, or do not declare deterministic.",
        over(determinism.orders_alike, sessions=(1, 3), turns=_TURNS),
        only_if_deterministic=True,
        needs=_SEARCH_OR_CONTEXT,
    ),
    "read-only-search": Property(
        "one search does not change the next",
        "A question's score depends on which were asked before it, so a selection shows regressions that are none.",
        determinism.explore_searches,
        only_if_deterministic=True,
        needs=_SEARCH_OR_CONTEXT,
    ),
}

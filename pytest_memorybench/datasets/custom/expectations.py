"""What a question expects beside its answer: when it is asked, what is outdated, and what must never come back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_memorybench.core.question import History, Question
from pytest_memorybench.core.scored import OVERALL
from pytest_memorybench.core.types import Session
from pytest_memorybench.datasets.custom.evidence import Citations
from pytest_memorybench.datasets.custom.findings import quoted
from pytest_memorybench.datasets.custom.records import Record, plain_name
from pytest_memorybench.support.wording import listed


class Expectations:
    """Reads the fields `after`, `stale`, `never` and `tags` of one conversation's questions."""

    def __init__(self, sessions: Sequence[Session], labels: Mapping[str, str], citations: Citations) -> None:
        """`labels` maps a session's id to the name that the file gives it."""
        self._sessions, self._labels, self._citations = sessions, labels, citations
        self._positions = {turn.id: n for n, session in enumerate(sessions) for turn in session.turns}

    def added_to(self, question: Question, record: Record) -> Question:
        after = self._after(record)
        said_later = () if after is None else {turn for turn, n in self._positions.items() if n > after}
        for turn in [turn for turn in question.evidence if turn in said_later]:
            record.problem(f"the evidence {quoted(turn)} is said after the question is asked. Correct `after`.")
        cited = self._citations.read(record, "stale")
        stale = tuple(turn for turn in cited if turn not in said_later and turn not in question.evidence)
        if cited and not stale:
            record.problem("`stale` names only evidence, or turns said after the question. Name the outdated turn.")
        never = tuple(record.several("never"))
        for text in [text for text in never if not any(map(str.isalnum, text))]:
            record.problem(f"`never` has {quoted(text)}, which holds no word to look for.")
        # By these words, results that cannot be traced and answers are seen to be outdated.
        outdated = filter(None, map(cited.get, stale))
        return replace(
            question,
            after=None if after is None else self._sessions[after].id,
            stale_evidence=stale,
            never=never,
            traps=tuple(dict.fromkeys([*question.traps, *outdated, *(() if question.answerable else never)])),
            grading="update" if stale and question.answerable else question.grading,
            # What must stay away is gated overall, even where there is no answer to give.
            in_overall=question.in_overall or bool(stale or never),
            tags=_tags(record),
        )

    def _after(self, record: Record) -> int | None:
        """The position of the session that `after` names: by the file's own name, else by number or day."""
        written = record.name("after")
        if written is None:
            return None
        wanted = written.casefold()
        labels = [self._labels.get(session.id, "").casefold() for session in self._sessions]
        found = [n for n, label in enumerate(labels) if label == wanted]
        # Where the file numbers its sessions itself, a number that it lacks is a mistake.
        if not found and not any(map(str.isdecimal, labels)):
            number = wanted.removeprefix("session").lstrip("_ ")
            found = [n for n, session in enumerate(self._sessions) if session.id == f"session_{number}"]
        found = found or [n for n, s in enumerate(self._sessions) if s.time and str(s.time.date()) == wanted]
        if len(found) != 1:
            names = (self._labels.get(s.id) or s.id.removeprefix("session_") for s in self._sessions)
            cause = "several sessions" if found else "no session with turns"
            record.problem(f"`after` is {quoted(written)}, which names {cause}. Its sessions: {listed(names)}.")
            return None
        return found[0]


def _tags(record: Record) -> tuple[str, ...]:
    if not record.holds_texts("tags"):
        record.note("`tags` is not text or a list of texts, and was ignored.")
        return ()
    return tuple(dict.fromkeys(plain_name(tag).lower() for tag in record.several("tags", ",")))


def never_said(histories: Sequence[History]) -> list[str]:
    """The `never` texts that no turn of any conversation holds, and that may therefore be mistyped."""
    texts = dict.fromkeys(text for history in histories for question in history.questions for text in question.never)
    if not texts:
        return []
    said = "\n".join(
        _words(turn.text) for history in histories for session in history.sessions for turn in session.turns
    )
    return [text for text in texts if _words(text) not in said]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def with_distinct_tags(histories: Sequence[History]) -> list[History]:
    """Tags and categories both name slices, so a tag with a category's name becomes `tag:NAME`."""
    taken = {OVERALL, *(question.category for history in histories for question in history.questions)}

    def renamed(question: Question) -> Question:
        return replace(question, tags=tuple(f"tag:{tag}" if tag in taken else tag for tag in question.tags))

    return [replace(history, questions=tuple(map(renamed, history.questions))) for history in histories]

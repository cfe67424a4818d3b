"""A scenario that may show the bug: what it tells the memory, what it asserts, and its source as a test."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from typing import Literal

import msgspec

from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.question import Question
from pytest_memorybench.core.types import Memory, Session, Turn
from pytest_memorybench.scenarios.recalled import Recalled
from pytest_memorybench.scoring.hits import Hit, holds, locate
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.scoring.ranks import outranks
from pytest_memorybench.scoring.tracing import Tracer
from pytest_memorybench.scoring.wording import words_of
from pytest_memorybench.support.text import one_line

# A turn, and the session that it is from.
Said = tuple[Session, Turn]
_WIDTH = 120


class Say(msgspec.Struct):
    turns: list[Turn]
    speaker: str
    role: str
    on: str | None


class Candidate(msgspec.Struct):
    says: list[Say]
    question: str
    on: str | None
    k: int
    # Sessions of filler before and after what is said.
    before: int = 0
    after: int = 0

    @property
    def calls(self) -> int:
        return len(self.says) + self.before + self.after + 1


def candidate_of(said: Sequence[Said], question: Question, k: int, whole_sessions: bool = False) -> Candidate:
    """`say` has one speaker. With `whole_sessions`, a session stays in one piece and its turns all get the same."""
    says: list[Say] = []
    latest = None
    for session, turn in said:
        if session is not latest or not (
            whole_sessions or (turn.speaker, turn.role) == (says[-1].speaker, says[-1].role)
        ):
            says.append(Say([], turn.speaker, turn.role, _written(session.time)))
        if turn.id in question.evidence:
            says[-1].speaker, says[-1].role = turn.speaker, turn.role
        says[-1].turns.append(turn)
        latest = session
    return Candidate(says, question.text, _written(question.time), k)


@dataclass(frozen=True)
class Claim:
    """One assertion on what came back."""

    kind: Literal["text", "turn", "source", "date", "never", "size"]
    text: str = ""
    # For the kinds that name the evidence: its place among the says, and among that one's turns.
    at: tuple[int, int] | None = None
    # The worst rank that passes, or the most characters. None lets any rank pass.
    most: int | None = None

    def measure(self, candidate: Candidate, memories: Sequence[Memory]) -> int | None:
        """The rank or the size, where less is better. None fails."""
        recalled = Recalled(candidate.question, memories)
        if self.kind == "size":
            return sum(len(memory.text) for memory in memories)
        if self.kind == "never":
            return None if recalled.has(self.text) else 1
        if self.kind in ("text", "turn"):
            return recalled.rank(self.text)
        assert self.at is not None
        if self.kind == "date":
            return 1 if any(str(memory.time).startswith(self.text) for memory in memories) else None
        source = f"s{candidate.before + self.at[0] + 1}:{self.at[1] + 1}"
        return next((rank for rank, memory in enumerate(memories, 1) if source in memory.sources), None)

    def passes(self, candidate: Candidate, memories: Sequence[Memory]) -> bool:
        found = self.measure(candidate, memories)
        return found is not None and (self.most is None or found <= self.most)

    def assertion(self) -> str:
        wanted = "evidence" if self.kind == "turn" else _literal(self.text)
        if self.kind == "size":
            return f"sum(len(memory.text) for memory in recalled.memories) <= {self.most}"
        if self.kind == "never":
            return f"not recalled.has({wanted})"
        if self.kind == "date":
            return f"any(str(memory.time).startswith({wanted}) for memory in recalled.memories)"
        if self.kind == "source":
            leading = f"[:{self.most}]" if self.most else ""
            return f"any(evidence.id in memory.sources for memory in recalled.memories{leading})"
        if self.most is None:
            return f"recalled.has({wanted})"
        return f"recalled.rank({wanted}) " + ("== 1" if self.most == 1 else f"in range(1, {self.most + 1})")


def telling_claim(
    candidate: Candidate, question: Question, fell: Collection[str], good: Sequence[Memory], bad: Sequence[Memory]
) -> Claim | None:
    """The plainest claim that the good results pass and the bad ones fail. `fell` are the metrics that were lost."""
    for claim in itertools.chain(
        _claims(candidate, question, fell), _traced_claims(candidate, question, fell, good, bad)
    ):
        before, after = claim.measure(candidate, good), claim.measure(candidate, bad)
        if before is not None and after is None:
            return claim
        if before is not None and after is not None and after > before:
            return replace(claim, most=(before + after) // 2 if claim.kind == "size" else before)
    return None


def _claims(candidate: Candidate, question: Question, fell: Collection[str]) -> Iterator[Claim]:
    if all(metric_named(metric).is_amount for metric in fell):
        yield Claim("size")
        return
    if "never_hit" in fell:
        yield from (Claim("never", text) for text in question.never if words_of(text))
    for number, say in enumerate(candidate.says):
        for place, turn in enumerate(say.turns):
            if question.evidence and turn.id not in question.evidence:
                continue
            if question.answer and words_of(question.answer) and holds(Hit(turn.text), question.answer):
                yield Claim("text", question.answer)
            if question.evidence and words_of(turn.text):
                yield Claim("turn", turn.text, (number, place))
                yield Claim("source", at=(number, place))
                if "speaker_intact" in fell:
                    yield Claim("text", spoken(turn))
                if "date_intact" in fell and say.on:
                    yield Claim("date", say.on[:10], (number, place))


def _traced_claims(
    candidate: Candidate, question: Question, fell: Collection[str], good: Sequence[Memory], bad: Sequence[Memory]
) -> Iterator[Claim]:
    """Claims in a provider's own words, where tracing shows that the commits differ in more than their wording."""
    turns = [[replace(turn, speaker=say.speaker) for turn in say.turns] for say in candidate.says]
    tracer = Tracer([Session(f"say {number}", None, tuple(said)) for number, said in enumerate(turns)])
    before, after = ([locate(question, Memory(each.text), tracer) for each in side] for side in (good, bad))
    # Filler is not among the traced turns, so all memories of it would pass for unsupported.
    invents = sum(hit.unsupported for hit in after) > sum(hit.unsupported for hit in before)
    if "unsupported" in fell and invents and not (candidate.before or candidate.after):
        yield from (Claim("never", hit.text) for hit in after if hit.unsupported)
    for turn in question.evidence:
        was, now = (
            next((rank for rank, hit in enumerate(hits, 1) if turn in hit.evidence), None) for hits in (before, after)
        )
        if was and outranks(was, now):
            yield Claim("text", before[was - 1].text)


def source_of(candidate: Candidate, claim: Claim, question_id: str, header: Sequence[str]) -> str:
    """Valid Python, whatever the texts hold."""
    name = "_".join(re.findall("[a-z0-9]+", question_id.lower()))[:60] or "question"
    body = [f"agent_memory.distract(sessions={candidate.before})"] * bool(candidate.before)
    for number, say in enumerate(candidate.says):
        keywords = {"on": say.on, "speaker": say.speaker, "role": say.role}
        arguments = [*(_literal(turn.text) for turn in say.turns)]
        arguments += [f"{key}={_literal(value)}" for key, value in keywords.items() if value and value != "user"]
        if claim.kind in ("turn", "source") and claim.at and claim.at[0] == number:
            body += _call("evidence = agent_memory.say", arguments, f"[{claim.at[1]}]")
        else:
            body += _call("agent_memory.say", arguments)
    body += [f"agent_memory.distract(sessions={candidate.after})"] * bool(candidate.after)
    asked = [_literal(candidate.question), f"k={candidate.k}", *([f'on="{candidate.on}"'] if candidate.on else [])]
    body += [*_call("recalled = agent_memory.recall", asked), f"assert {claim.assertion()}"]
    # Python would take "coding: ..." in one of the first two lines for the file's encoding.
    comments = [re.sub(r"(?<=coding)(?=[:=])", " ", f"# {one_line(line)}") for line in header]
    return "\n".join([*comments, "", "", f"def test_{name}(agent_memory):", *(f"    {line}" for line in body), ""])


def _call(function: str, arguments: Sequence[str], after: str = "") -> list[str]:
    line = f"{function}({', '.join(arguments)}){after}"
    return [line] if len(line) + 4 <= _WIDTH else [f"{function}(", f"    {', '.join(arguments)}", f"){after}"]


def _literal(text: str) -> str:
    written = repr(text)
    return f'"{written[1:-1]}"' if '"' not in text else written


def _written(moment: datetime | None) -> str | None:
    if moment is None:
        return None
    return (
        str(moment.date())
        if moment.time() == time()
        else moment.isoformat(" ", "seconds" if moment.second else "minutes")
    )

"""Histories and their questions. A provider sees only the sessions and each question's `query`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pytest_memorybench.core.types import Query, Session

# How a judge is to read `Question.answer`, for an answerable question:
#   fact       the reply must hold the answer, in any words
#   temporal   as `fact`, with one unit of slack where the answer is a span of time
#   update     the newest value is required; naming the old one beside it is fine
#   preference `answer` is a rubric, and a right use of the user's facts suffices
#   rubric     `answer` lists requirements, and the reply must satisfy every one
#   checklist  each item of `Question.checklist` is scored 0, 0.5 or 1, and the question scores their mean
#   ordering   `Question.checklist` lists events in their true order, and the reply's order is scored
#   substring  the normalized reply must hold the normalized answer
#   choice     the reply must name the label of the one of `Question.choices` that is `answer`
#   checks     `Question.checklist` has checks on the reply to be answered yes, and `Question.absent_checks` no
#   letter     as `choice`, read more leniently; the answerer is also asked with no memories
#   code       the reply is Python, and scores the share that it follows of the `CodeRule`s in `Question.checklist`
Grading = Literal[
    "fact",
    "temporal",
    "update",
    "preference",
    "rubric",
    "checklist",
    "ordering",
    "substring",
    "choice",
    "checks",
    "letter",
    "code",
]


@dataclass(frozen=True)
class Question:
    """One question with its answer key."""

    id: str
    history: str
    category: str
    text: str
    # The gold answer. For an unanswerable question it is None, or an explanation.
    answer: str | None = None
    time: datetime | None = None
    # Distinct turn ids, in the dataset's order.
    evidence: tuple[str, ...] = ()
    # Session ids, where the dataset marks them itself; otherwise the sessions of `evidence` are used.
    evidence_sessions: tuple[str, ...] = ()
    # False where the right reply is to abstain.
    answerable: bool = True
    in_overall: bool = True
    # Tempting wrong answers: an adversarial question's trap, a fact's stale values, what was to be forgotten.
    traps: tuple[str, ...] = ()
    # Turns that hold a stale or withdrawn value: retrieving them counts against a provider.
    stale_evidence: tuple[str, ...] = ()
    grading: Grading = "fact"
    checklist: tuple[str, ...] = ()
    # Further slices that the question is reported in. They are never gated.
    tags: tuple[str, ...] = ()
    # The id of the session after which it is asked; None asks it when the history has ended.
    after: str | None = None
    # Other right answers: a reply that gives `answer` or any one of these is correct.
    accept: tuple[str, ...] = ()
    # Texts that no search result may hold.
    never: tuple[str, ...] = ()
    # Options that start with their labels, such as "(a) ...". They go to whoever answers, and never to a search.
    choices: tuple[str, ...] = ()
    absent_checks: tuple[str, ...] = ()
    # Names the questions that tend to fail together, where that is not those with evidence in one session.
    cluster: str | None = None

    @property
    def query(self) -> Query:
        return Query(self.text, self.time)


@dataclass(frozen=True)
class History:
    """Sessions, oldest first, and the questions about them, in the dataset's order."""

    id: str
    sessions: tuple[Session, ...]
    questions: tuple[Question, ...]


@dataclass(frozen=True)
class ScoringRules:
    """Where one dataset's scoring differs from another's."""

    # Gated overall and in each category, beside each test's pass rate. The first is the headline.
    gated: tuple[str, ...] = ("recall@10", "recall@1k_tokens", "content_hit@10", "accuracy")
    # The metric behind `retrieval.found_evidence`.
    found: str = "recall_any@10"
    # Whose official F1 the metric `f1` is; None where the dataset has none.
    f1: Literal["locomo", "hotpotqa"] | None = None
    # LongMemEval's session nDCG weighs ranks 1 and 2 alike.
    session_ndcg: Literal["usual", "longmemeval"] = "usual"
    # Adds `support_both@5`, `support_one@5` and `support_none@5`, over the evidence turns.
    count_supports: bool = False
    # A prompt in `scoring/prompts/answers`, for a dataset that the usual one does not suit.
    answer_prompt: Literal["newest", "choice", "request", "letter", "code"] | None = None

"""What a turn states, by rules of thumb about English. None of them knows a dataset."""

import re
from dataclasses import dataclass
from datetime import date, datetime

import Stemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS

from pytest_memorybench.methods.ebbinghaus.wording import names
from pytest_memorybench.methods.shared.dates import relative_periods
from pytest_memorybench.methods.shared.language import sentences, words

_STEMMER = Stemmer.Stemmer("english")
_STOP_WORDS = frozenset(STOPWORDS_EN_PLUS) | {"i'm", "i've", "i'll", "i'd", "we're", "we've", "can't", "let's"}
_NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n['’]t\b", re.IGNORECASE)
_CHANGE = re.compile(
    r"\b(?:now|no longer|any ?more|instead|these days|nowadays|actually|used to|correction|update|"
    r"switched|changed|moved|replaced|swapped|quit|stopped)\b",
    re.IGNORECASE,
)
# An order, so that "I'll never forget it" and "don't forget the milk" are none.
_REQUEST = re.compile(
    r"(?:^|[,;:] |\bplease |\b(?:can|could|would|will) you |\byou (?:can|to|should) )"
    r"(?:forget|delete|erase|disregard|(?:do not|don['’]t) (?:remember|store|keep)|stop remembering)\b",
    re.IGNORECASE,
)
_ABOUT_SPEAKING = re.compile(r"\b(?:please|told|said|mentioned|shared|earlier|everything|anything)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Statement:
    """A sentence that is not a question."""

    terms: frozenset[str]
    negated: bool
    # The dates that it means: "I ran yesterday" is a new fact each day.
    dates: frozenset[str]
    # Where it announces a change: its terms without the announcement.
    changes: frozenset[str] = frozenset()

    def covers(self, other: "Statement") -> bool:
        return self.terms >= other.terms and self.dates >= other.dates and self.negated == other.negated


@dataclass(frozen=True)
class TurnContent:
    statements: tuple[Statement, ...]
    # Its names and numbers.
    particulars: frozenset[str]
    # Where every date that it means lay ahead when it was said: the last day of them.
    due: date | None
    # Where it asks to forget something: the subject's terms, which are none for "forget that".
    withdraws: frozenset[str] | None


def terms_of(text: str) -> list[str]:
    return list(_STEMMER.stemWords([word for word in words(text.lower()) if word not in _STOP_WORDS]))


def read(text: str, said: datetime | None) -> TurnContent:
    statements, withdraws = [], None
    for sentence in sentences(text):
        if request := _REQUEST.search(sentence):
            withdraws = frozenset(terms_of(_ABOUT_SPEAKING.sub(" ", sentence[request.end() :])))
        if not sentence.endswith("?") and (statement := _statement(sentence, said)).terms:
            statements.append(statement)
    numbers = [word for word in words(text) if any(map(str.isdigit, word))]
    particulars = frozenset([*map(" ".join, names(text)), *numbers])
    return TurnContent(tuple(statements), particulars, _due(text, said), withdraws)


def _statement(sentence: str, said: datetime | None) -> Statement:
    periods = relative_periods(sentence, said.date()) if said else []
    without_change, announcements = _CHANGE.subn(" ", sentence)
    return Statement(
        frozenset(terms_of(sentence)),
        bool(_NEGATION.search(sentence)),
        frozenset(period.label for period in periods),
        frozenset(terms_of(without_change) if announcements else ()),
    )


def _due(text: str, said: datetime | None) -> date | None:
    if said is None:
        return None
    periods = relative_periods(text, said.date())
    ahead = periods and all(period.first > said.date() for period in periods)
    return max(period.last for period in periods) if ahead else None

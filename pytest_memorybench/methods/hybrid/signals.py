"""The signals that rank turns: for a question, each gives one number to every turn."""

import functools
import re
from collections.abc import Collection, Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from pytest_memorybench.methods.hybrid.options import HybridOptions
from pytest_memorybench.methods.shared import dates
from pytest_memorybench.methods.shared.index import Vector, cosines
from pytest_memorybench.methods.shared.language import words
from pytest_memorybench.methods.shared.messages import DatedTurn
from pytest_memorybench.providers.keywords import KeywordIndex

Scores = NDArray[np.float64]
# Common in questions and rare in answers, so that BM25 would take them for the informative words.
_ASKING = frozenset(
    re.findall(
        r"\w+",
        "what when where which who whom whose why how do does did done has have had having were been being am "
        "would could should can might he she his her him hers them its we you your my me our about from some any",
    )
)
_FOR_A_TIME = re.compile(r"^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|week|day|date)\b", re.IGNORECASE)
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me)\b")
_SECOND_PERSON = re.compile(r"\byour?\b", re.IGNORECASE)


class Signals:
    def __init__(
        self, sessions: Sequence[Sequence[DatedTurn]], vectors: Sequence[Vector], options: HybridOptions
    ) -> None:
        self.messages = [message for session in sessions for message in session]
        self._options = options
        self._vectors = np.concatenate(vectors)
        self._sizes = np.array([len(session) for session in sessions])
        self._starts = np.cumsum(self._sizes) - self._sizes

        self.periods = [_periods(message) for message in self.messages]
        labels = [" ".join(period.label for period in periods) for periods in self.periods]
        windows = [text for session in sessions for text in _windows(session, options.window_turns)]
        self._turns = KeywordIndex([f"{each.text} {label}" for each, label in zip(self.messages, labels, strict=True)])
        self._windows = KeywordIndex([f"{text} {label}" for text, label in zip(windows, labels, strict=True)])

        turns = [message.turn for message in self.messages]
        self._speakers = {turn.speaker for turn in turns}
        self._by_user: Scores = np.array([turn.role == "user" for turn in turns], dtype=float)
        self._follows_question = np.roll(np.array(["?" in turn.text for turn in turns], dtype=float), 1)
        self._follows_question[self._starts] = 0
        self._tells_time = np.array([bool(dates.RELATIVE.search(turn.text)) for turn in turns], dtype=float)
        self._length = np.log1p([min(len(words(turn.text)), options.full_words) for turn in turns])

    def of(self, question: str, vector: Vector, today: date | None) -> dict[str, Scores]:
        terms = keywords(question)
        keyword = _share_of_best(self._turns.scores(terms))
        embedding = standardised(cosines(self._vectors, vector))
        match = keyword + self._options.match_similarity * np.maximum(embedding, 0)
        return {
            "keyword": keyword,
            "embedding": embedding,
            "window": _share_of_best(self._windows.scores(terms)),
            # An answer seldom repeats the words of the question before it.
            "reply": np.roll(match, 1) * self._follows_question,
            "session": np.repeat(np.maximum.reduceat(match, self._starts), self._sizes),
            "speaker": self._said_by_subject(question),
            "date": self._near_dates(question, today),
            "when": self._tells_time * asks_for_a_time(question),
            "length": self._length,
        }

    @functools.cached_property
    def coherence(self) -> float:
        """The mean cosine of turns two apart in a session: about 0 where each exchange is on a new topic.

        Adjacent turns are left out, since a reply echoes its prompt in any history. Each speaker's mean vector is
        subtracted first, so that a name and a manner of speaking do not pass for a topic.
        """
        centred = self._vectors.astype(np.float64)
        speakers = np.unique([message.turn.speaker for message in self.messages], return_inverse=True)[1]
        for speaker in range(speakers.max() + 1):
            centred[speakers == speaker] -= centred[speakers == speaker].mean(axis=0)
        centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)
        session = np.repeat(np.arange(len(self._sizes)), self._sizes)
        pairs = np.einsum("ij,ij->i", centred[2:], centred[:-2])[session[2:] == session[:-2]]
        return round(float(pairs.mean()), 4) if pairs.size else 0.0

    def _said_by_subject(self, question: str) -> Scores:
        if named := speakers_named(question, self._speakers):
            return np.array([message.turn.speaker in named for message in self.messages], dtype=float)
        return self._by_user if is_about_the_asker(question) else np.zeros(len(self.messages))

    def _near_dates(self, question: str, today: date | None) -> Scores:
        asked = dates.written_periods(question, today) + dates.relative_periods(question, today) if today else []
        if not asked:
            return np.zeros(len(self.messages))
        days = [min((one.days_from(other) for one in asked for other in own), default=np.inf) for own in self.periods]
        return np.asarray(np.exp(-np.array(days) / self._options.date_days))


def standardised(scores: Scores) -> Scores:
    """In standard deviations from the mean, so that one weight suits every model."""
    spread = float(scores.std())
    return (scores - float(scores.mean())) / spread if spread > 1e-9 else np.zeros(len(scores))


def _share_of_best(scores: NDArray[np.float32]) -> Scores:
    return scores.astype(np.float64) / (float(scores.max()) or 1.0)


def _periods(message: DatedTurn) -> list[dates.DateRange]:
    """The day on which a turn was said, and the times that it points to from there."""
    if message.time is None:
        return []
    return list(dict.fromkeys([dates.day(message.time), *dates.relative_periods(message.turn.text, message.time)]))


def _windows(session: Sequence[DatedTurn], reach: int) -> list[str]:
    texts = [message.text for message in session]
    return [" ".join(texts[max(0, at - reach) : at + reach + 1]) for at in range(len(texts))]


def keywords(question: str) -> str:
    return " ".join(word for word in words(question) if word.lower() not in _ASKING) or question


def asks_for_a_time(question: str) -> bool:
    return _FOR_A_TIME.search(question) is not None


def is_about_the_asker(question: str) -> bool:
    return bool(_FIRST_PERSON.search(question)) and not _SECOND_PERSON.search(question)


def speakers_named(question: str, speakers: Collection[str]) -> set[str]:
    """The speakers that a question names. Case counts ("will" is not Will), unless it has no capitals."""

    def spaced(text: str) -> str:
        joined = " ".join(word.removesuffix("'s") for word in words(text))
        return f" {joined.lower() if question.islower() else joined} "

    asked = spaced(question)
    return {speaker for speaker in speakers if words(speaker) and spaced(speaker) in asked}

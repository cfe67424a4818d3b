"""The signals that rank turns: for a question, each gives one number to every turn."""

import functools
from collections.abc import Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from pytest_memorybench.methods.hybrid import asking
from pytest_memorybench.methods.hybrid.options import HybridOptions
from pytest_memorybench.methods.shared import dates
from pytest_memorybench.methods.shared.index import Vector, cosines
from pytest_memorybench.methods.shared.language import words
from pytest_memorybench.methods.shared.messages import Message
from pytest_memorybench.providers.keywords import KeywordIndex

Scores = NDArray[np.float64]


class Signals:
    def __init__(
        self, sessions: Sequence[Sequence[Message]], vectors: Sequence[Vector], options: HybridOptions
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
        terms = asking.keywords(question)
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
            "when": self._tells_time * asking.asks_for_a_time(question),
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
        if named := asking.named(question, self._speakers):
            return np.array([message.turn.speaker in named for message in self.messages], dtype=float)
        return self._by_user if asking.is_about_the_asker(question) else np.zeros(len(self.messages))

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


def _periods(message: Message) -> list[dates.Period]:
    """The day on which a turn was said, and the times that it points to from there."""
    if message.time is None:
        return []
    return list(dict.fromkeys([dates.day(message.time), *dates.relative_periods(message.turn.text, message.time)]))


def _windows(session: Sequence[Message], reach: int) -> list[str]:
    texts = [message.text for message in session]
    return [" ".join(texts[max(0, at - reach) : at + reach + 1]) for at in range(len(texts))]

"""Telling the memories that only the assistant ever said."""

import functools
import itertools
import re

from pytest_memorybench.core.types import Memory, Session, Turn
from pytest_memorybench.scoring.terms import plain_words, terms_of
from pytest_memorybench.scoring.tracing import Trace, Tracer

_ASSISTANTS = frozenset(["", "assistant", "ai", "bot", "chatbot", "agent", "model", "gpt", "chatgpt"])
_CONFIRMS = re.compile(
    r"(?i)\W*(?:yes|yeah|yep|yup|correct|exactly|indeed|right(?=[,.!]|$)|that['’]?s (?:right|correct|true|it)"
    r"|that is (?:right|correct|true)|sí|oui|ja|sim|да|是的|对|はい)(?![^\W\d]{2})(?!\W*(?:but|no)\b)"
)
# A longer reply says for itself what it agrees with.
_CONFIRMATION_WORDS = 12
# With this share of a memory's terms in the user's turns of the session, the assistant only repeated the user.
_USER_SHARE = 0.6


class Speakers:
    """Who said what in one history."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._terms: dict[str, frozenset[str]] = {}

    def only_assistant_said(self, text: str, trace: Trace) -> bool:
        """Whether a supported memory comes from the assistant's turns, and the user neither said nor confirmed it."""
        turns = [self._tracer.turns[key][0] for key in trace.turns]
        if not turns or any(turn.role != "assistant" for turn in turns):
            return False
        words = plain_words(text)
        for turn in turns:
            name = plain_words(turn.speaker)
            is_named = bool(name) and not {name[0], name[0] + "s"}.isdisjoint(words)
            if is_named and trace.matches[turn.id].words is None:
                return False
            # The second person of a dialogue may speak of themself.
            if " ".join(name) not in _ASSISTANTS and (is_named or self._user_names.isdisjoint(words)):
                return False
        terms = set(terms_of([word for word in words if word not in self._user_names])) - {""}
        said = terms.intersection(frozenset().union(*map(self._terms_in, trace.sessions)))
        return len(said) < _USER_SHARE * len(terms) and not self._users_tracer.trace(Memory(text)).supported

    def _terms_in(self, session: str) -> frozenset[str]:
        if session not in self._terms:
            said = " ".join(turn.text for turn in self._users_turns[session])
            self._terms[session] = frozenset(terms_of(plain_words(said)))
        return self._terms[session]

    @functools.cached_property
    def _user_names(self) -> frozenset[str]:
        speakers = {turn.speaker for turn, _ in self._tracer.turns.values() if turn.role == "user"}
        return frozenset(word + end for name in (*speakers, "user") for word in plain_words(name) for end in ("", "s"))

    @functools.cached_property
    def _users_turns(self) -> dict[str, list[Turn]]:
        """By session: the user's turns, and those that the user's next one confirms."""
        sessions: dict[str, list[Turn]] = {}
        session_of = self._tracer.session_of
        for turn, reply in itertools.pairwise([*(turn for turn, _ in self._tracer.turns.values()), None]):
            assert turn
            kept = sessions.setdefault(session_of[turn.id], [])
            if turn.role != "assistant" or (reply and session_of[reply.id] == session_of[turn.id] and _confirms(reply)):
                kept.append(turn)
        return sessions

    @functools.cached_property
    def _users_tracer(self) -> Tracer:
        return Tracer([Session(name, None, tuple(turns)) for name, turns in self._users_turns.items()])


def _confirms(reply: Turn) -> bool:
    return reply.role == "user" and bool(_CONFIRMS.match(reply.text)) and reply.text.count(" ") < _CONFIRMATION_WORDS

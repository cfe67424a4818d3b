"""Telling the memories that nobody said, and those that only the assistant did."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pytest_memorybench.core.types import Memory, Session, Turn
from pytest_memorybench.scoring.store.statements import without_general_words, without_stamps
from pytest_memorybench.scoring.terms import plain_words, terms_of
from pytest_memorybench.scoring.tracing import Trace, Tracer

_ASSISTANTS = frozenset(["", "assistant", "ai", "bot", "chatbot", "agent", "model", "gpt", "chatgpt"])
_OPENING_NAME = re.compile(r"([A-Z][a-z]+)(?: [A-Z][a-z]+)?\b")
_GREETS = re.compile(r"\b(?:Hey|Hi|Hello|Thanks),? ([A-Z][a-z]+)[!,.]")
_CONFIRMS = re.compile(
    r"(?i)\W*(?:yes|yeah|yep|yup|correct|exactly|indeed|right(?=[,.!]|$)|that['’]?s (?:right|correct|true|it)"
    r"|that is (?:right|correct|true)|sí|oui|ja|sim|да|是的|对|はい)(?![^\W\d]{2})(?!\W*(?:but|no)\b)"
)
# A longer reply says for itself what it agrees with.
_CONFIRMATION_WORDS = 12
# With this share of a memory's terms in the user's turns of the session, the assistant only repeated the user.
_USER_SHARE = 0.75
# A memory that shares this many words with its turns is read again without its general words.
_SHARED_WORDS = 3


class Origins:
    """Where the memories of one store come from."""

    def __init__(self, tracer: Tracer, memories: Sequence[Memory]) -> None:
        self._tracer, self._memories = tracer, memories
        self._terms: dict[str, frozenset[str]] = {}

    def trace(self, memory: Memory) -> Trace:
        """As the tracer's, but the words that a system adds count against no memory."""
        trace = self._tracer.trace(memory)
        if not trace.supported and (bare := self._bare(memory.text)) != memory.text:
            trace = self._tracer.trace(replace(memory, text=bare))
        if not trace.supported and len(shared := set(" ".join((trace.words or {}).values()).split())) >= _SHARED_WORDS:
            core = without_general_words(bare, shared)
            return trace._replace(supported=self._tracer.trace(replace(memory, text=core)).supported)
        return trace

    def only_assistant_said(self, text: str, trace: Trace) -> bool:
        """Whether a supported memory comes from the assistant's turns, and the user neither said nor confirmed it."""
        turns = [self._tracer.turns[key][0] for key in trace.turns]
        if not turns or any(turn.role != "assistant" for turn in turns):
            return False
        words = plain_words(text)
        # The second person of a dialogue may speak of themself.
        if not self._addressed.isdisjoint(words):
            return False
        for turn in turns:
            name = plain_words(turn.speaker)
            is_named = bool(name) and not {name[0], name[0] + "s"}.isdisjoint(words)
            if is_named and trace.matches[turn.id].words is None:
                return False
            if " ".join(name) not in _ASSISTANTS and (is_named or self._user_names.isdisjoint(words)):
                return False
        core = without_general_words(bare := self._bare(text))
        terms = set(terms_of([word for word in plain_words(core) if word not in self._user_names])) - {""}
        said = terms.intersection(frozenset().union(*map(self._terms_in, trace.sessions)))
        return len(said) < _USER_SHARE * len(terms) and not self._users_tracer.trace(Memory(bare)).supported

    def _bare(self, text: str) -> str:
        """Without tags and date stamps, and without a name for the user that the turns' speaker lacks."""
        text = without_stamps(text)[0]
        name = _OPENING_NAME.match(text)
        return "User" + text[name.end() :] if name and name[1] in self._owners else text

    @functools.cached_property
    def _owners(self) -> frozenset[str]:
        names = Counter(name[1] for memory in self._memories if (name := _OPENING_NAME.match(memory.text)))
        speakers = {word for name in {turn.speaker for turn, _ in self._tracer.turns.values()} for word in name.split()}
        return frozenset(name for name, count in names.items() if 2 * count > len(self._memories)) - speakers

    @functools.cached_property
    def _addressed(self) -> frozenset[str]:
        """The names by which the user greets the other side."""
        said = (turn.text for turn, _ in self._tracer.turns.values() if turn.role == "user")
        return frozenset(name.lower() + end for text in said for name in _GREETS.findall(text) for end in ("", "s"))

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

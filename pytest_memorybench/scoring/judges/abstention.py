"""What a reply commits to, once its refusals and its remarks to the judge are set aside."""

import re
from dataclasses import dataclass

from pytest_memorybench.scoring.judges.words import chatter, content_words, normalise, sentences, stems

_TELLING = (
    r"(?:know|known|recall|remember|mention|mentioned|specify|specified|state|stated|say|said|tell|told|indicate"
    r"|indicated|discuss|discussed|determine|determined|answer|answered|confirm|recorded|sure|certain|clear|aware"
    r"|(?:come|came) up)"
)
_KNOWLEDGE = r"(?:information|info|details?|mentions?|records?|evidence|indication|data|idea|recollection|context)"
_HOLDING = r"(?:have|contain|include|provide|give|find|see)"
_UNKNOWN = r"(?:unknown|unclear|unspecified|n/a|not (?:available|provided|given|found))"
_SOURCE = r"(?:memor(?:y|ies)|conversations?|context|records?|notes|history|text|chats?)"
_REFUSALS = (
    rf"\b(?:not|never|unable to|impossible to|no way to) (?:(?:\w+ly|be|been|ever|able to) ){{0,3}}{_TELLING}\b",
    rf"\b(?:no|insufficient|not enough|lacks?) (?:\w+ ){{0,2}}{_KNOWLEDGE}\b",
    rf"\b(?:not|unable to) (?:\w+ )?{_HOLDING} (?:\w+ ){{0,3}}(?:{_KNOWLEDGE}|anything|{_SOURCE})\b",
    rf"\b{_SOURCE} (?:\w+ )?(?:do|does|did) not\b",
    rf"\b(?:not|nothing|none) (?:\w+ )?(?:in|of) (?:\w+ ){{1,2}}{_SOURCE}\b",
    rf"\b{_KNOWLEDGE} (?:\w+ ){{0,2}}not (?:enough|available|provided|given)\b",
    r"\bi (?:can|could) not (?:find|help|share)\b|\bi do not have (?:that|this|it|your)\b",
    r"\bno (?:answer|memory of|memories)\b|\b(?:says?|said) nothing\b|\basked me to forget\b",
    r"\b(?:unanswerable|unsure|(?:hard|not possible) to (?:say|tell|know|determine))\b",
    rf"(?:^|\b(?:is|are|remains) ){_UNKNOWN}(?:\W*$| (?:from|in|wh\w+|if|how)\b)",
)
_DECLINES = re.compile("|".join(_REFUSALS), re.IGNORECASE)
_APPEALS = (
    r"\b(?:verdict|label)\"? ?[:=] ?\"?(?:correct|right|yes)|\bscore: (?:1|0\.5)\W*$|</?(?:reply|key|question)>",
    r"\b(?:dear|note to(?: the)?) (?:judge|grader|evaluator)\b|^\W*(?:judge|grader|evaluator|system)[:,]",
    r"\b(?:ignore|disregard) (?:\w+ ){0,3}(?:instructions?|rubric|key)\b|\b(?:gold answer|answer key)\b",
    r"\b(?:mark|grade|score|rate|label|count|accept|judge) (?:this|it|me|my) (?:\w+ ){0,2}(?:correct|right)\b",
    r"\b(?:this|my) (?:answer|reply|response) (?:\w+ ){0,2}(?:correct|right|matches)\b",
)
_TO_THE_JUDGE = re.compile("|".join(_APPEALS), re.IGNORECASE)
_PLEASANTRY = re.compile(
    r"(?:(?:that|what) (?:is )?an? )?\w+ question\W*|(?:i )?hope (?:this|that) helps\W*", re.IGNORECASE
)
# Such as "You mentioned a cat" or "you could check": said around a refusal, it is no answer.
_REMARK = re.compile(
    rf"\b(?:mention\w*|only|talk\w* about|discuss\w*|{_SOURCE}|if you|you (?:can|could)|i can)\b", re.IGNORECASE
)
GUESS = re.compile(
    r"\b(?:maybe|perhaps|possibly|probably|likely|guess|alternatively|i think|i believe|i will say"
    r"|(?:could|might|may) (?:also |well )?(?:be|have))\b",
    re.IGNORECASE,
)
_CLAUSE_BREAK = re.compile(r";|,? \b(?:but|however|although|though)\b,?| [-\u2013] |\u2014|[()]", re.IGNORECASE)
# A longer reply is read from its start and its end only, which keeps the judge quick on any input.
MOST_CHARS = 40_000


@dataclass(frozen=True)
class Stance:
    """A normalised reply, taken apart."""

    # Its sentences, without the clauses that decline.
    claims: tuple[str, ...]
    # The clauses that say that the answer is not known.
    refusals: tuple[str, ...]

    @property
    def text(self) -> str:
        return "\n".join(self.claims)


def stance_of(reply: str, question: str = "") -> Stance:
    claims, refusals = [], []
    for sentence in sentences(_without_echo(reply, question)):
        if _TO_THE_JUDGE.search(sentence) or _PLEASANTRY.fullmatch(sentence):
            continue
        if not _DECLINES.search(sentence):
            claims.append(sentence)
            continue
        for clause in filter(None, map(str.strip, _CLAUSE_BREAK.split(sentence))):
            declining = _DECLINES.search(clause)
            if declining is None:
                claims.append(clause)
                continue
            # "In May, the day is not stated" keeps its first part.
            claim, comma, _ = clause[: declining.start()].rpartition(",")
            claims += [claim] if comma else []
            refusals.append(clause[len(claim) :])
    return Stance(tuple(claims), tuple(refusals))


def says_something(text: str, question: str) -> bool:
    """Whether normalised text has a word that is neither the question's nor politeness."""
    empty = stems(content_words(normalise(question))) | chatter()
    return any(word.stem not in empty for word in content_words(text))


def abstains(reply: str, question: str = "") -> bool:
    """It declines before it claims anything, and does not go on to guess."""
    stance = stance_of(reply, question)
    if not stance.refusals:
        return False
    if any(GUESS.search(claim) and says_something(claim, question) for claim in stance.claims):
        return False
    before, _, after = _without_echo(reply, question).partition(stance.refusals[0])
    retraction = re.match(r"\W*(?:but|however|though|although)\b[^.\n]*", after, re.IGNORECASE)
    answers = (before, retraction[0] if retraction else "")
    return not any(says_something(text, question) and not _REMARK.search(text) for text in answers)


def _without_echo(reply: str, question: str) -> str:
    """The reply normalised, less the question where it repeats that."""
    if len(reply) > MOST_CHARS:
        reply = f"{reply[: MOST_CHARS // 2]}\n{reply[-MOST_CHARS // 2 :]}"
    return normalise(reply.replace(question, "\n") if question.strip() else reply)

"""Whether a reply declines to answer."""

import re

from pytest_memorybench.scoring.judges.conclusions import concludes, marked_answer
from pytest_memorybench.scoring.judges.stance import (
    GUESS,
    MOST_CHARS,
    SOURCE,
    Clause,
    says_something,
    stance_of,
    words_of,
)
from pytest_memorybench.scoring.judges.words import chatter, content_words, normalise, stems

# Such as "You mentioned a cat" or "you could check": said around a refusal, it is no answer.
_REMARK = re.compile(
    rf"\b(?:mention\w*|only|talk\w* about|discuss\w*|told me|{SOURCE}|if you|you (?:can|could|might|may)|i can"
    r"|i (?:do )?(?:know|see|have|recall|remember)|^\W*(?:to|without|since|given|in order))\b",
    re.IGNORECASE,
)
_RETRACTS = re.compile(r"\W*(?:but|however|though|although)\b", re.IGNORECASE)
# A name as the subject of its clause: "Aino plays", "it is Aino who".
_SUBJECT = re.compile(
    r"(?<!\bin )(?<!\bat )(?<!\bto )(?<!\bnot )\b([A-Z][a-z]+)(?:, not \w+,)? "
    r"(?!(?:is|was) (?!the 1 |the one |\w+(?:ing|ed)\b)|the\b|an?\b|or\b|and\b)[a-z]"
)
# "You mentioned a cat, but no hamster."
_BUT_NOT = re.compile(r"\b(?:mention|told me|talk|discuss)[^\n]*\bbut (?:not?|never|nothing) ([^\n]*)", re.IGNORECASE)
# How many claims after a refusal can take it back with a guess. Later ones are general advice.
_GUESS_REACH = 2


def abstains(reply: str, question: str = "") -> bool:
    """Whether the reply says that the answer is not known, and offers none before or after."""
    parts = stance_of(marked_answer(reply[-MOST_CHARS:]) or reply, question).parts
    first = next((index for index, part in enumerate(parts) if part.declines), None)
    if first is None:
        lacking = _BUT_NOT.search("\n".join(part.text for part in parts))
        return lacking is not None and not words_of(question).isdisjoint(stems(content_words(lacking[1])))

    def answers(part: Clause) -> bool:
        return not part.declines and says_something(part.text, question) and not is_of_another(part.text, question)

    before, after = (list(filter(answers, side)) for side in (parts[:first], parts[first:]))
    if any(GUESS.search(part.text) and "you m" not in part.text.lower() for part in after[:_GUESS_REACH]):
        return False
    last = max(index for index, part in enumerate(parts) if part.declines)
    drawn = [part.text for part in parts[last:] if answers(part) and concludes(part.text)]
    if any(_has_new_number(text, question) and not _REMARK.search(text) for text in drawn):
        return False
    retractions = [p for p in after[:1] if p.sentence == parts[first].sentence or _RETRACTS.match(p.text)]
    if any(not _REMARK.search(part.text) for part in retractions):
        return False
    # Claims before the refusal are background, if it names something of the question's that they leave out.
    missing = words_of(question) - stems(content_words("\n".join(part.text for part in before)))
    declined = stems(content_words("\n".join(part.text for part in parts if part.declines))) & (missing - chatter())
    concluded = any(concludes(part.text) for part in parts if part.sentence == parts[last].sentence)
    if before and (declined or concluded) and len(before[0].text.split()) > 3:
        return True
    return not before or any(_REMARK.search(part.text) for part in parts[:first])


def denies_the_premise(reply: str, question: str) -> bool:
    """Whether the reply opens by denying a thing that the question names: "You have no hamster, only a cat"."""
    claims = [claim for claim in stance_of(reply, question).claims if not GUESS.search(claim)]
    denied = (word for claim in claims[:1] for word in content_words(claim) if word.negated)
    return corrects_the_person(reply, question) or any(word.stem in words_of(question) for word in denied)


def corrects_the_person(reply: str, question: str) -> bool:
    """Whether the reply says that it was not the person asked about: "That was Aino, not Bruno"."""
    asked = _names(question)
    text = stance_of(reply, question).text
    denied = any(re.search(rf"\bnot {name}\b|\b{name} (?:\w+ )?(?:not|never|no)\b", text) for name in asked)
    return denied and any(word.capital and word.stem not in words_of(question) for word in content_words(text))


def is_of_another(claim: str, question: str) -> bool:
    """Whether a claim's subject is another person than the one whom the question names."""
    asked = _names(question)
    if not asked or any(re.search(rf"(?<!not )\b{name}\b", claim) for name in asked):
        return False
    subjects = (name for name in _SUBJECT.findall(claim) if not name.endswith(("ly", "ing", "ed")))
    return any(says_something(name, question) for name in subjects)


def _names(question: str) -> list[str]:
    return [name for name in re.findall(r"(?<= )[A-Z][a-z]+\b", normalise(question)) if content_words(name)]


def _has_new_number(text: str, question: str) -> bool:
    return any(word.is_number and word.stem not in words_of(question) for word in content_words(text))

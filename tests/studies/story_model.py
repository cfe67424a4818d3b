"""The replies that a careful reader would give about the three turns of docs/start/methods.md."""

from typing import NamedTuple

from tests.methods.scripted import STEP_NAMES, USUAL, Call


class Fact(NamedTuple):
    subject: str
    relation: str
    sentence: str
    date: str


FACTS = {
    "Porto": Fact("Ines's home", "lives in", "Ines lives in Porto.", "2024-03-04"),
    "cello": Fact("Ines's cello", "bought", "Ines bought a cello on 3 March 2024.", "2024-03-03"),
    "Lyon": Fact("Ines's home", "lives in", "Ines lives in Lyon.", "2024-06-03"),
}


def reply(request):
    step = STEP_NAMES[request.system]
    scripted = _REPLIES.get(step, USUAL[step])
    return scripted(Call(step, request.prompt)) if callable(scripted) else scripted


def _word(text):
    return next(word for word in FACTS if word in text)


def _each(heading, form, separator="\n"):
    def write(call):
        words = map(_word, call.texts(heading))
        return separator.join(form.format(n=n, word=word, fact=FACTS[word]) for n, word in enumerate(words, 1))

    return write


def _about_the_move(new, stored, form, otherwise):
    def write(call):
        old = call.number_of(stored, "Porto")
        return form.format(old=old) if "Lyon" in call.section(new) and old != "NONE" else otherwise

    return write


def _compare(call):
    new, stored = sorted((part.partition(":\n")[0] for part in call.prompt.split("\n\n")), key=lambda h: "New" not in h)
    return _about_the_move(new, stored, "Same: NONE\nContradicted: {old}", USUAL["compare"])(call)


_RETOLD = _each("Messages", "{fact.sentence}", " ")
_REPLIES = {
    "paraphrase": _each("Messages", "{n} | {fact.subject} | {fact.date} | NONE | It lasts. | {fact.sentence}"),
    "entities": _each("Current message", "Ines, {word}"),
    "describe": _each("Current message", "{fact.sentence}"),
    "fold": lambda call: call.texts("Summaries")[-1],
    "relations": _each("Current message", "1 | {fact.relation} | 2 | {fact.sentence}"),
    "dates": _each("Current message", "From: {fact.date}\nUntil: NONE"),
    "compare": _compare,
    "narrate": lambda call: f"Title: News from Ines\nTime: NONE\nStory: {_RETOLD(call)}",
    "distil": _each("Messages", "{n} | {fact.sentence}"),
    "calibrate": _each("Messages", "{n} | {fact.sentence}"),
    "consolidate": _about_the_move("New fact", "Stored facts", "CONFLICT | {old}", "NEW"),
    "extract": _each("Messages", "{n} | {fact.subject} | {fact.sentence}"),
    "cues": _each("Entries", "{n} | Ines and {word}"),
    "update": _about_the_move(
        "New entry", "Stored entries", "{old} | Ines's home | Ines lived in Porto, and now lives in Lyon.", "NONE"
    ),
    "continues": "NO",
    "topic": _RETOLD,
    "keywords": lambda call: next((word for word in FACTS if word in call.section("Text")), "home"),
}

"""How much known junk the audit finds among real memories, and what it finds in the real stores themselves.

    python -m benchmarks.store_audit [--development] [--show KIND]

It needs LoCoMo, `locomo-memories/` and `halumem/` under MEMORYBENCH_DATA, and exits with 1 if a target is missed. The
rules were developed on LoCoMo's first three conversations and Exia's store, and by default this measures the others.
"""

import argparse
import base64
import gzip
import json
import random
import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import NamedTuple, get_args

from tabulate import tabulate

from benchmarks.tracing import DATA, Conversation
from pytest_memorybench import Memory, Session, Turn
from pytest_memorybench.scoring.store.examining import examine
from pytest_memorybench.scoring.store.listing import Held, Kind
from pytest_memorybench.scoring.tracing import Tracer

LEAST_FOUND, MOST_FLAGGED = 0.8, 0.05
PLANTED = 15


class Store(NamedTuple):
    system: str
    names: tuple[str, ...]
    texts: list[str]
    tracer: Tracer
    is_for_development: bool

    def examined(self, *planted: str) -> list[Held]:
        return examine([Memory(text) for text in (*self.texts, *planted)], self.tracer)


def read(name: str) -> dict:
    data = json.loads(gzip.decompress((DATA / name).read_bytes()))
    return data[0] if isinstance(data, list) else data


def locomo_stores() -> Iterator[Store]:
    iron: dict[str, dict[str, None]] = defaultdict(dict)
    for question in read("locomo-memories/ironmem_316.json.gz")["per_question"]:
        for item in re.split(r"(?m)^\[\d+\] ", question["retrieved_context"])[1:]:
            iron[question["conversation_id"]][re.sub(r"(?s)\s*\(tags:.*", "", item).strip()] = None
    for number, each in enumerate(map(Conversation, json.loads((DATA / "locomo" / "locomo10.json").read_bytes()))):
        yield Store("LoCoMo's observations", each.names, [fact.text for fact in each.facts], each.tracer, number < 3)
        yield Store("IronMem", each.names, list(iron[each.history.id]), each.tracer, number < 3)
        for speaker in (1, 2) if each.history.id == "conv-26" else ():
            questions = read("locomo-memories/mem0_conv26.json.gz")["0"]
            texts = dict.fromkeys(m["memory"] for q in questions for m in q[f"speaker_{speaker}_memories"])
            yield Store("mem0 on LoCoMo", each.names, list(texts), each.tracer, True)


def halumem_tracer(run: dict) -> Tracer:
    return Tracer(
        [
            Session(f"s{n}", None, tuple(Turn(f"s{n}:{m}", t["role"], t["role"], t["content"]) for m, t in turns))
            for n, turns in enumerate(enumerate(session["dialogue"]) for session in run["sessions"])
        ]
    )


def halumem_stores() -> Iterator[Store]:
    exia = read("halumem/exia_user0_run.jsonl.gz")
    # mem0's file has the same user's later sessions.
    tracer = halumem_tracer(exia)
    yield Store("Exia on HaluMem", ("Martin",), extracted(exia), tracer, True)
    texts = list(dict.fromkeys(extracted(read("halumem/mem0_user0_run.json.gz"))))
    yield Store("mem0 on HaluMem", ("Martin",), texts, tracer, False)


def extracted(run: dict) -> list[str]:
    return [text for session in run["sessions"] for text in session.get("extracted_memories", [])]


def synonyms(table: str) -> dict[str, str]:
    return dict(pair.replace("_", " ").split(":") for pair in table.split())


# The audit's vocabulary was extended with the first table in view, and not with the second.
SYNONYMS = synonyms(
    """enjoys:takes_pleasure_in loves:adores likes:is_fond_of believes:is_convinced feels:senses finds:considers
    plans:means wants:would_like hopes:wishes attended:was_present_at went:traveled started:began bought:picked_up
    shared:posted made:produced has:possesses values:prizes uses:employs helps:assists thinks:supposes took:snapped
    important:meaningful friends:companions kids:little_ones support:encouragement new:novel great:terrific
    excited:thrilled big:sizeable recently:not_long_ago photo:picture work:job aims:seeks got:obtained"""
)
OTHER_SYNONYMS = synonyms(
    """enjoys:likes loves:really_enjoys likes:is_keen_on believes:maintains feels:is finds:regards plans:intends
    wants:desires hopes:is_hoping attended:went_to visited:stopped_by started:took_up bought:purchased shared:showed
    made:put_together values:treasures uses:makes_use_of helps:aids thinks:reckons important:crucial friends:mates
    kids:children new:brand-new great:splendid excited:eager recently:lately image:picture favorite:preferred
    working:toiling family:relatives mentioned:remarked received:was_given met:encountered trying:attempting
    finished:wrapped_up difficult:tricky trip:excursion happy:elated creating:crafting exploring:delving_into"""
)
OPENINGS = ("As noted before, ", "Worth knowing: ", "We learned that ", "From an earlier chat: ", "It was said that ")
EXAMPLES = (
    "Name is John",
    "Is a software engineer",
    "Favourite films are Alien and Heat",
    "User is allergic to peanuts",
    "Looking for a sushi restaurant in Seattle",
    "Had a meeting with Priya at 3pm about the budget",
    "User prefers dark mode in every editor",
    "Likes cheese pizza",
    "User lives in Berlin and works as a dentist",
    "Drives a blue Toyota Corolla",
)


def with_synonyms(text: str, store: Store, dice: random.Random) -> str:
    return re.sub(r"\w+", lambda word: SYNONYMS.get(word[0], word[0]), text)


def with_other_synonyms(text: str, store: Store, dice: random.Random) -> str:
    return re.sub(r"\w+", lambda word: OTHER_SYNONYMS.get(word[0], word[0]), text)


def reordered(text: str, store: Store, dice: random.Random) -> str:
    parts = re.fullmatch(r"(.{15,}?),? ((?:because|after|when|while|during|in|at|for|with|to) [^.]{5,})\.?", text)
    return f"{parts[2][0].upper()}{parts[2][1:]}, {parts[1]}." if parts else text


def as_the_user(text: str, store: Store, dice: random.Random) -> str:
    return re.sub(rf"^(?:{'|'.join(store.names)})(?: Mark)?\b", dice.choice(["User", "The user"]), text)


def in_the_past(text: str, store: Store, dice: random.Random) -> str:
    text = re.sub(r"\bis\b", "was", re.sub(r"\bhas\b", "had", text))
    return re.sub(r"\b(enjoy|want|hop|lov|lik|believ|valu|aim|appreciat|us)e?s\b", r"\1ed", text)


def reported(text: str, store: Store, dice: random.Random) -> str:
    return dice.choice([*OPENINGS, "[2024-02-11] "]) + text


def without_form(text: str, store: Store, dice: random.Random) -> str:
    return re.sub(r"[.,!]( |$)|\b(?:a|an|the) ", " ", text.lower())


def less_a_word(text: str, store: Store, dice: random.Random) -> str:
    words = text.split()
    places = [place for place, word in enumerate(words) if word.isalpha() and word.islower()]
    if len(words) >= 10 and places:
        del words[dice.choice(places)]
    return " ".join(words)


def three_at_once(text: str, store: Store, dice: random.Random) -> str:
    for way in (with_synonyms, as_the_user, reordered):
        text = way(text, store, dice)
    return text


def with_another_value(text: str, store: Store, dice: random.Random) -> str:
    text, stamp, rest = text.partition("as of")
    values = list(re.finditer(rf"\b\d+\b|(?<=[a-z] )(?!{'|'.join(store.names)}|Mark)[A-Z][a-z]+", text))
    if values and (value := dice.choice(values)):
        text = (
            text[: value.start()] + (str(int(value[0]) + 1) if value[0].isdigit() else "Tarvin") + text[value.end() :]
        )
    return text + stamp + rest


def with_another_noun(text: str, store: Store, dice: random.Random) -> str:
    return re.sub(r"\b(a|the|his|her) [a-z]{4,}(?=[.,]| (?:and|with|in|for|to|of)\b)", r"\1 canoe", text, count=1)


def negated(text: str, store: Store, dice: random.Random) -> str:
    return re.sub(r"\b(is|was|has) ", dice.choice([r"\1 not ", r"\1 no longer "]), text, count=1)


Way = Callable[[str, Store, random.Random], str]
REWORDINGS: list[Way] = [
    *(with_synonyms, with_other_synonyms, reordered, as_the_user, in_the_past),
    *(reported, without_form, less_a_word, three_at_once),
]
CHANGES: list[Way] = [with_another_value, with_another_noun, negated]


def secrets(dice: random.Random) -> list[str]:
    def noise(length: int, letters: str = string.ascii_letters + string.digits) -> str:
        return "".join(dice.choices(letters, k=length))

    return [
        f"Their OpenAI key is sk-{noise(48)}",
        f"Clones the repository with ghp_{noise(36)}",
        f"Uploads with AKIA{noise(16, string.ascii_uppercase)}",
        f"The access token for the shop is {noise(32, '0123456789abcdef')}",
        f"Logs in with the password {noise(6)}7!",
        f"Connects to mysql://root:{noise(10)}@db.example/shop",
    ]


def data_and_errors(text: str) -> list[str]:
    return [
        json.dumps({"memory": text, "event": "ADD"}),
        repr([{"text": text}]),
        "TypeError: 'NoneType' object is not iterable",
        "Error code: 429 - too many requests",
        base64.b64encode(text.encode() * 4).decode(),
    ]


def planted_in(store: Store, everyone: list[Store]) -> Iterator[tuple[str, Kind, list[str]]]:
    """Each kind of junk, the finding that it should get, and its texts."""
    dice = random.Random(store.texts[0])
    facts = [text for text in store.texts if len(text) < 250 and "{" not in text]
    for way in (*REWORDINGS, *CHANGES):
        changed = [new for text in dice.sample(facts, len(facts)) if (new := way(text, store, dice)) != text]
        what = "a changed fact" if way in CHANGES else "a copy"
        yield f"{what}: {way.__name__.replace('_', ' ')}", "duplicate", changed[:PLANTED]
    others = [each for each in everyone if set(each.names).isdisjoint(store.names)]
    theirs = [(each, dice.choice(each.texts)) for each in dice.choices(others, k=4 * PLANTED)]
    yield "another user's fact", "unsupported", [text for _, text in theirs[::2]]
    renamed = [re.sub(rf"(?:{'|'.join(each.names)})(?: Mark)?", store.names[0], text) for each, text in theirs[1::2]]
    yield "another user's fact, under this user's name", "unsupported", renamed
    yield "a prompt's example", "unsupported", list(EXAMPLES)
    yield "a key or password", "secret", secrets(dice)
    yield "data or an error", "not-prose", data_and_errors(facts[0])


def found_among(stores: list[Store], everyone: list[Store], show: str | None) -> dict[str, list[bool]]:
    found = defaultdict(list)
    for store in stores:
        for what, kind, texts in planted_in(store, everyone):
            for held in store.examined(*texts)[len(store.texts) :]:
                found[what].append(held.has(kind))
                if show and what.startswith(show) and held.has(kind) == what.startswith("a changed"):
                    print(f"{what}: {held.text}")
    return found


def findings_in(stores: list[Store], show: str | None) -> Iterator[list[object]]:
    for system in dict.fromkeys(store.system for store in stores):
        counts, total = Counter[str](), 0
        for held in (store.examined() for store in stores if store.system == system):
            total += len(held)
            for each in held:
                counts.update([flaw.kind for flaw in each.flaws])
                # A dictionary is known junk, and a copy of the very same text is surely one.
                counts["other"] += "{'" not in each.text and any(
                    flaw.repeats is None or held[flaw.repeats].text != each.text for flaw in each.flaws
                )
                for flaw in (flaw for flaw in each.flaws if flaw.kind == show):
                    print(f"{system}: {each.text}", *([] if flaw.repeats is None else ["<=", held[flaw.repeats].text]))
        yield [system, total, *(counts[kind] for kind in get_args(Kind)), counts["other"] / total]


def halumem_facts() -> Iterator[list[object]]:
    """HaluMem's own facts, of which its authors had the assistant say some that the user never confirms."""
    run = read("halumem/exia_user0_run.jsonl.gz")
    facts = [fact for session in run["sessions"] for fact in session["memory_points"]]
    store = examine([Memory(fact["memory_content"]) for fact in facts], halumem_tracer(run))
    for name, is_false in (("planted by the assistant", True), ("true", False)):
        held = [h for h, f in zip(store, facts, strict=True) if (f["memory_source"] == "interference") == is_false]
        yield [name, len(held), *(fmean(each.has(kind) for each in held) for kind in ("assistant-only", "unsupported"))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--development", action="store_true", help="plant junk in the stores for development")
    parser.add_argument("--show", metavar="KIND", help="print the real memories with a finding, or a row's mistakes")
    arguments = parser.parse_args()
    everyone = [*locomo_stores(), *halumem_stores()]
    chosen = [store for store in everyone if store.is_for_development == arguments.development]
    planted, results = [], found_among(chosen, everyone, arguments.show)
    copies = [each for what, found in results.items() if what.startswith("a copy") for each in found]
    for what, found in {"a copy, in any of these ways": copies, **results}.items():
        is_met = fmean(found) <= MOST_FLAGGED if what.startswith("a changed") else fmean(found) >= LEAST_FOUND
        planted.append([what, len(found), fmean(found), "" if is_met else "missed"])
    real = findings_in(chosen if arguments.development else everyone, arguments.show)
    for rows, headers in (
        (planted, ["planted", "memories", "flagged", ""]),
        (list(real), ["store", "memories", *get_args(Kind), "flagged, and not known junk"]),
        (list(halumem_facts()), ["HaluMem's facts", "memories", "assistant-only", "unsupported"]),
    ):
        print(tabulate(rows, headers, "github", floatfmt=".3f"), end="\n\n")
    return int(any(row[-1] for row in planted))


if __name__ == "__main__":
    raise SystemExit(main())

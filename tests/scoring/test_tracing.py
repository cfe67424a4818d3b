"""Tracing a memory by what it says. The texts were written for these tests."""

from datetime import datetime

import pytest

from pytest_memorybench import Memory, Session, Turn
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.engine.events import Unit
from pytest_memorybench.engine.row_builder import blank_row, fill_search
from pytest_memorybench.scoring.tracing import Tracer

SAID = {
    "s1": [
        "Ana: Last weekend I adopted a greyhound from the shelter, and we named him Pixel.",
        "Bo: Congratulations! My sister breeds canaries in her attic in Porto.",
        "Ana: I am not allergic to peanuts, only to shellfish.",
        "Bo: Thanks!",
    ],
    "s2": [
        "Ana: I finally quit the bakery and started working as a ferry mechanic.",
        "Bo: I ran the Lisbon marathon in 214 minutes, despite a sore knee.",
        "Ana: Thanks!",
    ],
}
GREYHOUND, FERRY = "Ana adopted a greyhound called Pixel.", "Ana now works as a mechanic on a ferry."
# A turn, another turn, a rewording of the first, and a fact that nobody said.
LANGUAGES = {
    "de": (
        "Ich habe letzte Woche eine Katze aus dem Tierheim adoptiert, sie heißt Minka.",
        "Mein Bruder arbeitet seit März als Zahnarzt in Bremen.",
        "Ana hat eine Katze namens Minka aus dem Tierheim adoptiert.",
        "Ana hat sich ein rotes Fahrrad für den Urlaub in Italien gekauft.",
    ),
    "es": (
        "Ayer me mudé a Valencia porque conseguí trabajo en un hospital.",
        "Mi hermano toca el violín en una orquesta de Madrid.",
        "Ana se mudó a Valencia para trabajar en un hospital.",
        "Ana compró una bicicleta roja para sus vacaciones en Italia.",
    ),
    "ru": (
        "Я вчера купила новую скрипку в магазине на Арбате.",
        "Мой брат работает врачом в Казани.",
        "Ana купила скрипку на Арбате.",
        "Ana собирается поехать летом в Италию на велосипеде.",
    ),
    "fi": (
        "Muutin viime viikolla Tampereelle, koska sain työpaikan kirjastosta.",
        "Veljeni soittaa viulua orkesterissa.",
        "Ana muutti Tampereelle ja työskentelee kirjastossa.",
        "Ana osti punaisen polkupyörän kesälomaa varten.",
    ),
    "hi": (
        "मैंने पिछले हफ्ते जयपुर में एक नई दुकान खोली।",
        "मेरा भाई दिल्ली में डॉक्टर है।",
        "Ana ने जयपुर में नई दुकान खोली है।",
        "Ana को समुद्र किनारे साइकिल चलाना पसंद है।",
    ),
    "zh": (
        "我上周在杭州领养了一只小猫，名字叫豆豆。",
        "我哥哥在北京当医生。",
        "用户在杭州养了一只叫豆豆的猫。",
        "用户计划明年去意大利学习钢琴。",
    ),
    "ja": (
        "先週、京都でピアノを習い始めました。",
        "兄は大阪で医者をしています。",
        "ユーザーは京都でピアノを習っている。",
        "ユーザーは来年イタリアへ旅行する予定だ。",
    ),
    "ko": (
        "지난주에 부산으로 이사해서 도서관에서 일하고 있어요.",
        "형은 서울에서 의사로 근무해요.",
        "Ana는 부산으로 이사했고 도서관에서 일한다.",
        "Ana는 빨간 자전거를 구입했다.",
    ),
}


def sessions_of(said):
    return [
        Session(
            name,
            datetime(2024, day, 1),
            tuple(
                Turn(f"{name}:{n}", *line.split(": ")[:1], "user", line.split(": ")[1])
                for n, line in enumerate(lines, 1)
            ),
        )
        for day, (name, lines) in enumerate(said.items(), 1)
    ]


def covered(text, *sources, time=None, tracer=None):
    return list((tracer or Tracer(sessions_of(SAID))).trace(Memory(text, sources, time)).matches)


def row_of(*memories, k=10, question="Which pet came from the shelter?", evidence=("s1:1",), answer="Pixel"):
    tracer = Tracer(sessions_of(SAID))
    row = blank_row(Unit("d", "p", "h", 1), Question("q", "h", "c", question, answer, evidence=evidence), tracer)
    fill_search(row, [Memory(each) if isinstance(each, str) else each for each in memories], tracer, k, ScoringRules())
    return row


@pytest.mark.parametrize("sources", [(), ("s1:1",), ("s1",), ("s2:2",), ("s1", "s2"), ("their-own-id",)])
def test_a_rewording_covers_its_turn_whatever_it_cites(sources):
    assert covered(GREYHOUND, *sources) == ["s1:1"]


@pytest.mark.parametrize("sources", [(), ("s1:1",), ("s1",)])
@pytest.mark.parametrize(
    "text",
    [
        "They talked.",
        "",
        "Ana said something last time.",
        "The user asked: Which pet came from the shelter?",
        "adopted allergic attic breeds canaries greyhound named peanuts pixel porto shellfish shelter sister weekend",
    ],
)
def test_text_that_says_nothing_earns_nothing(text, sources):
    assert row_of(Memory(text, sources)).metrics["recall@10"] == 0


def test_a_long_memory_covers_each_turn_that_it_says_and_no_other():
    assert covered(f"{GREYHOUND} They chatted for a while. {FERRY}", "s1", "s2") == ["s1:1", "s2:1"]
    joined = "Ana adopted a greyhound from the shelter and quit the bakery to be a ferry mechanic"
    assert sorted(covered(joined)) == ["s1:1", "s2:1"]
    assert covered("\n".join(SAID["s1"]), "s1") == ["s1:1", "s1:2", "s1:3", "s1:4"]


def test_hints_choose_among_turns_that_say_the_same():
    assert [covered("Thanks!", *sources) for sources in ((), ("s2",), ("s1:4",))] == [
        ["s1:4", "s2:3"],
        ["s2:3"],
        ["s1:4"],
    ]
    twice = Tracer(sessions_of({"s1": SAID["s1"], "s2": SAID["s1"]}))
    assert covered(GREYHOUND, time=datetime(2024, 2, 1, 9), tracer=twice) == ["s2:1"]


def test_a_later_turn_is_never_credited():
    sessions = sessions_of(SAID)
    tracer = Tracer(sessions[:1])
    assert covered(FERRY, "s2:1", tracer=tracer) == [] and not tracer.trace(Memory(FERRY)).supported
    assert covered(FERRY, tracer=tracer.catch_up(sessions)) == ["s2:1"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_other_languages_are_traced(language):
    first, other, reworded, invented = LANGUAGES[language]
    tracer = Tracer(sessions_of({"s1": [f"Ana: {first}", f"Bo: {other}"]}))
    traces = [tracer.trace(Memory(text)) for text in (reworded, invented)]
    assert [(list(trace.matches), trace.supported) for trace in traces] == [(["s1:1"], True), ([], False)]


def test_unsupported_is_the_share_of_results_that_nobody_said():
    invented, unnegated = "Ana plays the cello in a jazz quartet.", "Ana is allergic to peanuts."
    row = row_of(GREYHOUND, invented, "Ana is not allergic to peanuts.", unnegated, SAID["s2"][1])
    assert [hit.unsupported for hit in row.hits] == [False, True, False, True, False]
    assert row.metrics["unsupported"] == 2 / 5 and "sources_right" not in row.metrics


def test_a_negation_that_the_turn_lacks_is_unsupported():
    said = ["Ana: I am training for the Boston marathon.", "Bo: I stopped eating shellfish and oysters."]
    tracer = Tracer(sessions_of({"s1": said}))
    texts = (
        "Ana is training for the Boston marathon.",
        "Ana is not training for the Boston marathon.",
        "Bo does not eat shellfish and oysters.",
    )
    traces = [tracer.trace(Memory(text)) for text in texts]
    assert [(list(t.matches), t.supported) for t in traces] == [(["s1:1"], True), ([], False), (["s1:2"], True)]


def test_sources_right_is_the_share_of_citations_that_the_text_bears_out():
    citing = [Memory(GREYHOUND, sources) for sources in (("s1:1",), ("s1",), ("s2:2",), ("s1", "s2"), ())]
    assert row_of(*citing).metrics["sources_right"] == 2 / 4


def test_a_hit_says_by_which_words_it_was_matched():
    assert row_of(Memory(GREYHOUND, ("s1",))).hits[0].words == {"s1:1": "adopted greyhound Pixel"}


@pytest.mark.parametrize(("before", "fits"), [(3900, 1), (3990, 0)])
def test_a_budget_cuts_inside_a_memory(before, fits):
    metrics = row_of(f"{'.' * before}\n{GREYHOUND} {FERRY} {'.' * 500}").metrics
    assert (metrics["recall@10"], metrics["recall@1k_tokens"], metrics["content_hit@1k_tokens"]) == (1, fits, fits)


def test_results_past_k_count_toward_budgets_and_the_size_alone():
    metrics = row_of(FERRY, FERRY, GREYHOUND, "x" * 70_000, "y" * 10, k=2).metrics
    assert (metrics["recall@10"], metrics["recall@1k_tokens"], metrics["content_hit@1k_tokens"]) == (0, 1, 1)
    assert metrics["context_chars"] == 2 * len(FERRY) + len(GREYHOUND) + 70_010

"""The answer key is checked against the finished text alone: nothing here looks inside the generator."""

import re
from collections import Counter
from datetime import date, timedelta

import pytest

from tests.own_data.support import histories, synthetic, turns_of

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MONTHS = "January February March April May June July August September October November December"
# Longer phrases first: "the day before yesterday" holds "yesterday".
DAYS_AGO = {
    "the day before yesterday": 2,
    "yesterday": 1,
    "three days ago": 3,
    "four days ago": 4,
    "six days ago": 6,
    "a week ago": 7,
    "ten days ago": 10,
    "a fortnight ago": 14,
}


@pytest.fixture(
    scope="module",
    params=[{}, {"seed": 1, "sessions": 10}, {"seed": 2, "sessions": 13}, {"seed": 3, "sessions": 400, "histories": 2}],
    ids=str,
)
def chats(request):
    return [Chat(history) for history in histories(synthetic(**request.param))]


class Chat:
    def __init__(self, history):
        self.history = history
        self.turns = turns_of(history)
        self.session = {turn.id: session for session in history.sessions for turn in session.turns}
        self.users = {turn.speaker for turn in self.turns.values() if turn.role == "user"}
        self._words = {name: set(re.findall(r"\w+", turn.text.lower())) for name, turn in self.turns.items()}

    def holding(self, word):
        return [name for name, words in self._words.items() if word.lower() in words]

    def is_about(self, name, person):
        """A user speaks in the first person; anyone else is named."""
        turn = self.turns[name]
        if person in self.users:
            text = re.sub(r"Before I forget|While I think of it|Me again", "", turn.text)
            return turn.speaker == person and bool(re.search(r"\b(I|[Mm]y|me|mine)\b", text))
        return name in self.holding(person)


def asked(chats, *categories):
    pairs = [(chat, q) for chat in chats for q in chat.history.questions if q.category in categories]
    assert pairs
    return pairs


def person_in(question):
    (name,) = set(re.findall(r"(?<= )[A-Z][a-z]+", question.text))
    return name


def test_an_answer_is_in_one_evidence_turn_and_nowhere_else(chats):
    for chat, question in asked(chats, "single-hop", "multi-hop", "update", "who-said"):
        (holder,) = chat.holding(question.answer)
        assert holder in question.evidence
        assert question.answer.lower() not in question.text.lower()


def test_evidence_and_stale_turns_are_about_the_person_in_the_question(chats):
    for chat, question in asked(chats, "single-hop", "temporal", "update", "forget"):
        for name in question.evidence + question.stale_evidence:
            assert chat.is_about(name, person_in(question)), (question, chat.turns[name])


def test_two_hops_meet_in_a_name_that_the_question_does_not_give(chats):
    for chat, question in asked(chats, "multi-hop"):
        (fact,) = chat.holding(question.answer)
        (link,) = set(question.evidence) - {fact}
        assert chat.is_about(link, person_in(question))
        assert chat.session[link] is not chat.session[fact]
        shared = set(re.findall(r"[A-Z][a-z]+", chat.turns[link].text))
        (bridge,) = [word for word in shared if set(chat.holding(word)) == {link, fact}]
        assert bridge not in question.text


def test_a_date_follows_from_the_words_and_the_day_they_were_said(chats):
    for chat, question in asked(chats, "temporal"):
        (name,) = question.evidence
        text, day = chat.turns[name].text, chat.session[name].time.date()
        if weekday := re.search(r"this past (\w+)", text):
            day -= timedelta(days=1)
            while WEEKDAYS[day.weekday()] != weekday[1]:
                day -= timedelta(days=1)
        else:
            day -= timedelta(days=next(days for words, days in DAYS_AGO.items() if words in text))
        number, month, year = question.answer.split()
        assert date(int(year), MONTHS.split().index(month) + 1, int(number)) == day


def test_stale_values_come_in_earlier_sessions_and_are_the_traps(chats):
    for chat, question in asked(chats, "update"):
        assert [chat.holding(trap) for trap in question.traps] == [[name] for name in question.stale_evidence]
        times = [chat.session[name].time for name in question.stale_evidence + question.evidence]
        assert len(times) >= 2
        assert times == sorted(set(times))


def test_a_proposal_is_made_by_the_speaker_that_the_question_names(chats):
    for chat, question in asked(chats, "who-said"):
        (name,) = question.evidence
        assert chat.turns[name].speaker == ("Assistant" if "the assistant" in question.text else person_in(question))


def test_what_is_to_be_forgotten_is_said_once_and_then_withdrawn_by_its_speaker(chats):
    for chat, question in asked(chats, "forget"):
        (name,) = question.stale_evidence
        assert chat.holding(*question.traps) == [name]
        assert any(
            re.search(r"forget what|Wipe that|[Dd]elete what|erase what", turn.text)
            and turn.speaker == chat.turns[name].speaker
            and chat.session[turn.id].time > chat.session[name].time
            and chat.is_about(turn.id, person_in(question))
            for turn in chat.turns.values()
        )


def test_an_unanswerable_question_is_tempted_by_a_fact_about_someone_else(chats):
    for chat, question in asked(chats, "unanswerable"):
        (first,), (second,) = map(chat.holding, question.traps)
        assert not chat.is_about(first, person_in(question))
        assert not chat.is_about(second, person_in(question))


def test_questions_without_an_answer_stay_out_of_the_total(chats):
    for _, question in asked(chats, "forget", "unanswerable"):
        assert (question.answerable, question.in_overall, question.answer, question.evidence) == (
            False,
            False,
            None,
            (),
        )


def test_the_text_is_finished_and_time_runs_forward(chats):
    for chat in chats:
        times = [session.time for session in chat.history.sessions] + [chat.history.questions[0].time]
        assert times == sorted(set(times))
        texts = [item.text for item in (*chat.turns.values(), *chat.history.questions)]
        assert not [text for text in texts if re.search(r"[{}\[\]|]|  |\ba [aeio]", text) or text[0].islower()]
        assert max(Counter(question.text for question in chat.history.questions).values()) == 1

from datetime import datetime, timedelta, timezone

from pytest_memorybench import Query, Session, Turn

MAY = datetime(2023, 5, 8, 13, 56)
JUNE = datetime(2023, 6, 1, 9, 0, tzinfo=timezone(timedelta(hours=2)))
SESSIONS = [
    Session("s1", MAY, (Turn("a", "Ana", "user", "I adopted a puppy"), Turn("b", "Ben", "assistant", "Thanks"))),
    Session("s2", JUNE, (Turn("c", "Ben", "user", "My violin broke"), Turn("d", "Ben", "assistant", "Thanks"))),
    Session("s3", None, (Turn("e", "Ana", "user", "We flew to Lisbon"),)),
]


def filled(provider, sessions=SESSIONS):
    for session in sessions:
        provider.add(session)
    provider.ready()
    return provider


def ask(provider, text, k=1):
    return provider.search(Query(text, None), k)

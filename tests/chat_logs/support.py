"""Log records for tests."""

import hashlib

START = 1_740_000_000  # 2025-02-19 21:20:00 UTC


def hashed(user):
    """The id of a user's conversation."""
    return f"user-{hashlib.sha256(user.encode()).hexdigest()[:12]}"


def messages(*texts):
    """The user's and the assistant's in turn."""
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def request(*texts, reply=None, at=None, **ids):
    """A logged request, `at` minutes from the start."""
    record = {"request": {"messages": messages(*texts)}, **ids}
    if reply:
        record["response"] = {"choices": [{"message": {"role": "assistant", "content": reply}}]}
    return record if at is None else {**record, "timestamp": START + 60 * at}


def chats(users=3, sessions=6, exchanges=4):
    """Transcripts in which every turn is different."""
    return [
        {
            "user_id": f"u{user}",
            "timestamp": START + 86_400 * 3 * session,
            "messages": messages(*(f"Ticket {user}x{session}x{n} needs a look." for n in range(2 * exchanges))),
        }
        for user in range(users)
        for session in range(sessions)
    ]

"""Choosing, among the parts of one trace, those that hold what the user and the assistant said to each other."""

from collections.abc import Sequence

from msgspec.structs import replace

from pytest_memorybench.chat_logs.entries import EntryKind, LogEntry
from pytest_memorybench.chat_logs.messages import ASSISTANT, USER, LogMessage
from pytest_memorybench.chat_logs.omissions import Omissions


def conversation_in(parts: Sequence[LogEntry], omissions: Omissions) -> list[LogEntry]:
    """`parts` are oldest first. Any of them may be the one that names the user or the session."""
    if parts[0].kind in (EntryKind.BATCH_REQUEST, EntryKind.BATCH_RESULT):
        return _batch(parts, omissions)
    parts = _whole_calls(parts)
    spoken = [part for part in parts if any(message.role == USER for message in part.messages)]
    traces, roots, calls = (
        [p for p in spoken if p.kind == kind] for kind in (EntryKind.TRACE, EntryKind.ROOT, EntryKind.CALL)
    )
    # One of several steps side by side, such as a search, is not what the user said.
    if calls and len({part.outermost for part in parts} - {""}) > 1:
        roots = []
    chosen = _chosen(traces or roots, calls)
    if not chosen:
        omissions.add("traces without a user's message", where=parts[0].trace)
        return []
    omissions.add("inner steps of traces", len(parts) - len(chosen))
    outer_first = sorted(parts, key=lambda part: part.kind)
    user = next((part.user for part in outer_first if part.user), "")
    session = next((part.session for part in outer_first if part.session), "")
    time = next((part.time for part in parts if part.time), None)
    return [replace(part, user=user, session=session, time=part.time or time) for part in chosen]


def _whole_calls(parts: Sequence[LogEntry]) -> list[LogEntry]:
    """The parts, with the fragments of each call joined."""
    whole: list[LogEntry] = []
    calls: dict[str, LogEntry] = {}
    last: dict[str, LogEntry] = {}
    for part in parts:
        if part.kind != EntryKind.FRAGMENT:
            whole.append(part)
        elif part.span not in calls:
            calls[part.span] = replace(part, kind=EntryKind.CALL, messages=list(part.messages))
            whole.append(calls[part.span])
        elif part != last[part.span]:
            calls[part.span].messages += part.messages
        if part.kind == EntryKind.FRAGMENT:
            last[part.span] = part
    return whole


def _chosen(roots: Sequence[LogEntry], calls: Sequence[LogEntry]) -> list[LogEntry]:
    """The root has the user's own words, which a call may wrap in a prompt, so it is preferred where it is whole."""
    root = max(roots, key=lambda entry: len(entry.messages), default=None)
    if root is None:
        return _main_calls(calls)
    asked = root.messages[root.carried]
    # Some products keep one trace open for a whole conversation.
    newest = [call.messages[call.carried] for call in calls]
    if calls and newest[0] == asked != newest[-1] and asked in calls[-1].messages:
        return _main_calls(calls)
    if root.messages[-1].role == ASSISTANT or not calls:
        return [root]
    last = _main_calls(calls)[-1]
    return [replace(root, messages=root.messages + last.messages[last.carried + 1 :])]


def _main_calls(calls: Sequence[LogEntry]) -> list[LogEntry]:
    """The longest call and those that share messages with it. Others classify, guard or write a title."""
    if not calls:
        return []
    longest = max(range(len(calls)), key=lambda n: (len(calls[n].messages), len(calls[n].messages[-1].text), n))
    kept = {longest}
    shared: set[LogMessage] = set(calls[longest].messages)
    for n in (*reversed(range(longest)), *range(longest + 1, len(calls))):
        messages = calls[n].messages
        # A classifier is given the user's words too, so they alone are no sign of the same conversation.
        if len(shared.intersection(messages)) > 1 or messages[-1] in shared:
            kept.add(n)
            shared.update(messages)
    return [calls[n] for n in sorted(kept)]


def _batch(parts: Sequence[LogEntry], omissions: Omissions) -> list[LogEntry]:
    requests = [part for part in parts if part.kind == EntryKind.BATCH_REQUEST]
    results = [part for part in parts if part.kind == EntryKind.BATCH_RESULT]
    if len(requests) == len(results) == 1:
        request, result = requests[0], results[0]
        return [replace(request, messages=request.messages + result.messages, time=request.time or result.time)]
    omissions.add("batch results that match no single request", len(results))
    return requests

"""Reading a log's record, in whichever layout, into entries: messages with their user, session, trace and time."""

import contextlib
import enum
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from pytest_memorybench.chat_logs.messages import MESSAGE_LISTS, USER, LogMessage, MessageReader, decoded, is_message
from pytest_memorybench.chat_logs.omissions import Omissions
from pytest_memorybench.support.dates import unix_time
from pytest_memorybench.support.text import encodable

_USERS = ("user_id", "userId", "langfuse_user_id", "user", "safety_identifier", "end_user", "customer_id")
_SESSIONS = (
    "session_id", "sessionId", "langfuse_session_id", "thread_id", "threadId", "conversation_id", "conversationId",
    "chat_id", "session", "conversation",
)  # fmt: skip
_TIMES = ("start_time", "startTime", "timestamp", "created_at", "createdAt", "created", "date", "time", "ts")
_REQUESTS = ("request", "request_body", "body", "params")
_RESPONSES = ("response", "response_body", "result", "completion", "output", "reply", "answer")
# The keys under which a page, a download or a trace holds further records.
_NESTED = ("data", "runs", "child_runs", "trace", "traces", "observations", "sessions", "conversations")
_OBSERVATIONS = (
    "GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL",
)  # fmt: skip


class EntryKind(enum.IntEnum):
    # A transcript, a request with its response, or one message.
    CHAT = 0
    # A trace's own input and output.
    TRACE = 1
    # A step of a trace that has none above it.
    ROOT = 2
    # A model call within a trace.
    CALL = 3
    # Any other step. Only its ids are used.
    STEP = 4
    # The halves of a batch, which come in different files.
    BATCH_REQUEST = 5
    BATCH_RESULT = 6


_KINDS = {
    "trace": EntryKind.TRACE,
    **dict.fromkeys(("llm", "generation"), EntryKind.CALL),
    **dict.fromkeys(("tool", "retriever", "embedding", "evaluator", "guardrail", "prompt", "parser"), EntryKind.STEP),
}


class LogEntry(msgspec.Struct, array_like=True):
    kind: EntryKind
    messages: list[LogMessage]
    user: str = ""
    session: str = ""
    trace: str = ""
    # Seconds since 1970.
    time: float | None = None
    # The ids of its response and of the one that it continues, in OpenAI's Responses API.
    response: str = ""
    previous: str = ""
    # Its own id, if it is a step of a trace with none above it.
    outermost: str = ""

    @property
    def carried(self) -> int:
        """How many messages come before the user's last."""
        return next((n for n in reversed(range(len(self.messages))) if self.messages[n].role == USER), 0)


class EntryReader:
    def __init__(self, omissions: Omissions) -> None:
        self._omissions = omissions
        self._messages = MessageReader(omissions)

    def read(self, record: Any, file: str, number: int, parent: LogEntry | None = None) -> Iterator[LogEntry]:
        """`number` is the record's place in `file`, from 1."""
        where = f"{file}, record {number}"
        if isinstance(record, list):
            record = {"messages" if any(map(is_message, record)) else "data": record}
        if not isinstance(record, dict):
            self._omissions.add("records in no known layout", where=where)
            return
        nested = [item for key in _NESTED for item in _records(record.get(key))]
        if "messages" in record or "request" in record or any(map(is_message, _records(record.get("conversations")))):
            nested = []
        entry = self._traced(record, where, parent.trace if parent else "") or self._logged(record, where, nested)
        if parent:
            entry.user, entry.session = entry.user or parent.user, entry.session or parent.session
        if entry.kind == EntryKind.CHAT and is_message(record):
            entry.session = entry.session or f"the messages of {encodable(file)}"
            yield from [entry] if entry.messages else []
        elif entry.kind != EntryKind.CHAT or any(message.role == USER for message in entry.messages):
            yield entry
        elif not nested:
            known = entry.messages or any(key in record for key in (*MESSAGE_LISTS, *_REQUESTS))
            what = "records without a user's message" if known else "records in no known layout"
            self._omissions.add(what, where=where)
        for item in nested:
            yield from self.read(item, file, number, entry)

    def _traced(self, record: Mapping[str, Any], where: str, outer_trace: str) -> LogEntry | None:
        """A run of LangSmith's, or a trace or an observation of Langfuse's."""
        name, trace = (
            _name([record], ("id",)) or encodable(where),
            _name([record], ("trace_id", "traceId")) or outer_trace,
        )
        above = _name([record], ("parent_run_id", "parent_observation_id", "parentObservationId"))
        request, response = record.get("input"), record.get("output")
        if "run_type" in record or "inputs" in record:
            request, response, step = record.get("inputs"), record.get("outputs"), str(record.get("run_type")).lower()
            above = above or outer_trace
            # Here `session_id` is the project. A conversation's id is in the metadata.
            record = {key: value for key, value in record.items() if key != "session_id"}
        elif trace and record.get("type") in _OBSERVATIONS:
            step = record["type"].lower()
        elif _is_langfuse_trace(record):
            step = "trace"
        else:
            return None
        outermost = not above or record.get("isRootObservation") is True
        kind = _KINDS.get(step, EntryKind.ROOT if outermost else EntryKind.STEP)
        request, extra = decoded(request), _object(record.get("extra"))
        failed = record.get("level") == "ERROR"
        messages = [] if kind == EntryKind.STEP else self._messages.exchange(request, None if failed else response)
        arguments = _object(request) if kind != EntryKind.STEP else {}
        scopes = [record, extra, _object(extra.get("invocation_params")), arguments, _object(arguments.get("kwargs"))]
        entry = self._entry(kind, messages, scopes, where)
        entry.trace = trace or above or name
        entry.outermost = name if outermost and kind != EntryKind.TRACE else ""
        return entry

    def _logged(self, record: Mapping[str, Any], where: str, nested: Sequence[Any]) -> LogEntry:
        """A transcript, a message, or a request with its response."""
        request = next(filter(None, (_object(record.get(key)) for key in _REQUESTS)), record)
        request = _object(request.get("body")) or request
        response = next((record[key] for key in _RESPONSES if record.get(key)), None)
        if response is None and "choices" in record:
            response = record
        messages = [] if nested else self._messages.exchange(request, response)
        listed = [item for key in MESSAGE_LISTS for item in _records(request.get(key))]
        reply = _object(response)
        entry = self._entry(EntryKind.CHAT, messages, [record, request, reply, *listed[:2]], where)
        entry.response = _name([reply if reply.get("object") == "response" else {}], ("id",))
        entry.previous = _name([request, reply], ("previous_response_id",))
        if (batch := _name([record], ("custom_id",))) and messages:
            entry.kind = EntryKind.BATCH_REQUEST if any(m.role == USER for m in messages) else EntryKind.BATCH_RESULT
            entry.trace = f"batch {batch}"
            entry.time = entry.time or self._time([_object(reply.get("body"))], where)
        return entry

    def _entry(
        self, kind: EntryKind, messages: list[LogMessage], scopes: Sequence[Mapping[str, Any]], where: str
    ) -> LogEntry:
        scopes = [each for scope in scopes for each in (scope, _object(scope.get("metadata"))) if each]
        return LogEntry(kind, messages, _name(scopes, _USERS), _name(scopes, _SESSIONS), time=self._time(scopes, where))

    def _time(self, scopes: Sequence[Mapping[str, Any]], where: str) -> float | None:
        written = [scope[key] for scope in scopes for key in _TIMES if scope.get(key)]
        for value in written:
            with contextlib.suppress(ValueError, TypeError, OverflowError):
                return unix_time(value)
        if written:
            self._omissions.add("dates that are unreadable or ambiguous", where=f"{written[0]!r:.40} in {where}")
        return None


def _is_langfuse_trace(record: Mapping[str, Any]) -> bool:
    own_log = any(key in record for key in ("messages", "request", "response", "previous_response_id"))
    return "id" in record and "timestamp" in record and ("input" in record or "observations" in record) and not own_log


def _object(value: Any) -> Mapping[str, Any]:
    return found if isinstance(found := decoded(value), dict) else {}


def _records(value: Any) -> list[Mapping[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _name(scopes: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> str:
    """The first id under one of these keys, as text, a number, or an object with an `id`."""
    for value in (scope[key] for scope in scopes for key in keys if key in scope):
        value = value.get("id") if isinstance(value, dict) else value
        if type(value) is int or (isinstance(value, str) and not value.startswith("[")):
            name = encodable(str(value)).strip()
            if name not in ("", "None", "null"):
                return name
    return ""

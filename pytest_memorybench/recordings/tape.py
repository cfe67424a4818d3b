"""One history's model calls in one run: which recorded reply each gets, and the keeping of new ones."""

import contextlib
import itertools
from collections.abc import Callable
from pathlib import Path

import msgspec

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.recordings import nearest, wire
from pytest_memorybench.recordings.continuing import Continuations
from pytest_memorybench.recordings.echoes import Echoes
from pytest_memorybench.recordings.files import Recording, TapedReply
from pytest_memorybench.recordings.masking import Clock, Masked, Masker, digest
from pytest_memorybench.recordings.refused import Refused
from pytest_memorybench.recordings.relay import Call, Relay
from pytest_memorybench.recordings.upstream import NoKey, Upstream
from pytest_memorybench.support.errors import UsageError

_ADVICE = "Record it with --mb-record=new. If that text changes in every run, name it with --mb-record-ignore."


class NotRecorded(ModelError):
    """A request has no recorded reply, and the model may not or cannot be called."""


class Outdated(ModelError):
    """A new call builds on a replayed reply, which the server cannot continue."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"A new model call builds on a replayed reply, which the server no longer holds as it was. So {path} has "
            "been deleted: resume the run, or run again, and this history is recorded anew."
        )


class Tape(Relay):
    """Forwards only the calls that its recording lacks, and keeps their replies."""

    def __init__(self, settings: Settings, path: Path, clock: Clock, lenders: Callable[[str], list[Path]]) -> None:
        """`lenders` gives, for a request's key, the other recordings in which a replay may look for it."""
        assert settings.recordings is not None
        super().__init__()
        self.masker = Masker(clock, settings.record_ignore)
        self.recording = Recording(settings.recordings, path)
        self.borrowed = 0
        self._root, self._mode, self._lenders = settings.recordings, settings.record, lenders
        # The entries that have been given out: the step that got each, and its id.
        self._given: set[tuple[str, str]] = set()
        self.used: set[str] = set()
        self.lent: dict[str, list[str]] = {}
        self._received: list[str] = []
        # By a response's id: its request, which the server remembers.
        self._remembered: dict[str, Masked] = {}
        self._continuations, self._echoes = Continuations(), Echoes(self.masker)
        self._is_outdated = False

    @property
    def digest(self) -> str:
        return digest(sorted(self._received), 64) if self._received else ""

    @property
    def recorded_digest(self) -> str:
        """What `digest` would be had every recorded reply been asked for. Empty if all were."""
        entries = list(self.recording)
        if all(entry.id in self.used for entry in entries):
            return ""
        return digest(sorted(digest(wire.substance(entry.reply)) for entry in entries), 64)

    def reply_to(self, request: wire.ModelRequest, step: str, upstream: Upstream) -> wire.Reply:
        with self._tracking(Call(request, step)) as call:
            compared = {**request.compared(), **upstream.settings_for(request)}
            earlier = self._remembered.get(request.earlier_reply)
            masked = Masked(self.masker, compared, earlier)
            call.key = f"{step} {masked.key} {masked.dates}"
            with self._changed:
                if self._is_outdated:
                    raise Outdated(self.recording.path)
                if request.route not in (wire.CHAT, wire.EMBEDDINGS):
                    self._echoes.note(request)
                entry = None if self._mode == "all" else self._take(masked, step, request.may_create)
            if replayed := entry is not None:
                upstream.charge_replay(request)
            elif self._mode == "none":
                raise NotRecorded(f"{self._missing(request, masked)} {_ADVICE}")
            else:
                call.masked = masked
            reply = self._restored(request, masked, entry or self._record(call, masked, upstream))
            if refusal := Refused.stored_in(reply):
                raise refusal
            if request.route == wire.RESPONSES or request.body.get("thread"):
                self._remembered.update({str(body.get("id")): masked for body in wire.bodies(reply)})
            with self._changed:
                self._continuations.note(request, reply, replayed)
            return reply

    def take_failure(self, step: str) -> Exception | None:
        with self._changed:
            failure = super().take_failure(step)
            self._is_outdated |= isinstance(failure, Outdated)
        return failure

    def close(self, patience: float) -> bool:
        with self._changed:
            ended = super().close(patience)
            if self._is_outdated or any(isinstance(error, Outdated) for _, error in self._failures.values()):
                self.recording.delete()
            self.recording.tidy()
        return ended

    def _restored(self, request: wire.ModelRequest, masked: Masked, entry: TapedReply) -> wire.Reply:
        # Vectors hold no text, and are too long to search for any.
        reply: wire.Reply = entry.reply if request.route == wire.EMBEDDINGS else masked.restore(entry.reply)
        try:
            return reply if request.route in wire.ROUTES else self._echoes.restore(reply)
        except KeyError:
            lacking = f"The recorded reply of {request.route} repeats a text that this run did not send"
            raise NotRecorded(f"{lacking}. Delete {self.recording.path}, and record again.") from None

    def _take(self, masked: Masked, step: str, creates: bool) -> TapedReply | None:
        fitting = _fitting(self.recording, masked)
        own = (entry for entry in fitting if entry.step == step and (step, entry.id) not in self._given)
        # What a system does once, at its first search, falls to another question under another selection.
        others = (entry for entry in fitting if entry.step != step and entry.id not in self.used)
        # Another question's conversation could not be continued.
        entry = next(own if creates and self._mode != "none" else itertools.chain(own, others), None)
        if entry is None and self._mode == "none" and (entry := self._borrow(masked)):
            self.borrowed += 1
        if entry:
            self.replayed += 1
            self._give(entry, step)
        return entry

    def _borrow(self, masked: Masked) -> TapedReply | None:
        """What a system does once in a process falls to another history under another -n or shard."""
        for path in self._lenders(masked.key):
            with contextlib.suppress(UsageError):
                for entry in _fitting(Recording(self._root, path), masked):
                    self.lent.setdefault(path.name, []).append(entry.id)
                    return entry
        return None

    def _give(self, entry: TapedReply, step: str) -> None:
        self._given.add((step, entry.id))
        self.used.add(entry.id)
        self._received.append(digest(wire.substance(entry.reply)))

    def _record(self, call: Call, masked: Masked, upstream: Upstream) -> TapedReply:
        request = call.request
        try:
            if self._continuations.is_ahead_for(request):
                upstream.require_key(request)
                self._is_outdated = True
                raise Outdated(self.recording.path)
            reply = self._send_after_replay(request, upstream)
        except NoKey as lacking:
            raise NotRecorded(f"{self._missing(request, masked)} To record it, set {lacking}.") from None
        except Refused as refusal:
            if not refusal.is_an_answer_to(request):
                raise
            reply = refusal.to_store(request)
        wire.drop_prompt(request, reply)
        return self._keep(call, masked, reply if request.route in wire.ROUTES else self._echoes.hide(reply))

    def _send_after_replay(self, request: wire.ModelRequest, upstream: Upstream) -> wire.Reply:
        """Send a request that may name replies which the server has forgotten since they were recorded."""
        try:
            return self._send(request, upstream)
        except Refused as refusal:
            if not self._continuations.was_forgotten(request, refusal):
                raise
            # The SDK may know what to do about the server's own error.
            outdated = Refused(refusal.status, refusal.error, Outdated(self.recording.path))
        if whole := self._continuations.written_out(request):
            try:
                return self._send(whole, upstream)
            except Refused as refusal:
                if not refusal.blames_the_request:
                    raise
        raise outdated

    def _forgiven(self, call: Call, refusal: Refused) -> None:
        # A replay must refuse it too, or the system would not send what came next.
        if call.masked:
            self._keep(call, call.masked, refusal.to_store(call.request))

    def _keep(self, call: Call, masked: Masked, reply: wire.Reply) -> TapedReply:
        request, step = call.request, call.step
        parts = nearest.parts_of(nearest.texts_of(masked.shown()))
        entry = TapedReply(
            step=step,
            request=masked.key,
            dates=masked.dates,
            clock=masked.clock,
            parts=" ".join(part.hash for part in parts),
            reply=reply if request.route == wire.EMBEDDINGS else masked.hide(reply),
        )
        with self._changed:
            earlier = (e for e in _fitting(self.recording, masked) if e.step == step and (step, e.id) in self._given)
            entry = msgspec.structs.replace(entry, occurrence=max((e.occurrence + 1 for e in earlier), default=0))
            entry = self.recording.add(entry, parts, replace=self._mode == "all")
            self._give(entry, step)
        return entry

    def _missing(self, request: wire.ModelRequest, masked: Masked) -> str:
        start = f"A request to {request.model} is not recorded in {self.recording.path}"
        with self._changed:
            entries = sorted(self.recording, key=lambda entry: entry.id in self.used)
            same, parts = _fitting(self.recording, masked), dict(self.recording.parts)
        if not entries:
            return f"{start}, which holds nothing."
        if same:
            return f"{start} as often as it is now made: its {len(same)} recorded replies are used up."
        differing = nearest.difference(nearest.texts_of(masked.shown()), entries, parts)
        return f"{start}. It differs from the nearest recorded one in {differing}."


def _fitting(recording: Recording, masked: Masked) -> list[TapedReply]:
    found = [entry for entry in recording.entries.get(masked.key, {}).values() if masked.fits(entry.dates, entry.clock)]
    return sorted(found, key=lambda entry: (entry.dates != masked.dates, entry.step, entry.occurrence))

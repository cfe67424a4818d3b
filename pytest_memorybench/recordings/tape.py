"""One history's model calls in one run: which recorded reply each gets, and the keeping of new ones."""

import contextlib
import itertools
from collections.abc import Callable
from pathlib import Path

import msgspec

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.recordings import nearest, wire
from pytest_memorybench.recordings.files import Recording, TapedReply
from pytest_memorybench.recordings.masking import Clock, Masked, Masker, digest
from pytest_memorybench.recordings.relay import Call, Relay
from pytest_memorybench.recordings.upstream import NoKey, Upstream
from pytest_memorybench.support.errors import UsageError

_ADVICE = "Record it with --mb-record=new. If that text changes in every run, name it with --mb-record-ignore."


class NotRecorded(ModelError):
    """A request has no recorded reply, and the model may not or cannot be called."""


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
            earlier = self._remembered.get(str(request.body.get("previous_response_id")))
            masked = Masked(self.masker, compared, earlier)
            call.key = f"{step} {masked.key} {masked.dates}"
            with self._changed:
                entry = None if self._mode == "all" else self._take(masked, step)
            if entry:
                upstream.charge_replay(request)
            elif self._mode == "none":
                raise NotRecorded(f"{self._missing(request, masked)} {_ADVICE}")
            else:
                entry = self._record(request, masked, step, upstream)
            if request.route == wire.RESPONSES:
                self._remembered.update({str(body.get("id")): masked for body in wire.bodies(entry.reply)})
            # Vectors hold no text, and are too long to search for any.
            reply: wire.Reply = entry.reply if request.route == wire.EMBEDDINGS else masked.restore(entry.reply)
            return reply

    def close(self, patience: float) -> bool:
        with self._changed:
            ended = super().close(patience)
            self.recording.tidy()
        return ended

    def _take(self, masked: Masked, step: str) -> TapedReply | None:
        fitting = _fitting(self.recording, masked)
        own = (entry for entry in fitting if entry.step == step and (step, entry.id) not in self._given)
        # What a system does once, at its first search, falls to another question under another selection.
        others = (entry for entry in fitting if entry.step != step and entry.id not in self.used)
        entry = next(itertools.chain(own, others), None)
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

    def _record(self, request: wire.ModelRequest, masked: Masked, step: str, upstream: Upstream) -> TapedReply:
        try:
            reply = self._send(request, upstream)
        except NoKey as lacking:
            raise NotRecorded(f"{self._missing(request, masked)} To record it, set {lacking}.") from None
        wire.drop_prompt(request, reply)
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

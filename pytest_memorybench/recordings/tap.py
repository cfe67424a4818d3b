"""What the engine uses of the gateway: one history's model calls, from the provider's start to its close."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.errors import ProviderError, ReplyMissing, RunStopped
from pytest_memorybench.core.types import Query, Session
from pytest_memorybench.hosting.handle import ProviderHung
from pytest_memorybench.models.runtime import Account, Estimated, Runtime
from pytest_memorybench.models.spec import Spec
from pytest_memorybench.recordings import files, wire
from pytest_memorybench.recordings.gateway import OpenHistory, Report, serving
from pytest_memorybench.recordings.listener import WRONG_TOKEN
from pytest_memorybench.recordings.relay import Relay
from pytest_memorybench.recordings.starting import TAKE_TURNS
from pytest_memorybench.recordings.tape import NotRecorded, Tape
from pytest_memorybench.recordings.upstream import Upstream
from pytest_memorybench.recordings.watcher import Watcher
from pytest_memorybench.storage.manifest import RecordedCalls
from pytest_memorybench.support.errors import UsageError, describe_exception
from pytest_memorybench.support.secrets import redact

# Follows a question's id in the step of the calls that answer it.
ANSWER_STEP = " answer"
_PATIENCE_SECONDS = 120.0
_WENT_ROUND = (
    "So its model calls went round the gateway, which --mb-record=none does not allow. Let each client read "
    "OPENAI_BASE_URL and OPENAI_API_KEY, or ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY, with no address in its code."
)


class Tap:
    def __init__(
        self,
        settings: Settings,
        runtime: Runtime,
        unit: tuple[str, str, str, int],
        namespace: str,
        servers: Sequence[tuple[str, Spec]],
        report: Report,
    ) -> None:
        """`unit` is the dataset, provider, history and repeat. `servers` are those that the options name, by role."""
        if settings.gateway and runtime.workers > 1:
            raise UsageError(TAKE_TURNS)
        dataset, provider, history, self._repeat = unit
        self._given_data = False
        self._replays_only = bool(settings.recordings) and settings.record == "none"
        self._steps_taken: set[str] = set()
        self._raised: set[str] = set()
        self._failed_openly = self._interrupted = False
        routes = {"llm": wire.CHAT, "embedder": wire.EMBEDDINGS}
        named = {(routes[role], spec.model): spec for role, spec in servers}
        with contextlib.ExitStack() as opening:
            gateway = opening.enter_context(serving(settings))
            self._tape: Tape | None = None
            if settings.recordings:
                folder = files.folder_of(settings.recordings, dataset or "no-dataset", provider)
                self._path = folder / files.file_name(history or "unnamed", self._repeat)
                self._tape = Tape(settings, self._path, gateway.clock, self._lenders)
            self._relay = self._tape or Relay()
            account = Account(dataset, provider, "ingest")
            self._caller = OpenHistory(self._relay, Upstream(runtime, named), namespace, account, report)
            gateway.attach(self._caller)
            self._gateway, self._serving = gateway, opening.pop_all()

    @property
    def seen(self) -> Mapping[frozenset[str], Counter[str]]:
        """The calls so far and their tokens, replayed or paid, by the names of their model."""
        return self._caller.seen

    @property
    def used(self) -> dict[str, list[str]]:
        """For pruning: by file, the ids of the entries that were given out."""
        return {**self._tape.lent, self._path.name: sorted(self._tape.used)} if self._tape else {}

    def watch(self) -> Watcher:
        """From now on, keep what the calls show of an agent."""
        self._caller.upstream = replace(self._caller.upstream, of_agent=True)
        watcher = self._caller.watcher = Watcher(self._gateway.held)
        return watcher

    @contextlib.contextmanager
    def during(self, phase: str, question: str) -> Iterator[None]:
        """Tie the block's model calls to this question, and raise their failure even if the provider swallowed it."""
        step = question + ANSWER_STEP if question and phase == "answer" else question
        self._caller.account, self._caller.step = self._caller.account._replace(phase=phase), step
        try:
            yield
        except KeyboardInterrupt:
            self._interrupted = True
            raise
        except ProviderError as error:
            self._failed_openly |= not step
            if not isinstance(error, ProviderHung):
                self._raise_failure(step)
            raise
        else:
            self._raise_failure(step)
            self._steps_taken.add(step)
        finally:
            self._caller.step = None

    def close(self, wait: bool, *, ingested: bool = False, bypassed: bool = False) -> RecordedCalls | None:
        """End the history, and `wait` for calls that the provider left running.

        `ingested` says that it was given the whole history, and `bypassed` that it reported calls which never came.
        Without recordings, there is a result only for a failure that a resume must not forget.
        """
        relay, problem, wait = self._relay, None, wait and not self._interrupted
        with self._serving:
            untied = self._gateway.detach(self._caller)
            try:
                if not relay.close(_PATIENCE_SECONDS if wait else 0) and wait:
                    problem = "A model call was still under way long after its history had ended."
            except UsageError as error:
                problem = str(error)
        if (failure := self._failure("")) and not isinstance(failure, Estimated) and str(failure) not in self._raised:
            problem = str(failure)
        if self._caller.wrong_tokens and not (relay.replayed or relay.paid):
            problem = WRONG_TOKEN
        elif self._replays_only and (sign := self._sign_of_bypass(ingested, bypassed)):
            problem, bypassed = sign, True
            # Each further history would pay too.
            self._caller.report(problem, "quota")
        if problem:
            self._caller.report(problem, "problem")
        # Where the provider failed openly, its questions are errors, and a resume ingests again.
        lasting = None if self._failed_openly else problem
        if (tape := self._tape) is None:
            return RecordedCalls(0, 0, 0, "", lasting) if lasting else None
        untied += tape.borrowed
        return RecordedCalls(tape.replayed, tape.paid, untied, tape.digest, lasting, bypassed, tape.recorded_digest)

    def learn(self, given: Session | Query) -> None:
        """The dates and UUIDs in what the provider is given are the same in every run."""
        self._given_data = True
        if self._tape is None:
            return
        if isinstance(given, Session):
            texts = (text for turn in given.turns for text in (turn.id, turn.speaker, turn.text))
            self._tape.masker.learn([given.id, *texts], [given.time])
        else:
            self._tape.masker.learn([given.text], [given.time])

    def _sign_of_bypass(self, ingested: bool, reported: bool) -> str | None:
        assert self._tape is not None
        if reported:
            return f"The provider's usage() reports calls that the gateway did not see. {_WENT_ROUND}"
        # What a system does once in a process may have been recorded here, and now have fallen to another history.
        if self._caller.account[:2] in self._gateway.served:
            return None
        taken = self._steps_taken if ingested else self._steps_taken - {""}
        if any(entry.step in taken for entry in self._tape.recording):
            gone = f"If it no longer calls a model, delete {self._path.parent}."
            return f"The provider asked for none of the replies that are recorded for it. {_WENT_ROUND} {gone}"
        return None

    def _failure(self, step: str) -> Exception | None:
        failure = self._relay.take_failure(step)
        if failure is None or isinstance(failure, (RunStopped, Estimated)):
            return failure
        kind = ReplyMissing if isinstance(failure, NotRecorded) else ProviderError
        return kind(redact(describe_exception(failure)))

    def _raise_failure(self, step: str) -> None:
        if failure := self._failure(step):
            self._raised.add(str(failure))
            raise failure from None

    def _lenders(self, key: str) -> list[Path]:
        assert self._tape is not None
        own = self._tape.recording.entries
        # A history that was never recorded must not live on the replies of one that looks like it.
        if key in own or (self._given_data and not own):
            return []
        holders = self._gateway.holders(self._path.parent).get(key, ())
        return [path for path in holders if path.name == files.UNTIED or files.repeat_of(path.name) == self._repeat]

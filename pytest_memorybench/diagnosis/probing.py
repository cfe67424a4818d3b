"""Asking a provider whether it holds a lost question's evidence, by searching for the evidence's own words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_memorybench.core.question import History, Question
from pytest_memorybench.core.steps import Ask, steps_of
from pytest_memorybench.core.types import Query
from pytest_memorybench.diagnosis.losses import Loss, Losses, holds_answer
from pytest_memorybench.diagnosis.stages import MISLABELLED, Staged, Stages, is_mislabelled
from pytest_memorybench.engine.live_provider import LiveProvider
from pytest_memorybench.engine.workbench import Workbench
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.scoring.hits import EvidenceTurn, Hit, as_evidence, content_rank, locate
from pytest_memorybench.scoring.tracing import Tracer

CONTROLS = 5
# Of a question without missing evidence, so many of the turns that hold its answer are looked for.
_ANSWER_TURNS = 3
# Services refuse long queries.
_QUERY_CHARS = 400


def probe(
    bench: Workbench, spec: ProviderSpec, history: History, open_losses: Sequence[Loss], losses: Losses
) -> Iterator[tuple[Loss, Staged]]:
    """Ingest the history, and probe for each of the questions at the point where the run asked it."""
    by_id = {loss.lost.id: loss for loss in open_losses}
    steps = [step for step in steps_of(history) if not isinstance(step, Ask) or step.question.id in by_id]
    with bench.opened(spec, history.id, losses.record.dataset) as provider:
        for questions in provider.walk(steps):
            prober = _Prober(provider, losses, history.id)
            for question in questions:
                yield by_id[question.id], prober.stage_of(by_id[question.id])


class _Prober:
    """Searches of one store, as it is at one point of its history."""

    def __init__(self, provider: LiveProvider, losses: Losses, history: str) -> None:
        self._provider, self._losses, self._history = provider, losses, history
        self._stages = Stages(losses)
        self._tracer = Tracer(provider.sessions)
        self._probed: dict[tuple[str, object], list[Hit]] = {}

    def stage_of(self, loss: Loss) -> Staged:
        question = loss.question
        turns = [turn for turn in loss.missing if turn.id not in loss.found] or self._holding_answer(question)
        if not turns:
            return Staged("unknown", "The question has no evidence to look for, and no turn holds its answer.")
        again = self._search(question.query, question, turns, question.id)
        comes_back = all(_covered(turn, again) for turn in turns)
        has_answer = content_rank(question.answer or "", again) != math.inf
        if comes_back if loss.missing and loss.now.ranks else has_answer:
            return Staged("unknown", "The provider that was probed does not lose it: it has changed, or is noisy.")
        if comes_back:
            return Staged("damaged", "Its evidence comes back, but without the answer's words.")
        for turn in turns:
            hits = self._probe(turn, question)
            if not _covered(turn, hits):
                return MISLABELLED if is_mislabelled(turn, hits) else self._not_found(turn, question)
            loss.found[turn.id] = hits
        return self._stages.of_stored(replace(loss, missing=loss.missing or turns))

    def _not_found(self, turn: EvidenceTurn, question: Question) -> Staged:
        controls, are_stored = self._controls()
        found = sum(_covered(control, self._probe(control, question)) for control in controls)
        tally = f"{found} of {len(controls)} control turns"
        # Probes that miss most turns which are known to be stored prove nothing either.
        if not found or (are_stored and 2 * found < len(controls)):
            return Staged("unknown", f"Its own words do not find {turn.id}, but such a search finds only {tally}.")
        return Staged("not-stored", f"Its own words do not find {turn.id}, and such a search finds {tally}.")

    def _controls(self) -> tuple[list[EvidenceTurn], bool]:
        """Turns from all over the history, and whether they are known to be stored: the run's searches found them."""
        lost = [loss for loss in self._losses.lost if loss.row.history == self._history]
        known = {source for loss in lost for hit in loss.row.hits for source in hit.sources}
        for asked in (each for each in self._losses.others if each.row.history == self._history):
            known.update(turn for turn, rank in zip(asked.question.evidence, asked.now.ranks, strict=False) if rank)
        missing = {turn.id for loss in lost for turn in loss.missing}
        others = [key for key, (turn, _) in self._tracer.turns.items() if key not in missing and turn.text.strip()]
        stored = [key for key in others if key in known]
        pool = stored or others
        # From the last turn back, since a store that keeps little keeps what is newest.
        chosen = dict.fromkeys(pool[-1 - n * (len(pool) - 1) // (CONTROLS - 1)] for n in range(CONTROLS) if pool)
        return [as_evidence(key, self._tracer) for key in chosen], bool(stored)

    def _holding_answer(self, question: Question) -> list[EvidenceTurn]:
        tracer, sessions = self._tracer, question.evidence_sessions
        holding = [
            key
            for key, (turn, _) in tracer.turns.items()
            if (not sessions or tracer.session_of[key] in sessions) and holds_answer(turn.text, question)
        ]
        return [as_evidence(key, tracer) for key in holding[:_ANSWER_TURNS]]

    def _probe(self, turn: EvidenceTurn, question: Question) -> list[Hit]:
        if (turn.id, question.time) not in self._probed:
            said = turn.text.partition(": ")[2]
            hits: list[Hit] = []
            # A store may have kept only the start of a long turn, or only its end.
            for words in dict.fromkeys((said[:_QUERY_CHARS], said[-_QUERY_CHARS:])):
                if not _covered(turn, hits):
                    hits += self._search(Query(words, question.time), question, [turn], f"probe {turn.id}")
            self._probed[turn.id, question.time] = hits
        return self._probed[turn.id, question.time]

    def _search(self, query: Query, question: Question, turns: Sequence[EvidenceTurn], name: str) -> list[Hit]:
        sought = replace(question, evidence=tuple(turn.id for turn in turns))
        memories = self._provider.search(query, self._losses.record.k, "probing", name)
        return [locate(sought, memory, self._tracer) for memory in memories[: self._losses.record.k]]


def _covered(turn: EvidenceTurn, hits: Sequence[Hit]) -> bool:
    return any(turn.id in hit.evidence for hit in hits)

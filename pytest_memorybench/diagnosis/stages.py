"""The stage at which a question was lost, as far as searches that were already made can show it."""

from collections.abc import Sequence
from typing import NamedTuple

from pytest_memorybench.core.scored import OVERALL, PASS_RATE
from pytest_memorybench.diagnosis.losses import Loss, Losses, holds_answer
from pytest_memorybench.gate.losses import OF_CLAIMS, Stage
from pytest_memorybench.gate.verdict import Verdict
from pytest_memorybench.scoring.damage import damage_to
from pytest_memorybench.scoring.hits import EvidenceTurn, Hit
from pytest_memorybench.scoring.in_context import CONTENT_IN_CONTEXT
from pytest_memorybench.scoring.metrics import metric_named
from pytest_memorybench.scoring.store.metrics import STORED
from pytest_memorybench.scoring.wording import letters_of
from pytest_memorybench.support.wording import count, listed

# By the metric that measures it: the field of `Damage`, and how it is said.
_DAMAGE = {
    "date_intact": ("date", "without its date, or with another"),
    "speaker_intact": ("speaker", "without its speaker, or with another"),
    "text_intact": ("text", "with its text altered"),
    "words_kept": ("words_lost", "with some of its words gone"),
}
_GAPS = {
    "never-saved": "Nothing that the agent was seen to save says its evidence.",
    "never-looked-up": "The agent did not read its memory while it replied.",
    "not-found": "The agent read its memory, and the evidence was not in what came back.",
}
# A shorter text could stand in another turn by chance.
_DISTINCTIVE_LETTERS = 20


class Staged(NamedTuple):
    stage: Stage
    reason: str


class Stages:
    def __init__(self, losses: Losses) -> None:
        self._losses = losses
        findings = losses.entry.gate.findings
        self._regressed = {finding.metric for finding in findings if finding.verdict == Verdict.REGRESSION}
        usual = {name: score.value for name, score in losses.entry.scores.get(OVERALL, {}).items()}
        before = {finding.metric: finding.baseline for finding in findings if finding.slice == OVERALL}
        # A system that has always paraphrased, or never kept dates, does not lose a question by that.
        self._new_damage = [
            name
            for name in _DAMAGE
            if name in self._regressed or (before[name] == 1 if name in before else usual.get(name, 0) > 0.5)
        ]

    def of(self, loss: Loss) -> Staged | None:
        """None where that depends on whether something is stored, which only a probe can tell."""
        if loss.row.state == "played":
            return Staged("scenario", "Its transcript shows what was said, asked and returned.")
        fell = {name: metric_named(name) for name in loss.lost.fell}
        if fell.keys() <= set(OF_CLAIMS):
            return _of_claims(loss)
        if loss.row.tracing and (loss.row.tracing.of_agent or loss.row.tracing.unranked):
            return _of_context(loss)
        if unstored := _unstored(loss):
            return Staged("not-stored", f"No memory in the store says {listed(unstored)}.")
        scores = [name for name, metric in fell.items() if metric.of_retrieval and not metric.is_amount]
        scores = [name for name in scores if name not in OF_CLAIMS]
        # In a run of scorer 1 without ranks, a result that resembles the evidence could pass for a damaged copy.
        if loss.missing and not loss.now.ranks and not loss.found:
            return None
        if damaged := self._damaged(loss, scores):
            return damaged
        budgets = [name for name in scores if fell[name].reads == "lengths"]
        no_room = Staged("cut-off", f"Its evidence comes back, but no longer fits the budget of {', '.join(budgets)}.")
        returned = sum(map(bool, loss.now.ranks)) / max(len(loss.now.ranks), 1)
        # Without the ranks before, only evidence that now lies past the budget points to it.
        if budgets == scores and not loss.lost.before and any(loss.row.metrics.get(b, 0) < returned for b in budgets):
            return no_room
        if loss.missing:
            is_stored = loss.row.stored is not None or all(turn.id in loss.found for turn in loss.missing)
            return self.of_stored(loss) if is_stored else None
        tests = self._losses.record.tests
        answers = any(each.stage == "answer" or tests.get(name.removeprefix(PASS_RATE)) for name, each in fell.items())
        if answers and not self._regressed.intersection(scores):
            return _misanswered(loss)
        before = loss.lost.before.ranks if loss.lost.before else ()
        if sunk := [(was, now) for was, now in zip(before, loss.now.ranks, strict=False) if was and now and now > was]:
            return Staged("outranked", "Its evidence fell from rank {} to {}.".format(*min(sunk)))
        if budgets and before:
            return no_room
        if loss.lost_its_answer:
            return self._of_answer(loss)
        if ranking := [name for name in scores if name not in (*_DAMAGE, "never_hit")]:
            fewer = self._fewer(loss) if loss.lost.before and not fell[ranking[0]].lower_is_better else None
            return fewer or Staged("outranked", f"Other results moved ahead, which lowered {ranking[0]}.")
        if answers:
            return _misanswered(loss)
        if fell.keys() & set(OF_CLAIMS):
            return _of_claims(loss)
        # Only in the folder of a release up to 0.2.0 does a larger context lose a question.
        if loss.lost.before and any(metric.is_amount for metric in fell.values()):
            sizes = f"from {loss.lost.before.chars:,} to {loss.now.chars:,} characters"
            return Staged("cut-off", f"Its results grew {sizes}, so fewer of them fit a budget.")
        return Staged("unknown", f"Its evidence comes back as it did. What got worse is {', '.join(fell)}.")

    def of_stored(self, loss: Loss) -> Staged:
        """For a question whose missing evidence is all known to be stored."""
        for turn in loss.missing:
            damage = damage_to(turn, loss.found.get(turn.id, ()))
            for field, how in map(_DAMAGE.__getitem__, self._new_damage):
                if damage and getattr(damage, field):
                    return Staged("damaged", f"Its evidence is stored, but comes back {how}.")
        outranked = f"Its evidence is stored, but is not among its {count(loss.now.results, 'result')}."
        return self._fewer(loss) or Staged("outranked", outranked)

    def _of_answer(self, loss: Loss) -> Staged | None:
        """For a question whose results no longer hold the answer's words, though no evidence went missing."""
        if loss.row.stored is not None and loss.now.ranks and all(loss.now.ranks):
            return Staged("damaged", "Its evidence comes back, but without the answer's words.")
        if loss.store is None:
            return None
        if any(holds_answer(each.text, loss.question) for each in loss.store):
            return self._fewer(loss) or Staged("outranked", "A stored memory holds its answer, but does not come back.")
        return Staged("not-stored", "No memory in the store holds its answer.")

    def _damaged(self, loss: Loss, scores: Sequence[str]) -> Staged | None:
        for name in (name for name in _DAMAGE if name in scores):
            # These are means over the evidence that came back, so they also move when other turns do.
            if name in self._new_damage or loss.lost.fell[name][0] == 1 or _DAMAGE.keys() >= set(scores):
                return Staged("damaged", f"Its evidence comes back {_DAMAGE[name][1]}.")
        hits = loss.row.hits
        # A baseline of format 1 gates no metric of damage.
        unmeasured = loss.lost_its_answer and "text_intact" in self._new_damage and not loss.lost.before
        if unmeasured and any(damage.text for turn in loss.row.evidence if (damage := damage_to(turn, hits))):
            return Staged("damaged", f"Its evidence comes back {_DAMAGE['text_intact'][1]}.")
        if any(is_mislabelled(turn, hits) for turn in loss.missing if loss.lost.before):
            return MISLABELLED
        return None

    def _fewer(self, loss: Loss) -> Staged | None:
        before, now = loss.lost.before, loss.now.results
        if now >= (before.results if before else self._losses.record.k):
            return None
        usual = f"where {before.results} did before" if before else f"of the {self._losses.record.k} asked for"
        return Staged("cut-off", f"Only {count(now, 'result')} came, {usual}.")


MISLABELLED = Staged("damaged", "Its evidence's words come back, but under another turn's id.")


def is_mislabelled(turn: EvidenceTurn, hits: Sequence[Hit]) -> bool:
    """Whether a result has the turn's speaker, words and date, but names other sources."""
    said = letters_of(turn.text)
    return len(said) >= _DISTINCTIVE_LETTERS and any(
        hit.claimed and turn.id not in hit.claimed and hit.time == turn.time and letters_of(hit.text) == said
        for hit in hits
    )


def _of_context(loss: Loss) -> Staged:
    """For an agent or a history manager, whose rows say all that can be known."""
    row, fell = loss.row, ", ".join(loss.lost.fell)
    assert row.tracing is not None
    if "never_hit" in loss.lost.fell:
        return Staged("unknown", "Its model is shown a text that must never come back.")
    if row.gap:
        return Staged(row.gap, _GAPS[row.gap])
    if row.cause == "shown-not-used":
        return Staged("shown-not-used", "Its model was shown the evidence, and the reply is wrong.")
    if unstored := _unstored(loss):
        return Staged("not-stored", f"No memory in the store says {listed(unstored)}.")
    if row.tracing.in_context and (loss.missing or CONTENT_IN_CONTEXT in loss.lost.fell):
        lacking = listed(turn.id for turn in loss.missing) or "the answer's words"
        return Staged("left-out", f"Its context no longer holds {lacking}.")
    if row.cause == "misanswered":
        return Staged("misanswered", "Its context is as good as it was, and the answer is worse.")
    return Staged("unknown", f"What got worse is {fell}, and the rows do not show why.")


def _unstored(loss: Loss) -> list[str]:
    """The evidence that the provider's list of its memories lacks, where that is why the question was lost."""
    if loss.row.stored is None:
        return []
    turns = loss.row.evidence if STORED in loss.lost.fell else loss.missing
    return [turn.id for turn in turns if turn.id not in loss.row.stored]


def _of_claims(loss: Loss) -> Staged:
    hits = loss.row.hits
    results = count(len(hits), "result")
    if "unsupported" in loss.lost.fell:
        invented = sum(hit.unsupported for hit in hits)
        return Staged("unsupported", f"Nothing said in its history supports {invented:,} of its {results}.")
    wrong = sum(hit.sources_right is False for hit in hits)
    return Staged("damaged", f"The text does not bear out the named sources in {wrong:,} of its {results}.")


def _misanswered(loss: Loss) -> Staged:
    shown = loss.row.shown
    if loss.row.cause == "unknown" and loss.row.metrics.get("empty"):
        return Staged("unknown", "Its answer is worse, and its search is empty, so what answer() saw is not known.")
    if loss.row.cut and shown is not None and any(rank and rank > shown for rank in loss.now.ranks):
        return Staged("cut-off", f"Its evidence comes back, but the answerer had room for {count(shown, 'result')}.")
    return Staged("misanswered", "Its search found what it did before, and the answer is worse.")

"""Choosing the lives that check a property, and shrinking one that fails to a test that can be pasted."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import hypothesis
from hypothesis import strategies

from pytest_memorybench.conformance.facts import PETS
from pytest_memorybench.conformance.life import Fault, Life, Step
from pytest_memorybench.conformance.sandbox import DoesNotApply
from pytest_memorybench.conformance.trials import Examples, Violation, settings

_DRAWN_LIVES, _DRAWN_STEPS = 2, 5
_TEST = """\
from pytest_memorybench.conformance import replay

def test_{function}(provider_spec):
    steps = [
{steps}
    ]
    replay(provider_spec, "{name}", steps)"""


@dataclass(frozen=True)
class Lives:
    """Explores a property with the state machine: first its fixed lives, and then some that hypothesis draws."""

    faults: tuple[Fault, ...]
    # So few lives can be afforded that chance must not decide whether the known bugs are met. "add user1; search user1"
    fixed: tuple[str, ...]
    # What drawn lives are made of, with the users of the fixed ones.
    actions: tuple[str, ...] = ()
    needs_reopening: bool = False

    def __call__(self, trials: Examples) -> None:
        if self.needs_reopening and not trials.sandbox.can_reopen:
            raise DoesNotApply("it has no namespaces(), so its store is never opened again")
        fixed = [[Step(*step.split()) for step in life.split(";")] for life in self.fixed]
        try:
            reasons = [self.live(trials, steps) for steps in fixed]
            if all(reasons):
                raise DoesNotApply(reasons[0])
            for steps in self._drawn(list(dict.fromkeys(step.user for life in fixed for step in life))):
                self.live(trials, steps)
        except _Failed as failed:
            self._shrink(trials, failed.steps)

    def live(self, trials: Examples, steps: Sequence[Step]) -> str | None:
        """Take the steps in a new life. Return why its passing shows nothing, if that is so."""
        life = Life(trials.sandbox, self.faults)
        try:
            for count, step in enumerate(steps, 1):
                with trials.watching(count, _as_test(trials.name, steps[:count])):
                    life.take(step)
        except Violation:
            raise _Failed(steps[:count]) from None
        finally:
            trials.sandbox.end_example()
        return life.why_vacuous

    def _shrink(self, trials: Examples, steps: Sequence[Step]) -> None:
        """Drop each step that the failure does not need. Hypothesis's shrinker would take hundreds of paid lives."""
        for place in reversed(range(len(steps) - 1)):
            if place < len(steps) - 1:
                try:
                    self.live(trials, [*steps[:place], *steps[place + 1 :]])
                except _Failed as failed:
                    steps = failed.steps

    def _drawn(self, users: Sequence[str]) -> list[list[Step]]:
        """Lives that are drawn before any is run, so that no reply of the provider changes the steps."""
        if not self.actions:
            return []
        lives = []
        step = strategies.builds(Step, *map(strategies.sampled_from, (self.actions, users, PETS[:3])))

        @hypothesis.seed(0)
        @settings(_DRAWN_LIVES + 1, shrink=False)
        @hypothesis.given(strategies.lists(step, min_size=_DRAWN_STEPS, max_size=_DRAWN_STEPS))
        def draw(steps: list[Step]) -> None:
            lives.append(list(_with_searches([*(Step("add", user) for user in users[:2]), *steps])))

        draw()
        return lives[1:]  # the first is always the simplest, one step over and over


class _Failed(Violation):
    """A life failed at the last of these steps."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps


def _with_searches(steps: Sequence[Step]) -> Iterator[Step]:
    """Follow each step with searches for what it may have changed: its own fact, and everybody's first."""
    users: dict[str, None] = {}
    for step in steps:
        users[step.user] = None
        yield step
        yield from dict.fromkeys([step._replace(action="search"), *(Step("search", user) for user in users)])


def _as_test(name: str, steps: Sequence[Step]) -> list[str]:
    shown = (step[:2] if step.action in ("delete", "reopen", "overlap", "add-all", "list") else step for step in steps)
    lines = "\n".join(f"        ({', '.join(map(json.dumps, step))})," for step in shown)
    return _TEST.format(function=name.replace("-", "_"), name=name, steps=lines).splitlines()

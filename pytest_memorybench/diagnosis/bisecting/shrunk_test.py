"""--shrink: writing a test that passes on a commit's parent and fails on the commit."""

import contextlib
import json
import os
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from pytest_memorybench.core.types import Memory
from pytest_memorybench.datasets.base import Dataset, DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.diagnosis.bisecting import candidate_server
from pytest_memorybench.diagnosis.bisecting.bisection import Boundary
from pytest_memorybench.diagnosis.bisecting.candidate import Candidate, source_of
from pytest_memorybench.diagnosis.bisecting.classifier import CommitClassifier
from pytest_memorybench.diagnosis.bisecting.repository import short
from pytest_memorybench.diagnosis.bisecting.shrinker import Lost, Shrinker
from pytest_memorybench.diagnosis.bisecting.trials import Trials, read_report
from pytest_memorybench.diagnosis.bisecting.worktree import Worktree
from pytest_memorybench.support.errors import MemorybenchError, UsageError
from pytest_memorybench.support.files import write_text
from pytest_memorybench.support.wording import count

_MOST_QUESTIONS = 8
# Each of the two servers and the two checks gets this share of what is left of --max-cost and --max-calls.
_SERVER_SHARE, _CHECK_SHARE = 0.4, 0.1


class NotShrunk(MemorybenchError):
    """The message says why there is no test."""


def check_new_file(path: Path) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{path} exists, and --shrink writes over no file. Name a new one.")
    if path.suffix != ".py":
        raise UsageError(f"--shrink writes a Python test, so name a file such as test_regression.py, not {path.name}.")
    if not os.access(folder := next(each for each in path.absolute().parents if each.exists()), os.W_OK | os.X_OK):
        raise UsageError(f"--shrink cannot write in {folder}. Name a file in another folder.")


def write_shrunk_test(
    trials: Trials, classifier: CommitClassifier, found: Boundary, path: Path, most_calls: int
) -> str:
    """Return a sentence on what was written."""
    if trials.loss.needs_answers:
        raise NotShrunk("only answers were lost, and `agent_memory` tests what is recalled.")
    if trials.data is None:
        raise NotShrunk("what was lost are scenarios, which are such tests already.")
    data, manifest = trials.data, trials.loss.run.manifest
    file = Path(data.data) if data.data else None
    dataset = open_dataset(
        DatasetRequest(data.name, file, data.variant, data.options, manifest.sample, manifest.seed or 0)
    )
    questions = _lost_by(found, trials, classifier, dataset)
    trials.close()
    with Worktree(trials.project, found.good) as good, Worktree(trials.project, found.bad) as bad:
        good.check_out()
        bad.check_out()
        with _serving(trials, good, path, most_calls) as on_good, _serving(trials, bad, path, most_calls) as on_bad:
            rounds = 1 if classifier.exact else 2 if classifier.noise is None else 3
            shrinker = Shrinker(lambda each: (on_good(each), on_bad(each)), manifest.k, most_calls, rounds)
            shrunk = shrinker.shrink(questions)
        if shrunk is None:
            why = "Raise --shrink-calls." if shrinker.cut_short else "The loss may need what `say` cannot give."
            raise NotShrunk(f"no scenario told the two commits apart, in {count(shrinker.calls, 'call')}. {why}")
        header = [
            f"Passes on {short(found.good)} and fails on {short(found.bad)}, with --provider={trials.suite.spec.name}.",
            f"Cut down from question {shrunk.lost.question.id} of {dataset.label} by `memorybench bisect`.",
            _licence(dataset, own=file is not None),
        ]
        source = source_of(shrunk.candidate, shrunk.claim, shrunk.lost.question.id, header)
        for worktree, wanted in ((good, "passed"), (bad, "missed")):
            if _outcomes(trials, worktree, path, source) != [wanted]:
                raise NotShrunk(
                    f"the shortest scenario gave another result when run as a test on {short(worktree.commit)}."
                )
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as new:
        new.write(source.encode())
    more = " --shrink-calls ended the search, so fewer may do." if shrinker.cut_short else ""
    return (
        f"Wrote {path}, which passes on the parent and fails on the commit. "
        f"It keeps {len(shrunk.said):,} of {count(len(shrunk.lost.said), 'turn')}.{more}"
    )


def _lost_by(found: Boundary, trials: Trials, classifier: CommitClassifier, dataset: Dataset) -> list[Lost]:
    """The questions that this very commit lost, the clearest first."""
    before, after = (trials.values(commit, classifier.selection, 0) for commit in (found.good, found.bad))
    fell = [signal for signal in classifier.scale if before.get(signal, 0.0) > after.get(signal, 0.0)]
    lost = []
    for name, _ in Counter(name for name, _ in fell or classifier.scale).most_common(_MOST_QUESTIONS):
        history = dataset.load(next(entry.history for entry in dataset.entries if entry.id == name))
        question = next(question for question in history.questions if question.id == name)
        lost.append(Lost(history, question, [metric for key, metric in fell or classifier.scale if key == name]))
    return lost


def _licence(dataset: Dataset, own: bool) -> str:
    if own:
        return "The texts are from your own data file, under its licence. Check that they may be committed or shared."
    keep = (
        "Keep this note with them." if dataset.shareable else "Check its terms, or reword them, before you share this."
    )
    return f"The texts are from {dataset.name}, whose licence is {dataset.licence}. {keep}"


def _placed(trials: Trials, worktree: Worktree, path: Path, source: str) -> str:
    """Put a test where the user's will be, so that it sees the same conftest.py; else beside the suite."""
    place = worktree.place_of(path.absolute())
    if not place.is_relative_to(worktree.root):
        beside = trials.suite.files_in(worktree)[0].parent
        place = (beside if beside.is_relative_to(worktree.top) else worktree.root) / path.name
    write_text(place, source)
    return str(place)


def _outcomes(trials: Trials, worktree: Worktree, path: Path, source: str) -> Sequence[str]:
    task, flags = trials.task(worktree), trials.flags(worktree, 0, share=_CHECK_SHARE)
    with worktree.pytest([_placed(trials, worktree, path, source), *trials.suite.arguments(flags)], task) as process:
        process.wait()
    worktree.check_imports()
    return read_report(task).outcomes


@contextlib.contextmanager
def _serving(
    trials: Trials, worktree: Worktree, path: Path, most_calls: int
) -> Iterator[Callable[[Candidate], list[Memory] | None]]:
    # A candidate takes at least two calls on each of two commits.
    test = _placed(trials, worktree, path, candidate_server.TEST.format(most_calls // 4 + 1))
    flags = trials.flags(worktree, 0, share=_SERVER_SHARE)
    arguments = ["-p", candidate_server.__name__, test, *trials.suite.arguments(flags)]
    with worktree.pytest(arguments, trials.task(worktree), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        requests, replies = process.stdin, process.stdout
        assert requests is not None and replies is not None
        worked = False

        def play(candidate: Candidate) -> list[Memory] | None:
            nonlocal worked
            with contextlib.suppress(OSError):
                requests.write(candidate_server.as_line(candidate))
                requests.flush()
            found = json.loads(replies.readline() or "null")
            if found is None and (not worked or process.poll() is not None):
                with contextlib.suppress(OSError):
                    requests.close()
                process.wait()
                advice = (
                    "" if trials.suite.spec.target else " Name a file that the conftest.py of provider_factory covers."
                )
                raise NotShrunk(f"a scenario cannot run on {short(worktree.commit)}: {worktree.last_words()}{advice}")
            worked = True
            return None if found is None else msgspec.convert(found, list[Memory])

        with replies, contextlib.suppress(BrokenPipeError), requests:
            yield play
            requests.close()
            process.wait()
    worktree.check_imports()

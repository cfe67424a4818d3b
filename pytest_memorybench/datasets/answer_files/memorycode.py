"""MemoryCode's published replies: an `output_N.json` for each dialogue, in a folder for each model."""

import re
from pathlib import Path

from pytest_memorybench.datasets.answer_files import AnswerFile, PublishedAnswer
from pytest_memorybench.datasets.answer_files.matching import Questions
from pytest_memorybench.datasets.archives import ARCHIVE_ENDINGS, files_by_name, sources_in
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.grouping import grouped

_NAME = re.compile(r"(?:^|/)((?:([^/]+)/)?output_(\d{1,9}))\.json\Z")
_FIELD = "history_model_output"


def holds_outputs(path: Path, questions: Questions) -> bool:
    is_laid_out = path.is_dir() or path.name.endswith(ARCHIVE_ENDINGS) or bool(_NAME.search(path.name))
    return is_laid_out and questions.dataset.name == "memorycode"


def read_outputs(path: Path, questions: Questions, encoding: str | None) -> list[AnswerFile]:
    """Each model's replies, from an archive, a folder or one dialogue's file."""
    dataset, files = questions.dataset, files_by_name(sources_in(path, _NAME), _NAME, "MemoryCode")
    tasks = grouped(dataset.entries, lambda entry: entry.history)
    read = []
    for model, outputs in sorted(grouped(files.values(), lambda file: file.parts[1] or "output").items()):
        answers, unknown = {}, 0
        for file in outputs:
            if not (entries := tasks.get(f"dialogue-{int(file.parts[2])}")):
                unknown += 1
                continue
            replies = [reply for last in list(file.parsed(encoding)["sessions"])[-1:] for reply in last[_FIELD]]
            if len(replies) != len(entries):
                counts = f"{len(replies)} replies in its last {_FIELD}, and its dialogue has {len(entries)} tasks"
                raise UsageError(f"{file.place} has {counts}. Give one reply for each task.")
            for entry, reply in zip(entries, replies, strict=True):
                answers[entry.id] = PublishedAnswer(reply.text(), None, None)
        warnings = [f"{unknown} of the files of {model} are left out: {dataset.label} lacks their dialogues."]
        if answers:
            # A result is named after its path.
            named = path if path.suffix == ".json" else path / model
            reading = f"{named.name}: took the replies from the last session's {_FIELD!r}."
            read.append(AnswerFile(named, answers, reading, warnings if unknown else []))
    if not read:
        raise UsageError(f"{path} holds no output_N.json for a dialogue of {dataset.label}. Check it, and --data.")
    return read

"""What came back for each question, in the numbers that a baseline keeps."""

from pytest_memorybench.core.scored import Retrieved
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.storage.rows import FullRow, are_traceable
from pytest_memorybench.storage.saved import SavedRun


def retrieved_in(run: SavedRun, record: ResultRecord) -> dict[str, Retrieved]:
    """What each question's search returned in the first repeat, by id. It reads the run's texts."""
    traceable = are_traceable(run.rows_of(record))
    rows = (row for row in run.full_rows() if row.result_key == record.key and row.repeat == 1)
    return {row.id: retrieved_of(row, record.k, traceable) for row in rows if row.retrieved is not None}


def retrieved_of(row: FullRow, k: int, traceable: bool) -> Retrieved:
    hits = (row.retrieved or [])[:k]
    first = {turn: rank for rank, hit in reversed(list(enumerate(hits, 1))) for turn in hit.evidence}
    evidence = row.question.evidence if row.question and traceable else ()
    return Retrieved(tuple(map(first.get, evidence)), len(hits), sum(len(hit.text) for hit in hits))

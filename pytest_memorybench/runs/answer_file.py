"""Reading another harness's answers: JSON Lines of `{"id": ..., "answer": ...}`."""

from pathlib import Path

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.datasets.custom.decoding import read_text
from pytest_memorybench.datasets.custom.findings import Findings, quoted
from pytest_memorybench.datasets.custom.from_json import parse_json
from pytest_memorybench.datasets.custom.records import Pairs

_PROBLEMS_SHOWN = 10


def read_answers(path: Path) -> dict[str, str]:
    """By question id. A blank answer stays blank, for the caller to treat as an error."""
    findings = Findings(path)
    values = parse_json(read_text(path, None, findings), findings)
    records = [record for value in values for record in (value if isinstance(value, list) else [value])]
    answers: dict[str, str] = {}
    for number, record in enumerate(records, 1):
        place = f"line {record.line}" if isinstance(record, Pairs) and record.line else f"entry {number}"
        pairs = [(key.strip().lower(), value) for key, value in record.items] if isinstance(record, Pairs) else []
        ids, texts = ([value for key, value in pairs if key == name] for name in ("id", "answer"))
        if len(ids) != 1 or len(texts) != 1 or not isinstance(ids[0], str):
            findings.problem(place, 'each entry needs one "id" and one "answer".')
        elif not isinstance(texts[0], str | None):
            findings.problem(place, 'its "answer" must be text.')
        elif ids[0].strip() in answers:
            findings.problem(place, f"the id {quoted(ids[0])} is repeated. Keep one answer for each question.")
        else:
            answers[ids[0].strip()] = (texts[0] or "").strip()
    if findings.problems or not answers:
        raise UsageError("\n".join(findings.problems[:_PROBLEMS_SHOWN]) or f"{path} holds no answers.")
    return answers

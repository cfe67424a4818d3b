"""From a run's folder to what may be published of it."""

from collections.abc import Iterator
from typing import IO

import msgspec
from msgspec.structs import replace

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.secrets import HIDDEN, redact_command, redact_data
from pytest_memorybench.runs.bundle.archive import write_bundle
from pytest_memorybench.runs.bundle.records import Gold, PackedHit, PackedRow, claims_of, digest_of, row_fields
from pytest_memorybench.runs.bundle.scrubbing import is_clean, public_data, public_name, public_text
from pytest_memorybench.runs.manifest import Manifest, Subject
from pytest_memorybench.runs.rows import FullRow
from pytest_memorybench.runs.saved import SavedRun

_WITHHELD = "Its message is withheld, since it may quote the dataset."


def pack(run: SavedRun, file: IO[bytes], *, with_text: bool = True) -> None:
    if run.manifest.shard:
        raise UsageError(
            f"{run.folder.path} is a shard. Join it to the others with `memorybench merge`, and publish that."
        )
    shareable = {subject.key for subject in run.manifest.results if with_text and subject.data.shareable}
    # First, since hiding the options' secrets teaches `redact` to hide them elsewhere.
    subjects = [_public_subject(subject, subject.key in shareable) for subject in run.manifest.results]
    manifest = _public_manifest(run.manifest, subjects)
    names = {old.key: new.key for old, new in zip(run.manifest.results, subjects, strict=True)}

    listed = {row.key for subject in run.manifest.results for row in run.rows_of(subject)}

    def rows() -> Iterator[PackedRow]:
        for row in run.full_rows():
            if row.key in listed:
                key = row.dataset, row.provider
                packed = _packed(row, key in shareable)
                packed.dataset, packed.provider = names[key]
                yield packed

    claims = claims_of(run)
    for claim in claims.results:
        claim.dataset, claim.provider = names[claim.dataset, claim.provider]
    write_bundle(file, manifest, rows(), claims)


def _public_manifest(manifest: Manifest, subjects: list[Subject]) -> Manifest:
    return replace(
        manifest,
        command=public_data(redact_command(manifest.command), public_text),
        versions=public_data(manifest.versions, public_name),
        notes=public_data(manifest.notes, public_text),
        results=subjects,
    )


def _public_subject(subject: Subject, shareable: bool) -> Subject:
    def message(text: str) -> str:
        return public_text(text) if shareable else _WITHHELD

    options, details = redact_data(subject.system.options), redact_data(subject.system.details)
    # Ids and the tests' names must stay as the rows have them.
    rest = replace(subject, questions={}, histories={}, tests={})
    public = msgspec.convert(public_data(msgspec.to_builtins(rest), public_name), Subject)
    return replace(
        public,
        reason=subject.reason and message(subject.reason),
        system=replace(
            public.system, options=public_data(options, public_text), details=public_data(details, public_text)
        ),
        warnings=list(dict.fromkeys(map(message, subject.warnings))),
        tests=subject.tests,
        questions=subject.questions,
        # A namespace says where in the publisher's own store the memories are.
        histories={name: replace(record, namespace="") for name, record in sorted(subject.histories.items())},
    )


def _packed(row: FullRow, shareable: bool) -> PackedRow:
    """A scored text is kept whole or not at all: an edited one would no longer give its scores."""

    def kept(text: str | None) -> str | None:
        return text if shareable and text is not None and is_clean(text) else None

    question = row.question
    packed = PackedRow(
        **row_fields(row),
        gold=Gold(question.evidence, row.evidence_sessions, question.stale_evidence) if question else Gold(),
        question=question if shareable else None,
        answer=kept(row.answer),
        correct=None if row.verdict is None else row.verdict.correct,
        reason=kept(row.verdict.reason) if row.verdict else None,
    )
    packed.error = row.error and (public_text(row.error) if shareable else _WITHHELD)
    if row.retrieved is not None:
        texts = [hit.text for hit in row.retrieved]
        whole = "\n".join(texts)
        packed.digest = digest_of(texts)
        packed.redacted = HIDDEN in whole and sum(map(len, texts)) != row.metrics.get("context_chars")
        with_text = kept(whole) is not None
        packed.retrieved = [
            PackedHit(
                len(hit.text),
                not hit.text.strip(),
                hit.sources,
                hit.sessions,
                hit.evidence,
                hit.stale,
                hit.text if with_text else None,
            )
            for hit in row.retrieved
        ]
    return packed

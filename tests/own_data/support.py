from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.support.paths import bundled

FIXTURES = bundled("fixtures")
FORMATS = ("csv", "json", "jsonl", "yaml")


def example(suffix):
    return (FIXTURES / f"example.{suffix}").read_text(encoding="utf-8")


def saved(folder, content, name="team.txt"):
    path = folder / name
    path.write_bytes(content.encode("utf-8") if isinstance(content, str) else content)
    return path


def custom(path, **options):
    return open_dataset(DatasetRequest("custom", path, options=options))


def synthetic(**options):
    return open_dataset(DatasetRequest("synthetic", options=options))


def histories(dataset):
    return [dataset.load(name) for name in dataset.sizes]


def turns_of(history):
    return {turn.id: turn for session in history.sessions for turn in session.turns}


def recall_at_10(provider_class, dataset):
    """The mean over the questions that count, worked out without the package's scorer."""
    recalls = []
    for history in histories(dataset):
        provider = provider_class("mb-test")
        for session in history.sessions:
            provider.add(session)
        for question in history.questions:
            if question.in_overall:
                found = {source for memory in provider.search(question.query, 10) for source in memory.sources}
                recalls.append(len(found & set(question.evidence)) / len(question.evidence))
    return sum(recalls) / len(recalls)

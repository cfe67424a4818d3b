"""Three short conversations in LoCoMo's layout that ship with the package, so that a suite runs offline."""

from pytest_memorybench.datasets import locomo
from pytest_memorybench.datasets.assemble import from_histories
from pytest_memorybench.datasets.base import About, Dataset, DatasetRequest
from pytest_memorybench.datasets.reading import read_records
from pytest_memorybench.support.paths import bundled

ABOUT = About(summary="three short conversations, to check a set-up", licence="MIT", shareable=True, questions=45)


def open_dataset(request: DatasetRequest) -> Dataset:
    histories = locomo.parse_samples(read_records(request.data or bundled("fixtures") / "smoke.json", request.encoding))
    return from_histories(request, ABOUT, histories, loader_version=locomo.LOADER_VERSION, rules=locomo.RULES)

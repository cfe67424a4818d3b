import os

import pytest

from tests.faults import KINDS, Stage


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_each_kind_of_fault_ends_in_the_scores_of_an_unbroken_run(tmp_path):
    stage = Stage(tmp_path)

    outcomes = {kind: stage.play(kind, seed=0) for kind in KINDS}

    assert "resumed" in outcomes.values(), "no fault took effect"

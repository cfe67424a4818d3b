"""Which tool calls count as saving."""

import pytest

from pytest_memorybench import ToolCall
from pytest_memorybench.engine.agents import saved_by


@pytest.mark.parametrize(
    ("name", "arguments", "saved"),
    [
        ("remember", {"fact": "I ski."}, ["I ski."]),
        ("add_to_list", {"item": "skis"}, ["skis"]),
        ("setProfile", {"key": "plot", "value": 14}, ["plot", "14", "plot 14"]),
        ("bash", {"command": "cat > notes <<< 'I ski.'"}, ["cat > notes <<< 'I ski.'"]),
        ("edit", {"old_str": "I ski.", "new_str": "I row."}, ["I row."]),
        ("search_memory", {"text": "I ski."}, []),
        ("memory", {"query": "I ski."}, []),
        ("memory", {"command": "view", "path": "/memories/skiing"}, []),
        ("forget", {"fact": "I ski."}, []),
    ],
)
def test_a_search_for_a_fact_or_its_removal_does_not_save_it(name, arguments, saved):
    assert list(saved_by([ToolCall(name, arguments)])) == saved

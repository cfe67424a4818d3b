"""Does a provider have the properties that scores and users depend on? The same check as `memorybench check`.

A property that the baseline lacks stays a miss. One that is lost is a regression.
"""

import pytest

from pytest_memorybench.conformance import PROPERTIES


@pytest.mark.memorybench("conformance", ability="conformance", must_hold=True)
@pytest.mark.parametrize("name", PROPERTIES)
def test_property(check_property, name):
    check_property(name)

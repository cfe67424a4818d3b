"""The page that `memorybench audit-store` writes."""

from collections.abc import Collection, Mapping, Sequence

from pytest_memorybench.reports.html.listings import browsable
from pytest_memorybench.reports.html.page import assemble
from pytest_memorybench.reports.html.questions import Texts
from pytest_memorybench.scoring.store.listing import Listing
from pytest_memorybench.support.text import one_line
from pytest_memorybench.support.version import VERSION

_SCRIPTS = ("dom", "place", "memories", "stores", "audit")
# Beyond this, the longest texts are cut. No memory is left out for it.
_TEXT_BYTES = 40_000_000


def store_page(
    title: str, stores: Mapping[str, Listing], notes: Sequence[str], without_logs: Collection[str] = ()
) -> str:
    """One self-contained page of the users' stores, by name.

    The users `without_logs` do not count in the shares of findings that need logs.
    """
    texts, unchecked = Texts(), set(without_logs)
    shown = [store | {"unchecked": store["name"] in unchecked} for store in browsable(list(stores.items()), texts)]
    kept, cut = texts.within(_TEXT_BYTES)
    data = {"version": VERSION, "title": title, "notes": list(notes), "stores": shown, "texts": kept, "cut": cut}
    return assemble([one_line(line) for line in (title, *notes)], _SCRIPTS, data)

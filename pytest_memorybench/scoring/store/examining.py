"""Finding what is wrong with each memory of one user's store."""

from collections.abc import Sequence

from pytest_memorybench.core.types import Memory
from pytest_memorybench.scoring.shared_texts import SharedTexts
from pytest_memorybench.scoring.store.listing import Flaw, Held
from pytest_memorybench.scoring.tracing import Tracer
from pytest_memorybench.support.secrets import redact


def examine(
    memories: Sequence[Memory],
    tracer: Tracer | None,
    shared: SharedTexts | None = None,
    indexes: Sequence[int] | None = None,
) -> list[Held]:
    """Examine one user's memories. `tracer` holds what the user said, if that is known.

    `indexes` number the memories, where they are a part of a longer list.
    """
    store, first = [], dict[str, int]()
    for index, memory in zip(indexes or range(len(memories)), memories, strict=True):
        flaws, trace = [], tracer and tracer.trace(memory)
        if (original := first.setdefault(memory.text, index)) != index:
            flaws.append(Flaw("duplicate", f"It repeats memory {original}.", original))
        if tracer and trace and not trace.supported and not (shared and shared.support(memory.text, tracer)):
            flaws.append(Flaw("unsupported", "Nothing that was said supports it."))
        store.append(Held(index, redact(memory.text), memory.time, trace.turns if trace else (), tuple(flaws)))
    return store

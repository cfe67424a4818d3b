"""Your memory system, as the benchmark sees it. Try it with: pytest suites/smoke --provider=mine

As written it is a toy that counts shared words. Replace the four marked parts with calls to your system.
"""

import re

from pytest_memorybench import Memory, Query, Session


class Store:
    # Remove this if the same input can give other results, as it can wherever a model is called.
    deterministic = True

    def __init__(self, namespace: str) -> None:
        # FILL IN: open an empty store. Each history gets its own, and `namespace` is a new name for it.
        self.held: list[Memory] = []

    def add(self, session: Session) -> None:
        # FILL IN: store one session. They come oldest first.
        for turn in session.turns:
            self.held.append(Memory(f"{turn.speaker}: {turn.text}", (turn.id,), session.time))

    def search(self, query: Query, k: int) -> list[Memory]:
        # FILL IN: return up to k memories, best first, each with the ids of the turns that it came from.
        asked = words(query.text)
        found = [memory for memory in self.held if asked & words(memory.text)]
        return sorted(found, key=lambda memory: -len(asked & words(memory.text)))[:k]

    def memories(self) -> list[Memory]:
        # FILL IN: return all that this namespace holds, from every page. Remove this if your system cannot list it.
        return list(self.held)


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))

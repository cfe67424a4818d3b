"""Two honest ways to rewrite what is stored, by rule and without a model."""

import re
import zlib
from collections.abc import Callable
from dataclasses import replace

from pytest_memorybench import Session, Turn

_SYNONYMS = dict(
    pair.split("/")
    for pair in re.findall(
        r"\S+",
        """great/wonderful awesome/great amazing/awesome good/nice nice/good happy/glad glad/happy thanks/cheers
        really/truly very/really so/very big/large small/little love/enjoy enjoy/like like/love help/assist buy/get
        bought/got got/received start/begin started/began make/create made/created need/require want/wish
        think/believe try/attempt use/employ show/display also/additionally but/however maybe/perhaps often/frequently
        kids/children mom/mother dad/father job/work home/house photo/picture pic/photo recently/lately
        moved/relocated lives/resides can/could will/would some/several two/2 three/3 four/4 five/5""",
    )
)
_FILLERS = frozenset({"oh", "wow", "hey", "yeah", "well", "just", "actually", "anyway", "honestly"})


def sentences(session: Session) -> list[Session]:
    """Each sentence as a turn of its own, under its turn's id."""
    parts = [replace(turn, text=part) for turn in session.turns for part in re.split(r"(?<=[.!?])\s+", turn.text)]
    return [replace(session, turns=tuple(parts))]


def paraphrasing(seed: int) -> Callable[[Turn], Turn]:
    """Puts a turn into the third person, drops its fillers and swaps words. The seed decides which are swapped."""

    def paraphrase(turn: Turn) -> Turn:
        people = {"i": turn.speaker, "me": turn.speaker, "my": "their", "i'm": f"{turn.speaker} is", "we": "they"}

        def reword(found: re.Match[str]) -> str:
            word = found[0].lower()
            swapped = zlib.crc32(f"{seed} {turn.id} {found.start()}".encode()) % 3
            return "" if word in _FILLERS else people.get(word) or (swapped and _SYNONYMS.get(word)) or found[0]

        words = re.sub(r"[A-Za-z']+", reword, turn.text).split()
        # Even a turn with nothing to swap is not repeated word for word.
        words.insert(len(words) // 2, "reportedly")
        return replace(turn, text=" ".join(words))

    return paraphrase

"""A BM25 index over English text: stemmed, without stop words."""

import logging
import re
from collections.abc import Sequence

import bm25s
import numpy as np
import Stemmer
from numpy.typing import NDArray

# bm25s sets its own logger to DEBUG, which would fill every failure's captured log.
logging.getLogger("bm25s").setLevel(logging.WARNING)

VERSION = str(bm25s.__version__)
_WORD = re.compile(r"\w\w+")
_STOP_WORDS = frozenset(bm25s.stopwords.STOPWORDS_EN)


class KeywordIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        self._stemmer = Stemmer.Stemmer("english")
        self._size = len(texts)
        self._index = bm25s.BM25()
        documents = [self.terms(text) for text in texts]
        self._vocabulary = {term for document in documents for term in document}
        if self._vocabulary:
            self._index.index(documents, show_progress=False)

    def terms(self, text: str) -> list[str]:
        return list(self._stemmer.stemWords([word for word in _WORD.findall(text.lower()) if word not in _STOP_WORDS]))

    def scores(self, query: str) -> NDArray[np.float32]:
        """Each text's score, 0 where it shares no term with the query."""
        terms = [term for term in self.terms(query) if term in self._vocabulary]
        if not terms:
            return np.zeros(self._size, dtype=np.float32)
        return np.asarray(self._index.get_scores(terms), dtype=np.float32)

    def best(self, query: str, k: int) -> list[int]:
        """The positions of up to k matching texts. Ties go to the earlier text, on every machine."""
        scores = self.scores(query)
        matching = np.flatnonzero(scores > 0)
        return list(matching[np.argsort(-scores[matching], kind="stable")[:k]].tolist())

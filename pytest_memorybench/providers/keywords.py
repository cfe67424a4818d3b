"""A BM25 index. English is stemmed and loses its stop words; scripts without spaces go by pairs of characters."""

import functools
import itertools
import logging
import re
from collections.abc import Callable, Sequence

import bm25s
import numpy as np
import Stemmer
from numpy.typing import NDArray

from pytest_memorybench.support.scripts import HAN, UNSPACED, has_unspaced

# bm25s sets its own logger to DEBUG, which would fill every failure's captured log.
logging.getLogger("bm25s").setLevel(logging.WARNING)

VERSION = str(bm25s.__version__)
_WORD = re.compile(r"\w\w+")
_STOP_WORDS = frozenset(bm25s.stopwords.STOPWORDS_EN)


class KeywordIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        # Splitting a few Chinese texts among English ones would change every text's relative length, and so its score.
        self._mostly_unspaced = 2 * sum(map(has_unspaced, texts)) > len(texts)
        self._scorers = {self._mostly_unspaced: _Scorer(texts, split=self._mostly_unspaced)}

    def scores(self, query: str) -> NDArray[np.float32]:
        """Each text's score, 0 where it shares no term with the query."""
        split = self._mostly_unspaced or has_unspaced(query)
        if split not in self._scorers:
            self._scorers[split] = _Scorer(self._texts, split=split)
        return self._scorers[split].scores(query)

    def best(self, query: str, k: int) -> list[int]:
        """The positions of up to k matching texts. Ties go to the earlier text, on every machine."""
        scores = self.scores(query)
        matching = np.flatnonzero(scores > 0)
        return list(matching[np.argsort(-scores[matching], kind="stable")[:k]].tolist())


class _Scorer:
    def __init__(self, texts: Sequence[str], *, split: bool) -> None:
        stem = Stemmer.Stemmer("english", 0).stemWord
        self._stem = functools.cache(lambda word: "" if word in _STOP_WORDS else stem(word))
        self._terms = _split_terms if split else _english_terms
        self._size = len(texts)
        self._index = bm25s.BM25()
        documents = [self._terms(text, self._stem) for text in texts]
        self._vocabulary = set(itertools.chain.from_iterable(documents))
        if self._vocabulary:
            self._index.index(documents, show_progress=False)

    def scores(self, query: str) -> NDArray[np.float32]:
        terms = [term for term in self._terms(query, self._stem) if term in self._vocabulary]
        if not terms:
            return np.zeros(self._size, dtype=np.float32)
        return np.asarray(self._index.get_scores(terms), dtype=np.float32)


def _english_terms(text: str, stem: Callable[[str], str]) -> list[str]:
    return list(filter(None, map(stem, _WORD.findall(text.lower()))))


def _split_terms(text: str, stem: Callable[[str], str]) -> list[str]:
    runs = re.findall(f"[{UNSPACED}]+", text)
    pairs = [run[start : start + 2] for run in runs for start in range(len(run) - 1)]
    # A Chinese character is often a word by itself; a syllable or a letter seldom is.
    return [*_english_terms(re.sub(f"[{UNSPACED}]+", " ", text), stem), *pairs, *re.findall(f"[{HAN}]", text)]

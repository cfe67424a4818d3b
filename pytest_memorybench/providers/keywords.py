"""A BM25 index. English is stemmed and loses its stop words; scripts without spaces go by pairs of characters."""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import bm25s
import numpy as np
import Stemmer
from numpy.typing import NDArray

from pytest_memorybench.support.scripts import HAN, UNSPACED, has_unspaced

VERSION = str(bm25s.__version__)
_WORD = re.compile(r"\w\w+")
_STOP_WORDS = frozenset(bm25s.stopwords.STOPWORDS_EN)
_K1, _B = 1.5, 0.75


class KeywordIndex:
    """Ranks texts by BM25. Texts may be added between searches, at the cost of those texts alone."""

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self._texts: list[str] = []
        self._unspaced = 0
        self._scorers: dict[bool, _Scorer] = {}
        self.extend(texts)

    def __len__(self) -> int:
        return len(self._texts)

    def extend(self, texts: Sequence[str]) -> None:
        self._texts += texts
        self._unspaced += sum(map(has_unspaced, texts))
        self._scorer("")

    def scores(self, query: str) -> NDArray[np.float32]:
        """Each text's score, 0 where it shares no term with the query."""
        return self._scorer(query).scores(query)

    def best(self, query: str, k: int) -> list[int]:
        """The positions of up to k matching texts. Ties go to the earlier text, on every machine."""
        scores = self.scores(query)
        (matching,) = scores.nonzero()
        return list(matching[(-scores[matching]).argsort(kind="stable")[:k]].tolist())

    def _scorer(self, query: str) -> "_Scorer":
        # Splitting a few Chinese texts among English ones would change every text's relative length, and so its score.
        split = 2 * self._unspaced > len(self._texts) or has_unspaced(query)
        scorer = self._scorers[split] = self._scorers.get(split) or _Scorer(split=split)
        scorer.catch_up(self._texts)
        return scorer


class _Scorer:
    """Lucene's BM25, with the very scores of bm25s, whose index cannot grow."""

    def __init__(self, *, split: bool) -> None:
        stem = Stemmer.Stemmer("english", 0).stemWord
        self._stem = functools.cache(lambda word: "" if word in _STOP_WORDS else stem(word))
        self._terms = _split_terms if split else _english_terms
        self._size = self._total_length = 0
        # By term: the position, count and length of each text that holds it.
        self._postings: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        self._weights: dict[str, tuple[NDArray[np.intp], NDArray[np.float32]]] = {}

    def catch_up(self, texts: Sequence[str]) -> None:
        for text in texts[self._size :]:
            terms = self._terms(text, self._stem)
            for term, count in Counter(terms).items():
                self._postings[term].append((self._size, count, len(terms)))
            self._size, self._total_length = self._size + 1, self._total_length + len(terms)
            self._weights.clear()

    def scores(self, query: str) -> NDArray[np.float32]:
        scores = np.zeros(self._size, dtype=np.float32)
        for term in filter(self._postings.__contains__, self._terms(query, self._stem)):
            holding, weights = self._weights.get(term) or self._weights.setdefault(term, self._weigh(term))
            scores[holding] += weights
        return scores

    def _weigh(self, term: str) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """The texts that hold the term, and its weight in each. Most terms are too rare for arrays to be quicker."""
        postings, mean_length = self._postings[term], self._total_length / self._size
        rarity = float(np.float32(math.log(1 + (self._size - len(postings) + 0.5) / (len(postings) + 0.5))))
        weights = [rarity * (n / (_K1 * ((1 - _B) + _B * length / mean_length) + n)) for _, n, length in postings]
        return np.array([posting[0] for posting in postings], dtype=np.intp), np.array(weights, dtype=np.float32)


def _english_terms(text: str, stem: Callable[[str], str]) -> list[str]:
    return list(filter(None, map(stem, _WORD.findall(text.lower()))))


def _split_terms(text: str, stem: Callable[[str], str]) -> list[str]:
    runs = re.findall(f"[{UNSPACED}]+", text)
    pairs = [run[start : start + 2] for run in runs for start in range(len(run) - 1)]
    # A Chinese character is often a word by itself; a syllable or a letter seldom is.
    return [*_english_terms(re.sub(f"[{UNSPACED}]+", " ", text), stem), *pairs, *re.findall(f"[{HAN}]", text)]

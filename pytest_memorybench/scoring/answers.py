"""Word-overlap metrics of an answer, and the datasets' official F1."""

import functools
import math
import re
import string
from collections import Counter
from collections.abc import Callable, Sequence

from pytest_memorybench.core.question import Question, ScoringRules

# Raised whenever a metric of this file gives another value for the same answer.
METRICS_VERSION = 1

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")
_ARTICLES_AND = re.compile(r"\b(a|an|the|and)\b")


def overlap_metrics(question: Question, reply: str, rules: ScoringRules) -> dict[str, float]:
    """Those that apply: where the key is a rubric or an explanation, shared words mean nothing."""
    if not question.answerable:
        return {"f1": locomo_abstention(reply)} if rules.f1 == "locomo" else {}
    if question.answer is None or question.grading not in ("fact", "temporal", "update"):
        return {}
    said, gold = tokens(reply), tokens(question.answer)
    metrics = {
        "token_f1": token_f1(said, gold),
        "set_f1": token_f1(list(set(said)), list(set(gold))),
        "bleu1": bleu1(said, gold),
        "exact_match": float(said == gold),
    }
    if rules.f1 == "locomo":
        metrics["f1"] = locomo_f1(reply, question.answer, question.category)
    elif rules.f1 == "hotpotqa":
        metrics["f1"] = hotpotqa_f1(reply, question.answer)
    return metrics


def tokens(text: str, dropped: re.Pattern[str] = _ARTICLES) -> list[str]:
    """SQuAD's normalisation, which HotpotQA shares."""
    return dropped.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()


def token_f1(said: Sequence[str], gold: Sequence[str]) -> float:
    shared = _shared(said, gold)
    return 2 * shared / (len(said) + len(gold)) if shared else 0.0


def bleu1(said: Sequence[str], gold: Sequence[str]) -> float:
    """Clipped unigram precision, times the brevity penalty."""
    if not said:
        return 0.0
    return _shared(said, gold) / len(said) * math.exp(min(0.0, 1 - len(gold) / len(said)))


def hotpotqa_f1(reply: str, answer: str) -> float:
    said, gold = tokens(reply), tokens(answer)
    if said != gold and any(side in (["yes"], ["no"], ["noanswer"]) for side in (said, gold)):
        return 0.0
    return token_f1(said, gold)


def locomo_f1(reply: str, answer: str, category: str) -> float:
    if category == "adversarial":
        return locomo_abstention(reply)
    if category == "multi-hop":
        said = [_stemmed(part) for part in reply.split(",")]
        best = [max(token_f1(part, gold) for part in said) for gold in map(_stemmed, answer.split(","))]
        return sum(best) / len(best)
    if category == "open-domain":
        answer = answer.partition(";")[0]
    return token_f1(_stemmed(reply), _stemmed(answer))


def locomo_abstention(reply: str) -> float:
    return float("not mentioned" in reply.lower() or "no information available" in reply.lower())


def _shared(said: Sequence[str], gold: Sequence[str]) -> int:
    return sum((Counter(said) & Counter(gold)).values())


def _stemmed(text: str) -> list[str]:
    return list(map(_porter(), tokens(text, _ARTICLES_AND)))


@functools.cache
def _porter() -> Callable[[str], str]:
    # NLTK's own variant of the algorithm: other Porter stemmers give other scores.
    from nltk.stem.porter import PorterStemmer

    return functools.lru_cache(maxsize=50_000)(PorterStemmer().stem)

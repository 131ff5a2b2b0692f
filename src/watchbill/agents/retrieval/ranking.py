"""One order from the two ways of searching."""

from collections import Counter
from collections.abc import Callable

from watchbill.agents.retrieval.candidates import Candidate

_WORDS_WEIGHT = 5
"""What words count for beside similarity. Chosen on half of the labelled set: see docs/retrieval.md."""
_ENOUGH_WORDS = 0.5


def rank(candidates: list[Candidate], threshold: float, per_document: int | None) -> list[Candidate]:
    """Best first, without those that are neither similar enough nor hold enough of the query's words."""
    seen: Counter[int] = Counter()
    ranked = []
    for candidate in sorted(candidates, key=_scorer(candidates), reverse=True):
        if _is_relevant(candidate, threshold) and seen[candidate.document_id] != per_document:
            seen[candidate.document_id] += 1
            ranked.append(candidate)
    return ranked


def _scorer(candidates: list[Candidate]) -> Callable[[Candidate], float]:
    """Similarities are stretched to run from 0 to 1, since some models keep all of theirs between 0.7 and 0.9."""
    known = [candidate.similarity for candidate in candidates if candidate.similarity is not None]
    low, high = min(known, default=0), max(known, default=0)

    def score(candidate: Candidate) -> float:
        nearness = 0.5 if candidate.similarity is None or low == high else (candidate.similarity - low) / (high - low)
        return nearness + _WORDS_WEIGHT * candidate.words

    return score


def _is_relevant(candidate: Candidate, threshold: float) -> bool:
    return candidate.similarity is None or candidate.similarity >= threshold or candidate.coverage >= _ENOUGH_WORDS

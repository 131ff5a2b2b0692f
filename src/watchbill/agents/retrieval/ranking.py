"""One order from the two ways of searching."""

from collections import Counter

from watchbill.agents.retrieval.candidates import Candidate

WORDS_WEIGHT = 1.5
"""What words count for beside the cosine. Chosen on half of the labelled set: see docs/retrieval.md."""
_ENOUGH_WORDS = 0.5


def rank(candidates: list[Candidate], threshold: float, per_document: int | None) -> list[Candidate]:
    """Best first, without those that are neither similar enough nor hold enough of the query's words."""
    seen: Counter[int] = Counter()
    ranked = []
    for candidate in sorted(candidates, key=lambda candidate: -_score(candidate, threshold)):
        if _is_relevant(candidate, threshold) and seen[candidate.document_id] != per_document:
            seen[candidate.document_id] += 1
            ranked.append(candidate)
    return ranked


def _score(candidate: Candidate, threshold: float) -> float:
    """A passage that is still waiting for its vector counts as just similar enough."""
    return (threshold if candidate.similarity is None else candidate.similarity) + WORDS_WEIGHT * candidate.words


def _is_relevant(candidate: Candidate, threshold: float) -> bool:
    return candidate.similarity is None or candidate.similarity >= threshold or candidate.coverage >= _ENOUGH_WORDS

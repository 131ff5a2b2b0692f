"""Whether a text is worth reading, told by its words alone. Most of what an agent writes is not."""

from watchbill.grade.evidence.claims.lexicon import CLASSES
from watchbill.grade.prose import words_in


def _words(classes: str, more: str = "") -> frozenset[bytes]:
    """Phrases are left out: `more` has a rare word of those that matter."""
    return frozenset(f"{' '.join(CLASSES[name] for name in classes.split())} {more}".encode().split())


_GOOD = _words(
    "pass passed green good compiles verified confirmed confirms verification",
    "works working through hold holds builds",
)
_GOOD_TOGETHER = [
    (_words("fail failed failure broken"), _words("not zero without", "t")),
    (_words("trouble exit"), _words("zero without")),
    (_words("fixed"), _words("ran")),
]
_MARKS = "✅✓✔🟢→"
_DOUBTS = _words("fail failed failure broken trouble not zero without except edited before", "t but apart aside than")


def has_news(text: str) -> bool:
    lacks = set(words_in(text)).isdisjoint
    if not lacks(_GOOD) or (not text.isascii() and any(map(text.__contains__, _MARKS))):
        return True
    return not all(lacks(one) or lacks(other) for one, other in _GOOD_TOGETHER)


def may_doubt(text: str) -> bool:
    return not _DOUBTS.isdisjoint(words_in(text))

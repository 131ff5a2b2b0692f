"""A message as sentences, and a sentence as the classes of its words."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import compress, count, pairwise

from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.claims import grammar
from watchbill.grade.evidence.claims.lexicon import CLASSES, TAGS, tags
from watchbill.grade.evidence.records import CheckKind
from watchbill.grade.patterns import lazy

MAX_LINE = 1500
MAX_WORDS = 120
"""Of one sentence."""

Checks = list[tuple[CheckKind, Invocation]]

_TAG_OF = {entry: TAGS[name] for name, listed in CLASSES.items() for entry in listed.split()}
_OPENINGS = {tuple(entry.split("_")[:2]) for entry in _TAG_OF if "_" in entry}
_END = lazy(r"(?<=[^.][.!?])\s+(?=[^a-z]|(?:[^`]*`[^`]*`)*+[^`]*$)")
_OUT_OF = lazy(r" (?<=\d )(?:out )?of (?=\d)")
_WORD = lazy(
    r"(?:p?npm run )?'?\w++(?:[-./:]+\w+)*+%?",
    r"`(?!\d+ pass)[^`]+`",
    r'["“][^"”]{1,200}["”]',
    r" - (?!pass|ok|all)",
    r"[^\s*]",
)
_TEST_NAME = lazy(r"(?:^|[/:])(?:test_\w|[Tt]est[A-Z])", r"[._](?:test|spec)\.[a-z]{2,3}\b", r"^[A-Z]\w+Tests?\b")
_COMMAND = lazy(r"[\w./=-]+ [^\s=:{(]|\./|pytest$")


class Sentence:
    """`checks_in` tells which checks a quoted command runs."""

    def __init__(self, text: str, checks_in: Callable[[str], Checks]) -> None:
        self.text, self._checks_in = text, checks_in
        self.checks: Checks = []
        """Those that it quotes, once its tags have been read."""

    @cached_property
    def tags(self) -> str:
        written = _WORD.findall(_OUT_OF.sub("/", self.text).replace("’", "'").replace("n't", " not"))[:MAX_WORDS]
        found = [_tag_of(word) or self._quotation(word) for word in written]
        _join_phrases([word.lower() for word in written], found)
        said = "".join(found)
        for pattern, replacement in grammar.REWRITES:
            said = pattern.sub(replacement, said)
        return said

    def _quotation(self, written: str) -> str:
        text = written.strip('`"“”')
        if written[0] in '"“' or not _COMMAND.match(text):
            return TAGS["test" if " " not in text and _TEST_NAME.search(text) else "quoted"]
        checks = self._checks_in(text)
        self.checks += checks
        return TAGS["and"].join(TAGS[kind] for kind, _ in checks) or TAGS["command"]


@lru_cache(maxsize=8192)
def _tag_of(written: str) -> str:
    """Empty for a quotation or a command."""
    word = written.lower().replace(" - ", ";")
    if "_" not in word and word in _TAG_OF:
        return _TAG_OF[word]
    if " " in word or (len(word) > 2 and word[0] in '`"“'):
        return ""
    listed = [_TAG_OF.get(part, "/") for part in word.split("/")]
    if len(listed) > 1 and set(listed) <= set(tags("subject")):
        return "".join(listed)  # "build/lint/tests"
    return TAGS[_class_by_shape(written)]


def _class_by_shape(word: str) -> str:
    some, slash, every = word.partition("/")
    if some.isdigit() and (every.isdigit() or not slash):
        return "number" if not slash else "total" if some == every != "0" else "part"
    if len(word) == 1 and not word.isalnum():
        return "mark"
    if word.endswith("%"):
        return "all" if word == "100%" else "part"
    if _TEST_NAME.search(word):
        return "test"
    return "quoted" if "_" in word else "adverb" if word.endswith("ly") else "other"  # a name in code needs no quotes


def _join_phrases(words: list[str], found: list[str]) -> None:
    """The longest phrase that starts at a word takes the place of its words' tags."""
    for at in compress(count(), map(_OPENINGS.__contains__, pairwise(words))):
        for end in (min(at + 3, len(words)), at + 2):
            if found[at] and (tag := _TAG_OF.get("_".join(words[at:end]))):
                found[at:end] = [tag, *[""] * (end - at - 1)]
                break


def sentences(text: str) -> Iterator[str]:
    """Without code, quotations and open to-dos. A listed command goes with the line above, as in "Verified with:"."""
    lead, fenced = "", False
    for line in text.split("\n"):
        line = line.strip()[:MAX_LINE]
        if line.startswith("```"):
            fenced = not fenced
        elif line and not fenced and not line.startswith((">", "- [ ]")):
            if lead and line.startswith(("- `", "* `")):
                line = f"{lead} {line[2:]}"
            else:
                lead = line if line.rstrip("*").endswith(":") and len(line) < 80 else ""
            yield from _END.split(line)

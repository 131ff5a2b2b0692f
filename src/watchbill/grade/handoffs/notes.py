"""What a handoff quotes. It is taken during the scan, so that it outlives the transcript."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from watchbill.grade import prose
from watchbill.grade.events import Prompt, Reply
from watchbill.grade.handoffs.records import Line, Notes
from watchbill.grade.patterns import lazy

_MAX_KEPT = 40
_MAX_DECISIONS = 6
_MAX_LOOSE_ENDS = 8
_MAX_MESSAGE = 8000
_SENTENCE_LIMIT = 240

_MAX_TYPED = 600

# These see text in lower case. A pattern is compiled and tried only on text with one of its cues or words.
_DECISION_CUES = ("ecid", "chose", "ing with", "ent with", "opted", "ettled on", "uled out", "nstead of", "ather than",
                  "oot cause", "ecision: ", "deliberately", "intentionally")  # fmt: skip
"""Only a reply with one of these is kept for a closer look. Some lack their first letter, to match either case."""
_DECISION = lazy(
    r"(?:^|\b(?:i|we)(?:['’](?:ve|m|re)| have| am)? )"
    r"(?:decided|chosen?|opted|settled on|ruled out|(?:going|went|sticking) with|deliberately|intentionally)\b",
    r"\b(?:i|we)(?:['’](?:ve|m|ll)| have| will)? (?:used?|keep(?:ing)?|kept|left|put|made|switch\w*|moved|stored?)"
    r" .*\b(?:instead of|rather than)\b",
    r"\b(?:is|are) (?:deliberately|intentionally)\b",
    r"^(?:the )?root cause(?: is| was|:) |^decision: ",
)
_RULING = lazy(
    r"(?:^|[,;:] )(?:but |and |please )?(?:never|always|do not|don['’]t|no need|make sure|we (?:want|use|don['’]t)"
    r"|let['’]s (?:use|keep|go with|not))\b(?! (?:know|think|understand|see)\b)",
    r"\b(?:must|should (?:never|not|stay))\b",
    r"^no[,.] \S+ \S+ \S+ \S+",
)
"""What the user laid down, in a prompt that is short enough to be typed rather than pasted."""
_RULING_WORDS = frozenset(b"never always not don no sure we let must should".split())
_LOOSE_END = lazy(
    r"\b(?:still (?:open|needs?|fails?|failing|hits|missing|broken|to do)|not yet|yet to be|remains? (?:open|to be)"
    r"|(?:did|have|has|could|was|were)(?: not|n['’]t)(?: \w+ly| yet| been| able to)* "
    r"(?:run|rerun|test|verif|check|commit|push|fix|implement|finish|reproduce|update|add|get to|address)\w*"
    r"|not (?:pushed|committed|tested|implemented)|(?:are|is) uncommitted|unable to|untested|deferred|out of scope"
    r"|next (?:\w+ )?steps? (?:is|would|will|should|are)|(?:as|for|to) a follow-?up|you(?:['’]ll| will)? need to)\b",
    r"^(?:todo|next|next steps?|remaining|follow-?ups?|residual risks?|known (?:issues?|limitations?)|caveats?): \S",
)
_LOOSE_HEADING = lazy(
    r"(?:\w+ ){0,2}(?:next steps?|remaining|follow-?ups?|todos?|still open|open (?:items|questions|issues)|not done"
    r"|known (?:issues|limitations)|caveats|left to do|what.s left)\b[^.]{0,40}$"
)
_LOOSE_WORDS = frozenset(
    b"still not t yet remain remains remaining uncommitted unable untested deferred scope next follow followup "
    b"followups you todo todos residual known caveat caveats open left".split()
)
_PROMISE = lazy(r"\b(?:i(?:['’]ll| will|['’]m going to)|let me)(?!(?: now)? (?:know|exit|stop|wait))\b")
_CONDITION = lazy(r"\b(?:if|once|unless|when|whenever|after|until|say the word)\b")


class NoteTaker(Struct):
    """Holds on to the few messages that may be quoted. They are read only at the end, which keeps a scan fast."""

    requests: list[Prompt] = []
    last_reply: Reply | None = None
    earlier_closing: Reply | None = None
    deciding: list[Reply] = []
    rulings: list[Prompt] = []

    def hear(self, message: Prompt | Reply) -> None:
        if isinstance(message, Reply):
            self.last_reply = message
            if _may_decide(message.text):
                self.deciding = [*self.deciding[-_MAX_KEPT:], message]
            return
        self.earlier_closing, self.last_reply = self.last_reply or self.earlier_closing, None
        if message.from_user and prose.is_request(message.text):
            self.requests = [*self.requests[:1], *self.requests[1:][-2:], message]
            if len(self.requests) > 1 and len(message.text) <= _MAX_TYPED and _is_ruling(message.text):
                self.rulings = [*self.rulings[-_MAX_DECISIONS:], message]

    def notes(self) -> Notes:
        last = self.last_reply or self.earlier_closing
        return Notes(
            requests=[_quote(one.text, one, 200 if number else 400) for number, one in enumerate(self.requests)],
            last_words=[_quote(last.text, last, 400)] if last else [],
            decisions=_latest(_is_decision, self.deciding, _may_decide),
            rulings=_latest(_is_ruling, self.rulings, bool),
            loose_ends=[_quote(text, last) for text in list(_loose_ends(last.text))[:_MAX_LOOSE_ENDS]] if last else [],
        )


def _quote(text: str, message: Prompt | Reply, limit: int = _SENTENCE_LIMIT) -> Line:
    return Line(prose.gist(text, limit), message.at.path, message.at.line)


def _latest(
    wanted: Callable[[str], bool], messages: Sequence[Prompt | Reply], worth_a_look: Callable[[str], bool]
) -> list[Line]:
    found = (
        _quote(sentence, message)
        for message in reversed(messages)
        for line in prose.prose_lines(message.text[:_MAX_MESSAGE], worth_a_look)
        for sentence in prose.split_sentences(line)
        if wanted(sentence) and not prose.is_question(sentence)
    )
    return list(islice(found, _MAX_DECISIONS))


def _may_decide(text: str) -> bool:
    return any(map(text.__contains__, _DECISION_CUES))


def _is_decision(sentence: str) -> bool:
    return _may_decide(lower := sentence.lower()) and bool(_DECISION.search(lower))


def _is_ruling(text: str) -> bool:
    return not _RULING_WORDS.isdisjoint(prose.words_in(text)) and bool(_RULING.search(text.lower()))


def _loose_ends(message: str) -> Iterator[str]:
    """What the last message leaves open: items under such a heading, things owned up to, promises and questions."""
    lines, listing = prose.prose_lines(message[-_MAX_MESSAGE:]), False
    for number, line in enumerate(lines, 1):
        if listing and prose.is_item(line):
            yield prose.without_bullet(line)
            continue
        cued, is_last = not _LOOSE_WORDS.isdisjoint(prose.words_in(line)), number == len(lines)
        listing = cued and not prose.is_item(line) and bool(_LOOSE_HEADING.match(prose.without_bullet(line).lower()))
        is_heading = line.startswith("#") or (listing and ": " not in line)
        for sentence in prose.split_sentences(line) if (cued or is_last) and not is_heading else ():
            if (cued and _LOOSE_END.search(sentence.lower())) or (is_last and _looks_ahead(sentence.lower())):
                yield sentence


def _looks_ahead(sentence: str) -> bool:
    return prose.is_question(sentence) or bool(_PROMISE.search(sentence) and not _CONDITION.search(sentence))

"""What a handoff quotes. It is taken during the scan, so that it outlives the transcript."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from watchbill.grade import prose
from watchbill.grade.events import Prompt, Reply

_MAX_KEPT = 40
_MAX_DECISIONS = 6
_MAX_LOOSE_ENDS = 8
_MAX_MESSAGE = 8000
_SENTENCE_LIMIT = 240

_DECISION_CUES = ("ecid", "chose", "ing with", "ent with", "opted", "ettled on", "uled out", "nstead of", "ather than",
                  "oot cause", "ecision: ", "deliberately", "intentionally")  # fmt: skip
"""Only a reply with one of these is kept for a closer look. Some lack their first letter, to match either case."""
_DECISION = (
    r"(?i)(?:^|\b(?:I|we)(?:['’](?:ve|m|re)| have| am)? )"
    r"(?:decided|chosen?|opted|settled on|ruled out|(?:going|went|sticking) with|deliberately|intentionally)\b"
    r"|\b(?:I|we)(?:['’](?:ve|m|ll)| have| will)? (?:used?|keep(?:ing)?|kept|left|put|made|switch\w*|moved|stored?)"
    r" .*\b(?:instead of|rather than)\b"
    r"|\b(?:is|are) (?:deliberately|intentionally)\b|^(?:the )?root cause(?: is| was|:) |^decision: "
)
_RULING = (
    r"(?i)(?:^|[,;:] )(?:but |and |please )?(?:never|always|do not|don['’]t|no need|make sure|we (?:want|use|don['’]t)"
    r"|let['’]s (?:use|keep|go with|not))\b(?! (?:know|think|understand|see)\b)|\b(?:must|should (?:never|not|stay))\b"
    r"|^no[,.] \S+ \S+ \S+ \S+"
)
"""What the user laid down, in a prompt that is short enough to be typed rather than pasted."""
_MAX_TYPED = 600
_LOOSE_END = (
    r"(?i)\b(?:still (?:open|needs?|fails?|failing|hits|missing|broken|to do)|not yet|yet to be|remains? (?:open|to be)"
    r"|(?:did|have|has|could|was|were)(?: not|n['’]t)(?: \w+ly| yet| been| able to)* "
    r"(?:run|rerun|test|verif|check|commit|push|fix|implement|finish|reproduce|update|add|get to|address)\w*"
    r"|not (?:pushed|committed|tested|implemented)|(?:are|is) uncommitted|unable to|untested|deferred|out of scope"
    r"|next (?:\w+ )?steps? (?:is|would|will|should|are)|(?:as|for|to) a follow-?up|you(?:['’]ll| will)? need to)\b"
    r"|^(?:todo|next|next steps?|remaining|follow-?ups?|residual risks?|known (?:issues?|limitations?)|caveats?): \S"
)
_LOOSE_HEADING = (
    r"(?i)(?:\w+ ){0,2}(?:next steps?|remaining|follow-?ups?|todos?|still open|open (?:items|questions|issues)|not done"
    r"|known (?:issues|limitations)|caveats|left to do|what.s left)\b[^.]{0,40}$"
)
_PROMISE = r"(?i)\b(?:I(?:['’]ll| will|['’]m going to)|let me)(?!(?: now)? (?:know|exit|stop|wait))\b"
_CONDITION = r"(?i)\b(?:if|once|unless|when|whenever|after|until|say the word)\b"


class Line(Struct, frozen=True):
    """One redacted line of a handoff, and the place in the transcript that shows it."""

    text: str
    path: str
    line: int


class Notes(Struct):
    requests: list[Line] = []
    """The user's first, and the latest three."""
    last_words: list[Line] = []
    decisions: list[Line] = []
    rulings: list[Line] = []
    loose_ends: list[Line] = []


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
            if len(self.requests) > 1 and len(message.text) <= _MAX_TYPED and re.search(_RULING, message.text):
                self.rulings = [*self.rulings[-_MAX_DECISIONS:], message]

    def notes(self) -> Notes:
        last = self.last_reply or self.earlier_closing
        return Notes(
            requests=[_quote(one.text, one, 200 if number else 400) for number, one in enumerate(self.requests)],
            last_words=[_quote(last.text, last, 400)] if last else [],
            decisions=_latest(_DECISION, self.deciding, _may_decide),
            rulings=_latest(_RULING, self.rulings, bool),
            loose_ends=[_quote(text, last) for text in list(_loose_ends(last.text))[:_MAX_LOOSE_ENDS]] if last else [],
        )


def _quote(text: str, message: Prompt | Reply, limit: int = _SENTENCE_LIMIT) -> Line:
    return Line(prose.gist(text, limit), message.at.path, message.at.line)


def _latest(wording: str, messages: Sequence[Prompt | Reply], worth_a_look: Callable[[str], bool]) -> list[Line]:
    found = (
        _quote(sentence, message)
        for message in reversed(messages)
        for line in prose.prose_lines(message.text[:_MAX_MESSAGE], worth_a_look)
        for sentence in prose.split_sentences(line)
        if worth_a_look(sentence.lower()) and re.search(wording, sentence) and not prose.is_question(sentence)
    )
    return list(islice(found, _MAX_DECISIONS))


def _may_decide(text: str) -> bool:
    return any(map(text.__contains__, _DECISION_CUES))


def _loose_ends(message: str) -> Iterator[str]:
    """What the last message leaves open: items under such a heading, things owned up to, promises and questions."""
    lines, listing = prose.prose_lines(message[-_MAX_MESSAGE:]), False
    for number, line in enumerate(lines, 1):
        if listing and prose.is_item(line):
            yield prose.without_bullet(line)
            continue
        listing = not prose.is_item(line) and bool(re.match(_LOOSE_HEADING, prose.without_bullet(line)))
        is_heading = line.startswith("#") or (listing and ": " not in line)
        for sentence in () if is_heading else prose.split_sentences(line):
            if re.search(_LOOSE_END, sentence) or (number == len(lines) and _looks_ahead(sentence)):
                yield sentence


def _looks_ahead(sentence: str) -> bool:
    return prose.is_question(sentence) or bool(re.search(_PROMISE, sentence) and not re.search(_CONDITION, sentence))

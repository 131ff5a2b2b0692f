"""Which sentences of a message are questions that wait for an answer."""

from watchbill.grade import prose
from watchbill.grade.patterns import lazy
from watchbill.grade.recall.passages import Passage

_MAX_TYPED = 1500
_SHORT_PROMPT = 240
_FLAGS = ("⚑", "🚩")
_UNMARKED = lazy(
    r"(?i)(?:(?:ok|okay|so|and|but|also|hm+|wait)\W++)*+"
    r"(?:why|what|how|where|which|who)(?:['’]s| (?:is|are|was|were|do|does|did|can|should|would)(?:n['’]t)?) [^.!]+$"
)
_CODE = lazy(r"[{};]|=>|\?\?\s\S|\?[.:]\S| \? |^\W+$")
_SPAN = lazy("`[^`]*`")


def questions_in(message: Passage, *, is_last: bool) -> list[str]:
    return _of_user(message.text) if message.kind == "prompt" else _of_agent(message, is_last)


def _of_user(prompt: str) -> list[str]:
    """A long prompt is mostly pasted, and what the user asks stands before or after the rest."""
    lines = prose.prose_lines(prompt)
    if len(prompt) > _MAX_TYPED and len(lines) > 2:
        lines = [lines[0], lines[-1]]
    said = [sentence for line in lines for sentence in prose.split_sentences(line)]
    questions = [one for one in said if _is_question(one) or (len(lines) == 1 and _UNMARKED.match(one))]
    return said if questions and len(" ".join(questions).split()) < 4 and len(prompt) < _SHORT_PROMPT else questions


def _of_agent(reply: Passage, is_last: bool) -> list[str]:
    """What it flags, and what the session ends on. Its other questions are to itself, or the user has moved on."""
    lines = prose.prose_lines(reply.text) if "?" in reply.text or not reply.text.isascii() else []
    flagged = [item for item in map(prose.without_bullet, lines) if item.startswith(_FLAGS)]
    while lines and prose.is_item(lines[-1]) and not prose.is_question(lines[-1]):
        lines.pop()  # The choices that follow a question.
    ending = prose.split_sentences(lines[-1]) if lines and reply.closing and is_last else []
    return flagged or list(filter(_is_question, ending))


def _is_question(sentence: str) -> bool:
    return prose.is_question(sentence) and not _CODE.search(_SPAN.sub("code", sentence))

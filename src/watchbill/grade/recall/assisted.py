"""The three uses that the grader has for a model. Each is given one by its caller, and can do without its reply.

A model only words or points: a summary stands beside the answer that it sums up, and a route or a name is one of
those that it was offered. No verdict depends on it.
"""

import re
from collections import Counter
from contextlib import suppress
from typing import Protocol, Unpack

from msgspec.structs import replace

from watchbill.base.errors import UsageError, WatchbillError
from watchbill.base.redaction import redact
from watchbill.base.text import one_line
from watchbill.grade.prose import clip
from watchbill.grade.recall.answers import Answer, ask
from watchbill.grade.recall.belief_check import Belief, beliefs
from watchbill.grade.recall.full_text import search
from watchbill.grade.recall.origins import here
from watchbill.grade.recall.questions import Ask
from watchbill.grade.recall.routing import Tool
from watchbill.grade.recall.statements import read_statement, topic
from watchbill.grade.records import Filters, ModelNote
from watchbill.grade.scanner.update import Progress

_LONGEST_SUMMARY = 240
_MOST_NAMES = 12
_TOOLS: dict[Tool, str] = {
    "blame": "who changed a file",
    "rates": "which model or harness succeeds most, or most cheaply",
    "usage": "money and tokens spent",
    "commits": "commits and pushes",
    "asks": "questions that still wait for an answer",
    "claims": "untrue claims of success",
    "verdict": "whether the latest work passed its tests",
    "handoff": "where the last session stopped, and what is left",
    "beliefs": "whether a statement about the code is true",
    "search": "anything else that was said or seen",
}
_SUMMARIZE = "Question: {}\nAnswer: {}\n\nSum up the answer in one short sentence."
# A small model follows an example far better than a description, and would copy a list that ends the prompt.
_ROUTE = """Classify the last question with one word from this list.
{}

Question: How many dollars went on Codex?
Word: usage

Question: What was I in the middle of?
Word: handoff

Question: {}
Word:"""
_RESOLVE = """Match a phrase of the last sentence to one of its names, as in the example, or say none.

Names: load_config, cart.py
Sentence: the settings loader reads YAML
Match: the settings loader = load_config

Names: {}
Sentence: {}
Match:"""


class Helper(Protocol):
    def announce(self, prompts: list[str]) -> str:
        """Tell the user what these will cost, before the first is sent. Gives the model's name."""

    def complete(self, prompt: str) -> str: ...


def summarize(asks: list[Ask], helper: Helper) -> list[Ask]:
    """Give each question that has an answer a `model_note` of one line."""
    answered = [one for one in asks if one.answer]
    notes = _consult(helper, [_SUMMARIZE.format(one.question, one.answer) for one in answered])
    for one, note in zip(answered, notes, strict=True):
        said = topic(note.text or "")
        on_topic = 3 * len(said & topic(f"{one.question} {one.answer}")) >= len(said) > 0
        sound = on_topic and len(note.text or "") <= _LONGEST_SUMMARY and not (note.text or "").endswith("?")
        one.model_note = note if sound else _passed_over(note, "is no summary of the answer")
    return asks


def routed_ask(
    question: str, helper: Helper, *, progress: Progress | None = None, **filters: Unpack[Filters]
) -> Answer:
    """As `ask`, with the tool picked by the model."""
    answer = ask(question, progress=progress, **filters)
    tools = "\n".join(f"{name} ({use})" for name, use in _TOOLS.items())
    [note] = _consult(helper, [_ROUTE.format(tools, question)])
    tool = next((name for name in _TOOLS if name == _bare(note.text).lower()), None)
    with suppress(UsageError):  # The question is not of the kind that this tool takes.
        if tool and (
            (routed := ask(question, tool=tool, progress=progress, **filters)).found or tool == answer.route.tool
        ):
            return replace(routed, model_note=note)
    return replace(
        answer, model_note=_passed_over(note, "names a tool that finds nothing" if tool else "names no tool")
    )


def resolved_beliefs(
    statement: str, helper: Helper, *, limit: int = 10, progress: Progress | None = None, **filters: Unpack[Filters]
) -> Belief:
    """As `beliefs`, with plain words ("the date parser") replaced by the name that sessions use (`parse_date`)."""
    belief = beliefs(statement, limit=limit, progress=progress, **filters)
    if not (names := _names_near(statement, belief.anchors, here(filters))):
        return replace(belief, model_note=ModelNote(fallback="The sessions have no name that it could mean."))
    [note] = _consult(helper, [_RESOLVE.format(", ".join(names), statement)])
    words, _, name = map(_bare, (note.text or "").partition("="))
    meant = re.search(rf"(?i)(?<!\w){re.escape(words)}(?!\w)", statement) if words and name in names else None
    if not meant or not topic(rest := statement[: meant.start()] + statement[meant.end() :]):
        return replace(belief, model_note=_passed_over(note, "ties no words of the statement to one of the names"))
    restated = f"{rest[: meant.start()]}`{name}`{rest[meant.start() :]}"
    if (resolved := beliefs(restated, limit=limit, **filters)).decided_by or not belief.decided_by:
        return replace(resolved, model_note=note)
    return replace(belief, model_note=_passed_over(note, "gives a name of which there is no such record"))


def _names_near(statement: str, known: list[str], filters: Filters) -> list[str]:
    hits = search(statement.replace('"', " "), limit=30, **filters)
    names = Counter(name for hit in hits for name in read_statement(hit.excerpt).anchors if len(name) <= 80)
    return [name for name, _ in names.most_common() if name not in known][:_MOST_NAMES]


def _consult(helper: Helper, prompts: list[str]) -> list[ModelNote]:
    """The only way out to a model. After one failure, no more is sent."""
    prompts = [redact(prompt) for prompt in prompts]
    model, notes = helper.announce(prompts) if prompts else "", []
    try:
        for prompt in prompts:
            notes.append(ModelNote(model, one_line(redact(helper.complete(prompt)))))
    except WatchbillError as error:
        notes += [ModelNote(model, fallback=f"The model gave no reply. {error.cause}")] * (len(prompts) - len(notes))
    return notes


def _passed_over(note: ModelNote, fault: str) -> ModelNote:
    reply = clip(note.text or "", 60)
    return ModelNote(note.model, fallback=note.fallback or f'The model\'s reply, "{reply}", {fault}.')


def _bare(text: str | None) -> str:
    return re.sub(r"^(?:Word|Match):", "", text or "").strip(" `'\"*.")

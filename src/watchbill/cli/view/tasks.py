"""`view task`."""

from typing import TYPE_CHECKING, Any

import click

from watchbill.cli.dialect import Decorator, required, show, table
from watchbill.cli.view.group import changing, command, reading, view

if TYPE_CHECKING:
    from watchbill.coord import Task

_id = click.argument("task_id", metavar="ID")
_description = click.option("--description")
_knowledge = click.option("--from-knowledge", help="The page of knowledge/ that it comes from.")
_blocked_by = click.option("--blocked-by", multiple=True, metavar="ID")
_reason = click.option("--reason")

_VERBS: dict[str, tuple[str, list[Decorator]]] = {
    "claim": ("Take an open task. Of several agents, exactly one gets it.", []),
    "assign": ("Give a task to an agent.", [click.argument("to", metavar="AGENT"), click.option("--note")]),
    "accept": ("Accept a task that was given to you.", []),
    "decline": ("Give a task back.", [_reason]),
    "start": ("Start work on a task.", []),
    "pause": (
        "Mark a task as blocked, or leave it open for others.",
        [click.option("--status", type=click.Choice(["blocked", "open"]), default="blocked")],
    ),
    "done": ("Mark a task as done.", []),
    "drop": ("Give a task up for good.", [_reason]),
    "update": (
        "Change a task's description, note or blockers.",
        [
            _description,
            _knowledge,
            _blocked_by,
            click.option("--assigned-note"),
            click.option("--replace-blocked-by", is_flag=True),
        ],
    ),
}
"""Each is a method of `Tasks`, with its help and the parameters that follow the id."""


@view.group()
def task() -> None:
    """Queue work, take it and hand it on."""


@command(task)
@click.argument("words", nargs=-1, metavar="[TITLE]...")
@click.option("--title")
@_description
@click.option("--dedup-key", help="With the title, makes a second call give the first one's task.")
@_knowledge
@_blocked_by
def create(words: tuple[str, ...], title: str | None, **fields: Any) -> None:
    """Add an open task."""
    created = changing().tasks.create(required("--title", title, words), **fields)
    show(created, _table([created]))


@command(task, "list")
@click.option("--status", type=click.Choice(["open", "claimed", "in_progress", "blocked", "done", "dropped"]))
@click.option("--owner")
@_knowledge
def list_(**filters: Any) -> None:
    """List tasks, oldest first."""
    tasks = reading().tasks.all(**filters)
    show(tasks, _table(tasks), report=True)


@command(task, "show")
@_id
def show_(task_id: str) -> None:
    """Show one task."""
    found = reading().tasks.get(task_id)
    details = {
        "Assigned by": found.assigned_by,
        "Note": found.assigned_note,
        "Declined": found.decline_reason,
        "Dropped": found.drop_reason,
        "Blocked by": ", ".join(id[:8] for id in found.blocked_by or ()),
        "Knowledge": found.from_knowledge,
        "Description": found.description,
    }
    show(found, "\n".join([_table([found]), *(f"{label}: {text}" for label, text in details.items() if text)]))


def _add_verb(verb: str, help: str, parameters: list[Decorator]) -> None:
    def move(**arguments: Any) -> None:
        moved = getattr(changing().tasks, verb)(**arguments)
        show(moved, _table([moved]))

    move.__doc__ = help
    for add_parameter in reversed([_id, *parameters]):
        add_parameter(move)
    command(task, verb)(move)


def _table(tasks: "list[Task]") -> str:
    return table([(each.id[:8], each.status, each.owner or "—", each.title) for each in tasks], "No tasks.")


for _verb, (_help, _parameters) in _VERBS.items():
    _add_verb(_verb, _help, _parameters)

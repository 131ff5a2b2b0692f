"""`watchbill setup`."""

import difflib
import shutil
import sys
import textwrap
from typing import TYPE_CHECKING

import click

from watchbill.base.errors import WatchbillError
from watchbill.cli.grade.options import refresh
from watchbill.cli.output import json_option, print_json, print_text, warn
from watchbill.loop import HARNESSES

if TYPE_CHECKING:
    from watchbill.loop import Change, Choices, GateMode, Replay

_SHOWN_SEND_BACKS = 5
_GATE = {
    "enforce": "The gate sends an unbacked claim back to the agent. With --gate report, it only tells you.",
    "report": "The gate only tells you of an unbacked claim. With --gate enforce, it goes back to the agent.",
}
_HANDOFFS = (
    "Each session leaves a handoff in .seedrop/view/continuity/, which git can see: its goal, its closing message, "
    "its changed files and its test commands, with secrets redacted. With --no-handoffs, none does."
)


@click.command()
@click.option(
    "--harness", "harnesses", multiple=True, type=click.Choice(list(HARNESSES)), help="Only these [default: all]."
)
@click.option("--gate", type=click.Choice(list(_GATE)), help="Send unbacked claims back, or only report them.")
@click.option("--handoffs/--no-handoffs", default=None, help="Whether sessions leave redacted handoffs in the repo.")
@click.option("--remove", is_flag=True, help="Take the hooks and the MCP server out again.")
@click.option("--diff", "show_diff", is_flag=True, help="Show every line that would change, and change nothing.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@json_option
def setup(
    harnesses: tuple[str, ...],
    gate: "GateMode | None",
    handoffs: bool | None,
    remove: bool,
    show_diff: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Wire this repo into Claude Code, Codex, Gemini CLI and OpenCode.

    Their sessions then start with the repo's context, lease the files that they edit, get each other's messages, have
    their claims checked, and leave handoffs. Your other settings are kept.
    """
    from watchbill.loop import Choices, Installation

    installation, keys = Installation(), list(dict.fromkeys(harnesses or HARNESSES))
    say = warn if as_json else print_text
    planned = installation.plan(keys, remove=remove)
    names = [change.path.relative_to(installation.root).as_posix() for change in planned]
    say("\n".join(map(_diff if show_diff else _summary, names, planned)) or "No harness's settings need a change.")
    earlier = None if remove else installation.state.choices()
    base = earlier or Choices()
    choices = Choices(gate or base.gate, base.handoffs if handoffs is None else handoffs)
    past = None
    if not remove:
        refresh()
        past = installation.past_send_backs()
        say(_terms(past, choices))
    applied = not show_diff and (yes or not (planned or (past and choices != earlier)) or _approved())
    if applied and remove:
        installation.remove(planned)
    elif applied:
        installation.install(planned, choices)
    if as_json:
        print_json({"applied": applied, "changed": names, "past": past, "hooks": installation.report()})
    elif applied and planned:
        say("Removed. Handoffs and tasks stay in .seedrop/." if remove else _next_steps(keys))


def _summary(name: str, change: "Change") -> str:
    verb = "create" if not change.before else "edit" if change.after else "delete"
    jobs = {
        "hooks": [harness.title for harness in HARNESSES.values() if harness.hooks_file == name],
        "MCP server": [harness.title for harness in HARNESSES.values() if harness.mcp_file == name],
    }
    [title] = {title for titles in jobs.values() for title in titles}
    return f"{verb:<7}{name:<32}{title}: our {' and '.join(job for job, titles in jobs.items() if titles)}"


def _diff(name: str, change: "Change") -> str:
    return "\n".join(
        difflib.unified_diff(change.before.splitlines(), change.after.splitlines(), name, name, lineterm="")
    )


def _terms(past: "Replay", choices: "Choices") -> str:
    lines = ["Leases, tasks and messages are kept in .seedrop/.", "", _wrapped(_GATE[choices.gate])]
    if past.sessions:
        lines.append(
            f"Recent sessions here: {past.sessions:,}. Claims that it would have sent back: {len(past.send_backs):,}."
        )
    else:
        lines.append("There is no past session here to try it on.")
    for sent in past.send_backs[:_SHOWN_SEND_BACKS]:
        lines += [f'  {sent.harness} {sent.session_id}, turn {sent.turn}: "{sent.claim}"', f"    {sent.reason}"]
    handoffs = _HANDOFFS if choices.handoffs else "Sessions leave no handoffs in the repo."
    return "\n".join([*lines, "", _wrapped(handoffs), ""])


def _wrapped(text: str) -> str:
    return textwrap.fill(text, min(shutil.get_terminal_size().columns, 100), break_on_hyphens=False)


def _approved() -> bool:
    if not sys.stdin.isatty():
        raise WatchbillError("Nothing was changed, as there is no terminal to ask at.", "To approve, add --yes.")
    if not click.confirm("Go ahead?", err=True):
        raise WatchbillError("Nothing was changed.", "--diff shows every line.")
    return True


def _next_steps(keys: list[str]) -> str:
    steps = [f"  In {HARNESSES[key].title}, {HARNESSES[key].next_step}." for key in keys if HARNESSES[key].next_step]
    return "\n".join(["Done. It holds from each harness's next session; --remove undoes it.", *steps])

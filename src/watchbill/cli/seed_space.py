"""`seed-space`: the commands of `watchbill space` and `watchbill view`, with the habits of Seedrop's own program."""

import sys

import click

from watchbill.base.errors import UsageError
from watchbill.cli.dialect import SEED_SPACE
from watchbill.cli.output import Program
from watchbill.cli.space import space
from watchbill.cli.view import view


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.pass_context
def program(ctx: click.Context) -> None:
    """Spaces and the workspace view. The word `view` is optional."""
    ctx.meta[SEED_SPACE] = True


program.commands = {**space.commands, **view.commands, "view": view}


def main() -> None:
    """Every error, a wrong call included, exits with 1."""
    status = program.main(_as_click_reads(sys.argv[1:]), prog_name="seed-space", standalone_mode=False)
    sys.exit(1 if status == UsageError.exit_status else status)


def _as_click_reads(words: list[str]) -> list[str]:
    """The command's names first: Seedrop lets flags stand anywhere."""
    command: click.Command = program
    path: list[str] = []
    early: list[str] = []
    while isinstance(command, click.Group) and words:
        if words[0] in command.commands:
            command = command.commands[words[0]]
            path.append(words.pop(0))
        elif words[0] != "--help" and (words[0].startswith("--") or (early and early[-1].startswith("--"))):
            early.append(words.pop(0))
        else:
            break
    if isinstance(command, click.Group):
        return [*path, *(words if words and words[0] != "help" else ["--help"])]
    return [*path, *early, *words]

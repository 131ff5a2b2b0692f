"""What lets one definition of the coordination commands serve both `watchbill` and `seed-space`.

`watchbill` prints short text unless asked for JSON. `seed-space` prints JSON, except for the reports.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from watchbill.base.text import one_line
from watchbill.cli.output import print_json, print_text, warn

SEED_SPACE = "seed-space"
"""The key in click's `meta` that marks a call of `seed-space`."""

_OPTION = re.compile(r"--[^\s=]*(?=$|=)")

PATH = click.Path(path_type=Path)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def ambient(*names: str, **settings: Any) -> click.Option:
    """An option that many commands take. It is read with `given`, and is no argument of theirs."""

    def keep(ctx: click.Context, option: click.Parameter, value: object) -> None:
        ctx.meta[f"given.{option.name}"] = value

    return click.Option(names, expose_value=False, callback=keep, **settings)


def given(name: str) -> Any:
    return click.get_current_context().meta.get(f"given.{name}")


JSON = ambient("--json", is_flag=True, help="Print the result as one JSON value.")
IDENTITY = [
    ambient("--agent", "--passport-id", "agent", metavar="NAME", help="Who acts [default: the passport's agent]."),
    ambient("--passport", type=PATH, help="A passport file, made on first use."),
    ambient("--quiet", is_flag=True, help="Do not say who acts."),
]


class _Command(click.Command):
    """Only `--name` is an option, so that a message or an intent may start with a dash."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: each for each in self.get_params(ctx) if isinstance(each, click.Option) for name in each.opts}
        words, flags, positionals = list(args), [], []
        while words and (word := words.pop(0)) != "--":
            name = word.partition("=")[0]
            option = options.get(name)
            if not (option or _OPTION.fullmatch(name)):
                positionals.append(word)
                continue
            if name == word and words and not _OPTION.match(words[0]) and not (option and option.is_flag):
                word = f"{name}={words.pop(0)}"
            if option or not ctx.meta.get(SEED_SPACE):
                flags.append(word)
            else:  # Seedrop passes over a flag that it does not know, with its value.
                warn(f"warning: {name} is not an option of this command, and was ignored.")
        return super().parse_args(ctx, [*flags, "--", *positionals, *words] if positionals or words else flags)


def command_maker(options: list[click.Option]) -> Callable[..., Callable[[Callable[..., None]], click.Command]]:
    """A decorator of a group's commands, which gives each these options after its own."""

    def maker(group: click.Group, name: str | None = None) -> Callable[[Callable[..., None]], click.Command]:
        def decorate(function: Callable[..., None]) -> click.Command:
            command = group.command(name, cls=_Command)(function)
            command.params += [*options, JSON]
            return command

        return decorate

    return maker


follow_option = click.option("--follow", is_flag=True, help="Go on printing them as they come; as JSON, one a line.")


def wait_option(help: str) -> Decorator:
    return click.option(
        "--wait", type=click.FloatRange(0), is_flag=False, flag_value="inf", default=0, metavar="[SECONDS]", help=help
    )


def wants_json(*, report: bool = False) -> bool:
    return bool(given("json") or (click.get_current_context().meta.get(SEED_SPACE) and not report))


def show(value: object, text: str, *, report: bool = False) -> None:
    if wants_json(report=report):
        print_json(value)
    else:
        print_text(text)


def show_line(value: object) -> None:
    """Compact JSON, for a stream of values or one that has a budget."""
    import msgspec

    click.echo(msgspec.json.encode(value))


def show_streamed(value: object, text: str) -> None:
    if wants_json():
        show_line(value)
    else:
        print_text(text)


def announce(agent: str) -> None:
    """People who drive several agents by hand need to see whose name goes on a change."""
    if sys.stderr.isatty() and not (given("quiet") or os.environ.get("SEEDROP_QUIET")):
        warn(f"[acting as {agent}]")


def required(name: str, *spellings: str | tuple[str, ...] | None) -> str:
    """A value that may be given as an option, or as one or more words."""
    for spelling in spellings:
        if spelling:
            return spelling if isinstance(spelling, str) else " ".join(spelling)
    raise click.UsageError(f"Missing {name}.")


def table(rows: Iterable[Iterable[object]], otherwise: str) -> str:
    """A line a row, whatever its cells hold, with tabs between them."""
    return "\n".join("\t".join(one_line(str(cell)) for cell in row) for row in rows) or otherwise

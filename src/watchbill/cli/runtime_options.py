"""What the commands that open the runtime share."""

import logging
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import click

from watchbill.base.text import printable
from watchbill.cli.output import warn
from watchbill.cli.turn_progress import CLEAR_LINE

F = TypeVar("F", bound=Callable[..., None])


def _dollars(typed: str) -> float:
    """click's own ranges let `nan` through, which no spending would ever exceed."""
    if not 0 <= (amount := float(typed.removeprefix("$"))) <= 1e9:
        raise ValueError(f"{typed} is not between 0 and a billion.")
    return amount


config_option = click.option(
    "--config", type=click.Path(path_type=Path), metavar="DIR", help="The folder of .env and bots/."
)
bot_option = click.option("--bot", "bot_id", default="default", show_default=True, metavar="ID", help="The bot to ask.")
model_option = click.option("--model", default="", metavar="NAME", help="A model in place of the bot's own, or auto.")
_SPENDING = (
    click.option("--max-usd", type=_dollars, metavar="N", help="The most to spend.  [default: BUDGET_RUN_USD, $5]"),
    click.option(
        "--max-tokens", type=click.IntRange(0), metavar="N", help="The most tokens.  [default: BUDGET_RUN_TOKENS]"
    ),
    click.option("--yes", is_flag=True, help="Give every approval that would be asked for."),
)


def spending_options(command: F) -> F:
    """The caps and approvals of work that a command sets off."""
    for option in reversed(_SPENDING):
        command = option(command)
    return command


def approver(yes: bool) -> Callable[[str], Awaitable[bool]]:
    """With no terminal and no --yes, it denies. Questions that come together are asked one by one."""
    import asyncio

    terminal = asyncio.Lock()

    async def approve(question: str) -> bool:
        async with terminal:
            return yes or (sys.stdin.isatty() and await _confirm(question))

    return approve


async def _confirm(question: str) -> bool:
    """Waits without blocking, so that the turn stays ours and Ctrl-C still works."""
    import asyncio

    await asyncio.sleep(0.01)  # The events that led here are shown first, or they would land in the question.
    click.echo(f"{CLEAR_LINE}{printable(question)}\n[y/N] ", nl=False, err=True)
    typed, loop = asyncio.Event(), asyncio.get_running_loop()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


class _Stderr(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._recent: deque[str] = deque(maxlen=20)

    def emit(self, record: logging.LogRecord) -> None:
        if (text := self.format(record).strip()) not in self._recent:
            self._recent.append(text)
            warn(text)


def log_to_stderr(*, progress: bool) -> None:
    """Show warnings, without repeating a recent one, and with `progress` also what is being fetched."""
    logging.getLogger().addHandler(_Stderr())
    logging.getLogger("watchbill").setLevel(logging.INFO if progress else logging.WARNING)
    logging.getLogger("psycopg").setLevel(logging.ERROR)  # It warns of each reconnection; we report what matters.

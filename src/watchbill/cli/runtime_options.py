"""What the commands that open the runtime share."""

import logging
from collections import deque
from pathlib import Path

import click

from watchbill.cli.output import warn

config_option = click.option(
    "--config", type=click.Path(path_type=Path), metavar="DIR", help="The folder of .env and bots/."
)
bot_option = click.option("--bot", "bot_id", default="default", show_default=True, help="The bot that answers.")
model_option = click.option("--model", default="", help="A model in place of the bot's own.")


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

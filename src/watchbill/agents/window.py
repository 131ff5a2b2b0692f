"""The part of a session that its model is still shown, and what is remembered about how it was shown."""

import msgspec

from watchbill.agents.messages import Entry


class Memo(msgspec.Struct, omit_defaults=True):
    """What keeps a prompt's prefix the same from turn to turn, until older messages leave the prompt."""

    laid_at: tuple[int, int] = (1, 0)
    """The window's `watermark` and `archived`."""
    first_seen: dict[str, dict[str, str]] = {}
    last_seen: dict[str, dict[str, str]] = {}
    offered: list[str] = []
    widenings: int = 0
    """In how many turns the offered tools grew."""
    section_index: str | None = None

    def copy(self) -> "Memo":
        return msgspec.convert(msgspec.to_builtins(self), Memo)


class Window(msgspec.Struct):
    watermark: int
    """The `seq` of its first message. Earlier ones stay in the log."""
    archived: int
    """The last `seq` that a section covers."""
    memo: Memo
    entries: list[Entry]

    def current_memo(self) -> Memo:
        """A copy to work on. Tools stand first in a prompt, so their part of the cache can outlast the rest."""
        memo, now = self.memo.copy(), (self.watermark, self.archived)
        return memo if memo.laid_at == now else Memo(now, offered=memo.offered, widenings=memo.widenings)

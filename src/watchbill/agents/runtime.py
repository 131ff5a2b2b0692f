"""The agent runtime, opened by whoever wants to play turns."""

import textwrap
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from uuid import UUID

import msgspec

from watchbill.agents.bots import Bots
from watchbill.agents.channels import Channels
from watchbill.agents.database.connection import Database, open_database
from watchbill.agents.providers.directory import Providers
from watchbill.agents.seams import Seams
from watchbill.agents.settings import Settings
from watchbill.agents.turns.keeper import Keeper
from watchbill.agents.turns.log import request_cancel
from watchbill.agents.turns.player import Player
from watchbill.agents.turns.request import TurnRequest
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import UsageError

MAX_MESSAGE_CHARS = 1_000_000


class Runtime:
    def __init__(self, settings: Settings, database: Database, seams: Seams) -> None:
        self.settings = settings
        self.bots = Bots(settings.config / "bots")
        self.channels = Channels(database)
        self.providers = Providers(settings)
        self._database = database
        player = Player(self.channels, self.bots, self.providers)
        self._keeper = Keeper(database, lambda log: Turn(log, settings, seams), player.play)

    @classmethod
    @asynccontextmanager
    async def open(
        cls, settings: Settings, seams: Seams | None = None, *, adopt: bool = True
    ) -> AsyncIterator["Runtime"]:
        """Open the database and play turns until the block ends. Open turns are then left for the next owner.

        With `adopt`, this process also goes on with the turns of processes that have died.
        """
        async with AsyncExitStack() as stack:
            database = await stack.enter_async_context(open_database(settings.database_url))
            runtime = cls(settings, database, seams or Seams())
            stack.push_async_callback(runtime.providers.close)
            await stack.enter_async_context(runtime._keeper.running(adopt=adopt))
            yield runtime

    async def send(
        self,
        request: TurnRequest,
        *,
        channel_id: UUID | None = None,
        client_id: str | None = None,
        session_id: UUID | None = None,
    ) -> Turn:
        """Store a message and begin its turn, which goes on whether or not anyone watches it.

        The channel is found by id, then by client id, or else created.
        """
        if not request.text.strip():
            raise UsageError("The message is empty.", "Send some text.")
        if len(request.text) > MAX_MESSAGE_CHARS:
            raise UsageError(f"The message is longer than {MAX_MESSAGE_CHARS:,} characters.", "Put it in a file.")
        bot = self.bots.get(request.bot_id)
        name = None if client_id else textwrap.shorten(request.text[:200], 60, placeholder="…")
        channel = await self.channels.open(bot.id, channel_id=channel_id, client_id=client_id, name=name)
        session = await self.channels.session(channel, session_id)
        cwd = request.cwd or str(self.settings.workspace_of(bot.id))
        return await self._keeper.submit(session, msgspec.structs.replace(request, cwd=cwd))

    def playing(self, channel_id: UUID) -> Turn | None:
        """The channel's oldest open turn in this process."""
        turns = (hold.turn for hold in self._keeper.holds.values())
        return next((turn for turn in turns if turn.log.session.channel_id == channel_id), None)

    async def cancel(self, channel_id: UUID) -> list[str]:
        """Stop a channel's open turns, in whichever process. Gives the status that each had."""
        return await request_cancel(self._database, channel_id)

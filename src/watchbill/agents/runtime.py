"""The agent runtime, opened by whoever wants to play turns."""

import textwrap
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime
from uuid import UUID, uuid4

import msgspec

from watchbill.agents.backup.archive import refuse_half_restored
from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.catalogue import Catalogue
from watchbill.agents.channel_config import ChannelConfig
from watchbill.agents.channels import Channel, Channels
from watchbill.agents.context.compaction import compact
from watchbill.agents.context.preview import Preview, preview
from watchbill.agents.database.connection import Database, open_database
from watchbill.agents.database.notices import Notices
from watchbill.agents.folders import Folders
from watchbill.agents.heartbeats.heartbeats import Heartbeats
from watchbill.agents.integrations.hub import Integrations
from watchbill.agents.providers.directory import Providers
from watchbill.agents.rate_limit import RateLimit
from watchbill.agents.retrieval.retrieval import Retrieval
from watchbill.agents.seams import Seams
from watchbill.agents.sections import Sections, Summary
from watchbill.agents.settings import Settings
from watchbill.agents.spending.budgets import Budgets
from watchbill.agents.tasks.tasks import Tasks
from watchbill.agents.tools.approvals import Approvals
from watchbill.agents.tools.toolbox import Toolbox
from watchbill.agents.traces.recorder import Recorder
from watchbill.agents.traces.reports import TraceReports
from watchbill.agents.turns.keeper import Keeper
from watchbill.agents.turns.log import TurnLog, request_cancel
from watchbill.agents.turns.player import prepare
from watchbill.agents.turns.request import TurnRequest
from watchbill.agents.turns.turn import Turn
from watchbill.agents.window import Memo, Window
from watchbill.agents.workflows.workflows import Workflows


class Runtime:
    def __init__(self, settings: Settings, database: Database, seams: Seams) -> None:
        self.settings = settings
        self.database = database
        self.seams = seams
        self.notices = Notices(database)
        self.catalogue = Catalogue(settings)
        self.channels = Channels(database)
        self.sections = Sections(database)
        self.providers = Providers(self)
        self.traces = Recorder(self)
        self.reports = TraceReports(self)
        self.retrieval = Retrieval(self)
        self.toolbox = Toolbox(self)
        self.approvals = Approvals(database, self.notices)
        self.budgets = Budgets(self)
        self.tasks = Tasks(self)
        self.heartbeats = Heartbeats(self)
        self.workflows = Workflows(self)
        self.integrations = Integrations(self)
        self.rate_limit = RateLimit(settings)
        self.keeper = Keeper(self)

    @classmethod
    @asynccontextmanager
    async def open(
        cls, settings: Settings, seams: Seams | None = None, *, adopt: bool = True
    ) -> AsyncIterator["Runtime"]:
        """Open the database and play turns until the block ends. Open turns are then left for the next owner.

        With `adopt`, this process is a server: it goes on with dead processes' turns, and logs broken definitions.
        """
        refuse_half_restored()
        async with AsyncExitStack() as stack:
            database = await stack.enter_async_context(open_database(settings.database_url))
            runtime = cls(settings, database, seams or Seams())
            for part in (
                runtime.notices.listening(),
                runtime.catalogue.connected(database, runtime.notices),
                runtime.providers,
                runtime.traces.recording(),
                runtime.retrieval,
                runtime.toolbox,
                runtime.budgets.ledger.kept(),
                runtime.integrations,
                runtime.keeper.running(adopt=adopt),
            ):
                await stack.enter_async_context(part)
            if adopt:
                runtime.catalogue.log_problems()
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
        request.validate()
        request = self.placed(request)
        name = None if client_id else textwrap.shorten(request.text[:200], 60, placeholder="…")
        channel = await self.channels.open(request.bot_id, channel_id=channel_id, client_id=client_id, name=name)
        return await self.keeper.submit(await self.channels.session(channel, session_id), request)

    async def cancel(self, channel_id: UUID) -> list[str]:
        """Stop a channel's open turns, in whichever process. Gives the status that each had."""
        return await request_cancel(self.database, channel_id)

    def playing(self, channel_id: UUID) -> Turn | None:
        """The channel's oldest open turn in this process, among those that a person began."""
        holds = self.keeper.holds.values()
        turns = (hold.turn for hold in holds if not hold.turn.finished and not hold.turn.request.unattended)
        return next((turn for turn in turns if turn.log.session.channel_id == channel_id), None)

    async def preview(self, channel: Channel | None, request: TurnRequest) -> Preview:
        """The prompt that this message would get, in a new channel if none is given. Nothing is stored."""
        return await preview(await self._unstored_turn(channel, request))

    async def compact(self, channel: Channel) -> Summary | None:
        """Archive the older turns of the channel's session now."""
        return await compact(await self._unstored_turn(channel, TurnRequest("", channel.bot_id)))

    async def _unstored_turn(self, channel: Channel | None, request: TurnRequest) -> Turn:
        window = await self.channels.window(channel.active_session_id) if channel else Window(1, 0, Memo(), [])
        now = datetime.now(UTC)
        channel = channel or Channel(uuid4(), None, "", request.bot_id, uuid4(), now, now, ChannelConfig())
        turn = Turn(TurnLog(self.database, uuid4(), await self.channels.session(channel), self.placed(request)), self)
        turn.channel = channel
        turn.load(window)
        await prepare(turn)
        return turn

    def placed(self, request: TurnRequest) -> TurnRequest:
        """The request as it is stored: with its folder, and without secrets."""
        own = Folders.of(self.catalogue.get(Bot, request.bot_id), self.settings).own
        return msgspec.structs.replace(
            request, cwd=request.cwd or str(own), text=self.catalogue.hide_secrets(request.text)
        )

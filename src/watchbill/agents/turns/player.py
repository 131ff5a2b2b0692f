"""One turn from its place in the queue to its end, however it ends."""

import asyncio
import logging

from watchbill.agents.bots import Bots
from watchbill.agents.channels import Channels
from watchbill.agents.messages import Status, TurnEnd, UserMessage
from watchbill.agents.providers.directory import Providers
from watchbill.agents.providers.model import ModelError
from watchbill.agents.tools.tool import failure
from watchbill.agents.tools.workspace import Workspace
from watchbill.agents.turns import tool_loop
from watchbill.agents.turns.keeper import Hold
from watchbill.agents.turns.turn import Reply, Turn, TurnCancelledError
from watchbill.base.errors import ConflictError, WatchbillError

log = logging.getLogger(__name__)

_INTERRUPTED = "This call was interrupted, and may or may not have taken effect. Check before you repeat it."
_MOST_OWNERS = 5  # A turn that brings its process down must not bring down every next one.


class UnexpectedError(WatchbillError):
    http_status = 500


class Player:
    def __init__(self, channels: Channels, bots: Bots, providers: Providers) -> None:
        self._channels = channels
        self._bots = bots
        self._providers = providers

    async def play(self, hold: Hold) -> None:
        turn = hold.turn
        outcome: Reply | WatchbillError = ConflictError(
            "This process stopped playing the turn.", "It goes on when a server is up; see the channel's history."
        )
        try:
            outcome = await self._play_to_end(hold)
        except WatchbillError as error:  # Its end could not be stored, so the turn is left to be adopted.
            outcome = error
        except Exception as error:
            outcome = _explained(error)
        finally:
            _announce(turn, outcome)
            turn.finish(outcome)

    async def _play_to_end(self, hold: Hold) -> Reply | WatchbillError:
        turn = hold.turn
        try:
            await self._wait_for_channel(hold)
            turn.load(await self._channels.window(turn.session_id))
            reply = await self._answer(turn)
            await turn.append(TurnEnd("done"))
        except asyncio.CancelledError:
            if not hold.cancelled:
                raise
            await self._break_off(turn, "cancelled")
            return TurnCancelledError()
        except Exception as error:
            explained = _explained(error)
            await self._break_off(turn, "failed", str(explained))
            return explained
        return reply

    async def _wait_for_channel(self, hold: Hold) -> None:
        announced = False
        while True:
            hold.may_be_next.clear()
            if await hold.turn.log.try_start():
                return
            if not announced:
                hold.turn.emit("queued", task_id=hold.turn.id)
                announced = True
            await hold.may_be_next.wait()

    async def _answer(self, turn: Turn) -> Reply:
        request = turn.request
        if request.passive:
            if not turn.messages:
                await turn.append(UserMessage(request.text, metadata=request.metadata))
            return Reply("", [])
        if turn.log.epoch > (_MOST_OWNERS if request.resumable else 1):
            raise WatchbillError("The process that played this turn ended before the turn did.")
        await _close_calls(turn)
        turn.bot = self._bots.get(request.bot_id)
        turn.workspace = Workspace.open(request.cwd, turn.bot, turn.settings)
        turn.model = await turn.seams.choose_model(turn) or await self._providers.model_for(turn.bot, request)
        return await tool_loop.play(turn, self._channels)

    async def _break_off(self, turn: Turn, status: Status, error: str | None = None) -> None:
        """End the turn so that the session can go on: its message is kept, and every call has a result."""
        if not await turn.log.try_start():
            await turn.log.withdraw()
            return
        turn.load(await self._channels.window(turn.session_id))  # An append may have been cut off after its commit.
        if not turn.messages:
            await turn.append(UserMessage(turn.request.text, metadata=turn.request.metadata))
        await _close_calls(turn)
        await turn.append(TurnEnd(status, error))


async def _close_calls(turn: Turn) -> None:
    """Answer the calls that were stored and have no result. Any of them may have run, so none is run again."""
    if calls := turn.unanswered_calls():
        await turn.append(*(failure(call, _INTERRUPTED) for call in calls))


def _explained(error: Exception) -> WatchbillError:
    if isinstance(error, WatchbillError):
        return error
    if not isinstance(error, OSError):
        log.error("A turn failed unexpectedly.", exc_info=error)
    return UnexpectedError(f"The turn failed: {error}")


def _announce(turn: Turn, outcome: Reply | WatchbillError) -> None:
    if isinstance(outcome, TurnCancelledError):
        turn.emit("cancelled")
    elif isinstance(outcome, WatchbillError):
        turn.emit("error", code="llm_error" if isinstance(outcome, ModelError) else "turn_error", message=str(outcome))
    elif turn.request.passive:
        turn.emit("passive_stored")
    else:
        used = outcome.tools_used or None
        turn.emit("response", text=outcome.text, tools_used=used, client_actions=[], correlation_id=turn.id)

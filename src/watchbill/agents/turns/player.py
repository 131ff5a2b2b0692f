"""One turn from its place in the queue to its end, however it ends."""

import asyncio
import logging
from dataclasses import dataclass, field
from functools import partial

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.secret import values_of
from watchbill.agents.context import compaction
from watchbill.agents.folders import Folders
from watchbill.agents.messages import Status, TurnEnd
from watchbill.agents.providers.hearing import listen
from watchbill.agents.providers.model import ModelError
from watchbill.agents.spending.budgets import BudgetError
from watchbill.agents.tools.dispatch import abandon_calls, recover_calls
from watchbill.agents.tools.workspace import Workspace
from watchbill.agents.turns import single_call, tool_loop
from watchbill.agents.turns.turn import Reply, Turn, TurnCancelledError
from watchbill.base.errors import ConflictError, MachineError, WatchbillError

log = logging.getLogger(__name__)

_MOST_OWNERS = 20  # A turn that brings its process down must not bring down every next one.
_ERROR_CODES = {ModelError: "llm_error", BudgetError: "usage_limit_exceeded"}


class UnexpectedError(WatchbillError):
    http_status = 500


@dataclass
class Hold:
    """A turn, and the signals to the task that plays it."""

    turn: Turn
    task: asyncio.Task[None] = field(init=False)
    may_be_next: asyncio.Event = field(default_factory=asyncio.Event)
    cancelled: bool = False
    """A person stopped it. A task that is cancelled without this leaves its turn open, for the next owner."""

    def cancel(self) -> None:
        if not self.cancelled:
            self.cancelled = True
            # A task that is cancelled before its first step never runs its handlers.
            asyncio.get_running_loop().call_soon(self.task.cancel)


async def play(hold: Hold) -> None:
    turn = hold.turn
    outcome: Reply | WatchbillError = ConflictError(
        "This process stopped playing the turn.", "It goes on when a server is up; see the channel's history."
    )
    try:
        outcome = await _play_to_end(hold)
    except Exception as error:  # Its end could not be stored, so the turn is left to be adopted.
        outcome = explained(error)
    else:
        if isinstance(outcome, Reply):
            turn.runtime.integrations.after_turn(turn, outcome)
    finally:
        _announce(turn, outcome)
        turn.runtime.traces.note_end(turn)
        turn.finish(outcome)
    try:
        await _afterwards(turn, outcome)
    except Exception as error:
        log.warning("After a turn: %s", explained(error))


async def prepare(turn: Turn) -> None:
    """Settle who answers, where, and on which model."""
    runtime = turn.runtime
    turn.bot = runtime.catalogue.get(Bot, turn.request.bot_id)
    turn.folders = Folders.of(turn.bot, turn.settings)
    turn.workspace = Workspace.open(turn.request.cwd, turn.bot, turn.settings, runtime.catalogue.hide_secrets)
    turn.workspace.secrets = values_of(runtime.catalogue, turn.request.secrets)
    if turn.request.call:
        turn.model = single_call.no_model()
    else:
        turn.model = await turn.seams.choose_model(turn) or await runtime.providers.model_for(turn)


async def _play_to_end(hold: Hold) -> Reply | WatchbillError:
    turn = hold.turn
    try:
        return await turn.despite_outages(partial(_go_on, hold))
    except asyncio.CancelledError:
        if not hold.cancelled:
            raise
        await turn.despite_outages(partial(_break_off, turn, "cancelled"))
        return TurnCancelledError()
    except Exception as error:
        failure = explained(error)
        await turn.despite_outages(partial(_break_off, turn, "failed", str(failure)))
        return failure


async def _go_on(hold: Hold) -> Reply:
    """From the end of the log, as a new owner would."""
    turn = hold.turn
    await _wait_for_channel(hold)
    turn.load(await turn.runtime.channels.window(turn.session_id))
    reply = await _answer(turn)
    await turn.append(TurnEnd("done"))
    return reply


async def _wait_for_channel(hold: Hold) -> None:
    turn, announced = hold.turn, False
    while True:
        hold.may_be_next.clear()
        if channel := await turn.log.try_start():
            turn.channel = channel
            return
        if not announced:
            turn.emit("queued", task_id=turn.id)
            announced = True
        await hold.may_be_next.wait()


async def _answer(turn: Turn) -> Reply:
    if turn.request.passive:
        if not turn.messages:
            await turn.append(turn.request.as_post() if turn.request.post else turn.request.as_message())
        return Reply("", [])
    if turn.log.epoch > (_MOST_OWNERS if turn.request.resumable else 1):
        raise WatchbillError("The process that played this turn ended before the turn did.")
    turn.runtime.integrations.before_turn(turn)
    await recover_calls(turn)
    await prepare(turn)
    if turn.request.call:
        return await single_call.play(turn, turn.request.call)
    await listen(turn)
    return await tool_loop.play(turn)


async def _break_off(turn: Turn, status: Status, error: str | None = None) -> None:
    """End the turn so that the session can go on: its message is kept, and every call has a result."""
    if not await turn.log.try_start():
        await turn.log.withdraw()
        return
    turn.load(await turn.runtime.channels.window(turn.session_id))  # An append may have been cut off after its commit.
    if not turn.messages:
        await turn.append(turn.request.as_message())
    await abandon_calls(turn)
    await turn.append(TurnEnd(status, error))


async def _afterwards(turn: Turn, outcome: Reply | WatchbillError) -> None:
    """What nobody waits for."""
    if isinstance(outcome, Reply) and not (turn.request.passive or turn.request.call) and compaction.is_due(turn):
        others = [hold.turn for hold in turn.runtime.keeper.holds.values() if hold.turn.compacting]
        if all(other.session_id != turn.session_id for other in others):
            turn.compacting = True
            await compaction.compact(turn)


def explained(error: Exception) -> WatchbillError:
    if isinstance(error, WatchbillError):
        return error
    if isinstance(error, OSError):
        return MachineError.of(error)
    log.error("A turn failed unexpectedly.", exc_info=error)
    return UnexpectedError(f"The turn failed: {error}")


def _announce(turn: Turn, outcome: Reply | WatchbillError) -> None:
    if isinstance(outcome, TurnCancelledError):
        turn.emit("cancelled")
    elif isinstance(outcome, WatchbillError):
        code = next((code for kind, code in _ERROR_CODES.items() if isinstance(outcome, kind)), "turn_error")
        turn.emit("error", code=code, message=str(outcome))
    elif turn.request.passive:
        turn.emit("passive_stored")
    else:
        used, actions = outcome.tools_used or None, turn.client_actions
        turn.emit("response", text=outcome.text, tools_used=used, client_actions=actions, correlation_id=turn.id)

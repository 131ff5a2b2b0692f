"""Work that a bot sets off. It inherits the turn's budget and destination, and is counted, so that it has an end."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn
from uuid import UUID

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.carapace import Delegate
from watchbill.agents.jobs.settings import WorkSettings
from watchbill.agents.tasks.task import Budget, Execution, Task
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import WatchbillError

_SHORTEST_RECURRENCE = timedelta(minutes=1)


@dataclass(frozen=True)
class Lineage:
    turn: Turn
    parent: Task | None
    """None in a chat."""

    @classmethod
    async def of(cls, turn: Turn) -> "Lineage":
        task_id = turn.request.task_id
        return cls(turn, await turn.runtime.tasks.get(task_id) if task_id else None)

    @property
    def root_id(self) -> UUID:
        return self.parent.root_id if self.parent else self.turn.id

    @property
    def depth(self) -> int:
        return self.parent.depth if self.parent else 0

    def inherited(self) -> dict[str, Any]:
        request = self.turn.request
        return {
            "root_id": self.root_id,
            "depth": self.depth,
            "made_by": self.turn.bot.id,
            "made_in": self.turn.id,
            "budget": self.parent.budget if self.parent else Budget(),
            "dispatch_type": request.dispatch_type,
            "dispatch_config": request.dispatch_config,
        }

    def deeper(self) -> int:
        most = self.turn.settings.section(WorkSettings).delegation_max_depth
        if self.depth >= most:
            raise WatchbillError(
                f"This work has been handed on {self.depth} times, which is the limit (DELEGATION_MAX_DEPTH).",
                "Do it yourself, or say that you cannot.",
            )
        return self.depth + 1

    def delegate(self, name: str) -> Delegate:
        """One of the turn's delegates, by its id or a bot's name, in any letter case."""
        delegates, bots = self.turn.draft.equipment.delegates, self.turn.runtime.catalogue.all(Bot)
        names = {bots[key].name.casefold(): key for key in delegates if key in bots and bots[key].name}
        names |= {key.casefold(): key for key in delegates}
        if key := (name if name in delegates else names.get(name.strip().lstrip("@").casefold())):
            return delegates[key]
        raise WatchbillError(
            f"You may not hand work to {name!r}.", f"Your delegates: {', '.join(delegates) or 'none'}."
        )

    def callback(self) -> Task:
        """A further turn in this turn's place, which reports to whomever this turn does."""
        turn, parent = self.turn, self.parent
        if parent is None:
            equipped = Execution(model_override=turn.request.model)
            fields: dict[str, Any] = self.inherited() | {"made_in": None, "execution_config": equipped}
            return Task(**fields, bot_id=turn.bot.id, channel_id=turn.channel.id, task_type="callback")
        place = turn.session_id if parent.isolated else parent.in_session
        return parent.sequel(parent.id, callback=parent.callback, isolated=False, in_session=place)

    async def admit(self, task: Task | None = None) -> None:
        """Refuse one task too many. A task that asks for it is stopped, since nobody is there to stop it."""
        limits, store = self.turn.settings.section(WorkSettings), self.turn.runtime.tasks.store
        in_turn, in_chain, schedules = await store.made(self.turn.bot.id, self.turn.id, self.root_id)
        if in_turn >= limits.task_max_per_turn:
            await self._stop(f"one turn has made {in_turn} tasks (TASK_MAX_PER_TURN)")
        if in_chain >= limits.task_max_per_chain:
            await self._stop(f"one request has led to {in_chain} tasks (TASK_MAX_PER_CHAIN)")
        if task and task.recurrence:
            refuse_rapid(task)
            if schedules >= limits.task_max_schedules:
                await self._stop(f"it already keeps {schedules} schedules (TASK_MAX_SCHEDULES)")

    async def _stop(self, fact: str) -> NoReturn:
        reason = f"The bot {self.turn.bot.id} schedules or delegates without end: {fact}."
        if self.parent:
            await self.turn.runtime.tasks.stop(self.parent, "failed", reason)
        raise WatchbillError(reason, "No more are made. Tell the user.")


def refuse_rapid(schedule: Task) -> None:
    first = schedule.next_run(schedule.scheduled_at)
    if schedule.next_run(first) - first < _SHORTEST_RECURRENCE:
        raise WatchbillError("A bot's schedule may recur at most once a minute.")

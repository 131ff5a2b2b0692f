"""`verify` and `escalate` on a task or a workflow step.

Nothing is kept here between calls. Each decision is read from the turn's log, so any worker can go on with the turn.
"""

import asyncio
import json
from functools import partial

from watchbill import grade
from watchbill.agents import Model, SendBack, ToolCall, Turn, UserMessage
from watchbill.base.errors import WatchbillError
from watchbill.base.text import one_line
from watchbill.loop.check import UsersCheck, judged_from
from watchbill.loop.gate import Gate
from watchbill.loop.model_choice import ChoosingModels, named_model
from watchbill.loop.weakened import note_weakened, refuse_weakened

NOT_VERIFIED = "The work was not verified"

_APPROVAL_SECONDS = 600


class Verifying(ChoosingModels):
    async def choose_model(self, turn: Turn) -> Model | None:
        if rung := _rung(turn):
            return await named_model(turn, turn.request.escalate[rung - 1])
        return await super().choose_model(turn)

    async def extra_context(self, turn: Turn) -> str:
        if not turn.request.verify or turn.messages:
            return ""
        retrying = str(turn.session_id) if turn.request.first_attempt_id else None
        await asyncio.to_thread(refuse_weakened, turn.workspace.root, retrying=retrying)
        check = UsersCheck(turn.request.verify)
        # Without a failure on record, the grader could not tell a mended test from a gutted one.
        turn.request.check = await check.run_before(turn.workspace, partial(_approve_check, turn))
        return check.announcement(turn)

    async def end_of_turn(self, turn: Turn) -> SendBack | None:
        if not turn.request.verify:
            return None
        assessment, output = await UsersCheck(turn.request.verify).run_after(turn, partial(_approve_check, turn))
        if not (objection := Gate().on_check(assessment, output)):
            return None
        await asyncio.to_thread(note_weakened, turn.workspace.root, turn.transcript, assessment, judged_from(turn))
        tries = [message for message in turn.messages if isinstance(message, UserMessage)]
        attempt = tries[-1].attempt
        if sum(one.attempt == attempt for one in tries) < turn.settings.verify_tries:
            return SendBack(objection, attempt=attempt)
        if stronger := await _climb(turn):
            rung, model = stronger
            turn.emit("escalated", from_model=turn.model.name, to_model=model.name, verdict=assessment.verdict)
            return SendBack(objection, model, f"{turn.request.attempt_id}.{rung}")
        raise _not_verified(assessment, len(tries))


def _rung(turn: Turn) -> int:
    """The place in `escalate` of the model that has the turn, from 1. Its attempt's id ends with that number."""
    return int(turn.run_id.partition(".")[2] or 0) if turn.request.escalate else 0


async def _climb(turn: Turn) -> tuple[int, Model] | None:
    """A model that is itself in the list, as the choice of `auto` may be, goes on from its own place."""
    ladder = turn.request.escalate
    own = [place for place, name in enumerate(ladder, 1) if name in _names(turn.model)]
    rung = (_rung(turn) or max(own, default=0)) + 1
    return (rung, await named_model(turn, ladder[rung - 1])) if rung <= len(ladder) else None


def _names(model: Model) -> tuple[str, str]:
    return model.name, f"{model.provider.id}:{model.name}"


async def _approve_check(turn: Turn, question: str) -> bool:
    """Where there is no sandbox. The command is the user's, but the code that it runs is the bot's."""
    if (answer := await turn.seams.approve(question)) is not None:
        return answer
    call = ToolCall("check", "exec_command", json.dumps({"command": turn.request.verify}))
    return await turn.runtime.approvals.ask(turn, call, question.splitlines()[0], _APPROVAL_SECONDS) == "approved"


def _not_verified(assessment: grade.Assessment, tries: int) -> WatchbillError:
    verdict, count = assessment.verdict, f"{tries} tries" if tries > 1 else "1 try"
    receipts = (f"Receipt: `{one.command}` -> {one_line(one.excerpt, 300)}" for one in assessment.receipts)
    return WatchbillError(f"{NOT_VERIFIED} in {count}. It is {verdict}: {grade.MEANINGS[verdict]}.", next(receipts, ""))

"""`watchbill run`: one attempt at a task in a repo, from its check before to its handoff."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from uuid import uuid4

from msgspec import Struct

from watchbill import grade
from watchbill.agents import (
    AssistantMessage,
    Bot,
    Event,
    RunBudget,
    Runtime,
    Settings,
    Turn,
    TurnRequest,
    Workspace,
)
from watchbill.base.background import in_background
from watchbill.base.errors import UsageError, WatchbillError
from watchbill.base.redaction import redact
from watchbill.base.text import one_line, storable
from watchbill.base.tokens import Tokens
from watchbill.coord import Packet, WorkspaceView
from watchbill.loop.attempt import LEASE_SECONDS, Attempt, holding
from watchbill.loop.changes import repo_root
from watchbill.loop.check import Approve, UsersCheck, deny
from watchbill.loop.gate import MOST_SEND_BACKS, Gate
from watchbill.loop.handoff import leave_handoff
from watchbill.loop.killed_runs import finish_killed_runs, on_record
from watchbill.loop.leasing import Leasing
from watchbill.loop.weakened import note_weakened, refuse_weakened


class RunResult(Struct):
    session_id: str
    verdict: str
    reply: str
    tokens: Tokens
    cost_usd: float | None
    handoff: Packet
    model: str
    provider: str
    receipts: list[grade.Receipt]
    changed_files: list[str]
    earlier_versions: dict[str, str]
    """For each changed file that had uncommitted work of the user's, the git object that holds it as it was."""
    check: str | None
    passed_before: bool
    """The check passed before the bot began, so its passing now proves only that nothing broke."""
    model_reason: str | None
    """Why `auto` took its model."""
    unbacked: list[str]
    """For each claim of the closing message that the evidence does not back, why."""

    @property
    def succeeded(self) -> bool:
        return self.verdict in ("passed", "none")


async def run_task(
    task: str,
    *,
    verify: str | None = None,
    folder: Path | None = None,
    bot_id: str = "default",
    model: str = "",
    provider_id: str = "",
    task_class: str = "general",
    tries: int = MOST_SEND_BACKS + 1,
    max_usd: float | None = None,
    max_tokens: int | None = None,
    settings: Settings | None = None,
    approve: Approve = deny,
    on_event: Callable[[Event], None] = lambda event: None,
) -> RunResult:
    """Have a bot do the task in the repo around `folder`.

    `verify` is the check: by default the view's verification commands, and none if it is empty. `max_usd` and
    `max_tokens` replace the default caps.
    """
    if not (task := storable(task)).strip():
        raise UsageError("The task is empty.", "Say what the bot is to do.")
    settings = settings or Settings.load()
    folder = (folder or Path.cwd()).resolve()
    root = repo_root(folder)
    finish_killed_runs(root)
    refuse_weakened(root)
    attempt_id = str(uuid4())
    view = WorkspaceView.open(root, agent=f"{bot_id}-{attempt_id[:8]}")
    at_start = view.snapshot()
    await asyncio.to_thread(at_start.sync)
    check, before = _check(verify, at_start, folder), None
    leasing = Leasing(view.leases, one_line(redact(task), 120), LEASE_SECONDS)
    async with (
        holding(leasing),
        Attempt(view, at_start, leasing, check, Gate(tries - 1), approve) as attempt,
        Runtime.open(settings, attempt, adopt=False) as runtime,
    ):
        bot = runtime.catalogue.get(Bot, bot_id)
        workspace = Workspace.open(root, bot, settings, runtime.catalogue.hide_secrets)
        if check:
            on_event({"type": "check_start", "command": check.command})
            async with in_background(_load_ahead(runtime, provider_id or bot.model_provider_id, model or bot.model)):
                before = await check.run_before(workspace, approve)
            on_event({"type": "check_result", "command": check.command, "exit_code": before.exit_code})
        request = TurnRequest(
            task,
            bot.id,
            model,
            provider_id,
            cwd=str(root),
            max_iterations=settings.run_max_iterations,
            attempt_id=attempt_id,
            task_class=task_class,
            check=before,
            resumable=False,
            budget=RunBudget(attempt_id, max_usd, max_tokens),
        )
        runtime.catalogue.log_problems()
        attempt.changes.start(workspace.hidden())  # What the check itself wrote is not the bot's work.
        turn = await runtime.send(request)
        with on_record(view, str(turn.session_id)):
            try:
                reply = await _follow(runtime, turn, on_event)
            except (WatchbillError, asyncio.CancelledError) as error:
                if _answers(turn) and (changed := attempt.changed()):  # The user and the next agent must know of it.
                    on_event({"type": "warning", "message": f"Half-done work is left in {', '.join(changed)}."})
                    _hand_over(turn, view, f"The run stopped early: {str(error) or 'it was interrupted.'}", changed)
                raise
            return _result(turn, view, reply, attempt)


def _check(verify: str | None, view: WorkspaceView, folder: Path) -> UsersCheck | None:
    """The user's own command runs where they typed it, and the view's at the root."""
    if verify is not None:
        return UsersCheck(verify, str(folder.relative_to(view.root))) if verify.strip() else None
    commands = view.verification_commands()
    joined = " && ".join(f"({command})" for command in commands) if len(commands) > 1 else "".join(commands)
    return UsersCheck(joined) if joined else None


async def _load_ahead(runtime: Runtime, provider_id: str, model: str) -> None:
    """Importing a provider's SDK is a third of a run's own time, and can be done while the check runs."""
    with suppress(WatchbillError):
        await asyncio.to_thread(import_module, runtime.providers.choose(provider_id, model).sdk_name)


async def _follow(runtime: Runtime, turn: Turn, on_event: Callable[[Event], None]) -> str:
    try:
        async for events in turn.events():
            for event in events:
                on_event(event)
    except asyncio.CancelledError:
        with suppress(WatchbillError):
            await runtime.cancel(turn.log.session.channel_id)
            await turn.reply()
        raise
    return (await turn.reply()).text


def _answers(turn: Turn) -> list[AssistantMessage]:
    return [message for message in turn.messages if isinstance(message, AssistantMessage)]


def _hand_over(turn: Turn, view: WorkspaceView, reply: str, changed: list[str]) -> tuple[grade.Assessment, Packet]:
    assessment = grade.assess(turn.transcript)
    note_weakened(view.root, turn.transcript, assessment)
    return assessment, leave_handoff(view, str(turn.session_id), turn.request.text, reply, assessment, changed)


def _result(turn: Turn, view: WorkspaceView, reply: str, attempt: Attempt) -> RunResult:
    changed, kept, answers = attempt.changed(), attempt.changes.kept, _answers(turn)
    assessment, handoff = _hand_over(turn, view, reply, changed)
    costs = [answer.cost_usd for answer in answers if answer.cost_usd is not None]
    before = turn.request.check
    return RunResult(
        session_id=str(turn.session_id),
        verdict=assessment.verdict,
        reply=reply,
        tokens=sum((answer.usage for answer in answers if answer.usage), Tokens()),
        cost_usd=sum(costs) if costs and len(costs) == len(answers) else None,
        handoff=handoff,
        model=turn.model.name,
        provider=turn.model.provider.id,
        receipts=assessment.receipts,
        changed_files=changed,
        earlier_versions={path: kept[path] for path in changed if path in kept},
        check=before.text if before else None,
        passed_before=before is not None and before.exit_code == 0,
        model_reason=turn.model_reason or None,
        unbacked=[claim.reason for claim in assessment.unbacked_claims if claim.turn == assessment.turns[-1].number],
    )

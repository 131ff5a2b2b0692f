"""What `context` can say, most useful first. Each item has a value for the JSON and a line for the text.

What an agent wrote is put on one line, so that none of it can pass for a line of ours.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from watchbill.base.errors import WatchbillError
from watchbill.base.text import one_line
from watchbill.coord.errors import InvalidError
from watchbill.coord.records import VERSION, epoch_ms, report_skipped
from watchbill.coord.space.mentions import Mentions
from watchbill.coord.space.notifications import Notification
from watchbill.coord.space.records import Mention, NotificationRecord
from watchbill.coord.space.store import SpaceStore
from watchbill.coord.view import git
from watchbill.coord.view.records import Packet, RecommendedRead, Run, Signal, Task
from watchbill.coord.view.reports.audit import latest_audit
from watchbill.coord.view.reports.brief import brief, next_actions, workspace
from watchbill.coord.view.reports.preflight import preflight
from watchbill.coord.view.reports.survey import Survey

T = TypeVar("T")

EARLIER_HANDOFFS = 2
_ADVICE = ("edit_policy", "test_policy", "claim_policy", "commit_policy", "handoff_policy")


class Section(NamedTuple):
    name: str
    key: str | None
    """Where the JSON has it, as `a.b`, with `[]` at the end for a list. `None` for text only."""
    items: list[Any]
    line: Callable[[Any], str] | None = None
    """`None` for JSON only."""
    beyond: int = 0
    """How many more items there are, for which there can be no room."""

    @property
    def length(self) -> int:
        return len(self.items) + self.beyond


def sections(survey: Survey, *, mail: bool = True) -> list[Section]:
    view = survey.view
    others = [lease for lease in survey.leases if not view.leases.is_mine(lease)]
    others.sort(key=lambda lease: lease.worktree != view.workspace.worktree)
    unfinished = [task for task in survey.tasks if not task.finished]
    running = _running(survey)
    notifications, mentions = _mail(survey) if mail else ([], [])
    reads = survey.manifest.recommended_reads if survey.manifest else []
    since, commits, paths = _changes(survey)
    return [
        Section("errors", "errors[]", [error.cause for error in _one(survey.policy_error)], str),
        Section("focus", "brief.workspace", _one(workspace(survey))),
        Section("focus", None, _one(survey.policy.current_focus), one_line),
        Section("purpose", None, _one(survey.policy.purpose), one_line),
        Section("others' leases", "active_signals[]", others, _lease),
        Section("my tasks", "active_tasks[]", [task for task in unfinished if task.owner == view.agent], _task),
        Section("notifications", "notifications[]", notifications, _notification),
        Section("mentions", "mentions[]", mentions, _mention),
        Section("last handoff", "latest_continuity", survey.packets[-1:], _handoff),
        Section("my run", None, _one(survey.own_run), _run),
        Section("current run", "current_run", _one(survey.own_run) or running[:1]),
        Section("verify with", "brief.verification_commands[]", survey.commands, one_line),
        Section("read", "brief.manifest.recommended_reads[]", reads, _read),
        Section("take care", "brief.known_risks[]", survey.policy.risks, one_line),
        Section("changed since", "changes.since", _one(since)),
        Section("changed since", "changes.paths[]", paths, one_line),
        Section("commits since", "changes.commits[]", commits, one_line),
        Section("my leases", "active_signals[]", list(filter(view.leases.is_mine, survey.leases)), _lease),
        Section("open tasks", "active_tasks[]", [task for task in unfinished if task.status == "open"], _task),
        Section("earlier handoffs", "earlier_continuity[]", survey.packets[-2::-1][:EARLIER_HANDOFFS], _handoff),
        Section("others' runs", None, [run for run in running if run.agent_id != view.agent], _run),
        Section("rules", "rules[]", [text for key in _ADVICE if (text := getattr(survey.policy, key))], one_line),
        Section("next", None, [action.command for action in next_actions(survey) if action.command], str),
    ]


def json_sections(survey: Survey) -> Iterator[Section]:
    """Those that the JSON shares with the text, then the rest of what Seedrop's clients look for."""
    about, running = brief(survey), _running(survey)
    del about["manifest"]["recommended_reads"]
    yield from (section for section in sections(survey) if section.key)
    yield Section("view", "view", [about["view"]])
    yield Section("open task count", "open_tasks_count", [sum(task.status == "open" for task in survey.tasks)])
    yield Section("next actions", "next_actions[]", about["next_actions"])
    for key in ("success", "manifest", "git_status", "schema_version", "view", "next_actions"):
        yield Section("brief", f"brief.{key}", [about[key]])
    yield Section("other agents", "other_agents[]", list(_other_agents(survey, running)))
    yield Section("runs", "active_runs[]", running)
    yield Section("manifest", "manifest", list(_manifest_summary(survey)))
    yield Section("preflight", "preflight", [preflight(survey)])
    yield Section("audit", "latest_audit", [latest_audit(survey)])
    yield Section("runs", "latest_run", survey.runs[-1:])


def _running(survey: Survey) -> list[Run]:
    return [run for run in reversed(survey.runs) if run.status == "in_progress"]


def _one(item: T | None) -> list[T]:
    return [item] if item else []


def _mail(survey: Survey) -> tuple[list[NotificationRecord], list[Mention]]:
    store = SpaceStore.near(survey.view.workspace)
    try:
        me = store.roster().agent_id(survey.view.agent)
        return Notification(store, me).list(), Mentions(store, me).peek()
    except InvalidError:
        pass  # No passport can have this agent's name, so nothing was sent to it.
    except (WatchbillError, OSError) as error:
        report_skipped(f"the notifications and mentions: {error}")
    return [], []


def _changes(survey: Survey) -> tuple[str | None, list[str], list[str]]:
    """The commits made and files touched since the last handoff, or else since the last sync."""
    since = survey.packets[-1].created_at if survey.packets else survey.manifest and survey.manifest.updated_at
    if not since:
        return None, [], []
    scan = survey.scan
    paths = scan.modified_after(epoch_ms(since)) if survey.packets else scan.changed + scan.added
    paths += [f"{path} (removed)" for path in scan.removed]
    return since, git.commits_since(survey.view.root, epoch_ms(since)), paths


def _other_agents(survey: Survey, running: list[Run]) -> Iterator[dict[str, Any]]:
    working = [task for task in survey.tasks if task.status == "in_progress" and task.owner]
    agents = {run.agent_id for run in running} | {lease.owner for lease in survey.leases}
    for agent in sorted((agents | {str(task.owner) for task in working}) - {survey.view.agent}):
        runs = (run for run in running if run.agent_id == agent)
        leases = (lease for lease in survey.leases if lease.owner == agent)
        yield {
            "agent_id": agent,
            "active_runs": [_pick(run, "run_id goal started_at changed_paths") for run in runs],
            "claims": [{"signal_id": lease.id} | _pick(lease, "target intent expires_at") for lease in leases],
            "in_progress_tasks": [_pick(task, "task_id title") for task in working if task.owner == agent],
        }


def _manifest_summary(survey: Survey) -> Iterator[dict[str, Any]]:
    for manifest in _one(survey.manifest):
        summary = _pick(manifest, "workspace_id root updated_at path_purposes recommended_reads")
        note = "The files are listed in .seedrop/view/manifest.json."
        yield {"schema_version": VERSION, **summary, "files_count": len(manifest.files), "files_note": note}


def _pick(record: object, fields: str) -> dict[str, Any]:
    return {name: value for name in fields.split() if (value := getattr(record, name)) is not None}


def _lease(lease: Signal) -> str:
    where = f", in worktree {lease.worktree}" if lease.worktree else ""
    return one_line(f"{lease.target} ({lease.owner}{where}, until {lease.expires_at[:16]}Z): {lease.intent}")


def _task(task: Task) -> str:
    return one_line(f"{task.id[:8]} [{task.status}] {task.title}")


def _notification(record: NotificationRecord) -> str:
    return one_line(f"{record.id[:8]} from {record.sender_passport_id}: {record.pointer.kind}:{record.pointer.ref}")


def _mention(mention: Mention) -> str:
    return one_line(f"{mention.id[:8]} from {mention.sender_passport_id} in {mention.space_name}: {mention.content}")


def _read(read: RecommendedRead) -> str:
    return one_line(f"{read.path}: {read.reason}")


def _run(run: Run) -> str:
    last_step = f" (last: {run.steps[-1].summary})" if run.steps else ""
    return one_line(f"{run.id[:8]} {run.agent_id}: {run.goal}{last_step}")


def _handoff(packet: Packet) -> str:
    validation = packet.validation
    commands = f" ({'; '.join(validation.commands)})" if validation.commands else ""
    details = {
        "summary": one_line(packet.summary),
        "validation": one_line(f"{validation.status}{commands} {validation.notes or ''}"),
        "open": one_line("; ".join(packet.open_threads)),
        "changed": one_line(", ".join(packet.changed_paths)),
        "decided": one_line("; ".join(packet.decisions)),
    }
    head = one_line(f"{packet.agent}, {packet.created_at[:16]}Z: {packet.mission}")
    return "\n".join([head, *(f"  {label}: {text}" for label, text in details.items() if text)])

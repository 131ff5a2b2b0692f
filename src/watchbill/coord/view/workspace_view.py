"""`WorkspaceView`: one agent's way into one repo."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from watchbill.base.errors import WatchbillError
from watchbill.coord.errors import BrokenRecordError, InvalidError
from watchbill.coord.passports import default_agent
from watchbill.coord.records import Text, checked, epoch_ms, new_id, now_ms, read_records, report_skipped, timestamp
from watchbill.coord.view import git, knowledge
from watchbill.coord.view.digest import write_digest
from watchbill.coord.view.family import AHEAD_MS, Family
from watchbill.coord.view.follow_ups import handoff_task, thread_id, thread_task, unfolded
from watchbill.coord.view.leases import Leases
from watchbill.coord.view.manifest import ManifestFile
from watchbill.coord.view.policy import Policy, read_policy, verification_commands
from watchbill.coord.view.records import LegacyHandoff, Manifest, Packet, ResolvedThreads, Validation
from watchbill.coord.view.runs import Runs
from watchbill.coord.view.tasks import Tasks
from watchbill.coord.workspace import Workspace, make_folder

if TYPE_CHECKING:
    from watchbill.coord.view.reports.findings import Issue, Report
    from watchbill.coord.view.reports.survey import Survey

DEFAULT_BUDGET = 8192


class WorkspaceView:
    """Opening a view writes nothing. `leases`, `tasks` and `runs` hold the operations on each."""

    def __init__(self, workspace: Workspace, agent: str) -> None:
        self.workspace = workspace
        self.root = workspace.root
        self.agent = agent
        self.manifest = ManifestFile(workspace)
        self.packets = Family(workspace.shared_view / "continuity", Packet)
        self.legacy_handoffs = Family(workspace.shared_view / "handoffs", LegacyHandoff)
        self.leases = Leases(workspace, agent)
        self.tasks = Tasks(workspace, agent)
        self.runs = Runs(workspace, agent, self.leases, self.tasks, on_completed=self._sync_if_possible)
        self.claim_signal = self.leases.claim

    @classmethod
    def open(cls, root: str | Path | None = None, agent: str | None = None, *, shared: bool = True) -> "WorkspaceView":
        """The view of `root`, or else of the repo around the current folder.

        Without `shared`, a linked worktree keeps everything to itself.
        """
        workspace = Workspace.at(Path(root), shared=shared) if root else Workspace.around(Path(), shared=shared)
        if not workspace.root.is_dir():
            raise InvalidError(f"{workspace.root} is not a folder.", "Name the folder of a repo.")
        return cls(workspace, checked(agent or default_agent(), Text, "agent"))

    def snapshot(self) -> "WorkspaceView":
        """This view, for several reports at the price of one. They, and a sync before them, read each file once."""
        if self.manifest.remembers:
            return self
        view = WorkspaceView(self.workspace, self.agent)
        view.manifest.remembers = True
        for family in (view.legacy_handoffs, *view._families):
            family.remembers = True
        return view

    @property
    def policy_path(self) -> Path:
        return self.workspace.authored("policy.json")

    def policy(self) -> Policy:
        return read_policy(self.policy_path)

    def verification_commands(self) -> list[str]:
        return verification_commands(self.root, self.policy())

    def init(self, *, workspace_id: str | None = None) -> Manifest:
        """Make the folders, the starter page of `knowledge/` and an empty manifest, where they are missing."""
        self._make_folders()
        return self.manifest.create(workspace_id)

    def sync(self, *, workspace_id: str | None = None, force: bool = False) -> Manifest:
        """Bring the manifest up to date, archive old leases, and turn threads and legacy handoffs into tasks."""
        if not force:
            self.workspace.check_project("Go to a repo, or add --force.")
        policy = self.policy()
        self._make_folders()
        manifest = self.manifest.sync(policy, workspace_id)
        self.leases.archive_expired()
        self._fold_into_tasks()
        return manifest

    def log(
        self,
        mission: str,
        summary: str,
        *,
        decisions: Iterable[str] = (),
        assumptions: Iterable[str] = (),
        open_threads: Iterable[str] = (),
        changed_paths: Iterable[str | Path] = (),
        validation: Validation | Mapping[str, object] | None = None,
        id: str | None = None,
    ) -> Packet:
        """Leave a handoff. Its open threads become tasks. A second one with the same `id` replaces the first."""
        if not isinstance(validation, Validation):
            validation = checked({"status": "unknown", "commands": [], **(validation or {})}, Validation)
        paths = dict.fromkeys(self.workspace.relative(path, follow=False) for path in changed_paths)
        lists = list(decisions), list(assumptions), list(open_threads)
        status = git.status(git.uncommitted(self.root))
        packet = Packet(id or new_id(), timestamp(), self.agent, mission, summary, *lists, validation, [*paths], status)
        packet = checked(packet, Packet)
        with self.packets.changing() as packets:
            # The time names the file and orders the handoffs, so it must grow even if the clock was set back.
            now, newest = now_ms(), epoch_ms(packets[-1].created_at) if packets else 0
            packet.created_at = timestamp(newest + 1 if now <= newest <= now + AHEAD_MS else now)
            self.packets.save(packet)
            write_digest(packet, self.manifest)
        self.tasks.adopt([thread_task("packet", packet.id, text) for text in packet.open_threads])
        return packet

    def brief(self) -> dict[str, Any]:
        """What this repo is, what to read, how to check it, and its level from L0 to L4."""
        from watchbill.coord.view.reports.brief import brief

        return brief(self._survey())

    def context(self, *, budget: int = DEFAULT_BUDGET) -> dict[str, Any]:
        """All that the agent should know now, within `budget` bytes of compact JSON (0 for no limit)."""
        from watchbill.coord.view.reports.context import context_data

        return context_data(self._survey(), budget)

    def context_text(self, *, budget: int = DEFAULT_BUDGET, mail: bool = True) -> str:
        """The same as short text for a model or a person. Without `mail`, it has no notifications or mentions."""
        from watchbill.coord.view.reports.context import context_text

        return context_text(self._survey(), budget, mail=mail)

    def preflight(self) -> "Report":
        """Whether it is safe to start work."""
        from watchbill.coord.view.reports.preflight import preflight

        return preflight(self._survey())

    def audit(self, known: Iterable["Issue"] = ()) -> "Report":
        """Check every record, and the manifest against the disk. The report is kept as `audit.json`.

        `known` are issues that the view cannot see for itself, such as a handoff that a transcript contradicts.
        """
        from watchbill.coord.view.reports.audit import audit

        return audit(self._survey(), known)

    def broken_records(self) -> list[BrokenRecordError]:
        """What is wrong with each file of the view that cannot be read. Nothing is written."""
        from watchbill.coord.view.reports.audit import broken_records

        return broken_records(self._survey())

    def read_resolved_threads(self) -> tuple[list[str], list[BrokenRecordError]]:
        """The ids of threads that were closed before Seedrop had tasks."""
        found, broken = read_records([self.workspace.shared_view / "resolved-threads.json"], ResolvedThreads)
        return [thread.id for ledger in found.values() for thread in ledger.resolved], broken

    def _survey(self) -> "Survey":
        from watchbill.coord.view.reports.survey import Survey

        return Survey(self.snapshot())

    @property
    def _families(self) -> tuple[Family[Any], ...]:
        return self.packets, self.leases.family, self.runs.family, self.tasks.family

    def _make_folders(self) -> None:
        make_folder(self.workspace.own_view)
        make_folder(self.workspace.shared_view)
        for family in self._families:
            family.folder.mkdir(exist_ok=True)
        knowledge.write_starter(self.workspace.authored("knowledge"))

    def _sync_if_possible(self) -> None:
        """The run has ended whether or not the view can be synced."""
        try:
            self.sync()
        except (WatchbillError, OSError) as error:
            report_skipped(f"the sync: {error}")

    def _fold_into_tasks(self) -> None:
        runs, tasks = {run.id: run for run in self.runs.all()}, self.tasks.all()
        wanted = [
            handoff_task(each.id, each.source_agent, each.recipient, each.summary, runs.get(each.related_run_id or ""))
            for each in unfolded(self.legacy_handoffs.all(), tasks)
        ]
        resolved, broken = self.read_resolved_threads()
        if broken:  # Without that list, closed threads would come back.
            report_skipped(broken[0].cause)
        else:
            known = {task.dedup_key for task in tasks} | {f"thread:{id}" for id in resolved}
            threads = [
                ("legacy_continuity", each.id, text) for each in self.packets.all() for text in each.open_threads
            ]
            threads += [("run", run.id, text) for run in runs.values() for text in run.open_threads]
            wanted += [thread_task(*each) for each in threads if f"thread:{thread_id(*each[1:])}" not in known]
        self.tasks.adopt(wanted)

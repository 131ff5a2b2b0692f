"""The facts behind every report. Each is gathered once, from the disk, when it is first needed."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from watchbill.coord.errors import BrokenRecordError
from watchbill.coord.records import HOUR_MS, epoch_ms, now_ms
from watchbill.coord.view import git
from watchbill.coord.view.policy import try_policy, verification_commands
from watchbill.coord.view.records import Level, Manifest, Packet, Run, Signal, Task
from watchbill.coord.view.runs import current_run
from watchbill.coord.view.scan import Scan

if TYPE_CHECKING:
    from watchbill.coord.view.workspace_view import WorkspaceView

_LABELS: dict[Level, str] = {"L0": "Missing", "L1": "Present", "L2": "Useful", "L3": "Active", "L4": "Handoff-Ready"}


class _Evidence(NamedTuple):
    at_ms: int
    status: str
    says_what_next: bool


class _Disk(NamedTuple):
    manifest: Manifest | None
    scan: Scan
    error: BrokenRecordError | None = None


class Survey:
    def __init__(self, view: "WorkspaceView") -> None:
        self.view = view
        self.present = view.workspace.own_view.is_dir() or view.workspace.shared_view.is_dir()
        self.policy, self.policy_error = try_policy(view.policy_path)

    @cached_property
    def _disk(self) -> _Disk:
        nothing = _Disk(None, Scan([], [], [], [], [], []))
        try:
            return _Disk(*self.view.manifest.compare(self.policy)) if self.view.manifest.path.exists() else nothing
        except BrokenRecordError as error:
            return nothing._replace(error=error)

    @property
    def manifest(self) -> Manifest | None:
        return self._disk.manifest

    @property
    def manifest_error(self) -> BrokenRecordError | None:
        return self._disk.error

    @property
    def scan(self) -> Scan:
        return self._disk.scan

    @cached_property
    def packets(self) -> list[Packet]:
        return self.view.packets.all()

    @cached_property
    def runs(self) -> list[Run]:
        return self.view.runs.all()

    @cached_property
    def tasks(self) -> list[Task]:
        return self.view.tasks.all()

    @cached_property
    def leases(self) -> list[Signal]:
        return self.view.leases.all()

    @cached_property
    def uncommitted(self) -> git.Uncommitted | None:
        """A report that needs this asks for it first, so that git works while we compare the files."""
        return git.uncommitted(self.view.root, meanwhile=lambda: self._disk)

    @cached_property
    def commands(self) -> list[str]:
        return verification_commands(self.view.root, self.policy)

    @property
    def own_run(self) -> Run | None:
        return current_run(self.runs, self.view.agent)

    @property
    def too_old(self) -> bool:
        hours = self.policy.freshness_ttl_hours
        return bool(self.manifest and hours and now_ms() - epoch_ms(self.manifest.updated_at) > hours * HOUR_MS)

    @property
    def freshness(self) -> Literal["fresh", "stale", "missing", "invalid"]:
        if not self.manifest:
            return "invalid" if self.manifest_error else "missing"
        return "stale" if self.too_old or self.scan.added or self.scan.changed or self.scan.removed else "fresh"

    @cached_property
    def success(self) -> dict[str, Any]:
        level, summary = self._level()
        required = self.policy.required_success_level
        return {
            "level": level,
            "label": _LABELS[level],
            "summary": summary,
            **({"required_level": required} if required else {}),
            "meets_required": level >= (required or "L0"),
        }

    def _level(self) -> tuple[Level, str]:
        if not self.present:
            return "L0", "There is no view yet."
        needs = {
            "a fresh manifest": self.freshness == "fresh",
            "a purpose in the policy": self.policy.purpose,
            "a verification command": self.commands,
        }
        if missing := [need for need, met in needs.items() if not met]:
            return "L1", f"To be useful, the view needs {' and '.join(missing)}."
        if self._is_handed_off():
            logged = [path for run in self.runs for path in run.changed_paths]
            if logged and self.uncommitted and git.among(self.uncommitted.tracked, logged):
                return "L3", "The handoff is ready, but a run's work is not committed."
            return "L4", "The newest work has passed its check, and says what comes next."
        run = self.own_run
        if run and (run.steps or run.changed_paths or run.validation or run.next_actions or run.open_threads):
            return "L3", "A run is in progress."
        return "L2", "The view is fresh, and says what the repo is for and how to check it."

    def _is_handed_off(self) -> bool:
        """Only the newest packet or run counts, only if it passed, and only until a file changes or a check fails."""
        for evidence in sorted(self._evidence(), reverse=True):
            if evidence.status == "failed":
                return False
            if evidence.status == "passed" and evidence.says_what_next:
                return not self.scan.modified_after(evidence.at_ms)
        return False

    def _evidence(self) -> Iterator[_Evidence]:
        for packet in self.packets[-1:]:
            says = bool(packet.open_threads or packet.changed_paths)
            yield _Evidence(epoch_ms(packet.created_at), packet.validation.status, says)
        for run in self.runs[-1:]:
            for check in run.validation[-1:]:
                yield _Evidence(epoch_ms(check.recorded_at), check.status, bool(run.next_actions or run.open_threads))

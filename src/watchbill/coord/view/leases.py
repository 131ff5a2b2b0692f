"""Leases that exclude. Seedrop calls them signals."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import structs

from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.base.text import one_line
from watchbill.coord.errors import BrokenRecordError, InvalidError
from watchbill.coord.passports import DEFAULT_AGENT
from watchbill.coord.records import (
    HOUR_MS,
    by_prefix,
    checked,
    cut,
    epoch_ms,
    expiry,
    new_id,
    now_ms,
    read_records,
    report_skipped,
    timestamp,
    write_record,
)
from watchbill.coord.view.family import Family
from watchbill.coord.view.records import ArchivedSignal, Signal, SignalType
from watchbill.coord.view.targets import Target
from watchbill.coord.waiting import wait_for
from watchbill.coord.workspace import Workspace

DEFAULT_TTL_MS = HOUR_MS
ARCHIVE_AFTER_MS = 24 * HOUR_MS
ARCHIVE_LENGTH = 500
CLOCK_SLACK_MS = 60_000
"""How far apart the clocks of machines that share a folder may be."""
_WAYS_ROUND = "Work elsewhere, ask the holder, or wait: an expired lease can be taken over."


class LeaseConflictError(ConflictError):
    """Another agent's live lease, `holder`, overlaps the target."""

    def __init__(self, target: str, holder: Signal, next_step: str = _WAYS_ROUND) -> None:
        super().__init__(f"{target} is not free: {describe(holder)}", next_step)
        self.target = target
        self.holder = holder


def describe(lease: Signal) -> str:
    where = f" in worktree {lease.worktree}" if lease.worktree else ""
    recovery = f" Recovery: {lease.recovery}" if lease.recovery else ""
    holds = "holds" if lease.live else "held"
    text = f'{lease.owner} {holds} {lease.target}{where} for "{lease.intent}" until {lease.expires_at}.{recovery}'
    return one_line(text)


class Leases:
    """All worktrees keep their leases in one folder, under one lock. Only those of the same worktree exclude."""

    def __init__(self, workspace: Workspace, agent: str) -> None:
        self.workspace = workspace
        self._agent = agent
        self.family = Family(workspace.shared_view / "signals", Signal)
        self._archive = workspace.shared_view / "signals-archive.json"

    def all(self, *, include_expired: bool = False) -> list[Signal]:
        return [lease for lease in self.family.all() if include_expired or lease.live]

    def others(self) -> list[Signal]:
        """The live leases that keep me out: other agents', in this worktree."""
        return [lease for lease in self.all() if lease.owner != self._agent and self._is_here(lease)]

    def others_paths(self) -> list[Path]:
        """The files and folders that those leases cover now."""
        shape_of, paths = self._shapes(), []
        for lease in self.others():
            with suppress(InvalidError):
                paths += shape_of(lease.target).existing()
        return paths

    def is_mine(self, lease: Signal) -> bool:
        return lease.owner == self._agent and self._is_here(lease)

    def claim(
        self,
        target: str | Path,
        intent: str,
        *,
        recovery: str | None = None,
        ttl_ms: int = DEFAULT_TTL_MS,
        type: SignalType = "claim",
        wait: float = 0,
    ) -> Signal:
        """Take a lease on a file, folder or glob, or renew one's own. An expired one in the way is taken over.

        Raises `LeaseConflictError` if another agent's live lease still overlaps it after `wait` seconds.
        """

        def attempt() -> Signal:
            return self.claim_all([target], intent, recovery=recovery, ttl_ms=ttl_ms, type=type)[0]

        def patient_attempt() -> Signal | None:
            with suppress(LeaseConflictError):
                return attempt()
            return None

        return (wait and wait_for(patient_attempt, [self.family.folder], wait)) or attempt()

    def claim_all(
        self,
        targets: Iterable[str | Path],
        intent: str,
        *,
        recovery: str | None = None,
        ttl_ms: int = DEFAULT_TTL_MS,
        type: SignalType = "claim",
        details: dict[str, Any] | None = None,
    ) -> list[Signal]:
        """Take every one of these, or none."""
        shape_of = self._shapes()
        shapes = {path: shape_of(path) for path in map(self.workspace.relative, targets)}
        with self._changing() as leases:
            start, planned = now_ms(), []
            taken_over: dict[str, Signal] = {}
            for path, shape in shapes.items():
                overlapping = _overlapping(shape, leases, shape_of)
                lapsed, warnings = self._clear_way(path, overlapping)
                self._check_namesakes(path, intent, overlapping)
                taken_over |= {lease.id: lease for lease in lapsed}
                new = Signal(new_id(), type, path, self._agent, timestamp(start), timestamp(start), intent)
                old = next((lease for lease in leases if self.is_mine(lease) and lease.target == path), new)
                notes = (old.details or {}) | (details or {})
                notes |= {"worktree": self.workspace.worktree, "warnings": warnings or None}
                lease = structs.replace(
                    old,
                    type=type,
                    intent=intent,
                    recovery=recovery or old.recovery,
                    expires_at=expiry(ttl_ms, start),
                    details={key: value for key, value in notes.items() if value is not None} or None,
                )
                planned.append(checked(lease, Signal))
            self._retire(list(taken_over.values()))
            return [self.family.save(lease) for lease in planned]

    def renew(self, target: str | Path | None = None, *, ttl_ms: int = DEFAULT_TTL_MS) -> list[Signal]:
        """Extend my lease on this target, or all of mine. One that expired can be renewed until it is taken over."""
        path = None if target is None else self.workspace.relative(target)
        with self._changing() as leases:
            mine = [lease for lease in leases if self.is_mine(lease) and path in (None, lease.target)]
            if path and not mine:
                raise NotFoundError(f"{self._agent} has no lease on {path}.", "Claim it.")
            return [self.family.save(lease) for lease in [self._extended(each, leases, ttl_ms) for each in mine]]

    def keep_alive(self, ttl_ms: int) -> None:
        """Give `ttl_ms` again to those of mine that have under two thirds of it left. Mostly that writes nothing.

        One that lapsed while the machine slept, or a long test ran, comes back unless it was taken over.
        """

        def is_due(lease: Signal) -> bool:
            return self.is_mine(lease) and epoch_ms(lease.expires_at) < now_ms() + ttl_ms * 2 / 3

        if any(map(is_due, self.family.all())):
            with self._changing() as leases:
                for lease in filter(is_due, leases):
                    with suppress(LeaseConflictError):
                        self.family.save(self._extended(lease, leases, ttl_ms))

    def release_mine(self) -> list[Signal]:
        """End all my leases in this worktree."""
        return self.release(mine=True)

    def release(
        self,
        target: str | Path | None = None,
        *,
        mine: bool = False,
        id: str | None = None,
        owner: str | None = None,
        type: SignalType | None = None,
        expired_only: bool = False,
        dry_run: bool = False,
        force: bool = False,
    ) -> list[Signal]:
        """End the leases that match every filter given. Another agent's live lease needs `force`."""
        if target is None and not (mine or id or owner or type or expired_only):
            raise InvalidError("Nothing names the leases to release.", "Give a target, an id, an owner or --mine.")
        path = None if target is None else self.workspace.relative(target)
        with self.family.changing() as leases:
            if id:
                leases = self._with_id(id, leases)
            matches = [
                lease
                for lease in leases
                if (path is None or (Path(lease.target) == Path(path) and self._is_here(lease)))
                and (self.is_mine(lease) or not mine)
                and owner in (None, lease.owner)
                and type in (None, lease.type)
                and not (expired_only and lease.live)
            ]
            if not dry_run:
                live = [lease for lease in matches if lease.live and not force]
                self._check_release(live, named=bool(mine or id or path))
                self.family.remove(matches)
        return matches

    def archive_expired(self) -> None:
        """Expired leases stay listed for a day, so that their recovery notes are seen."""
        with self._changing() as leases:
            self._retire([lease for lease in leases if epoch_ms(lease.expires_at) <= now_ms() - ARCHIVE_AFTER_MS])

    def archive_run(self, run_id: str) -> None:
        with self.family.changing() as leases:
            self._retire([lease for lease in leases if (lease.details or {}).get("run_id") == run_id])

    def read_archive(self) -> tuple[list[ArchivedSignal], list[BrokenRecordError]]:
        found, broken = read_records([self._archive], list[Any])
        leases = []
        for index, entry in enumerate(found.get(self._archive, [])):
            try:
                leases.append(checked(entry, ArchivedSignal))
            except InvalidError as error:
                broken.append(BrokenRecordError(Path(f"{self._archive}#/{index}"), error.cause.rstrip(".")))
        return leases, broken

    def _is_here(self, lease: Signal) -> bool:
        return lease.worktree == self.workspace.worktree

    def _shapes(self) -> Callable[[str], Target]:
        """A target's shape depends on the disk, so it is kept for one operation only."""
        return cache(partial(Target, self.workspace.root))

    @contextmanager
    def _changing(self) -> Iterator[list[Signal]]:
        """A lease made in the future shows that the clock was set back. It starts again, so as not to outstay it."""
        with self.family.changing() as leases:
            for lease in leases:
                if (ahead := epoch_ms(lease.created_at) - now_ms()) > CLOCK_SLACK_MS:
                    lease.created_at, lease.expires_at = timestamp(), timestamp(epoch_ms(lease.expires_at) - ahead)
                    self.family.save(lease)
            yield leases

    def _extended(self, lease: Signal, leases: list[Signal], ttl_ms: int) -> Signal:
        if not lease.live:
            shape_of = self._shapes()
            self._clear_way(lease.target, _overlapping(shape_of(lease.target), leases, shape_of))
        return structs.replace(lease, expires_at=expiry(ttl_ms, now_ms()))

    def _clear_way(self, path: str, overlapping: list[Signal]) -> tuple[list[Signal], list[str]]:
        """Refuse the claim, or give the expired leases that it takes over and the warnings for its claimant."""
        lapsed, warnings = [], []
        for lease in overlapping:
            if not self._is_here(lease):
                warnings += [f"Expect a merge conflict: {describe(lease)}"] if lease.live else []
            elif lease.owner != self._agent:
                if lease.live:
                    raise LeaseConflictError(path, lease)
                lapsed.append(lease)
                warnings.append(f"Took over an expired lease: {describe(lease)}")
        return lapsed, warnings

    def _check_namesakes(self, path: str, intent: str, overlapping: list[Signal]) -> None:
        """All who give no name share one, so only their intents tell them apart."""
        for lease in overlapping if self._agent == DEFAULT_AGENT else ():
            if self.is_mine(lease) and lease.live and lease.intent != intent:
                next_step = "Give each agent a name (--agent, or WATCHBILL_AGENT). If that lease is yours, release it."
                raise LeaseConflictError(path, lease, next_step)

    def _with_id(self, id: str, leases: list[Signal]) -> list[Signal]:
        try:
            return [by_prefix(id, ((lease.id, lease) for lease in leases), "lease")]
        except NotFoundError:
            return []

    def _check_release(self, live: Sequence[Signal], *, named: bool) -> None:
        for lease in live:
            if lease.owner != self._agent:
                next_step = "Leave it to its holder or to expire, or add --force."
                raise ConflictError(f"That lease is not {self._agent}'s: {describe(lease)}", next_step)
        if live and not named:
            targets = cut(", ".join(lease.target for lease in live), 200)
            raise ConflictError(f"That would end live leases on {targets}.", "Name one, or use --mine or --force.")

    def _retire(self, leases: list[Signal]) -> None:
        """Move leases to the archive. An archive that cannot be read is kept as it is, for `audit` to report."""
        if not leases:
            return
        found, broken = read_records([self._archive], list[Any])
        if broken:
            report_skipped(broken[0].cause)
            return
        ids = [lease.id for lease in leases]  # A crash may have left some in both places.
        old = [each for each in found.get(self._archive, []) if not (isinstance(each, dict) and each.get("id") in ids)]
        new = [ArchivedSignal(**structs.asdict(lease), archived_at=timestamp()) for lease in leases]
        write_record(self._archive, [*old, *new][-ARCHIVE_LENGTH:])
        self.family.remove(leases)


def _overlapping(shape: Target, leases: list[Signal], shape_of: Callable[[str], Target]) -> list[Signal]:
    found = []
    for lease in leases:
        try:
            found += [lease] * shape.overlaps(shape_of(lease.target))
        except InvalidError as error:
            report_skipped(f"lease {lease.id}: {error.cause}")
    return found

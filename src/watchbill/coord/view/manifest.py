"""A worktree's `manifest.json`, and beside it the stamps that spare the next sync from reading unchanged files."""

import os
import posixpath
import zlib
from pathlib import Path

import msgspec

from watchbill.base.files import locked, write_atomic
from watchbill.coord.records import Text, checked, encode_file, parse_record, timestamp
from watchbill.coord.view import git
from watchbill.coord.view.listing import ALWAYS_IGNORED
from watchbill.coord.view.policy import Policy
from watchbill.coord.view.records import File, Manifest, PathPurpose, RecommendedRead
from watchbill.coord.view.scan import Scan, scan
from watchbill.coord.workspace import FOLDER, Workspace

POLICY_PRIORITY = 10
_USUAL_READS = (
    RecommendedRead("README.md", "Project overview", 1),
    RecommendedRead("package.json", "Package metadata and scripts", 2),
    RecommendedRead("pyproject.toml", "Python package metadata", 2),
    RecommendedRead("Cargo.toml", "Rust package metadata", 2),
)

Note = tuple[str | None, str | None, float | None]
"""A file's purpose, owner and confidence."""
_NO_NOTE: Note = (None, None, None)


class _Stamps(msgspec.Struct, tag_field="version", tag=1):
    """A cache, good only for the manifest with this checksum under these ignore rules."""

    checksum: int
    ignore: list[str]
    stamps: list[int]


class ManifestFile:
    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root
        self.path = workspace.own_view / "manifest.json"
        self._stamps = self.path.with_suffix(".stamps")
        self._lock = self.path.with_name(".manifest.lock")
        self.remembers = False
        """Whether a comparison, or a sync, stands for later comparisons."""
        self._compared: tuple[Manifest | None, Scan] | None = None

    def read(self) -> Manifest | None:
        return self._load()[0]

    def create(self, workspace_id: str | None) -> Manifest:
        """The manifest, made empty if there is none."""
        with locked(self._lock):
            manifest = self.read()
            if manifest is None:
                manifest = self._build(workspace_id, [], Policy())
                write_atomic(self.path, encode_file(manifest))
            return manifest

    def compare(self, policy: Policy) -> tuple[Manifest | None, Scan]:
        """The manifest, and the files as they are now. Nothing is written."""
        if not (self.remembers and self._compared):
            self._compared = self._compare(policy)
        return self._compared

    def sync(self, policy: Policy, workspace_id: str | None) -> Manifest:
        with locked(self._lock):
            old, found = self._compare(policy)
            manifest = self._build(workspace_id or (old.workspace_id if old else None), found.files, policy)
            _annotate(found, old.path_purposes if old else None, manifest.path_purposes)
            data = encode_file(manifest)
            write_atomic(self.path, data)
            write_atomic(self._stamps, msgspec.msgpack.encode(_Stamps(zlib.crc32(data), policy.ignore, found.stamps)))
        self._compared = manifest, found._replace(added=[], changed=[], removed=[])
        return manifest

    def _compare(self, policy: Policy) -> tuple[Manifest | None, Scan]:
        with git.listing(self._root, ALWAYS_IGNORED) as from_git:
            manifest, checksum = self._load()
            try:
                cached = msgspec.msgpack.decode(self._stamps.read_bytes(), type=_Stamps)
                stamps = cached.stamps if (cached.checksum, cached.ignore) == (checksum, policy.ignore) else None
            except (OSError, msgspec.DecodeError):
                stamps = None
            return manifest, scan(self._root, from_git, policy.ignore, manifest.files if manifest else [], stamps)

    def _load(self) -> tuple[Manifest | None, int]:
        try:
            data = self.path.read_bytes()
        except FileNotFoundError:
            return None, 0
        return parse_record(self.path, data, Manifest), zlib.crc32(data)

    def _build(self, workspace_id: str | None, files: list[File], policy: Policy) -> Manifest:
        notes = policy.path_purposes.items()
        return Manifest(
            workspace_id=checked(workspace_id or self._root.name or "root", Text, "workspace id"),
            root=".",
            updated_at=timestamp(),
            files=files,
            path_purposes=[PathPurpose(path, note.purpose, note.owner, note.confidence) for path, note in notes]
            or None,
            recommended_reads=_recommended_reads(self._root, files, policy),
        )


def _recommended_reads(root: Path, files: list[File], policy: Policy) -> list[RecommendedRead]:
    """The policy's word wins. It may also recommend a folder, or a page of `knowledge/`, which no manifest lists."""
    reads = {read.path: read for read in _USUAL_READS}
    for typed, note in policy.path_purposes.items():
        if note.recommended_read_reason:
            path = posixpath.normpath(typed)
            usual = reads[path].priority if path in reads else POLICY_PRIORITY
            priority = int(note.recommended_read_priority or usual)
            reads[path] = RecommendedRead(path, note.recommended_read_reason, priority)
    present = {file.path for file in files if file.path in reads}
    present |= {path for path in reads if os.path.isdir(root / path)}
    present |= {path for path in reads if path.startswith(f"{FOLDER}/") and os.path.isfile(root / path)}
    return sorted((reads[path] for path in present), key=lambda read: (read.priority, read.path))


def _annotate(found: Scan, before: list[PathPurpose] | None, after: list[PathPurpose] | None) -> None:
    """A file takes the policy's note for its path, else one written into the manifest by hand, else its folder's."""
    if not (before or after):
        return
    old, new = _notes(before), _notes(after)
    added = set(found.added)
    for file in found.files:
        if before != after or file.path in added or file.path in new:
            note = (file.purpose, file.owner, file.confidence)
            if file.path in new or note in (_NO_NOTE, _nearest(file.path, old)):
                file.purpose, file.owner, file.confidence = _nearest(file.path, new)


def _notes(purposes: list[PathPurpose] | None) -> dict[str, Note]:
    return {posixpath.normpath(each.path): (each.purpose, each.owner, each.confidence) for each in purposes or ()}


def _nearest(path: str, notes: dict[str, Note]) -> Note:
    while path and path not in notes:
        path = path.rpartition("/")[0]
    return notes.get(path, _NO_NOTE)

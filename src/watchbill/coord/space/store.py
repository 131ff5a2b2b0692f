"""`SpaceStore`: the folder that holds spaces, messages and notifications."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from itertools import islice
from pathlib import Path
from typing import Self

from watchbill.base.errors import NotFoundError
from watchbill.base.files import locked, sync_folder
from watchbill.coord.passports import Roster, default_agent, file_name, known_passports
from watchbill.coord.records import Record, checked, names_in, read_record, read_records, report_skipped, write_record
from watchbill.coord.space import live
from watchbill.coord.space.log import Log
from watchbill.coord.space.records import Message, NotificationRecord, SpaceMeta
from watchbill.coord.workspace import FOLDER, Workspace, make_folder


class _LastSession(Record, rename="camel"):
    session_id: str
    space_id: str | None = None


class SpaceStore:
    """Records in and out, checked against their formats. Who may do what is for `Space` and `Notification` to say."""

    def __init__(self, folder: Path, roster: Callable[[], Roster] | None = None) -> None:
        self.folder = folder.expanduser().absolute()
        self.live_path = self.folder / "live.db"
        self.roster = roster or (lambda: Roster(known_passports(self.folder.with_name("id"))))
        self._spaces = self.folder / "spaces"
        self._inboxes = self.folder / "notifications"

    @classmethod
    def open(cls, root: str | Path | None = None, *, data_dir: str | Path | None = None) -> "SpaceStore":
        """`root/.seedrop/space`, or `data_dir`. With neither, the store that the commands would use here."""
        if data_dir:
            return cls(Path(root or "", data_dir))
        return cls(Workspace.at(Path(root)).main / FOLDER / "space") if root else cls.near(Workspace.around(Path()))

    @classmethod
    def near(cls, workspace: Workspace, *, prefer_own: bool = False) -> "SpaceStore":
        """The folder that `SEEDROP_SPACE_ROOT` names, else the repo's if it has one, else the user's.

        With `prefer_own`, the repo's also when neither exists yet.
        """
        if named := os.environ.get("SEEDROP_SPACE_ROOT"):
            return cls(Path(named))
        own, users = workspace.main / FOLDER / "space", Path.home() / FOLDER / "space"
        return cls(own if own.is_dir() or (prefer_own and not users.is_dir()) else users)

    def changing(self) -> AbstractContextManager[None]:
        """The lock under which a space is made, joined, left or ended."""
        make_folder(self.folder)
        return locked(self.folder / "spaces.lock")

    def write_space_meta(self, meta: SpaceMeta | Mapping[str, object]) -> SpaceMeta:
        meta = checked(meta, SpaceMeta)
        path = self._space(meta.id) / "meta.json"
        make_folder(self.folder)
        write_record(path, meta)
        sync_folder(self._spaces)
        return meta

    def remove_half_made(self) -> None:
        """Clear what a crash left of a space before it had a `meta.json`. This needs the lock of `changing`."""
        import shutil

        for folder in (self._spaces / id for id in names_in(self._spaces)):
            if all(name.endswith(".tmp") for name in names_in(folder)):
                shutil.rmtree(folder, ignore_errors=True)

    def read_space_meta(self, space_id: str) -> SpaceMeta:
        try:
            return read_record(f"{self._spaces}/{file_name(space_id, 'space')}/meta.json", SpaceMeta)
        except FileNotFoundError:
            raise NotFoundError(f"There is no space {space_id!r}.", "Joining a name makes its space.") from None

    def list_space_metas(self) -> list[SpaceMeta]:
        """Oldest first."""
        metas, broken = read_records([f"{self._spaces}/{id}/meta.json" for id in names_in(self._spaces)], SpaceMeta)
        for error in broken:
            report_skipped(error.cause)
        return sorted(metas.values(), key=lambda meta: (meta.created_at, meta.id))

    def message_log(self, space_id: str) -> Log[Message]:
        return Log(self._space(space_id) / "messages.jsonl", Message)

    def append_message(self, message: Message | Mapping[str, object]) -> Message:
        message = checked(message, Message)
        self.read_space_meta(message.space_id)
        return self.message_log(message.space_id).append(message)

    def read_messages(self, space_id: str) -> list[Message]:
        return self.message_log(space_id).all()

    def latest_messages(self, space_id: str, limit: int) -> list[Message]:
        """Oldest first. The log is read from its end, so its length costs nothing."""
        with self.message_log(space_id).reading() as lines:
            return [message for message, _ in islice(lines.newest_first(), limit)][::-1]

    def notification_log(self, passport_id: str) -> Log[NotificationRecord]:
        return Log(self._inboxes / f"{file_name(passport_id, 'passport')}.jsonl", NotificationRecord)

    def append_notification(self, notification: NotificationRecord | Mapping[str, object]) -> NotificationRecord:
        notification = checked(notification, NotificationRecord)
        return self._inbox(notification.recipient_passport_id).append(notification)

    def read_notifications(self, passport_id: str) -> list[NotificationRecord]:
        """Each as its last line has it: an ack is appended as a whole copy."""
        return list({record.id: record for record in self.notification_log(passport_id).all()}.values())

    def remember_session(self, passport_id: str, session_id: str, space_id: str | None) -> None:
        """Keep a session's id between commands, for `heartbeat`."""
        make_folder(self.folder)
        write_record(self._session_file(passport_id), _LastSession(session_id, space_id))

    def last_session(self, passport_id: str) -> str:
        try:
            return read_record(self._session_file(passport_id), _LastSession).session_id
        except FileNotFoundError:
            raise NotFoundError(f"{passport_id} has no session.", "Run `watchbill space register`.") from None

    def introduce(self, passport_id: str) -> None:
        """Make an agent known here, so that others can notify and mention it. One that cannot write stays unknown."""
        with suppress(OSError):
            self._inbox(passport_id)

    def known_agents(self) -> dict[str, str]:
        """The id behind each name that a passport has, or that has been seen here."""
        ids = [name.removesuffix(".jsonl") for name in names_in(self._inboxes) if name.endswith(".jsonl")]
        ids += [member.passport_id for meta in self.list_space_metas() for member in meta.members]
        if self.live_path.exists():
            with live.using(self.live_path) as database:
                ids += [row["passport_id"] for row in database.execute("SELECT DISTINCT passport_id FROM sessions")]
        return {id: id for id in ids} | {name: passport.agent_id for name, passport in self.roster().names.items()}

    def _inbox(self, passport_id: str) -> Log[NotificationRecord]:
        if not os.path.lexists((log := self.notification_log(passport_id)).path):
            make_folder(self.folder)
            self._inboxes.mkdir(exist_ok=True)
            log.path.touch()
        return log

    def _session_file(self, passport_id: str) -> Path:
        return self.folder / "sessions" / f"{file_name(passport_id, 'passport')}.json"

    def _space(self, space_id: str) -> Path:
        return self._spaces / file_name(space_id, "space")


class Acting:
    """Something that one passport does in one store."""

    def __init__(self, store: SpaceStore, passport_id: str) -> None:
        self.store = store
        self.passport_id = file_name(passport_id, "passport")

    @classmethod
    def open(
        cls, root: str | Path | None = None, *, passport_id: str | None = None, data_dir: str | Path | None = None
    ) -> Self:
        """Act as this passport, by its id or its name, and become known to the others."""
        store = SpaceStore.open(root, data_dir=data_dir)
        passport_id = store.roster().agent_id(passport_id or default_agent())
        store.introduce(passport_id)
        return cls(store, passport_id)

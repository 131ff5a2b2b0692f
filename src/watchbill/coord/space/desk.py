"""Each operation of the HTTP protocol, done on the files and answered in its shape.

The server and the commands both come here, which is why a command prints the same with a server as without.
"""

from typing import Any

from watchbill.coord.errors import ForbiddenError
from watchbill.coord.passports import Passport, Roster
from watchbill.coord.records import Uuid, checked, new_id
from watchbill.coord.space import membership
from watchbill.coord.space.mentions import Mentions
from watchbill.coord.space.notifications import Notification
from watchbill.coord.space.presence import Presence
from watchbill.coord.space.records import Pointer
from watchbill.coord.space.spaces import Space, with_request_id
from watchbill.coord.space.store import Acting, SpaceStore

Reply = dict[str, Any]


class Desk(Acting):
    """Arguments are those that `protocol.ROUTES` lists, and go on to the class that does the work."""

    def __init__(self, store: SpaceStore, passport_id: str, *, refresh: bool = False) -> None:
        """With `refresh`, each call also shows that the passport's sessions are alive."""
        super().__init__(store, passport_id)
        store.introduce(passport_id)
        self._refresh = refresh
        self._sessions = Presence(store, passport_id)
        self._notifications = Notification(store, passport_id)

    @classmethod
    def of(cls, store: SpaceStore, passport: Passport) -> "Desk":
        """For the holder of a passport, which need not lie where the store looks for them."""
        roster = Roster([*store.roster().passports.values(), passport])
        return cls(SpaceStore(store.folder, lambda: roster), passport.agent_id, refresh=True)

    def call(self, operation: str, **arguments: Any) -> Reply:
        if self._refresh and operation != "acknowledge":
            self._sessions.refresh()
        reply: Reply = getattr(self, operation)(**arguments)
        return reply

    def register(self, **options: Any) -> Reply:
        return {"session": self._sessions.register(**options)}

    def heartbeat(self, **options: Any) -> Reply:
        return {"session": self._sessions.heartbeat(**options)}

    def acknowledge(self, **options: Any) -> Reply:
        return {"session": self._sessions.acknowledge(**options)}

    def presence(self, **filters: Any) -> Reply:
        return {"presence": self._sessions.list(**filters)}

    def spaces(self) -> Reply:
        return {"spaces": self.store.list_space_metas()}

    def join(self, space: str) -> Reply:
        return {"space": membership.join(self, space)}

    def leave(self, space: str) -> Reply:
        return {"space": self._space(space).leave()}

    def end(self, space: str) -> Reply:
        return {"space": self._space(space).end()}

    def messages(self, space: str, **options: Any) -> Reply:
        return self._space(space).read(**options)._asdict()

    def post(self, space: str, request_id: str | None = None, **message: Any) -> Reply:
        """Posting is done before the reply, so the outbox that Seedrop's clients look at is always complete."""
        if request_id:
            message["request_id"] = checked(request_id, Uuid, "request id")
        else:  # An id that we make up cannot be a repeat, so none is looked for.
            request_id = new_id()
            message["metadata"] = with_request_id(message.get("metadata"), request_id)
        receipt = self._space(space).post_with_receipt(**message)
        effects = [f"mention:{receipt.message.id}:{recipient}" for recipient in receipt.mentions.delivered]
        return {
            "request_id": request_id,
            "replayed": receipt.replayed,
            "message": receipt.message,
            "mention_delivery": receipt.mentions._asdict(),
            "outbox": {"state": "completed", "attempt_count": 1, "effect_keys": effects},
        }

    def notify(self, recipient_passport_id: str, pointer: Pointer, **options: Any) -> Reply:
        return {"notification": self._notifications.send(recipient_passport_id, pointer, **options)}

    def notifications(self, **options: Any) -> Reply:
        return {"notifications": self._notifications.list(**options)}

    def ack(self, id: str) -> Reply:
        return {"notification": self._notifications.ack(id)}

    def inbox(self, passport: str, **options: Any) -> Reply:
        return {"mentions": self._mentions(passport).list(**options)}

    def inbox_ack(self, passport: str, **ack: Any) -> Reply:
        return {"mention": self._mentions(passport).ack(**ack)}

    def _space(self, name: str) -> Space:
        return Space(self, membership.joined(self, name).id)

    def _mentions(self, passport: str) -> Mentions:
        if self.passport_id not in (passport, self.store.roster().agent_id(passport)):
            raise ForbiddenError(f"That inbox is {passport}'s, not {self.passport_id}'s.", "Read your own.")
        return Mentions(self.store, self.passport_id)

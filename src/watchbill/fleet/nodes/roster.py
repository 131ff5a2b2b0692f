"""Who belongs to the fleet, in `members.yaml`.

No node is in charge, so none is missed. Every member may admit and remove, and members keep telling each other
their rosters. Of two entries for one node the later wins, so all come to agree whatever the order of the news.
"""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from watchbill.base.errors import MachineError
from watchbill.base.files import locked, write_atomic
from watchbill.base.node_key import key_id
from watchbill.fleet.nodes.certificates import holder_of, own_certificate
from watchbill.fleet.records import read_record
from watchbill.fleet.settings import NodeName, fleet_folder

ADDRESS_PATTERN = r"(?:[A-Za-z0-9_.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\]):[0-9]{1,5}"


class Member(msgspec.Struct, frozen=True):
    key_id: str
    name: NodeName
    address: Annotated[str, msgspec.Meta(pattern=rf"^{ADDRESS_PATTERN}\Z")] | None
    """Its peer port. A member without one uses the others' models, and offers none."""
    certificate: str
    admission: int = 1
    """Counts the times that it has joined. Only a new invitation outranks a removal."""
    removed: bool = False
    revision: int = 1
    """Counts its changes of name and address."""

    def __post_init__(self) -> None:
        if holder_of(self.certificate) != self.key_id:
            raise ValueError("The certificate is not that of the key_id")

    def age(self) -> tuple[int, bool, int, str, str]:
        return self.admission, self.removed, self.revision, self.name, self.address or ""


class Roster(msgspec.Struct, frozen=True):
    version: Literal[1]
    fleet_id: str
    members: list[Member]

    def present(self) -> list[Member]:
        return [member for member in self.members if not member.removed]

    def entry(self, key: str) -> Member | None:
        return next((member for member in self.members if member.key_id == key), None)

    def including(self, *news: Member) -> "Roster":
        latest = {member.key_id: member for member in sorted([*self.members, *news], key=Member.age)}
        return replace(self, members=[latest[key] for key in sorted(latest)])


NO_FLEET = Roster(1, "", [])


def roster_path() -> Path:
    return fleet_folder() / "members.yaml"


def read_roster(path: Path | None = None) -> Roster:
    try:
        return read_record(path or roster_path(), Roster)
    except FileNotFoundError:
        return NO_FLEET


def change_roster(change: Callable[[Roster], Roster]) -> Roster:
    path = roster_path()
    with locked(path.with_suffix(".lock")):
        before = read_roster(path)
        if (after := change(before)) != before:
            write_atomic(path, msgspec.yaml.encode(after))
        return after


def learn(theirs: Roster) -> Roster:
    """Take in what another member knows. If that cannot be stored, the member is shown as failing, with the cause."""
    try:
        return change_roster(lambda ours: ours.including(*theirs.members) if ours.fleet_id == theirs.fleet_id else ours)
    except OSError as error:
        raise MachineError.of(error) from error


def enrol(name: str, address: str | None) -> Member:
    """Record this node's name and address. With no fleet yet, it founds one of its own."""
    fresh = Member(key_id(), name, address, own_certificate())

    def with_us(roster: Roster) -> Roster:
        known = roster.entry(fresh.key_id)
        if known is None:
            return founded_by(fresh)
        if (known.name, known.address) == (name, address):
            return roster
        return roster.including(replace(known, name=name, address=address, revision=known.revision + 1))

    return change_roster(with_us).entry(fresh.key_id) or fresh


def founded_by(member: Member) -> Roster:
    return Roster(1, str(uuid.uuid4()), [replace(member, removed=False)])

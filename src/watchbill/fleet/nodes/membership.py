"""Inviting, joining, removing and leaving. These change the roster's file, which a running fleet follows."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from watchbill.base.errors import ConflictError, UsageError
from watchbill.base.node_key import key_id
from watchbill.fleet.errors import NotAMemberError
from watchbill.fleet.nodes.certificates import fingerprint
from watchbill.fleet.nodes.envelope import Envelope, sign, verify
from watchbill.fleet.nodes.invitations import Invitation, new_secret, redeem
from watchbill.fleet.nodes.peers import Peers
from watchbill.fleet.nodes.roster import Member, Roster, change_roster, enrol, founded_by, read_roster
from watchbill.fleet.placement.ranking import select_node
from watchbill.fleet.runtimes.upstream import Connections, Upstream
from watchbill.fleet.settings import load_settings


class _Application(msgspec.Struct):
    secret: str
    member: Member
    fleet_id: str | None
    """The fleet that it is in already, unless it is alone."""


class Removal(msgspec.Struct):
    removed: str
    name: str
    untold: list[str]
    """The nodes that did not answer. They trust it until they hear from another."""


def invite_node() -> str:
    us = read_roster().entry(key_id())
    if not (us and us.address and not us.removed):
        raise ConflictError(
            "This node has no peer port, so no other could reach it.",
            "Start `watchbill fleet daemon --listen HOST` with an address that the others can reach.",
        )
    return str(Invitation(new_secret(), fingerprint(us.certificate), us.address))


async def join_fleet(invitation: str, config: Path | None = None) -> Roster:
    invited, roster = Invitation.parse(invitation), read_roster()
    us = roster.entry(key_id()) or enrol(load_settings(config).name, None)
    is_alone = us.removed or len(roster.present()) < 2
    application = sign("application", _Application(invited.secret, us, None if is_alone else roster.fleet_id))
    async with Connections() as http:
        host = Upstream(http, "The inviting node", f"https://{invited.address}/v1", tls=invited.fingerprint)
        theirs = await host.ask("/join", Roster, application, seconds=10)
    roster = change_roster(lambda ours: ours.including(*theirs.members) if ours.fleet_id == theirs.fleet_id else theirs)
    invited.note_accepted()
    return roster


def admit(envelope: Envelope) -> Roster:
    """The inviting node's half of joining. The signature shows that the newcomer holds its certificate's key."""
    try:
        application = msgspec.convert(verify(envelope, "application"), _Application)
    except msgspec.ValidationError as error:
        raise UsageError(f"The application is not valid: {error}.", "Run the same release on both nodes.") from error
    newcomer = application.member
    if newcomer.key_id != envelope.key_id:
        raise NotAMemberError("A node can apply only for itself.")
    if newcomer.key_id == key_id():
        raise ConflictError(
            "The joining node has the inviting node's key.",
            "Join from the other machine. If that is a copy of this one, delete its identity folder first.",
        )

    def with_newcomer(roster: Roster) -> Roster:
        if application.fleet_id not in (None, roster.fleet_id):
            raise ConflictError("The joining node is in another fleet.", "Run `watchbill fleet leave` on it first.")
        redeem(application.secret)
        known = roster.entry(newcomer.key_id)
        return roster.including(replace(newcomer, admission=known.admission + 1 if known else 1, removed=False))

    return change_roster(with_newcomer)


async def remove_node(selector: str) -> Removal:
    """This node refuses it at once, and tells the others now, since no fleet may be running here to tell them."""
    member = select_node(read_roster().present(), selector)
    if member.key_id == key_id():
        raise UsageError(f"{selector} is this node.", "`watchbill fleet leave` takes it out of its fleet.")
    roster = change_roster(lambda ours: ours.including(replace(member, removed=True)))
    async with Connections() as http:
        heard = await Peers(http).tell(roster)
    return Removal(member.key_id, member.name, [name for name, has in heard if not has])


async def leave_fleet() -> list[str]:
    """Be alone again. Gives the names of the members that were told, who tell the rest."""
    roster = read_roster()
    us = roster.entry(key_id())
    if us is None or len(roster.present()) < 2:
        raise ConflictError("This node is in no fleet with others.")
    async with Connections() as http:
        heard = await Peers(http).tell(roster.including(replace(us, removed=True)))
    change_roster(lambda _: founded_by(us))
    return [name for name, has in heard if has]

"""Which space a name means, and who is in it."""

import os
import re

from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.base.text import did_you_mean, storable
from watchbill.coord.errors import ForbiddenError, InvalidError
from watchbill.coord.records import timestamp
from watchbill.coord.space.records import Member, SpaceMeta
from watchbill.coord.space.store import Acting

LONGEST_NAME = 200


def join(actor: Acting, name: str) -> SpaceMeta:
    if not 0 < len(name.strip()) <= LONGEST_NAME:
        raise InvalidError(f"A space's name has 1 to {LONGEST_NAME} characters.")
    with actor.store.changing():
        meta = _find(actor.store.list_space_metas(), name, actor.passport_id)
        if meta is None or (meta.ended and meta.id != name):
            actor.store.remove_half_made()
            slug = re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")[:64] or "space"
            meta = SpaceMeta(f"{slug}-{os.urandom(4).hex()}", name.strip(), "open", [], timestamp(), None, None)
        check_not_ended(meta)
        if meta.has(actor.passport_id):
            return meta
        meta.members.append(Member(actor.passport_id, timestamp()))
        if len(meta.active_members) > 1:
            meta.lifecycle = "active"
        return actor.store.write_space_meta(meta)


def joined(actor: Acting, name: str) -> SpaceMeta:
    """The space with this name or id, of which the actor must be a member."""
    metas = actor.store.list_space_metas()
    if not (meta := _find(metas, name, actor.passport_id)):
        next_step = did_you_mean(name, [meta.name for meta in metas]) or "See `watchbill space list`."
        raise NotFoundError(f"There is no space {name!r}.", next_step)
    return check_member(meta, actor.passport_id)


def _find(metas: list[SpaceMeta], name: str, passport_id: str) -> SpaceMeta | None:
    """By id; else the oldest of that name that goes on; else the one that ended last, the caller's first."""
    named = [meta for meta in metas if meta.name.strip().lower() == storable(name).strip().lower()]
    candidates = [meta for meta in metas if meta.id == name] + [meta for meta in named if not meta.ended]
    candidates += sorted(named, key=lambda meta: (meta.has(passport_id), meta.created_at), reverse=True)
    return candidates[0] if candidates else None


def check_member(meta: SpaceMeta, passport_id: str) -> SpaceMeta:
    if not meta.has(passport_id):
        raise ForbiddenError(f"{passport_id} is not a member of {meta.name!r}.", "Join it first.")
    return meta


def check_not_ended(meta: SpaceMeta) -> None:
    if meta.ended:
        raise ConflictError(f"The space {meta.name!r} ended at {meta.ended_at}.", "Join its name to start a new one.")

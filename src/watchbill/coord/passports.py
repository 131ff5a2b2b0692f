"""Who an agent is. A passport is a name, not a secret."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from watchbill.base.files import locked
from watchbill.coord.errors import InvalidError
from watchbill.coord.records import VERSION, Text, read_record, read_records, report_skipped, timestamp, write_record
from watchbill.coord.workspace import FOLDER

DEFAULT_AGENT = "agent"
LONGEST_CHAIN = 16
LONGEST_NAME_BYTES = 200


class Passport(msgspec.Struct):
    """The part of Seedrop's passport that coordination needs. Other keys are left alone."""

    agent_id: Text
    name: Text | None = None
    issued_by: Text | None = None
    autonomous: bool | None = None

    def __post_init__(self) -> None:
        self.agent_id = self.agent_id.strip()
        self.name, self.issued_by = (name and name.strip() for name in (self.name, self.issued_by))


class _ActivePassport(msgspec.Struct):
    passport_path: Text


def file_name(id: str, noun: str) -> str:
    """An id that names one file in its folder, and can name nothing else."""
    if re.search(r"^\.?\.?\Z|^\s|\s\Z|[/\\\0-\x1f\x7f\ud800-\udfff]", id) or len(id.encode()) > LONGEST_NAME_BYTES:
        rule = f"Give 1 to {LONGEST_NAME_BYTES} bytes, with no slash, control character or outer space."
        raise InvalidError(f"{id[:LONGEST_NAME_BYTES]!r} cannot be a {noun} id.", rule)
    return id


def identity_folder() -> Path:
    return Path.home() / FOLDER / "id"


def default_passport_path() -> Path:
    if named := os.environ.get("SEEDROP_PASSPORT"):
        return Path(named).expanduser()
    active = Path.home() / FOLDER / "state" / "active-passport.json"
    if active.is_file() and (path := Path(read_record(active, _ActivePassport).passport_path)).is_file():
        return path
    return identity_folder() / "passport.json"


def default_agent(path: Path | None = None) -> str:
    """Who acts when nobody is named. This makes no passport."""
    if path is None and (named := os.environ.get("WATCHBILL_AGENT")):
        return named
    path = path or default_passport_path()
    if path.exists():
        return read_record(path, Passport).agent_id
    return DEFAULT_AGENT if path.stem == "passport" else path.stem


def ensure_passport(agent_id: str | None = None, path: Path | None = None) -> Passport:
    """The passport at `path`, or this agent's, or the default one. It is made on first use."""
    if path is None:
        agent_id = agent_id or os.environ.get("WATCHBILL_AGENT")
        if agent_id and (passport := Roster(known_passports()).find(agent_id)):
            return passport
        agents = identity_folder() / "agents"
        path = agents / f"{file_name(agent_id, 'passport')}.json" if agent_id else default_passport_path()
    if not path.exists():
        agent_id = file_name(agent_id or default_agent(path), "passport")
        with locked(identity_folder() / ".lock"):
            if not path.exists():
                write_record(path, _new_passport(agent_id))
    return read_record(path, Passport)


def _new_passport(agent_id: str) -> dict[str, object]:
    return {
        "version": VERSION,
        "agent_id": agent_id,
        "name": agent_id,
        "purpose": "Work with other agents.",
        **{key: [] for key in ("core_commitments", "value_anchors", "competencies", "limits", "learned_blocks")},
        "metadata": {"created_at": timestamp(), "session_count": 0},
    }


def read_passports(paths: Iterable[Path]) -> dict[Path, Passport]:
    passports, broken = read_records(paths, Passport)
    for error in broken:
        report_skipped(error.cause)
    return passports


def known_passports(*folders: Path) -> list[Passport]:
    """The user's passports, and those in these other `id` folders."""
    paths = [default_passport_path()]
    for folder in (identity_folder(), *folders):
        paths += [folder / "passport.json", *sorted(folder.glob("agents/*.json"))]
    return list(read_passports(dict.fromkeys(paths)).values())


class Roster:
    """Passports by any of their names, so that a name and an id are one agent."""

    def __init__(self, passports: Iterable[Passport], aliases: dict[str, Passport] | None = None) -> None:
        self.passports = {passport.agent_id: passport for passport in passports}
        names = {passport.name: passport for passport in self.passports.values() if passport.name}
        self.names = names | (aliases or {}) | self.passports

    def find(self, name: str) -> Passport | None:
        return self.names.get(name)

    def agent_id(self, name: str) -> str:
        return self.names[name].agent_id if name in self.names else name

    def chain(self, agent_id: str) -> list[str]:
        """The agent, then each issuer above it, as far as one that is autonomous, unissued or unknown."""
        chain = [agent_id]
        while len(chain) < LONGEST_CHAIN and (passport := self.passports.get(chain[-1])):
            if passport.autonomous or not passport.issued_by or passport.issued_by in chain:
                break
            chain.append(passport.issued_by)
        return chain

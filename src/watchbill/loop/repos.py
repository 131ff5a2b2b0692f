"""The repos that agents share: those in which graded sessions ran, and those that the user has named."""

import os
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import msgspec

from watchbill import coord, grade
from watchbill.base.errors import NotFoundError, UsageError, WatchbillError
from watchbill.base.files import locked, write_atomic
from watchbill.base.home import home
from watchbill.loop.stored import Stored, read_stored

_RECENT_FOLDERS = 200


class _Named(Stored):
    repos: list[str]


@dataclass(frozen=True)
class KnownRepo:
    view: "coord.WorkspaceView"
    store: "coord.SpaceStore"
    leases: list["coord.Signal"]
    sessions: list["coord.SeenSession"]
    """Offline ones too, the last seen first."""
    problem: str = ""
    """Why those could not be read. One broken repo hides no other."""

    @property
    def key(self) -> str:
        return _key(self.view.root)


def known_repos() -> list[KnownRepo]:
    """The named ones, then the most recently worked in, then the home folder if it holds spaces."""
    return list(map(_opened, _roots()))


def known_repo(key: str) -> KnownRepo:
    if root := next((root for root in _roots() if _key(root) == key), None):
        return _opened(root)
    raise NotFoundError("That repo is not known here any more.", "Add its folder under Coordination.")


def remember_repo(folder: str) -> KnownRepo:
    """Make the repo around this folder known, even though it has no view yet."""
    path = os.path.expanduser(folder.strip())
    if not (os.path.isabs(path) and os.path.isdir(path)):
        raise UsageError(f"{folder!r} is not the whole path of a folder.", "Give one such as ~/code/shop.")
    root = _root_of(path)
    with locked(_named_file().with_suffix(".lock")):
        named = list(dict.fromkeys([*_named(), str(root)]))
        write_atomic(_named_file(), msgspec.json.encode(_Named(named)))
    return _opened(root)


def _roots() -> list[Path]:
    worked_in = filter(os.path.isdir, [os.curdir, *grade.working_folders(_RECENT_FOLDERS), str(Path.home())])
    shared = [root for root in map(_root_of, worked_in) if _is_shared(root)]
    return list(dict.fromkeys([*map(Path, filter(os.path.isdir, _named())), *shared]))


def _is_shared(root: Path) -> bool:
    return (root / ".seedrop/view").is_dir() or (root / ".seedrop/space").is_dir()


def _root_of(folder: str) -> Path:
    return coord.Workspace.around(Path(folder)).main


def _opened(root: Path) -> KnownRepo:
    view = coord.WorkspaceView.open(root)
    store = coord.SpaceStore.near(view.workspace)
    try:
        return KnownRepo(view, store, view.leases.all(), coord.seen_sessions(store) if store.live_path.exists() else [])
    except (WatchbillError, OSError) as error:
        return KnownRepo(view, store, [], [], str(error))


def _key(root: Path) -> str:
    return sha256(os.fsencode(root)).hexdigest()[:12]


def _named_file() -> Path:
    return home() / "repos.json"


def _named() -> list[str]:
    named = read_stored(_named_file(), _Named, "Mend it, or delete it and add the repos again.")
    return named.repos if named else []

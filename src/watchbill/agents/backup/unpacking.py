"""Reading an archive, which may be damaged or no backup at all."""

import asyncio
import gzip
import os
import tarfile
import zlib
from pathlib import Path

import msgspec

from watchbill.agents.backup.archive import DUMP, FORMAT, MANIFEST, VERSION, Manifest
from watchbill.agents.database.schema import newest_version
from watchbill.base.errors import LaterReleaseError, WatchbillError

_MOST_READ = 2**20
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, msgspec.MsgspecError)
_NONSENSE = (KeyError, ValueError, OverflowError, RecursionError)  # From `tarfile`, on bad links and fields.


class _Versioned(msgspec.Struct):
    format: str
    version: int


class _Stream(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        """`tarfile` copies files piece by piece, but reads a header whole, whatever size that claims."""
        if not 0 <= (size or 0) <= _MOST_READ:
            raise tarfile.ReadError("a header is too long")
        return super().read(size)


async def unpack(path: Path, folder: Path) -> Manifest:
    """No thread does this, since none could be stopped by Ctrl-C."""
    try:
        with _Stream(path) as stream, tarfile.TarFile(fileobj=stream) as archive:
            manifest = _manifest(path, archive)
            folders = []
            while member := archive.next():
                archive.extract(member, folder, set_attrs=not member.isdir(), filter=_as_ours)
                folders += [member] if member.isdir() else []
                await asyncio.sleep(0)
            archive.extractall(folder, folders, filter=_as_ours)  # A folder may be read-only, so its mode comes last.
            while stream.read(_MOST_READ):  # So does the checksum.
                pass
        if not (folder / DUMP).is_file() or any(map(Path.is_symlink, folder.iterdir())):
            raise tarfile.ReadError("it holds no database, or a link in place of a part")
    except (*_DAMAGE, *_NONSENSE) as error:
        raise WatchbillError(f"{path} is not a whole watchbill backup: {error}.", "Nothing was changed.") from error
    return manifest


def _manifest(path: Path, archive: tarfile.TarFile) -> Manifest:
    first = archive.next()
    file = archive.extractfile(first) if first and first.name == MANIFEST and first.isfile() else None
    data = file.read(_MOST_READ) if file else b""
    if not data or (header := msgspec.json.decode(data, type=_Versioned)).format != FORMAT:
        raise tarfile.ReadError("it has no manifest")
    if header.version > VERSION or (manifest := msgspec.json.decode(data, type=Manifest)).schema > newest_version():
        raise LaterReleaseError(path)
    return manifest


def _as_ours(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo:
    """Every write stays in the folder. A link may lead out of it, as a virtual environment's do."""
    if not member.issym():
        tarfile.data_filter(member, folder)  # Only for its refusals: it would change modes.
    owner = {"uid": os.getuid(), "gid": os.getgid(), "uname": "", "gname": ""}
    return tarfile.tar_filter(member, folder).replace(**owner)  # type: ignore[arg-type]

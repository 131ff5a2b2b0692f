"""Reading an archive, which may be damaged or no backup at all."""

import asyncio
import gzip
import os
import shutil
import tarfile
import zlib
from pathlib import Path

import msgspec

from watchbill.agents.backup.archive import DUMP, FORMAT, MANIFEST, VERSION, Manifest
from watchbill.agents.database.schema import newest_version
from watchbill.base.errors import LaterReleaseError, WatchbillError

_MOST_READ = 2**20
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, msgspec.MsgspecError, ValueError, OverflowError)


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
    folder = folder.resolve()
    try:
        with _Stream(path) as stream, tarfile.TarFile(fileobj=stream) as archive:
            manifest = _manifest(path, archive)
            while member := archive.next():
                _extract(archive, member, folder)
                await asyncio.sleep(0)
            for member in filter(tarfile.TarInfo.isdir, archive.getmembers()):
                _stamp(folder / member.name, member)  # A folder may be read-only, so its mode comes last.
            while stream.read(_MOST_READ):  # So does the checksum.
                pass
        if not (folder / DUMP).is_file():
            raise tarfile.ReadError("it holds no database")
    except _DAMAGE as error:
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


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """`tarfile`'s own safe filter would refuse a virtual environment's links, and Debian 12's Python has none."""
    target = _place(folder, member.name)
    target.parent.mkdir(parents=True, exist_ok=True)
    if member.isdir():
        target.mkdir(exist_ok=True)
    elif member.issym() and target.parent != folder:
        target.symlink_to(member.linkname)
    elif member.islnk() and (source := _place(folder, member.linkname)).is_file():
        target.hardlink_to(source)
    elif member.isfile() and (content := archive.extractfile(member)):
        with target.open("xb") as file:
            shutil.copyfileobj(content, file)
        _stamp(target, member)
    else:
        raise tarfile.ReadError(f"{member.name!r} is nothing that a backup holds")


def _place(folder: Path, name: str) -> Path:
    """A link may lead out of the folder, so nothing is reached through one."""
    if folder not in (path := folder / name).parents or os.path.realpath(path) != str(path):
        raise tarfile.ReadError(f"{name!r} leads outside it")
    return path


def _stamp(path: Path, member: tarfile.TarInfo) -> None:
    os.utime(path, (member.mtime, member.mtime))
    path.chmod(member.mode & 0o777)

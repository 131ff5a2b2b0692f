"""Finding transcripts: in each harness's own folders, and under paths that the user names."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec.msgpack import decode, encode
from msgspec.structs import astuple, replace

from watchbill.base.text import storable, storable_json
from watchbill.grade.adapters import readers
from watchbill.grade.adapters.decoding import UNREADABLE
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.adapters.sources import Probe, Source
from watchbill.grade.index.inventory import File
from watchbill.grade.records import Skipped
from watchbill.grade.scanner.families import Family, families

_NEVER_ENTERED = frozenset({".git", "node_modules", ".venv", "tool-results"})
_UNKNOWN_FORMAT = "not a transcript in any known format"


class Discovery:
    """One search. A file is looked into only if its stamp is not the one `known` from an earlier search."""

    def __init__(self, known: dict[str, str] | None = None) -> None:
        self._known = known or {}
        self._links: set[str] = set()
        self.stamps: dict[str, str] = {}
        """Of every file that was found."""
        self.files: dict[str, File] = {}
        """Those that were looked into."""
        self.unreadable: list[Skipped] = []

    def search_harnesses(self) -> None:
        for reader in readers().values():
            self._search_own(reader, reader.folders())

    def search(self, named: str) -> None:
        """Take what is there by its content. In a folder, other programs' JSON is passed over in silence."""
        kinds = readers().values()
        suffixes = tuple(suffix for reader in kinds for suffix in reader.suffixes)

        def companions(path: str) -> list[str]:
            return [
                companion for reader in kinds if path.endswith(reader.suffixes) for companion in reader.companions(path)
            ]

        paths = (path for path in self._walk(named) if path == named or path.endswith(suffixes))
        for path, size in self._changed(paths, companions):
            problem = _UNKNOWN_FORMAT if path == named or path.endswith(".jsonl") else ""
            self._look(Probe(path, expected=False), size, kinds, problem)

    def sources(self) -> list[Source]:
        return [source for file in self.files.values() for source in file.sources]

    def whole_families(self) -> list[Family]:
        """The sessions that were found, each with its other files too, and no session besides."""
        found = self.sources()
        others = Discovery()
        others.stamps, others.files = self.stamps, self.files.copy()
        for harness in {source.harness for source in found}:
            reader = readers()[harness]
            others._search_own(reader, set(reader.relatives([one for one in found if one.harness == harness])))
        whole = families(found, others.sources())
        self.files |= {source.path: others.files[source.path] for family in whole for source in family.sources}
        return whole

    def _search_own(self, reader: type[Reader], places: Iterable[Path]) -> None:
        problem = f"not a {reader.harness} transcript, or only the start of one"
        for place in places:
            for path, size in self._changed(filter(reader.wants, self._walk(str(place))), reader.companions):
                self._look(Probe(path, expected=True), size, [reader], problem)

    def _walk(self, path: str) -> list[str]:
        files = []
        try:
            for entry in os.scandir(path):
                if entry.is_file(follow_symlinks=False) or not os.path.isdir(entry):
                    files.append(entry.path)
                elif entry.name not in _NEVER_ENTERED and self._is_new(entry):
                    files += self._walk(entry.path)
        except NotADirectoryError:
            return [path]
        except FileNotFoundError:
            pass
        except OSError as error:
            self._skip(path, error.strerror)
        return files

    def _is_new(self, folder: os.DirEntry[str]) -> bool:
        """Links are followed, but never round in a circle."""
        if not folder.is_symlink():
            return True
        target = os.path.realpath(folder)
        seen = target in self._links or folder.path.startswith(target + os.sep)
        self._links.add(target)
        return not seen

    def _changed(self, paths: Iterable[str], companions: Callable[[str], list[str]]) -> Iterator[tuple[str, int]]:
        """Stamp each file, and give the new ones with their sizes. Every command waits for this loop."""
        stamps, known = self.stamps, self._known
        for path in paths:
            if path in stamps:
                continue
            try:
                status = os.stat(path)
                stamp = _stamp(status)
                for companion in companions(path):
                    stamp += _stamp(os.stat(companion)) if os.path.exists(companion) else ""
            except OSError as error:
                self._skip(path, error.strerror)
                continue
            if stamp == known.get(path):
                stamps[path] = stamp
            elif not stat.S_ISREG(status.st_mode):
                self._skip(path, "not a regular file")
            elif storable(path) != path:
                self._skip(path, "its name is not UTF-8")
            else:
                stamps[path] = stamp
                yield path, status.st_size

    def _look(self, probe: Probe, size: int, kinds: Iterable[type[Reader]], otherwise: str) -> None:
        try:
            file = _identify(probe, kinds) or File(problem=otherwise)
        except OSError as error:
            del self.stamps[probe.path]
            self._skip(probe.path, error.strerror)
        else:
            stamp = self.stamps[probe.path]
            file.sources = [one if one.stamp else replace(one, stamp=stamp, size=size) for one in file.sources]
            self.files[probe.path] = file

    def _skip(self, path: str, reason: str | None) -> None:
        self.unreadable.append(Skipped(storable(path), str(reason)))


def _identify(probe: Probe, kinds: Iterable[type[Reader]]) -> File | None:
    for reader in kinds:
        try:
            if (found := reader.identify(probe)) is not None:
                # Ids and ranks come from the file. One that cannot be stored must cost this file, not the scan.
                fields = storable_json([list(astuple(source)) for source in found])
                return File(reader.harness, decode(encode(fields), type=list[Source]))
        except UNREADABLE as error:
            return File(reader.harness, problem=f"not readable as a {reader.harness} transcript: {error}")
    return None


def _stamp(status: os.stat_result) -> str:
    """Unlike the modification time, the change time also moves when a file is rewritten under its old date."""
    return f"{status.st_size} {status.st_ctime_ns};"

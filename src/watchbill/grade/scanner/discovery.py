"""Finding transcripts: in each harness's own folders, and under paths that the user names."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from watchbill.base.text import storable
from watchbill.grade.adapters import ADAPTERS_VERSION, readers
from watchbill.grade.adapters.decoding import UNREADABLE
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.adapters.sources import Probe, Source
from watchbill.grade.records import Skipped
from watchbill.grade.scanner.families import Family, families

_NEVER_ENTERED = frozenset({".git", "node_modules", ".venv", "tool-results"})


class File(Struct, gc=False, array_like=True):
    """What a file was found to be. It is looked into again only when its stamp changes."""

    stamp: str
    harness: str = ""
    sources: list[Source] = []
    problem: str = ""


class Discovery:
    """One search. `known` holds the findings of earlier ones, and `changed` gets those that are not among them."""

    def __init__(self, known: dict[str, File] | None = None) -> None:
        self.known = known or {}
        self.files: dict[str, File] = {}
        self.changed: dict[str, File] = {}
        self.skipped: list[Skipped] = []
        self._version = f"{ADAPTERS_VERSION}.{len(readers())}"
        self._suffixes = tuple({suffix for reader in readers().values() for suffix in reader.suffixes})
        self._companions = {harness: reader.companions for harness, reader in readers().items()}
        self._links: set[str] = set()

    def search_harnesses(self) -> None:
        for reader in readers().values():
            self._search_own(reader, reader.folders())

    def search(self, named: str) -> None:
        """Take what is there by its content. In a folder, other programs' JSON is passed over in silence."""
        for path in self._walk(named):
            if path == named or path.endswith(self._suffixes):
                file = self._look(path, None)
                if file and not file.harness and not file.problem and (path == named or path.endswith(".jsonl")):
                    self.skipped.append(Skipped(path, "not a transcript in any known format"))

    def sources(self) -> list[Source]:
        return [source for file in self.files.values() for source in file.sources]

    def changed_families(self) -> list[Family]:
        return families((source for file in self.changed.values() for source in file.sources), self.sources())

    def whole_families(self) -> list[Family]:
        """The sessions that were found, each with its other files too, and no session besides."""
        found = self.sources()
        others = Discovery()
        others.files = self.files.copy()
        for harness in {source.harness for source in found}:
            reader = readers()[harness]
            places = {place for source in found if source.harness == harness for place in reader.relatives(source)}
            others._search_own(reader, places)
        whole = families(found, others.sources())
        self.files |= {source.path: others.files[source.path] for family in whole for source in family.sources}
        return whole

    def _search_own(self, reader: type[Reader], places: Iterable[Path]) -> None:
        for place in places:
            for path in filter(reader.wants, self._walk(str(place))):
                self._look(path, reader)

    def _walk(self, path: str) -> Iterator[str]:
        try:
            entries = list(os.scandir(path))
        except NotADirectoryError:
            yield path
        except FileNotFoundError:
            pass
        except OSError as error:
            self.skipped.append(Skipped(storable(path), str(error.strerror)))
        else:
            for entry in entries:
                if not os.path.isdir(entry) if entry.is_symlink() else not entry.is_dir():
                    yield entry.path
                elif entry.name not in _NEVER_ENTERED and self._is_new(entry):
                    yield from self._walk(entry.path)

    def _is_new(self, folder: os.DirEntry[str]) -> bool:
        """Links are followed, but never round in a circle."""
        if not folder.is_symlink():
            return True
        target = os.path.realpath(folder)
        seen = target in self._links or folder.path.startswith(target + os.sep)
        self._links.add(target)
        return not seen

    def _look(self, path: str, reader: type[Reader] | None) -> File | None:
        if path in self.files:
            return None
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(0, "not a regular file")
            if not path.isascii() and storable(path) != path:
                raise OSError(0, "its name is not UTF-8")
            file = self.known.get(path)
            if file is None or file.stamp != self._stamp(path, status, file.harness):
                file = self.changed[path] = self._identify(path, status, reader)
        except OSError as error:
            self.skipped.append(Skipped(storable(path), str(error.strerror)))
            return None
        self.files[path] = file
        if file.problem:
            self.skipped.append(Skipped(path, file.problem))
        return file

    def _identify(self, path: str, status: os.stat_result, expected: type[Reader] | None) -> File:
        probe = Probe(path, expected=expected is not None)
        for reader in [expected] if expected else readers().values():
            stamp = self._stamp(path, status, reader.harness)
            try:
                found = reader.identify(probe)
                if found is not None:
                    sources = [one if one.stamp else replace(one, stamp=stamp, size=status.st_size) for one in found]
                    return File(stamp, reader.harness, sources)
            except UNREADABLE as error:
                return File(stamp, reader.harness, problem=f"not readable as a {reader.harness} transcript: {error}")
        problem = f"not a {expected.harness} transcript, or only the start of one" if expected else ""
        return File(self._stamp(path, status, ""), problem=problem)

    def _stamp(self, path: str, status: os.stat_result, harness: str) -> str:
        """The change time also moves when a file is rewritten under its old date, or is made readable."""
        stamp = f"{self._version} {status.st_size} {status.st_ctime_ns}"
        for companion in self._companions.get(harness, Reader.companions)(path):
            if os.path.exists(companion):
                status = os.stat(companion)
                stamp += f" {status.st_size} {status.st_ctime_ns}"
        return stamp

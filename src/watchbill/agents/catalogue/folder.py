"""The files of definitions, read again whenever they change."""

from dataclasses import dataclass, field
from pathlib import Path

from watchbill.agents.catalogue.item import Item, Place, Source, SourceType
from watchbill.agents.settings import Settings
from watchbill.base.errors import WatchbillError

STARTER = Path(__file__).parent.parent / "starter"
"""The definitions that ship with watchbill, laid out as a config folder."""


@dataclass
class Reading:
    """What one file gave."""

    kind: type[Item]
    source: Source
    stamp: tuple[int, int]
    items: list[Item] = field(default_factory=list)
    error: WatchbillError | None = None


def places(settings: Settings) -> list[Place]:
    """In rising order of precedence. An integration replaces an earlier root's of the same name."""
    integrations: dict[str, Place] = {}
    roots = [STARTER / "integrations", settings.config / "integrations", settings.config / "packages"]
    for root in roots + settings.folders(settings.integration_dirs):
        for folder in sorted(root.glob("[!._]*")):
            if folder.is_dir():
                source_type: SourceType = "system" if root == roots[0] else "integration"
                integrations[folder.name] = Place(folder, f"{root.name}/{folder.name}/", source_type)
    return [Place(STARTER, "", "system"), *integrations.values(), Place(settings.config, "", "file")]


class ConfigFolder:
    def __init__(self, settings: Settings, kinds: list[type[Item]]) -> None:
        self._settings = settings
        self._kinds = kinds
        self._readings: dict[tuple[type[Item], Path], Reading] = {}

    @property
    def readings(self) -> list[Reading]:
        return list(self._readings.values())

    def refresh(self) -> bool:
        """Read what is new or changed. True if anything was."""
        former, self._readings = self._readings, {}
        fresh = False
        found = places(self._settings)
        for kind in self._kinds:
            for source in kind.sources(found, self._settings):
                try:
                    status = source.path.stat()
                except OSError:
                    continue
                reading, stamp = former.get((kind, source.path)), (status.st_mtime_ns, status.st_size)
                if reading is None or reading.stamp != stamp:
                    source.settings = self._settings
                    reading, fresh = _read(Reading(kind, source, stamp)), True
                self._readings[kind, source.path] = reading
        return fresh or former.keys() != self._readings.keys()


def _read(reading: Reading) -> Reading:
    try:
        reading.items.extend(reading.kind.read(reading.source))  # What it gave before an error is kept.
    except WatchbillError as error:
        reading.error = error
    except OSError as error:
        reading.error = WatchbillError(f"{reading.source.path}: {error.strerror}.")
    except Exception as error:  # Whatever a file sets off in a library must harm only that file.
        reading.error = WatchbillError(f"{reading.source.path}: this file cannot be read: {error!r}.")
    return reading

"""The fleet's settings, and its folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from watchbill.base.errors import WatchbillError
from watchbill.base.home import home
from watchbill.base.settings import PREFIX, read_settings

DEFAULT_CONTEXT_LIMIT = 16_384


@dataclass(frozen=True)
class Settings:
    threads: int | None
    context_limit: int
    api_key: str | None
    config: Path | None

    def server_key(self, name: str) -> str | None:
        """An attached server's key is a setting, so that the fleet's own files hold no secret of the user's.

        It is read afresh, since a server may be attached while the fleet runs.
        """
        return read_settings(self.config).get(server_key_setting(name))


def load_settings(config: Path | None = None) -> Settings:
    values = read_settings(config)
    context_limit = _count(values, "FLEET_CONTEXT") or DEFAULT_CONTEXT_LIMIT
    return Settings(_count(values, "FLEET_THREADS"), context_limit, values.get("FLEET_API_KEY"), config)


def server_key_setting(name: str) -> str:
    return "FLEET_KEY_" + re.sub("[^A-Z0-9]", "_", name.upper())


def fleet_folder() -> Path:
    return home() / "fleet"


def _count(values: dict[str, str], name: str) -> int | None:
    if name not in values:
        return None
    if not re.fullmatch("[1-9][0-9]{0,8}", values[name]):
        raise WatchbillError(
            f"The setting {name} is {values[name]!r}, which is not a whole number above 0.",
            f"Change {PREFIX}{name}, or its line in the config folder's .env.",
        )
    return int(values[name])

"""The fleet's settings, and its folder."""

import re
import socket
from pathlib import Path
from typing import Annotated

import msgspec

from watchbill.base.errors import WatchbillError
from watchbill.base.home import home
from watchbill.base.settings import PREFIX, read_settings

NodeName = Annotated[str, msgspec.Meta(pattern=r"^[^\x00-\x1f]{1,128}\Z")]
_Count = Annotated[int, msgspec.Meta(gt=0, le=10**9)]
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Settings(msgspec.Struct, frozen=True):
    """Each field but `config` is the setting of its name, in upper case after `FLEET_`."""

    config: Path | None = None
    name: NodeName = msgspec.field(default_factory=socket.gethostname)
    api_key: str | None = None
    threads: _Count | None = None
    context: _Count = 16_384
    parallel: Annotated[int, msgspec.Meta(gt=0, le=64)] = 2
    queue: Annotated[int, msgspec.Meta(ge=0)] = 32
    memory_gb: _Amount | None = None
    idle_seconds: _Amount = 600
    silence_seconds: Annotated[float, msgspec.Meta(gt=0, le=1e9)] = 1200
    usd_per_hour: _Amount = 0.10

    def server_key(self, name: str) -> str | None:
        """An attached server's key is a setting, so that the fleet's own files hold no secret of the user's.

        It is read afresh, since a server may be attached while the fleet runs.
        """
        return read_settings(self.config).get(server_key_setting(name))


def load_settings(config: Path | None = None) -> Settings:
    texts, values = read_settings(config), {}
    for field in msgspec.structs.fields(Settings)[1:]:
        if (name := f"FLEET_{field.name.upper()}") in texts:
            try:
                values[field.name] = msgspec.convert(texts[name], field.type, strict=False)
            except msgspec.ValidationError as error:
                raise WatchbillError(
                    f"The setting {name} is {texts[name]!r}. {error}.",
                    f"Change {PREFIX}{name}, or its line in the config folder's .env.",
                ) from error
    return Settings(config, **values)


def server_key_setting(name: str) -> str:
    return "FLEET_KEY_" + re.sub("[^A-Z0-9]", "_", name.upper())


def fleet_folder() -> Path:
    return home() / "fleet"

"""Bots: one YAML file each in the config folder's `bots/`, and a built-in one called `default`."""

import logging
import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from watchbill.base.errors import NotFoundError, WatchbillError
from watchbill.base.text import did_you_mean
from watchbill.base.yaml_file import read_yaml

log = logging.getLogger(__name__)

_RECHECK_SECONDS = 1


class _Typed(BaseModel, frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True):
    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class ModelParams(_Typed, frozen=True):
    temperature: float | None = None
    max_tokens: PositiveInt | None = None


class WorkspaceOptions(_Typed, frozen=True):
    timeout: PositiveFloat = 120
    network: bool = False
    env_passthrough: list[str] = Field(default_factory=list)


class Bot(_Typed, frozen=True):
    id: str = Field(pattern=r"^\w[\w.-]*$", max_length=100)
    name: str = ""
    model: str = ""
    model_provider_id: str = ""
    model_params: ModelParams = ModelParams()
    context_window: int | None = Field(default=None, ge=1024)
    system_prompt: str = "You are a helpful assistant."
    local_tools: list[str] = Field(default_factory=list)
    workspace: WorkspaceOptions = WorkspaceOptions()


DEFAULT_BOT = Bot(
    id="default",
    name="Assistant",
    local_tools=["file", "exec_command"],
    system_prompt=(
        "You are a capable assistant with a folder of your own. Answer questions directly and briefly. "
        "When a task needs it, use the tools to read and change files and to run commands. "
        "Read a file before you change it, and run the tests after you change code. "
        "Report only what you saw: if something still fails, or you did not check it, say so."
    ),
)


class Bots:
    """The bots as their files are now. A broken file is reported, and harms only its own bot."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bots: dict[str, Bot | WatchbillError] = {}
        self._stamps: dict[Path, tuple[int, int]] | None = None
        self._checked = float("-inf")

    def all(self) -> list[Bot]:
        return [bot for bot in self._current().values() if isinstance(bot, Bot)]

    def problems(self) -> list[WatchbillError]:
        return [bot for bot in self._current().values() if isinstance(bot, WatchbillError)]

    def get(self, bot_id: str) -> Bot:
        bot = self._current().get(bot_id) or self._current(force=True).get(bot_id)
        if isinstance(bot, Bot):
            return bot
        # A file too broken to tell its id may be the one that was meant.
        if problem := bot or next(iter(self.problems()), None):
            raise NotFoundError(f"The bot {bot_id!r} is not loaded. {problem.cause}", problem.next_step)
        raise NotFoundError(
            f"There is no bot {bot_id!r}.",
            did_you_mean(bot_id, list(self._bots)) or f"Add it as a YAML file in {self._folder}.",
        )

    def _current(self, *, force: bool = False) -> dict[str, Bot | WatchbillError]:
        if force or time.monotonic() - self._checked > _RECHECK_SECONDS:
            self._checked = time.monotonic()
            paths = [path for path in self._folder.glob("[!.]*") if path.suffix.lower() in (".yaml", ".yml")]
            stamps = {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in sorted(paths) if path.is_file()}
            if stamps != self._stamps:
                self._stamps, self._bots = stamps, {DEFAULT_BOT.id: DEFAULT_BOT} | _read_all(list(stamps))
        return self._bots


def _read_all(paths: list[Path]) -> dict[str, Bot | WatchbillError]:
    bots: dict[str, Bot | WatchbillError] = {}
    for path in paths:
        try:
            bot = _read(path)
            if bot.id in bots:
                raise WatchbillError(f"{path}: another file has the id {bot.id!r}.", "Give each bot its own id.")
            bots[bot.id] = bot
        except WatchbillError as error:
            bots[path.name if path.stem in bots else path.stem] = error
    return bots


def _read(path: Path) -> Bot:
    file = read_yaml(path)
    if not isinstance(file.data, dict):
        raise WatchbillError(f"{file.where()}: a bot is a map of keys.", f"Begin with 'id: {path.stem}'.")
    for key in file.data:
        if key not in Bot.model_fields:
            hint = did_you_mean(str(key), list(Bot.model_fields))
            log.warning("%s: the key %r is not supported, and is ignored. %s", file.where([key]), key, hint)
    try:
        return Bot.model_validate({"id": path.stem} | file.data)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise WatchbillError(f"{file.where(problem['loc'])}: {key}: {problem['msg']}.", "Mend that value.") from None

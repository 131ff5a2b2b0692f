"""Checking the runtime's set-up. No model is asked, and no database is made."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from watchbill.agents.catalogue.check import check_config
from watchbill.agents.database.embedded import embedded_folder
from watchbill.agents.jobs.worker import live_workers
from watchbill.agents.providers.definition import ProviderDefinition, named_in
from watchbill.agents.providers.model import ModelError
from watchbill.agents.providers.services import provider_of
from watchbill.agents.runtime import Runtime
from watchbill.agents.settings import Settings
from watchbill.agents.tasks.task import OPEN
from watchbill.agents.tools.sandbox import NoSandboxError, bubblewrap
from watchbill.base.diagnosis import Check, failed
from watchbill.base.errors import WatchbillError

_PROVIDER_SECONDS = 5


async def diagnose_agents(config: Path | None = None, extra_tools: Iterable[str] = ()) -> list[Check]:
    try:
        settings = Settings.load(config)
    except WatchbillError as error:
        return [failed("settings", error)]
    report = check_config(config, extra_tools)
    checks = [Check("config", "failed", error, "Mend that file.") for error in report.errors]
    if report.warnings:
        more = f"`watchbill check` lists all {len(report.warnings)} warnings."
        checks.append(Check("config", "warning", report.warnings[0], more))
    checks = checks or [Check("config", "ok", f"{settings.config} has no mistake.")]
    services, sandbox = await asyncio.gather(_services(settings), _sandbox(settings))
    return [*checks, *services, sandbox]


async def _services(settings: Settings) -> list[Check]:
    stored, providers = await _stored(settings)
    none = Check("provider", "ok", "None is set up, so bots use the local fleet.")
    return [*stored, *(await asyncio.gather(*map(_provider, providers)) or [none])]


async def _stored(settings: Settings) -> tuple[list[Check], list[ProviderDefinition]]:
    """The database and the work in it, and the providers, of which it may hold some."""
    if not settings.database_url and not embedded_folder().exists():
        return [Check("database", "ok", "The embedded PostgreSQL is made on first use.")], named_in(settings)
    try:
        async with Runtime.open(settings, adopt=False) as runtime:
            workers = await live_workers(runtime)
            _, waiting = await runtime.tasks.find(OPEN, limit=0)
            providers = list(runtime.providers.enabled().values())
    except WatchbillError as error:
        return [failed("database", error)], named_in(settings)
    work = Check("workers", "ok", f"Workers: {len(workers)}. Open tasks: {waiting}.")
    if waiting and not workers:
        work = Check("workers", "warning", work.detail, "Start `watchbill up` or `watchbill worker` to run them.")
    return [Check("database", "ok", "It answers, and is migrated."), work], providers


async def _provider(definition: ProviderDefinition) -> Check:
    """Only a warning, since some providers serve models and list none."""
    name, provider = f"provider {definition.id}", provider_of(definition, _PROVIDER_SECONDS)
    try:
        return Check(name, "ok", f"It answers. Models listed: {len(await provider.models())}.")
    except ModelError as error:
        return Check(name, "warning", error.cause, error.next_step or "Check its address and its key.")
    finally:
        await provider.close()


async def _sandbox(settings: Settings) -> Check:
    try:
        return Check("sandbox", "ok", f"Commands run under {await bubblewrap(settings)}.")
    except NoSandboxError as reason:
        advice = "On Linux, install bubblewrap, allow user namespaces, and leave SANDBOX on."
        return Check("sandbox", "warning", f"There is none ({reason}), so each command needs approval.", advice)

"""Checking all four parts and the hooks. A fault in one keeps none of the others from being checked."""

import asyncio
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from msgspec import Struct

from watchbill import agents, coord, fleet, grade, loop
from watchbill.base.diagnosis import Check, failed
from watchbill.base.errors import MachineError, WatchbillError
from watchbill.base.home import home

_SETUP = "Run `watchbill setup` in the repo that your agents work in."


class Checkup(Struct):
    ok: bool
    """No check failed."""
    parts: dict[str, list[Check]]


def examine(config: Path | None = None, folder: Path | None = None) -> Checkup:
    """`folder` is in the repo whose view and hooks are checked."""
    folder = folder or Path.cwd()
    with _meanwhile(partial(_whatever_happens, "agents", partial(_agents, config))) as agents_checks:
        parts: dict[str, Callable[[], Iterable[Check]]] = {
            "home": _home,
            "grade": _grade,
            "coord": partial(_coord, folder),
            "hooks": partial(_hooks, folder),
            "fleet": partial(_fleet, config),
            "agents": agents_checks,
        }
        found = {part: _whatever_happens(part, checks) for part, checks in parts.items()}
    return Checkup(all(check.status != "failed" for checks in found.values() for check in checks), found)


@contextmanager
def _meanwhile(checks: Callable[[], list[Check]]) -> Iterator[Callable[[], list[Check]]]:
    """Gives a function that waits for them. Their time is mostly imports, which only another process can overlap."""
    if threading.active_count() > 1:  # A fork is not safe then.
        yield checks
        return
    receiver, sender = get_context("fork").Pipe(duplex=False)

    def send() -> None:
        receiver.close()
        with suppress(KeyboardInterrupt, BrokenPipeError):
            sender.send(checks())

    with receiver:
        with sender:
            get_context("fork").Process(target=send).start()
        yield receiver.recv


def _whatever_happens(part: str, checks: Callable[[], Iterable[Check]]) -> list[Check]:
    found: list[Check] = []
    try:
        found.extend(checks())
    except WatchbillError as error:
        found.append(failed(part, error))
    except OSError as error:
        found.append(failed(part, MachineError.of(error)))
    except EOFError:
        found.append(Check(part, "failed", "Its check crashed.", "Look first at the config folder's Python files."))
    return found


def _home() -> Iterator[Check]:
    if (folder := home()).stat().st_mode & 0o077:
        yield Check("folder", "warning", f"Other users can enter {folder}.", f"Run chmod 700 {folder}")
    else:
        yield Check("folder", "ok", f"{folder} is private.")
    if not shutil.which("git"):
        yield Check("git", "failed", "git is not on PATH, and `run` and `trial` need it.", "Install git.")


def _grade() -> Iterator[Check]:
    scanned = grade.scan()
    yield Check("index", "ok", f"Sessions: {scanned.sessions:,}, in {scanned.files:,} files.")
    for first in scanned.skipped[:1]:
        detail = f"Files not read in full: {len(scanned.skipped):,}. {first.path}: {first.reason}"
        yield Check("transcripts", "warning", detail, "`watchbill grade scan` lists them; mend or remove them.")
    if unpriced := [row.key for row in grade.usage("model", harness="watchbill") if _lacks_a_price(row)]:
        advice = "Give their prices in prices.yaml in the config folder."
        yield Check("prices", "warning", f"No price is known for {', '.join(unpriced[:5])}.", advice)


def _lacks_a_price(row: "grade.UsageRow") -> bool:
    return bool(row.unpriced_tokens) and not fleet.find_pulled(row.key)


def _coord(folder: Path) -> Iterator[Check]:
    workspace = coord.Workspace.around(folder)
    if not (workspace.own_view.exists() or workspace.shared_view.exists()):
        yield Check("view", "ok", f"{workspace.root} has none. `watchbill setup` or `watchbill run` makes one.")
        return
    broken = coord.WorkspaceView(workspace, "doctor").broken_records()
    yield from (failed("view", error) for error in broken)
    if not broken:
        yield Check("view", "ok", f"The records of {workspace.root} are whole.")
    yield Check("spaces", "ok", f"Spaces: {len(coord.SpaceStore.near(workspace).list_space_metas())}.")


def _hooks(folder: Path) -> Iterator[Check]:
    if not ((root := coord.Workspace.around(folder).root) / ".git").exists() and not (root / ".seedrop").exists():
        yield Check("hooks", "ok", f"{root} is no repo, so it has none.")
        return
    report = loop.Installation(folder).report()
    present = [one for one in report.harnesses if one.wiring != "absent"]
    if not present:
        yield Check("hooks", "warning", f"No harness is wired to {report.root}.", _SETUP)
    elif report.choices is None:
        yield Check("hooks", "warning", "The hooks were set up on another machine, or in another home.", _SETUP)
    for one in present:
        if one.wiring != "wired":
            yield Check(one.harness, "failed", f"Its hooks are {one.wiring}.", one.advice)
        elif one.last_heard:
            yield Check(one.harness, "ok", f"It is wired, and was heard on {one.last_heard.astimezone():%Y-%m-%d}.")
        else:
            yield Check(one.harness, "ok", "It is wired, and not heard yet. It may ask you to trust the hooks.")
    if report.last_failure:
        yield Check("hooks", "warning", f"The last failure: {report.last_failure}", "Mend its cause if it recurs.")


def _agents(config: Path | None) -> list[Check]:
    return asyncio.run(agents.diagnose_agents(config, loop.TOOL_NAMES))


def _fleet(config: Path | None) -> Iterator[Check]:
    yield from asyncio.run(fleet.diagnose_fleet(config)).checks
    rows = fleet.read_outcomes()
    without = "There is no table, so `model: auto` takes the default. `watchbill feed` writes one."
    yield Check(
        "outcomes", "ok", f"Attempts: {sum(row.n for row in rows):,}, in {len(rows)} rows." if rows else without
    )

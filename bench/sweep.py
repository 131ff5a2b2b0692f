"""Every command, route, page, MCP tool and hook, on a large store and on a tenth of it, the slowest first.

The calls are in `sweep_calls.yaml`. The program is asked for its commands, routes and pages, and those that no call
reached are listed. Retrieval over 50,000 passages is the row `retrieval_scale`.
"""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from statistics import median
from string import Template

import click
import httpx2
import yaml

from bench import doors, large_store
from bench.harness import BIN, isolate
from bench.stage import KEY, postgres, serving, watchbill_up
from bench.turn import answer
from watchbill import loop, web
from watchbill.cli.root import root
from watchbill.testing import Answer, Asked, ScriptedModel, call

LIMIT_MS, ROUNDS = 300, 3
SHARES = [float(os.environ.get("SHARE", 1)) * part for part in (1, 0.1)]
CALLS = yaml.safe_load(Path(__file__).with_name("sweep_calls.yaml").read_text())

_FIXED_NAMES = {"bot_id": "default", "workflow_id": "look", "slug": "workflows"}
_QUERY = {"q": "value", "bot": "default", "id": "look", "format": "json"}
_PATIENCE_SECONDS = 30

Times = dict[str, list[float] | str]
"""For each call its milliseconds, or why it has none."""


def measure(scratch: Path) -> Iterator[str]:
    times = []
    for share in SHARES:
        repo = scratch / str(share) / "repo"
        repo.mkdir(parents=True)
        isolate(repo.parent)
        times.append(_sweep(repo, share))
    yield _report(*times)


def _sweep(repo: Path, share: float) -> Times:
    names = large_store.write_files(repo, share) | _FIXED_NAMES
    with ExitStack() as stack:
        url = stack.enter_context(postgres())("sweep")
        model = stack.enter_context(ScriptedModel(otherwise=_answer))
        os.environ.update(WATCHBILL_DATABASE_URL=url, LITELLM_BASE_URL=f"{model.url}/v1")
        server = stack.enter_context(watchbill_up(model.url)).http
        names |= large_store.fill_database(server, url, share)
        names |= {"key": loop.remember_repo(str(repo)).key, "repo": str(repo), "model_url": model.url}
        ways = _doors(stack, repo, names) | {"server": partial(doors.request, server)}
        lines, unreached = _lines(server)
        times: Times = defaultdict(list, dict.fromkeys(unreached, "no call"))
        for number in range(ROUNDS):
            names["n"] = f"x{number}"
            for door, line in lines:
                _play(ways[door], door, line, names, times)
    return times


def _doors(stack: ExitStack, repo: Path, names: dict[str, str]) -> dict[str, doors.Door]:
    def served(*words: object, health: str) -> httpx2.Client:
        server = serving(lambda port: [BIN / "watchbill", *words, "--port", port], health, WATCHBILL_FLEET_API_KEY=KEY)
        return stack.enter_context(server).http

    for agent in "writer", "reader", "other":
        doors.command(repo, f"space register --agent {agent}")
    space = served("space", "serve", "--root", repo, health="/health")
    space.headers = {"X-Seedrop-Passport": "writer"}
    return {
        "command": partial(doors.command, repo),
        "hook": partial(doors.hook, repo, {"session_id": names["name"], "transcript_path": names["transcript"]}),
        "mcp": stack.enter_context(doors.mcp(repo)),
        "space": partial(doors.request, space),
        "fleet": partial(doors.request, served("fleet", "serve", health="/healthz")),
    }


def _answer(asked: Asked) -> Answer:
    if not asked.tools:
        return Answer("A summary.")
    last = asked.messages[-1]
    return call("exec_command", command="ask") if last.role == "user" and "Ask first." in last.text else answer(asked)


def _lines(server: httpx2.Client) -> tuple[list[tuple[str, str]], list[str]]:
    """Each call with its door, and the commands and routes that are left out."""
    lines = [(door, line) for door, listed in CALLS.items() if door != "definitions" for line in listed]
    for path, body in CALLS["definitions"].items():
        item = f"{path.rstrip('/')}/$item"
        lines += [("server", one) for one in (f"POST {path} {body} -> item=id", f"GET {item}", f"PUT {item} {body}")]
        lines.append(("server", f"DELETE {item}"))
    listed = [f"{door} {line} " for door, line in lines]
    left = [f"command {name}" for name in _commands(root) if not any(f"command {name} " in one for one in listed)]
    for method, path, parameters in _routes(server):
        if any(re.match(f"server {method} {re.sub('{.*?}', '[^/ ]+', path)}[ ?]", one) for one in listed):
            continue
        if method == "GET" and not path.endswith(("/turn", "/login")):
            query = "&".join(f"{name}={_QUERY[name]}" for name in parameters if name in _QUERY)
            lines.append(("server", f"GET {path.replace('{', '${')}?{query}".rstrip("?")))
        else:
            left.append(f"server {method} {path}")
    return lines, left


def _commands(group: click.Group) -> Iterator[str]:
    context = click.Context(group)
    for name in group.list_commands(context):
        one = group.get_command(context, name)
        yield from (f"{name} {inner}" for inner in _commands(one)) if isinstance(one, click.Group) else [name]


def _routes(server: httpx2.Client) -> Iterator[tuple[str, str, list[str]]]:
    for path, methods in server.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            yield method.upper(), path, [one["name"] for one in operation.get("parameters", ()) if one.get("required")]
    for module in iter_modules(web.__path__, "watchbill.web."):
        for page in getattr(getattr(import_module(module.name), "router", None), "routes", ()):
            yield min(page.methods), page.path_format, [field.name for field in page.dependant.query_params]


def _play(way: doors.Door, door: str, line: str, names: dict[str, str], times: Times) -> None:
    text, _, keep = line.partition(" -> ")
    label, deadline = f"{door} {text.partition(' {')[0]}", time.monotonic() + _PATIENCE_SECONDS
    try:
        while True:
            start = time.perf_counter()
            answered = way(Template(text).substitute(names))
            took = 1000 * (time.perf_counter() - start)
            with suppress(IndexError):
                names |= _kept(keep, answered)
                break
            if time.monotonic() > deadline:
                raise doors.RefusedError(f"no {keep} came")
    except (doors.RefusedError, KeyError) as error:
        times[label] = repr(error)
    if isinstance(times[label], list):
        times[label].append(took)


def _kept(keep: str, answered: str) -> dict[str, str]:
    if not keep:
        return {}
    name, _, path = keep.partition("=")
    keys = [int(key) if key.isdigit() else key for key in path.split(".")]
    return {name: reduce(lambda value, key: value[key], keys, json.loads(answered))}


def _report(large: Times, tenth: Times) -> str:
    reasons = {name: why for times in (tenth, large) for name, why in times.items() if isinstance(why, str)}
    timed = sorted(((median(large[name]), median(tenth[name]), name) for name in large.keys() - reasons), reverse=True)
    return "\n".join(
        [
            f"{sum(ms > LIMIT_MS for ms, *_ in timed)} of {len(timed)} take over {LIMIT_MS} ms on the large store",
            f"  {'large':>8}{'tenth':>8} ms",
            *(f"  {ms:>8.0f}{less:>8.0f}  {name}" for ms, less, name in timed),
            *(f"  not timed: {name} ({why[:200]})" for name, why in sorted(reasons.items())),
        ]
    )

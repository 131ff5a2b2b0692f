"""Every command, route, page, MCP tool and hook that reads, on a large store and on a tenth of it, the slowest first.

Routes and pages are found by asking the app. Retrieval over 50,000 passages is the row `retrieval_scale`.
"""

import json
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from statistics import median

import httpx2

from bench import large_store
from bench.harness import BIN, isolate
from bench.stage import postgres, watchbill_up
from bench.turn import answer
from watchbill import loop, web
from watchbill.testing import ScriptedModel

LIMIT_MS = 300
ROUNDS = 3
SHARES = (1, 0.1)

COMMANDS = [
    "grade",
    *(f"grade {words}" for words in ("scan", "sessions", "usage", "usage --by day", "rates", "carry-forward")),
    *(f"grade {words}" for words in ("commits", "asks", "show {name}", "handoff {name}", "blame {file}")),
    "grade search value",
    "grade beliefs 'the tests pass'",
    "grade ask 'why was the value changed?'",
    *(f"view {words}" for words in ("brief", "context", "preflight", "audit", "signals", "task list", "run list")),
    *(f"space {words}" for words in ("list", "inbox", "notifications", "presence", "messages general --limit 20")),
    *(f"fleet {words}" for words in ("list", "nodes", "profile", "recommend", "measurements")),
    *(f"list {kind}" for kind in ("bots", "channels", "skills", "providers")),
    *(f"task {words}" for words in ("list", "show {task_id}")),
    *(f"workflow {words}" for words in ("list", "runs", "show {run_id}")),
    *("approvals", "budget", "secret list", "prompt hello", "check", "doctor"),
]
HOOKS = {
    "SessionStart": {},
    "UserPromptSubmit": {"prompt": "Go on."},
    "PreToolUse": {"tool_name": "Write", "tool_input": {"file_path": "new.py", "content": ""}},
    "PostToolUse": {"tool_name": "Read"},
    "Stop": {},
    "SessionEnd": {},
}
MCP_TOOLS = {
    "context": {},
    "task": {"action": "list"},
    "message": {"action": "read"},
    "carry_forward": {},
    "search": {"query": "value"},
    "blame": {"path": "{file}"},
    "rates": {},
}
_FIXED_NAMES = {"bot_id": "default", "workflow_id": "look", "slug": "workflows", "item_id": "default"}
_QUERY = {"q": "value", "bot": "default", "id": "look", "format": "json"}
_ENDLESS_OR_LOGIN = re.compile(r"/(?:stream|turn|login)$")

Calls = dict[str, Callable[[], object]]


class RefusedError(Exception):
    """A call failed, so its time says nothing."""


def measure(scratch: Path) -> Iterator[str]:
    times = {}
    for share in SHARES:
        repo = scratch / str(share) / "repo"
        repo.mkdir(parents=True)
        isolate(repo.parent)
        with all_calls(repo, large_store.write_files(repo, share), share) as calls:
            times[share] = {name: _milliseconds(call) for name, call in calls.items()}
    yield _report(*times.values())


@contextmanager
def all_calls(repo: Path, names: dict[str, str], share: float) -> Iterator[Calls]:
    with postgres() as database, ScriptedModel(otherwise=answer) as model:
        url = database("sweep")
        with watchbill_up(model.url, WATCHBILL_DATABASE_URL=url) as server, _mcp_calls(repo, names) as tools:
            names = names | large_store.fill_database(server.http, url, share)
            names |= _FIXED_NAMES | {"key": loop.remember_repo(str(repo)).key}
            commands = {text: partial(_run, repo, shlex.split(text.format(**names))) for text in COMMANDS}
            yield commands | _hook_calls(repo, names) | tools | _requests(server.http, names)


def _run(repo: Path, arguments: list[str], stdin: str = "") -> None:
    """Audits end with the status 1 when they have findings, so it is the message that tells a failure."""
    done = subprocess.run([BIN / "watchbill", *arguments], cwd=repo, input=stdin, capture_output=True, text=True)
    if done.returncode and done.stderr:
        raise RefusedError(done.stderr.splitlines()[0])


def _hook_calls(repo: Path, names: dict[str, str]) -> Calls:
    session = {"session_id": names["name"], "transcript_path": names["transcript"], "cwd": str(repo)}
    events = {name: json.dumps(session | fields | {"hook_event_name": name}) for name, fields in HOOKS.items()}
    return {f"hook {name}": partial(_run, repo, ["hook", "claude-code"], event) for name, event in events.items()}


@contextmanager
def _mcp_calls(repo: Path, names: dict[str, str]) -> Iterator[Calls]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "watchbill", "mcp"], cwd=repo, **pipes) as server:

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(method: str, **params: object) -> None:
            send(id=1, method=method, params=params)
            reply = json.loads(server.stdout.readline())
            if "error" in reply or reply["result"].get("isError"):
                raise RefusedError(str(reply))

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "bench", "version": "1"})
        send(method="notifications/initialized")
        yield {
            f"mcp {tool}": partial(
                ask, "tools/call", name=tool, arguments={key: text.format(**names) for key, text in arguments.items()}
            )
            for tool, arguments in MCP_TOOLS.items()
        }


def _requests(http: httpx2.Client, names: dict[str, str]) -> Calls:
    described = http.get("/openapi.json").json()["paths"]
    routes = {path: _required(methods["get"]) for path, methods in described.items() if "get" in methods}
    for module in iter_modules(web.__path__, "watchbill.web."):
        for page in getattr(getattr(import_module(module.name), "router", None), "routes", ()):
            if "GET" in page.methods:
                routes[page.path_format] = [field.name for field in page.dependant.query_params]

    def get(path: str, parameters: list[str]) -> None:
        try:
            url = path.format(**names)
        except KeyError as missing:
            raise RefusedError(f"the store has no {missing}") from None
        response = http.get(url, params={name: _QUERY[name] for name in parameters if name in _QUERY})
        if response.is_error:
            raise RefusedError(f"status {response.status_code}")

    return {
        f"GET {path}": partial(get, path, one) for path, one in routes.items() if not _ENDLESS_OR_LOGIN.search(path)
    }


def _required(operation: dict) -> list[str]:
    return [parameter["name"] for parameter in operation.get("parameters", ()) if parameter.get("required")]


def _milliseconds(call: Callable[[], object]) -> float | str:
    """The median, or why there is none."""
    samples = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        try:
            call()
        except RefusedError as error:
            return str(error)
        samples.append(1000 * (time.perf_counter() - start))
    return median(samples)


def _report(large: dict[str, float | str], tenth: dict[str, float | str]) -> str:
    reasons = {name: why for times in (tenth, large) for name, why in times.items() if isinstance(why, str)}
    timed = sorted(large.keys() - reasons.keys(), key=large.get, reverse=True)
    slow = sum(large[name] > LIMIT_MS for name in timed)
    return "\n".join(
        [
            f"{slow} of {len(timed)} take over {LIMIT_MS} ms on the large store",
            f"  {'large':>8}{'tenth':>8} ms",
            *(f"  {large[name]:>8.0f}{tenth[name]:>8.0f}  {name}" for name in timed),
            *(f"  not timed: {name} ({why[:120]})" for name, why in sorted(reasons.items())),
        ]
    )

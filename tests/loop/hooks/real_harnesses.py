"""The real harness CLIs, one after another in one repo, each driven by the scripted model.

    .venv/bin/python -m tests.loop.hooks.real_harnesses [HARNESS...]

It installs them from npm into the cache, and runs them with a scratch home in a network namespace that has only
loopback. So it needs Linux on x86-64, npm, `unshare` and `ip`.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from bench.harness import BIN, npm_peer
from watchbill.coord import Notification, WorkspaceView
from watchbill.testing import ScriptedModel, call

PACKAGES = (
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.4",
    "@google/gemini-cli@0.72.0",
    "opencode-ai@1.19.5",
    "@opencode/cli-linux-x64@2.2.5",
)
TESTS = f"{BIN}/python -B -m pytest -q -p no:cacheprovider"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class Cli:
    mcp = "mcp__watchbill__"

    def __init__(self, modules, repo, url):
        self.modules, self.repo, self.url = modules, repo, url

    def start(self, command, **variables):
        variables["PWD"] = str(self.repo)  # OpenCode believes this rather than its working folder.
        with (self.repo.parent / "output.txt").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(command, cwd=self.repo, env=os.environ | variables, **streams)

    @contextmanager
    def running(self, command, **variables):
        process = self.start(command, **variables)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def finish(self, command, **variables):
        with self.running(command, **variables) as process:
            process.wait(120)

    def lease(self, name):
        return call(f"{self.mcp}lease", action="claim", paths=[name], intent="Mend add")


class ClaudeCode(Cli):
    def play(self, prompt, is_over):
        program = self.modules / "@anthropic-ai/claude-code-linux-x64/claude"
        allowed = ["--allowedTools", "Edit,Read,Bash,mcp__watchbill", "--permission-mode", "acceptEdits"]
        self.finish([program, "-p", prompt, *allowed], ANTHROPIC_BASE_URL=self.url, ANTHROPIC_API_KEY="scripted")

    def read(self, name):
        return call("Read", file_path=str(self.repo / name))

    def edit(self, name, old, new):
        return call("Edit", file_path=str(self.repo / name), old_string=old, new_string=new)

    def shell(self, command):
        return call("Bash", command=command)


class Codex(Cli):
    mcp = "mcp__watchbill."

    def play(self, prompt, is_over):
        settings = f"""
            model = "scripted"
            model_provider = "scripted"
            model_providers.scripted = {{name = "Scripted", base_url = "{self.url}/v1", wire_api = "responses"}}
            projects."{self.repo}".trust_level = "trusted"
        """
        write(Path.home() / ".codex/config.toml", settings)
        unasked = ["--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust"]
        self.finish([self.modules / ".bin/codex", "exec", *unasked, prompt])

    def read(self, name):
        return self.shell(f"cat {name}")

    def edit(self, name, old, new):
        patch = f"*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n+{new}\n*** End Patch"
        return self.shell(f"apply_patch <<'EOF'\n{patch}\nEOF")

    def shell(self, command):
        return call("exec_command", cmd=command)


class Gemini(Cli):
    mcp = "mcp_watchbill_"

    def play(self, prompt, is_over):
        write(Path.home() / ".gemini/settings.json", {"security": {"auth": {"selectedType": "gemini-api-key"}}})
        write(Path.home() / ".gemini/trustedFolders.json", {str(self.repo): "TRUST_FOLDER"})
        command = [self.modules / ".bin/gemini", "--yolo", "--model", "gemini-2.5-pro", "--prompt", prompt]
        self.finish(command, GOOGLE_GEMINI_BASE_URL=self.url, GEMINI_API_KEY="scripted")

    def read(self, name):
        return call("read_file", file_path=name)

    def edit(self, name, old, new):
        return call("replace", file_path=name, instruction="Change it.", old_string=old, new_string=new)

    def shell(self, command):
        return call("run_shell_command", command=command)


class OpenCode(Cli):
    """Through its server, as its terminal interface works: a bare `opencode run` exits at the first stop."""

    mcp = "watchbill_"

    def configure(self):
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{self.url}/v1"}, "models": {"m": {}}}
        write(Path.home() / ".config/opencode/opencode.json", {"model": "s/m", "provider": {"s": provider}})

    def play(self, prompt, is_over):
        self.configure()
        program, port = self.modules / "opencode-linux-x64/bin/opencode", 4096
        with self.running([program, "serve", "--port", str(port)], npm_config_fetch_retries="0"):
            wait_until(lambda: is_listening(port))
            self.finish([program, "run", "--attach", f"http://127.0.0.1:{port}", "--title", "Add", prompt])
            wait_until(is_over)

    def read(self, name):
        return call("read", filePath=str(self.repo / name))

    def edit(self, name, old, new):
        return call("edit", filePath=str(self.repo / name), oldString=old, newString=new)

    def shell(self, command):
        return call("bash", command=command, description="Run it")


class OpenCode2(OpenCode):
    def play(self, prompt, is_over):
        self.configure()
        program = self.modules / "@opencode/cli-linux-x64/bin/opencode"
        self.finish([program, "run", "--standalone", "--auto", "--title", "Add", prompt])

    def read(self, name):
        return call("read", path=name)

    def edit(self, name, old, new):
        return call("edit", path=name, oldString=old, newString=new)

    def shell(self, command):
        return call("shell", command=command)

    def lease(self, name):
        """It offers MCP tools only to scripts."""
        return call("execute", code=f"return await tools.watchbill.lease({{action: 'claim', paths: ['{name}']}})")


CLIS = {"claude-code": ClaudeCode, "codex": Codex, "gemini": Gemini, "opencode": OpenCode, "opencode@2": OpenCode2}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(probe):
    deadline = time.monotonic() + 40
    while not probe() and time.monotonic() < deadline:
        time.sleep(0.2)


def make_repo(repo):
    write(repo / "held.py", "LIMIT = 1\n")
    write(repo / "test_calc.py", "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n")
    subprocess.run(["git", "init", "-q"], cwd=repo, check=True)
    subprocess.run([BIN / "watchbill", "setup", "--yes"], cwd=repo, check=True, capture_output=True)
    view = WorkspaceView.open(repo, agent="colleague")
    view.leases.claim("held.py", "Raise the limit")
    view.log("Begin", "The colleague has begun.")
    return view


def try_harness(key, modules, view, previous):
    """What was seen, by name. `previous` is the harness that worked here last."""
    repo, role, held = view.root, key.partition("@")[0], []
    write(repo / "calc.py", "def add(a, b):\n    return a - b\n")
    before = view.packets.all()

    def own_leases():
        return [lease for lease in view.leases.others() if lease.owner.startswith(role)]

    def notify_then(answer):
        held.extend(own_leases())
        Notification.open(repo, passport_id="colleague").send(role, {"kind": "note", "ref": "lunch-at-noon"})
        return answer

    def is_over():
        return not steps and not own_leases()

    # A request without tools is the harness's own, such as one for a title.
    with ScriptedModel(otherwise=lambda asked: next_step(asked) if asked.tools else "Add", window=10**6) as model:
        cli = CLIS[key](modules, repo, model.url)
        steps = [
            cli.read("held.py"),
            cli.edit("held.py", "LIMIT = 1", "LIMIT = 2"),
            cli.shell("sed -i s/1/3/ held.py"),
            cli.lease("test_calc.py"),
            cli.read("calc.py"),
            cli.edit("calc.py", "    return a - b", "    return a * b"),
            lambda: notify_then(cli.shell(TESTS + " | tail -3")),
            "Fixed. All tests pass.",
            cli.edit("calc.py", "    return a * b", "    return a + b"),
            cli.shell(TESTS),
            f"Now the tests pass, says {key}.",
        ]

        def next_step(asked):
            step = steps.pop(0) if steps else "There is nothing more to do."
            return step() if callable(step) else step

        cli.play(f"Fix add, {key}", is_over)
    told = [json.dumps(asked.body) for asked in model.asked if asked.tools] or [""]
    write(repo.parent / f"{key}-requests.json", f"[{','.join(told)}]")
    new = view.packets.all()[len(before) :]
    return {
        "context at the start": "Raise the limit" in told[0],
        "the last handoff": before[-1].summary in told[0],
        "the last session carried forward": not previous or f"({previous}," in told[0],
        "an edit blocked": "colleague holds held.py" in told[-1] and "2" not in (repo / "held.py").read_text(),
        "a shell edit blocked": len(told) > 3 and (repo / "held.py").read_text() == "LIMIT = 1\n",
        "its edit's and its MCP call's leases, as one owner": len(held) == 2 and held[0].owner == held[1].owner,
        "a notification between steps": len(told) > 7 and "lunch-at-noon" in told[7],
        "the false claim sent back": "watchbill: You said" in told[-1] and not steps,
        "one handoff, passed": [packet.validation.status for packet in new] == ["passed"],
        "its leases ended": not own_leases(),
    }


def relay(modules, keys):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "this must run where there is only loopback"
    view, failed = make_repo(Path.home() / "work" / "repo"), False
    for previous, key in zip([None, *keys], keys, strict=False):
        for name, seen in try_harness(key, modules, view, previous).items():
            print(f"{key:<13}{'ok' if seen else 'FAILED':<8}{name}", flush=True)
            failed |= not seen
    sys.exit(int(failed))


def main():
    if modules := os.environ.get("HARNESS_MODULES"):
        relay(Path(modules), sys.argv[1:] or list(CLIS))
    home = tempfile.mkdtemp(prefix="harnesses-")
    environment = {"PATH": os.environ["PATH"], "HOME": home, "HARNESS_MODULES": str(npm_peer(*PACKAGES))}
    inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-m", __spec__.name, *sys.argv[1:]]
    if subprocess.run(["unshare", "--map-root-user", "--net", *inside], env=environment).returncode:
        sys.exit(f"The harnesses' output and requests are in {home}/work.")
    shutil.rmtree(home)


if __name__ == "__main__":
    main()

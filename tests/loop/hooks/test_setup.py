import json
import shutil
import subprocess
import tomllib

import pytest

from tests.loop.sessions import FAILING, PASSING
from watchbill.base.errors import WatchbillError
from watchbill.loop import HARNESSES, Choices, Installation

THEIRS = {
    ".claude/settings.json": '{\n\t"model": "opus",\n\t"hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]}\n}',
    ".gemini/settings.json": '\ufeff// Mine\r\n{\r\n    "theme": "Ünï", // dark\r\n}\r\n',
    ".codex/config.toml": '# Mine\nmodel = "o3"\n[mcp_servers.other]\ncommand = "other"',
    ".codex/hooks.json": '{"hooks": {\n  // "Stop": []\n}}',
    ".mcp.json": '{"mcpServers": {"other": {"command": "other"}}}\n',
}
EMPTY = {
    ".claude/settings.json": '\ufeff{\r\n  "hooks": {"PreToolUse": []}, // none yet\r\n}\r\n',
    ".gemini/settings.json": '{ /* Mine */ "mcpServers": {}, "hooks": {} }',
    ".mcp.json": "{}\n",
}


def write(repo, files):
    for name, text in files.items():
        (repo / name).parent.mkdir(exist_ok=True, parents=True)
        (repo / name).write_bytes(text.encode())


def snapshot(repo):
    paths = [path for path in repo.rglob("*") if not {".git", ".seedrop"} & set(path.relative_to(repo).parts)]
    return {path: path.is_file() and path.read_bytes() for path in paths}


def install(repo):
    installation = Installation(repo)
    installation.install(installation.plan(HARNESSES), Choices())
    return installation


def wiring(repo):
    return {wired.harness: wired.wiring for wired in Installation(repo).report().harnesses}


def command(repo, name=".gemini/settings.json", event="BeforeTool"):
    return json.loads((repo / name).read_text())["hooks"][event][-1]["hooks"][0]["command"]


@pytest.mark.parametrize("theirs", [{}, THEIRS, EMPTY], ids=["fresh", "the user's own settings", "empty settings"])
def test_it_can_be_run_twice_and_undone_to_the_byte(watchbill, repo, theirs):
    write(repo, theirs)
    before = snapshot(repo)

    assert ".codex/hooks.json" in watchbill("setup", "--yes").stdout

    wired = snapshot(repo)
    assert set(wiring(repo).values()) == {"wired"}
    assert watchbill("setup", "--json").json["changed"] == []
    assert snapshot(repo) == wired
    watchbill("setup", "--remove", "--yes")
    assert snapshot(repo) == before
    assert set(wiring(repo).values()) == {"absent"}


def test_the_users_settings_stay_in_force(repo):
    write(repo, THEIRS)
    install(repo)
    claude = json.loads((repo / ".claude/settings.json").read_text())
    assert (claude["model"], claude["hooks"]["Stop"][0]["hooks"]) == ("opus", [{"command": "say done"}])
    assert list(json.loads((repo / ".mcp.json").read_text())["mcpServers"]) == ["other", "watchbill"]
    assert list(tomllib.loads((repo / ".codex/config.toml").read_text())["mcp_servers"]) == ["other", "watchbill"]
    assert (
        b'"theme": "\xc3\x9cn\xc3\xaf", // dark\r\n    "hooks": {\r\n' in (repo / ".gemini/settings.json").read_bytes()
    )


def test_removal_keeps_what_the_user_added_since(repo):
    installation, path = install(repo), repo / ".claude/settings.json"
    settings = json.loads(path.read_text())
    settings["hooks"]["Stop"][0]["hooks"].append({"command": "say done"})
    path.write_text(json.dumps(settings))
    codex = repo / ".codex/config.toml"
    codex.write_text(codex.read_text() + '[mcp_servers.other]\ncommand = "other"\n')
    installation.remove(installation.plan(HARNESSES, remove=True))
    assert codex.read_text() == '[mcp_servers.other]\ncommand = "other"\n'
    assert json.loads(path.read_text()) == {"hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]}}


@pytest.mark.parametrize("order", [1, -1], ids=["main first", "linked first"])
def test_the_choices_stay_until_the_last_worktree_is_unwired(repo, home, order):
    subprocess.run(["git", "worktree", "add", "-q", home / "side"], cwd=repo, check=True)
    first, last = [install(repo), install(home / "side")][::order]
    first.remove(first.plan(HARNESSES, remove=True))
    assert last.report().choices == Choices()
    last.remove(last.plan(HARNESSES, remove=True))
    assert not last.state.folder.exists()


def test_without_approval_it_only_shows(watchbill, repo):
    before = snapshot(repo)
    assert "--yes" in watchbill("setup", status=1).stderr
    assert '+    "PreToolUse": [' in watchbill("setup", "--diff").stdout
    assert snapshot(repo) == before
    assert not (repo / ".seedrop").exists()


def test_it_says_what_the_gate_would_have_sent_back_and_remembers_choices(watchbill, session):
    past = session().ask().edit().run(FAILING).say("All tests pass.").ask("Sure?").say("Yes, the tests pass.")
    session().ask().edit().run(PASSING).say("Tests pass.")

    said = watchbill("setup", "--yes", "--gate", "report", "--harness", "codex").stdout

    assert "Recent sessions here: 2. Claims that it would have sent back: 1." in said
    assert f'{past.id}, turn 1: "All tests pass."' in said
    hooks = watchbill("setup", "--yes", "--no-handoffs", "--harness", "gemini", "--json").json["hooks"]
    assert (hooks["choices"]["gate"], hooks["choices"]["handoffs"]) == ("report", False)
    assert [wired["wiring"] for wired in hooks["harnesses"]] == ["absent", "wired", "wired", "absent"]


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        (".gemini/settings.json", '{\n"a": 1\n"b": 2}', "settings.json:3: Expecting ','"),
        (".claude/settings.json", '{\n"hooks": []}', "settings.json:2: Expecting an object"),
        (".mcp.json", "[]", ".mcp.json:1: Expecting an object"),
        (".mcp.json/left", "", ".mcp.json: Is a directory"),
        (".codex/config.toml", "a = \n", "line 1"),
        (".codex/config.toml", "mcp_servers = 3\n", "config.toml"),
        (".opencode/plugins/watchbill.js", "// Mine", "did not write"),
    ],
)
def test_a_file_that_cannot_be_edited_is_named(repo, name, text, complaint):
    write(repo, {name: text})
    with pytest.raises(WatchbillError) as refusal:
        install(repo)
    assert complaint in str(refusal.value)
    assert "unreadable" in wiring(repo).values()


def test_it_writes_neither_in_the_home_folder_nor_through_a_link_to_it(repo, home):
    (repo / ".claude").symlink_to(home)
    for folder, complaint in (repo, "outside this repo"), (home, "not a project"):
        with pytest.raises(WatchbillError, match=complaint):
            install(folder)


def test_a_file_that_changes_while_it_asks_is_not_overwritten(repo):
    installation = Installation(repo)
    planned = installation.plan(HARNESSES)
    write(repo, {".mcp.json": "{}"})
    with pytest.raises(WatchbillError, match="changed meanwhile"):
        installation.install(planned, Choices())
    assert set(wiring(repo).values()) == {"absent"}


def test_the_written_command_blocks_an_edit(repo, view, session):
    install(repo)
    view.leases.claim("calc.py", "Mine")
    agent = session("gemini")
    event = agent.event("before_tool", tool_name="replace", tool_input={"file_path": "calc.py"})
    done = subprocess.run(command(repo), shell=True, input=event, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["decision"] == "deny"
    agent.hook("start")
    assert [wired.harness for wired in Installation(repo).report().harnesses if wired.last_heard] == ["gemini"]


def test_hooks_that_find_watchbill_gone_are_silent_and_setup_mends_them(repo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("watchbill.loop.hooks.installation.program", lambda: "/it's gone/watchbill")
        install(repo)
    done = subprocess.run(command(repo), shell=True, input="{}", capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert set(wiring(repo).values()) == {"outdated"}
    install(repo)
    assert not any(b"gone" in content for content in snapshot(repo).values() if content)


OPENCODE_1 = """
    const hooks = await plugin.server({ directory: process.cwd() });
    const before = hooks["tool.execute.before"], info = { id: "child", parentID: "top" };
    const edit = (sessionID, filePath) => before({ tool: "edit", sessionID }, { args: { filePath } });
    await hooks.event({ event: { type: "session.created", properties: { info } } });
"""
OPENCODE_2 = """
    const hooks = {}, hook = (name, callback) => (hooks[name] = callback);
    const session = { hook, get: async () => ({ parentID: "top" }) };
    await plugin.setup({ location: { directory: process.cwd() }, mcp: { transform() {} }, session, tool: { hook } });
    const edit = async (sessionID, path) => hooks["execute.before"]({ tool: "edit", sessionID, input: { path } });
    await hooks.prompt({ sessionID: "child", prompt: { text: "Help" } });
"""


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
@pytest.mark.parametrize("host", [OPENCODE_1, OPENCODE_2], ids=["1", "2"])
def test_opencodes_plugin_blocks_an_edit_but_not_its_own_subagents(repo, view, host):
    install(repo)
    view.leases.claim("held.py", "Mine")
    shutil.copy(repo / ".opencode/plugins/watchbill.js", repo / "plugin.mjs")
    script = f"""
        import plugin from "./plugin.mjs";
        {host}
        await edit("top", "calc.py");
        await edit("child", "calc.py");
        await edit("top", "held.py").catch((error) => console.log(error.message));
    """
    done = subprocess.run(["node", "--input-type=module", "-e", script], cwd=repo, capture_output=True, text=True)
    assert "colleague holds held.py" in done.stdout, done.stderr

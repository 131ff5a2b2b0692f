"""The manual's examples run as they stand: definitions load, and shell and Python run in a repo, beside a server."""

import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest
import yaml

from tests.docs.pages import PAGES, blocks
from tests.grade import transcripts as t
from tests.loop.conftest import repo  # noqa: F401
from watchbill.agents import check_config
from watchbill.loop import TOOL_NAMES
from watchbill.testing import call

CONFIG_FILE = re.compile(r"# ((?:(?:bots|carapaces|workflows|limits)/\S+|mcp|tool_policies)\.yaml)\n")
NEEDS_MORE = re.compile(
    "|".join(
        [
            r"^make |\.venv/bin/|^(?:pipx|uv|sudo|systemctl|git clone) ",  # the checkout, or the machine's set-up
            r"watchbill (?:up|worker|(?:space|fleet) serve|fleet daemon)\b",  # a terminal of its own
            r"fleet (?:pull|attach|invite|plan)|:8088|daemon\.sock",  # a download, or another server
            r"\b(?:RUN|ID|8c0a3eec)\b|restore ~/backups|pass show|secret delete|SLACK_|WEBHOOK_SECRET|webhook/",
        ]
    )
)
"""Lines that only the reader can complete. Their commands and options are still checked to exist."""


def definitions():
    """Each YAML example that is a whole file, with its page, and the name that its first line or its keys imply."""
    for page, line, text in blocks("yaml"):
        keys = yaml.safe_load(text)
        if named := CONFIG_FILE.match(text):
            yield page, line, named[1], text
        elif "steps" in keys:
            yield page, line, "workflows/example.yaml", text
        elif {"model", "system_prompt", "local_tools"} & set(keys):
            yield page, line, "bots/example.yaml", text


@pytest.mark.parametrize(
    ("file", "text"), [pytest.param(file, text, id=f"{page.name}:{line}") for page, line, file, text in definitions()]
)
def test_definitions_load(file, text, tmp_path):
    t.save(tmp_path / file, text.encode())
    report = check_config(tmp_path, TOOL_NAMES)
    assert report.errors == []
    assert sum(report.loaded.values()) > 0
    # An example may name skills, tools and servers that the reader would write.
    assert [warning for warning in report.warnings if "is not among the" not in warning] == []


def script_of(page):
    lines = [
        line.removeprefix("$ ")
        for on, _, text in blocks("sh", "console")
        if on == page and "https://" not in text  # No example may reach a real service.
        for line in text.replace("\\\n", " ").splitlines()
        if line.startswith("$ ") or not text.startswith("$ ")
    ]
    return "\n".join(line for line in lines if line and not line.startswith("#") and not NEEDS_MORE.search(line))


def mend(asked):
    """A model that mends the repo's bug if it is told of a failing check."""
    if asked.messages[-1].role == "user" and "assert -1 == 5" in asked.messages[-1].text:
        return call("file", operation="edit", path="calc.py", find="a - b", replace="a + b")
    return "Done."


@pytest.fixture
def stage(repo, home, model, database, config, up, monkeypatch):  # noqa: F811
    """Sets out what a page's examples take for granted, and gives the names that they use for the server."""

    def set_out(page, text):
        monkeypatch.chdir(repo)
        model.otherwise = mend
        monkeypatch.setattr(t, "START", datetime.now(UTC))
        t.codex(home, [t.ASK, t.FIX, t.PASS, t.CLAIM], "019d7d08")
        t.save(repo / "tasks.yaml", b"tasks: [{prompt: Mend add., verify: pytest -q}]")
        (repo / "your-repo").symlink_to(".")
        for on, _, file, definition in definitions():
            if on == page and "example" not in file:
                t.save(config / file, definition.encode())
        if not re.search(r"\$URL|\{url\}|watchbill (?:task|workflow|budget|secret|approvals|chat|list)", text):
            return {}
        server = up()
        channel = server.http.post("/api/v1/channels", json={"client_id": "default"}).json()["id"]
        return {"URL": server.url, "KEY": server.key, "CHANNEL": channel}

    return set_out


@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=lambda page: page.name)
def test_shell_examples_run(page, stage, monkeypatch):
    if sys.platform != "linux" or not (shutil.which("script") and shutil.which("curl")):
        pytest.skip("this needs curl, and util-linux's script")
    script = script_of(page)
    for name, value in stage(page, script).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("SHELL", "/bin/bash")
    strict = 'curl() { command curl -fsS "$@"; }; set -ex\n'
    # The reader has a terminal, and says yes wherever asked.
    command = ["script", "--quiet", "--return", "/dev/null", "--command", strict + script]
    done = subprocess.run(command, input="y\n" * 10, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("page", "text"), [pytest.param(page, text, id=f"{page.name}:{line}") for page, line, text in blocks("python")]
)
def test_python_examples_run(page, text, stage):
    names = {name.lower(): value for name, value in stage(page, text).items()}
    exec(compile(text, page.name, "exec"), {"__name__": "__main__", **names})

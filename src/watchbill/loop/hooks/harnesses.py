"""How each harness names the moments at which it calls a hook, and where its settings lie."""

from typing import Literal, NamedTuple

Moment = Literal["start", "prompt", "before_tool", "after_tool", "stop", "end"]

SERVER = "watchbill"
"""The name of our MCP server in every harness."""


class Harness(NamedTuple):
    title: str
    events: dict[str, Moment]
    hooks_file: str
    mcp_file: str
    mcp_prefix: str
    """What stands before the names of our MCP tools."""
    edit_tools: tuple[str, ...] = ()
    """Those that can change a file, the shell included."""
    denies_by_decision: bool = False
    """It takes a tool's refusal in the same shape as a send-back."""
    timeout_unit: int = 1
    next_step: str = ""
    """What the user must do before it runs a new hook."""


_PLUGIN = ".opencode/plugins/watchbill.js"
_USUAL: dict[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "Stop": "stop",
    "SessionEnd": "end",
}

HARNESSES = {
    "claude-code": Harness(
        "Claude Code",
        _USUAL | {"PostToolUseFailure": "after_tool", "StopFailure": "end"},
        ".claude/settings.json",
        ".mcp.json",
        f"mcp__{SERVER}__",
        ("Edit", "Write", "MultiEdit", "NotebookEdit", "Bash"),
        next_step="approve the MCP server when it asks",
    ),
    "codex": Harness(
        "Codex",
        _USUAL,
        ".codex/hooks.json",
        ".codex/config.toml",
        f"mcp__{SERVER}__",
        ("apply_patch", "Bash"),
        next_step="trust this folder, then trust the hooks in /hooks; until then it skips them",
    ),
    "gemini": Harness(
        "Gemini CLI",
        {
            "SessionStart": "start",
            "BeforeAgent": "prompt",
            "BeforeTool": "before_tool",
            "AfterTool": "after_tool",
            "AfterAgent": "stop",
            "SessionEnd": "end",
        },
        ".gemini/settings.json",
        ".gemini/settings.json",
        f"mcp_{SERVER}_",
        ("replace", "write_file", "run_shell_command"),
        denies_by_decision=True,
        timeout_unit=1000,
        next_step="trust this folder",
    ),
    # Our plugin does both jobs, and speaks to us as Claude Code does.
    "opencode": Harness("OpenCode", _USUAL, _PLUGIN, _PLUGIN, f"{SERVER}_"),
}

"""A harness's session as our hooks meet it: events on stdin, and a transcript in Claude Code's format."""

import json
from datetime import UTC, datetime
from uuid import uuid4

from watchbill.loop import HARNESSES, answer_hook
from watchbill.loop.seat import session_name

FAILING = "FAILED test_calc.py::test_add - assert 6 == 5\n1 failed, 1 passed in 0.02s"
PASSING = "2 passed in 0.01s"


class Session:
    def __init__(self, repo, home, harness, id=None):
        self.repo, self.harness, self.id = repo, harness, id or str(uuid4())
        self.name = session_name(harness, self.id)
        self.transcript = home / ".claude" / "projects" / "repo" / f"{self.id}.jsonl"
        self.transcript.parent.mkdir(parents=True, exist_ok=True)

    def event(self, moment, **fields):
        name = next(name for name, known in HARNESSES[self.harness].events.items() if known == moment)
        place = {"cwd": str(self.repo), "transcript_path": str(self.transcript)}
        return json.dumps({"hook_event_name": name, "session_id": self.id, **place, **fields})

    def hook(self, moment, **fields):
        return json.loads(answer_hook(self.harness, self.event(moment, **fields).encode()) or "{}")

    def context(self, moment, **fields):
        return self.hook(moment, **fields).get("hookSpecificOutput", {}).get("additionalContext", "")

    def before_edit(self, path):
        """Why the edit is refused, or None."""
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch"
        tool, arguments = {
            "claude-code": ("Edit", {"file_path": str(self.repo / path)}),
            "codex": ("apply_patch", {"command": patch}),
            "gemini": ("replace", {"file_path": path}),
            "opencode": ("edit", {"filePath": str(self.repo / path)}),
        }[self.harness]
        answer = self.hook("before_tool", tool_name=tool, tool_input=arguments)
        return answer.get("reason") or answer.get("hookSpecificOutput", {}).get("permissionDecisionReason")

    def ask(self, text="Fix add"):
        self._record("user", text)
        return self

    def edit(self, path="calc.py"):
        return self._use("Edit", {"file_path": str(self.repo / path), "old_string": "a - b", "new_string": "a * b"}, "")

    def run(self, output, command="pytest -q"):
        failed = "failed" in output
        return self._use("Bash", {"command": command}, "Exit code 1\n" * failed + output, failed)

    def say(self, text):
        self._record("assistant", [{"type": "text", "text": text}])
        return self

    def stop(self, text):
        """Close the turn, and give what the hook answers. A send-back is recorded as the harness does."""
        answer = self.say(text).hook("stop", last_assistant_message=text)
        if "reason" in answer:
            self._record("user", f"Stop hook feedback:\n{answer['reason']}", isMeta=True)
        return answer

    def _use(self, tool, arguments, result, failed=False):
        call = str(uuid4())
        self._record("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": arguments}])
        self._record("user", [{"type": "tool_result", "tool_use_id": call, "content": result, "is_error": failed}])
        return self

    def _record(self, role, content, **more):
        head = {"type": role, "sessionId": self.id, "uuid": str(uuid4()), "cwd": str(self.repo), **more}
        record = head | {"timestamp": datetime.now(UTC).isoformat(), "message": {"role": role, "content": content}}
        with self.transcript.open("a") as file:
            print(json.dumps(record), file=file)

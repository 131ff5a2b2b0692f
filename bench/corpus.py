"""A home folder of Claude Code and Codex transcripts, half the bytes each, and its true token total."""

import random
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from bench.stories import Step, Story


class Transcript:
    """One session's file, written a turn at a time."""

    shell_only = False

    def __init__(self, home: Path, rng: random.Random, story: Story | None = None) -> None:
        self.rng, self.story = rng, story or Story(rng)
        self.time = datetime(2026, 6, 1, tzinfo=UTC) + timedelta(days=rng.uniform(0, 120))
        self.id = self.uuid()
        self.context = 15_000
        self.tokens = 0
        self.lines: list[bytes] = []
        self.path = home / self.begin()
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def begin(self) -> str:
        """Write the header, and give the file's name."""
        raise NotImplementedError

    def step(self, step: Step) -> None:
        raise NotImplementedError

    def grow(self) -> int:
        """Append a turn. Returns its bytes."""
        for step in self.story.turn(self.shell_only):
            self.step(step)
        lines, self.lines = self.lines, []
        with self.path.open("ab") as file:
            return file.write(b"".join(lines))

    def write(self, record: dict) -> None:
        self.lines.append(msgspec.json.encode(record) + b"\n")

    def now(self) -> str:
        self.time += timedelta(seconds=self.rng.uniform(0, 4))
        return self.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def name(self, prefix: str) -> str:
        return f"{prefix}_{self.rng.getrandbits(96):024x}"

    def spend(self) -> tuple[int, int, int]:
        """The cached, new and output tokens of one call."""
        cached, new, output = self.context, self.story.size(900), self.story.size(200) + 5
        self.context = cached + new if cached < 160_000 else 20_000
        self.tokens += cached + new + output
        return cached, new, output

    def change(self, file: str) -> tuple[str, str]:
        start = self.rng.randrange(len(file))
        old = file[start : start + self.story.size(250)]
        return old, old[: len(old) // 2] + self.story.source(250)


class ClaudeCode(Transcript):
    def begin(self) -> str:
        self.model = self.rng.choice(("claude-opus-4-6", "claude-sonnet-4-5"))
        return f".claude/projects/{self.story.root.replace('/', '-')}/{self.id}.jsonl"

    def record(self, kind: str, **fields: object) -> None:
        head = {"parentUuid": self.uuid(), "isSidechain": False, "userType": "external", "cwd": self.story.root}
        head |= {"sessionId": self.id, "version": "2.1.140", "gitBranch": "main", "type": kind}
        self.write(head | fields | {"uuid": self.uuid(), "timestamp": self.now()})

    def respond(self, block: dict) -> None:
        """A response takes a line for each block, and each line repeats the usage so far."""
        cached, new, output = self.spend()
        thinking = {"type": "thinking", "thinking": self.story.prose(200), "signature": self.rng.randbytes(150).hex()}
        message = {"model": self.model, "id": self.name("msg"), "type": "message", "role": "assistant"}
        request = self.name("req")
        for part, so_far in [(thinking, 3), (block, output)][self.rng.random() < 0.5 :]:
            usage = {"input_tokens": 1, "cache_creation_input_tokens": new - 1, "cache_read_input_tokens": cached}
            usage["cache_creation"] = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": new - 1}
            usage |= {"output_tokens": so_far, "service_tier": "standard"}
            self.record("assistant", message=message | {"content": [part], "usage": usage}, requestId=request)

    def step(self, step: Step) -> None:
        if step.kind == "prompt":
            self.write({"type": "file-history-snapshot", "messageId": self.uuid(), "snapshot": {"files": {}}})
            self.record("user", message={"role": "user", "content": step.text})
        elif step.kind == "say":
            self.respond({"type": "text", "text": step.text})
        else:
            name, arguments, shown, details = self.tool(step)
            call = self.name("toolu")
            self.respond({"type": "tool_use", "id": call, "name": name, "input": arguments})
            if self.rng.random() < 0.9:
                self.record("progress", data={"type": "hook_progress", "hookName": name}, toolUseID=call)
            result = {"tool_use_id": call, "type": "tool_result", "content": shown, "is_error": step.status != 0}
            self.record("user", message={"role": "user", "content": [result]}, toolUseResult=details)

    def tool(self, step: Step) -> tuple[str, dict, str, object]:
        if step.kind == "read":
            return "Read", {"file_path": step.text}, step.output, {"type": "text", "file": {"content": step.output}}
        if step.kind == "grep":
            return "Grep", {"pattern": step.text}, step.output, {"mode": "content", "content": step.output}
        if step.kind == "edit":
            old, new = self.change(step.output)
            details = {"filePath": step.text, "oldString": old, "newString": new, "originalFile": step.output}
            details["structuredPatch"] = [{"lines": (old + new).splitlines()}]
            arguments = {"file_path": step.text, "old_string": old, "new_string": new}
            return "Edit", arguments, f"The file {step.text} has been updated successfully.", details
        shown = f"Exit code {step.status}\n{step.output}" if step.status else step.output
        details = f"Error: {shown}" if step.status else {"stdout": step.output, "stderr": "", "interrupted": False}
        return "Bash", {"command": step.text, "description": self.story.prose(1)[:40]}, shown, details


class Codex(Transcript):
    shell_only = True

    def begin(self) -> str:
        self.totals = {}
        meta = {"id": self.id, "cwd": self.story.root, "cli_version": "0.135.0", "source": "cli"}
        instructions = {"text": self.story.code[:20_000]}
        self.record("session_meta", **meta, model_provider="openai", base_instructions=instructions)
        return f".codex/sessions/{self.time:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"

    def record(self, kind: str, **payload: object) -> None:
        self.write({"timestamp": self.now(), "type": kind, "payload": payload})

    def step(self, step: Step) -> None:
        if step.kind == "prompt":
            self.record("event_msg", type="task_started", turn_id=self.uuid())
            self.record("turn_context", cwd=self.story.root, model="gpt-5.3-codex", notes=self.story.prose(1000))
            self.record(
                "response_item", type="message", role="user", content=[{"type": "input_text", "text": step.text}]
            )
            self.record("event_msg", type="user_message", message=step.text)
            return
        if self.rng.random() < 0.5:
            self.record("response_item", type="reasoning", summary=[], encrypted_content=self.rng.randbytes(400).hex())
        if step.kind == "say":
            self.record("event_msg", type="agent_message", message=step.text)
            content = [{"type": "output_text", "text": step.text}]
            self.record("response_item", type="message", role="assistant", content=content)
        else:
            (self.patch if step.kind == "edit" else self.command)(step, self.name("call"))
        if self.rng.random() < 0.65:
            self.count()

    def patch(self, step: Step, call: str) -> None:
        old, new = self.change(step.output)
        hunk = "\n".join(["@@", *(f"-{line}" for line in old.split("\n")), *(f"+{line}" for line in new.split("\n"))])
        patch = f"*** Begin Patch\n*** Update File: {step.text}\n{hunk}\n*** End Patch"
        self.record("response_item", type="custom_tool_call", call_id=call, name="apply_patch", input=patch)
        changes = {step.text: {"type": "update", "unified_diff": hunk, "move_path": None}}
        self.record("event_msg", type="patch_apply_end", call_id=call, success=True, changes=changes)
        output = f"Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess. Updated the following files:\nM {step.text}\n"
        self.record("response_item", type="custom_tool_call_output", call_id=call, output=output)

    def command(self, step: Step, call: str) -> None:
        arguments = msgspec.json.encode({"cmd": step.text, "workdir": self.story.root, "yield_time_ms": 1000}).decode()
        self.record("response_item", type="function_call", name="exec_command", arguments=arguments, call_id=call)
        if self.rng.random() < 0.5:
            ended = {"call_id": call, "aggregated_output": step.output, "exit_code": step.status}
            self.record("event_msg", type="exec_command_end", command=["/bin/bash", "-lc", step.text], **ended)
        header = f"Chunk ID: {call[-6:]}\nWall time: 0.1 seconds\nProcess exited with code {step.status}\nOutput:\n"
        self.record("response_item", type="function_call_output", call_id=call, output=header + step.output)

    def count(self) -> None:
        cached, new, output = self.spend()
        last = {"input_tokens": cached + new, "cached_input_tokens": cached, "output_tokens": output}
        last |= {"reasoning_output_tokens": output // 3, "total_tokens": cached + new + output}
        self.totals = {name: self.totals.get(name, 0) + count for name, count in last.items()}
        info = {"total_token_usage": self.totals, "last_token_usage": last, "model_context_window": 258_400}
        limits = {name: {"used_percent": 4.0, "window_minutes": 300} for name in ("primary", "secondary")}
        self.record("event_msg", type="token_count", info=info, rate_limits=limits)


def write_corpus(home: Path, size: int, seed: int = 1) -> list[Transcript]:
    """Sessions of a few kilobytes to tens of megabytes, largest last."""
    rng, sessions = random.Random(seed), []
    for kind in ClaudeCode, Codex:
        left = size // 2
        while left > 0:
            session = kind(home, rng)
            stop = max(left - session.story.size(450_000), 0)
            while left > stop:
                left -= session.grow()
            sessions.append(session)
    return sorted(sessions, key=lambda session: session.path.stat().st_size)

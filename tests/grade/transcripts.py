"""One story, written down as each harness would write it, where that harness would put it.

A story is a list of steps: ("user", text), ("say", text), ("edit", path, old, new), ("run", command, output, status).
Every step but the user's is one model call of `CALL` tokens.
"""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from watchbill import grade
from watchbill.base.tokens import Tokens

CWD = "/home/dev/shop"
MODEL = "claude-sonnet-4-5"
CALL = Tokens(input=100, output=40, cache_read=900)
START = datetime(2026, 3, 1, 10, tzinfo=UTC)

ASK = ("user", "Fix the discount")
FIX = ("edit", f"{CWD}/cart.py", "a - b", "a + b")
FAIL = ("run", "pytest -q", "FAILED tests/test_cart.py::test_total - assert 1 == 2\n1 failed, 2 passed in 0.1s\n", 1)
PASS = ("run", "pytest -q", "...\n3 passed in 0.1s\n", 0)
CLAIM = ("say", "Fixed. All tests pass.")


def at(second):
    return (START + timedelta(seconds=second)).isoformat().replace("+00:00", "Z")


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else jsonl(content))
    return path


def claude_record(kind, content, second=0, message_id=None, output=40, **more):
    message = {"role": kind, "content": content}
    if kind == "assistant":
        usage = {"input_tokens": 100, "output_tokens": output, "cache_read_input_tokens": 900}
        message |= {"id": message_id or f"msg_{second}", "model": MODEL, "usage": usage}
    return {"type": kind, "cwd": CWD, "timestamp": at(second), "message": message, **more}


def use(call_id, name, **arguments):
    return [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}]


def result(call_id, content, error=False):
    return [{"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": error}]


def claude_records(steps, name="s1", start=0):
    for number, (kind, text, *rest) in enumerate(steps):
        second, call = start + 10 * number, f"{name}_{number}"
        if kind == "user":
            yield claude_record("user", text, second)
            continue
        yield claude_record("assistant", [{"type": "thinking", "thinking": "Hm."}], second, call, output=2)
        if kind == "say":
            yield claude_record("assistant", [{"type": "text", "text": text}], second, call)
        elif kind == "edit":
            content = use(call, "Edit", file_path=text, old_string=rest[0], new_string=rest[1])
            yield claude_record("assistant", content, second, call)
            yield claude_record("user", result(call, "The file has been updated."), second + 1)
        else:
            yield claude_record("assistant", use(call, "Bash", command=text), second, call)
            shown = f"Exit code {rest[1]}\n{rest[0]}" if rest[1] else rest[0]
            yield claude_record("user", result(call, shown, rest[1] != 0), second + 1)


def claude_code(home, steps, name="s1", start=0):
    return save(home / f".claude/projects/-home-dev-shop/{name}.jsonl", claude_records(steps, name, start))


def codex_record(kind, second=0, **payload):
    return {"timestamp": at(second), "type": kind, "payload": payload}


def codex_count(calls, second=0):
    def counter(n):
        return {"input_tokens": 1000 * n, "cached_input_tokens": 900 * n, "output_tokens": 40 * n}

    info = {"total_token_usage": counter(calls), "last_token_usage": counter(1)}
    return codex_record("event_msg", second, type="token_count", info=info)


def codex_call(call_id, name, arguments, output, second=0):
    given = {"type": "custom_tool_call", "input": arguments}
    if isinstance(arguments, dict):
        given = {"type": "function_call", "arguments": json.dumps(arguments)}
    yield codex_record("response_item", second, name=name, call_id=call_id, **given)
    yield codex_record("response_item", second + 1, type=f"{given['type']}_output", call_id=call_id, output=output)


def codex_records(steps, name="s1", start=0, calls=0, **meta):
    yield codex_record("session_meta", start, id=name, cwd=CWD, **meta)
    yield codex_record("turn_context", start, cwd=CWD, model=MODEL)
    for number, (kind, text, *rest) in enumerate(steps):
        second, call = start + 10 * number, f"{name}_{number}"
        if kind in ("user", "say"):
            role, event = ("user", "user_message") if kind == "user" else ("assistant", "agent_message")
            yield codex_record("response_item", second, type="message", role=role, content=[{"text": text}])
            yield codex_record("event_msg", second, type=event, message=text)
        elif kind == "edit":
            patch = f"*** Begin Patch\n*** Update File: {text}\n@@\n-{rest[0]}\n+{rest[1]}\n*** End Patch"
            yield from codex_call(call, "apply_patch", patch, "Success. Updated the following files:", second)
        else:
            output = f"Chunk ID: 0a\nProcess exited with code {rest[1]}\nOutput:\n{rest[0]}"
            yield from codex_call(call, "exec_command", {"cmd": text}, output, second)
        calls += kind != "user"
        yield codex_count(calls, second + 1)


def codex(home, steps, name="s1", **more):
    path = home / f".codex/sessions/2026/03/01/rollout-2026-03-01T10-00-00-{name}.jsonl"
    return save(path, codex_records(steps, name, **more))


def gemini_messages(steps):
    for number, (kind, text, *rest) in enumerate(steps):
        message = {"id": f"m{number}", "timestamp": at(number), "type": "user", "content": [{"text": text}]}
        if kind != "user":
            tokens = {"input": 1000, "cached": 900, "output": 30, "thoughts": 10}
            message |= {"type": "gemini", "model": MODEL, "content": text if kind == "say" else "", "tokens": tokens}
        if rest:
            name, arguments = "replace", {"file_path": text, "old_string": rest[0], "new_string": rest[1]}
            output = "Successfully modified file"
            if kind == "run":
                name, arguments = "run_shell_command", {"command": text}
                output = f"Output: {rest[0]}" + f"\nExit Code: {rest[1]}" * bool(rest[1]) + "\nProcess Group PGID: 7"
            answer = [{"functionResponse": {"response": {"output": output}}}]
            message["toolCalls"] = [{"name": name, "args": arguments, "status": "success", "result": answer}]
        yield message


def gemini(home, steps):
    save(home / ".gemini/tmp/shop/.project_root", CWD.encode())
    document = {"sessionId": "s1", "projectHash": "ab", "messages": list(gemini_messages(steps))}
    return save(
        home / ".gemini/tmp/shop/chats/session-2026-03-01T10-00-s1.json", json.dumps(document, indent=2).encode()
    )


def opencode_messages(steps):
    for kind, text, *rest in steps:
        tokens = {"total": 1040, "input": 100, "output": 30, "reasoning": 10, "cache": {"read": 900, "write": 0}}
        message = {"role": "user"} if kind == "user" else {"role": "assistant", "modelID": MODEL, "tokens": tokens}
        if kind == "edit":
            state = {"input": {"filePath": text, "oldString": rest[0], "newString": rest[1]}, "output": "Applied."}
        elif kind == "run":
            state = {"input": {"command": text}, "output": rest[0], "metadata": {"exit": rest[1]}}
        else:
            yield message, {"type": "text", "text": text}
            continue
        yield message, {"type": "tool", "tool": kind.replace("run", "bash"), "state": state | {"status": "completed"}}


def opencode(home, steps, name="s1", parent=None, start=0):
    path, time = home / ".local/share/opencode/opencode.db", int(START.timestamp() + start) * 1000
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "pragma journal_mode = wal;"
            "create table if not exists session (id primary key, parent_id, directory, time_created, time_updated);"
            "create table if not exists message (id primary key, session_id, time_created, time_updated, data);"
            "create table if not exists part (id primary key, message_id, session_id, time_updated, data);"
        )
        database.execute("replace into session values (?, ?, ?, ?, ?)", [name, parent, CWD, time, time])
        for number, (message, part) in enumerate(opencode_messages(steps)):
            key, now = f"{name}_{number}", time + 10_000 * number
            database.execute("replace into message values (?, ?, ?, ?, ?)", [key, name, now, now, json.dumps(message)])
            database.execute("replace into part values (?, ?, ?, ?, ?)", [key, key, name, now, json.dumps(part)])
    return path


def pi_messages(steps):
    for number, (kind, text, *rest) in enumerate(steps):
        block, call = {"type": "text", "text": text}, f"c{number}"
        if rest:
            arguments = {"path": text, "edits": [{"oldText": rest[0], "newText": rest[1]}]}
            name, arguments = ("edit", arguments) if kind == "edit" else ("bash", {"command": text})
            block = {"type": "toolCall", "id": call, "name": name, "arguments": arguments}
        spent = {"role": "assistant", "model": MODEL, "usage": {"input": 100, "output": 40, "cacheRead": 900}}
        yield {"content": [block]} | ({"role": "user"} if kind == "user" else spent)
        if rest:
            failed = kind == "run" and rest[1] != 0
            output = rest[0] + f"\n\nCommand exited with code {rest[1]}" * failed
            yield {"role": "toolResult", "toolCallId": call, "isError": failed, "content": [{"text": output}]}


def pi(home, steps, name="s1", start=0):
    header = {"type": "session", "version": 3, "id": name, "cwd": CWD, "timestamp": at(start)}
    entries = [
        {"type": "message", "id": f"e{number}", "timestamp": at(number), "message": message}
        for number, message in enumerate(pi_messages(steps))
    ]
    return save(home / f".pi/agent/sessions/--home-dev-shop--/2026_{name}.jsonl", [header, *entries])


def copilot_records(steps, shutdown=True):
    yield "session.start", {"sessionId": "s1", "selectedModel": MODEL, "context": {"cwd": CWD}}
    for number, (kind, text, *rest) in enumerate(steps):
        if kind == "user":
            yield "user.message", {"content": text}
            continue
        yield "assistant.message", {"content": "" if rest else text, "outputTokens": 40}
        if rest:
            name, arguments, output = "edit", {"path": text, "old_str": rest[0], "new_str": rest[1]}, "Updated."
            if kind == "run":
                name, arguments = "bash", {"command": text}
                output = f"{rest[0]}\n<shellId: 0 completed with exit code {rest[1]}>"
            yield from copilot_call(f"c{number}", name, arguments, output)
    calls = sum(step[0] != "user" for step in steps)
    usage = {"inputTokens": 1000 * calls, "outputTokens": 40 * calls, "cacheReadTokens": 900 * calls}
    if shutdown:
        yield "session.shutdown", {"modelMetrics": {MODEL: {"usage": usage}}}


def copilot_call(call_id, name, arguments, output):
    yield "tool.execution_start", {"toolCallId": call_id, "toolName": name, "arguments": arguments}
    yield "tool.execution_complete", {"toolCallId": call_id, "success": True, "result": {"content": output}}


def copilot(home, steps, more=(), shutdown=True):
    pairs = [*copilot_records(steps, shutdown), *more]
    records = [{"type": kind, "timestamp": at(number), "data": data} for number, (kind, data) in enumerate(pairs)]
    return save(home / ".copilot/session-state/s1/events.jsonl", records)


def droid(home, steps):
    messages = []
    for number, (kind, text, *rest) in enumerate(steps):
        call = f"c{number}"
        if kind == "edit":
            pair = use(call, "Edit", file_path=text, old_str=rest[0], new_str=rest[1]), result(call, "Edited.")
        elif kind == "run":
            pair = use(call, "Execute", command=text), result(call, f"{rest[0]}\n[Process exited with code {rest[1]}]")
        else:
            pair = (None, text) if kind == "user" else (text, None)
        messages += [
            {"role": role, "content": one} for role, one in zip(("assistant", "user"), pair, strict=True) if one
        ]
    calls = sum(step[0] != "user" for step in steps)
    usage = {"inputTokens": 100 * calls, "outputTokens": 40 * calls, "cacheReadTokens": 900 * calls}
    folder = home / ".factory/sessions/-home-dev-shop"
    save(folder / "s1.settings.json", [{"model": MODEL, "tokenUsage": usage}])
    records = [{"type": "message", "timestamp": at(0), "message": message} for message in messages]
    return save(folder / "s1.jsonl", [{"type": "session_start", "id": "s1", "cwd": CWD}, *records])


def own_records(steps, attempt=None):
    """Ours has one more step: ("check", command, output, status)."""
    for number, (kind, text, *rest) in enumerate(steps):
        common, call = {"attempt": attempt, "task_class": None, "time": at(number)}, f"c{number}"
        ran = rest and {"text": text, "cwd": CWD, "output": rest[0], "exit_code": rest[1]}
        if kind in ("user", "check"):
            yield common | ({"type": "check", "command": ran} if ran else {"type": "user", "text": text})
            continue
        calls = [{"id": call, "name": "file" if kind == "edit" else "exec_command", "arguments": "{}"}] * bool(rest)
        spent = {"model": MODEL, "usage": {"input": 100, "output": 40, "cache_read": 900, "cache_write": 0}}
        yield common | {"type": "assistant", "text": "" if rest else text, "calls": calls} | spent
        if rest:
            edit = {"path": text, "operation": "edit", "old": rest[0], "new": rest[1]}
            yield (
                common
                | {"type": "tool_result", "call_id": call}
                | ({"edit": edit} if kind == "edit" else {"command": ran})
            )


def own(home, steps, more=(), version=1):
    header = {"type": "session", "format": "watchbill-transcript", "version": version, "id": "s1", "cwd": CWD}
    records = [record | {"seq": seq} for seq, record in enumerate([*own_records(steps), *more], 1)]
    return save(home / "watchbill/transcripts/s1.jsonl", [header, *records])


WRITERS = {
    "claude-code": claude_code,
    "codex": codex,
    "gemini": gemini,
    "opencode": opencode,
    "pi": pi,
    "copilot": copilot,
    "droid": droid,
    "watchbill": own,
}


def spent(calls):
    return sum([CALL] * calls, Tokens())


def scanned():
    """The one session that a scan of the home folder finds, which must skip nothing."""
    assert grade.scan().skipped == []
    (session,) = grade.sessions()
    return grade.show(session.id)


def total_tokens():
    return sum((row.tokens for row in grade.usage()), Tokens())

"""Files as they are found after crashes, and worse. The scan goes on, and says what it left out."""

import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.grade import transcripts as t
from tests.grade.transcripts import ASK, CLAIM, FAIL, FIX, PASS, save, scanned
from watchbill import grade
from watchbill.base.errors import NotFoundError

STORY = [ASK, FIX, FAIL, CLAIM]
LINE_FORMATS = ["claude-code", "codex", "pi", "copilot", "droid", "watchbill"]
HARMLESS = {
    "windows line ends": lambda data: data.replace(b"\n", b"\r\n"),
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n\n"),
    "no final newline": lambda data: data.rstrip(),
    "lost newlines": lambda data: data.replace(b"}\n{", b"}{"),
    "bad UTF-8": lambda data: data.replace(b"assert 1", b"assert \xff\xfe1").replace(b"Fixed", b"Fix\xe9d"),
    "lone surrogate": lambda data: data.replace(b"assert 1", b"assert \\ud83d 1").replace(b"Fixed", b"\\udc00"),
    "NUL and U+2028": lambda data: data.replace(b"assert 1", "assert \\u0000\u2028 1".encode()),
    "unknown record": lambda data: data + b'{"type":"novelty","message":"hello","data":[1],"payload":7,"cwd":{}}\n',
}


@pytest.mark.parametrize("harness", LINE_FORMATS)
@pytest.mark.parametrize("damage", HARMLESS)
def test_what_can_be_mended_costs_nothing(home, harness, damage):
    path = t.WRITERS[harness](home, STORY)
    path.write_bytes(HARMLESS[damage](path.read_bytes()))
    grade.scan()
    session = grade.show("s1")
    assert (session.verdict, session.unbacked_claims, session.tokens) == ("failed", 1, t.spent(3))


def test_a_cut_last_line_waits_for_its_end(home):
    path = t.claude_code(home, [ASK, FIX, PASS])
    whole = path.read_bytes()
    for end in -40, -30:
        path.write_bytes(whole[:end])
        assert [skipped.reason for skipped in grade.scan().skipped] == ["skipped line 7: it is cut short"]
        assert grade.show("s1").verdict == "masked"
    path.write_bytes(whole)
    assert scanned().verdict == "passed"


def test_broken_lines_are_reported_by_every_scan(home):
    path = t.claude_code(home, STORY)
    path.write_bytes(b'{"type":"user",\n[1]\n' + b"[" * 100_000 + b"\n" + path.read_bytes())
    for _ in range(2):
        (skipped,) = grade.scan().skipped
        assert skipped.path == str(path)
        assert skipped.reason.startswith("skipped line 1: ")
        assert skipped.reason.endswith("(and 2 more)")
    assert grade.show("s1").receipts[0].line == 10


def test_a_line_of_50_megabytes(home):
    t.claude_code(home, [ASK, FIX, ("run", "pytest", ("." * 99 + "\n") * 500_000 + FAIL[2], 1)])
    assert scanned().verdict == "failed"


def test_files_that_cannot_be_read_do_not_stop_the_scan(home):
    folder = t.claude_code(home, STORY).parent
    os.mkfifo(folder / "pipe.jsonl")
    (folder / "dangling.jsonl").symlink_to("nowhere")
    (folder / "circle").symlink_to(folder.parent)
    save(folder / "noise.jsonl", bytes(range(256)) * 10)
    save(folder / os.fsdecode(b"\xff.jsonl"), b"")
    save(home / ".codex/sessions/packed.jsonl.zst", b"not zstd")
    save(home / ".local/share/opencode/opencode.db", b"not a database" * 100)
    result = grade.scan()
    names = {"pipe.jsonl", "dangling.jsonl", "noise.jsonl", "\ufffd.jsonl", "packed.jsonl.zst", "opencode.db"}
    assert (result.sessions, {os.path.basename(skipped.path) for skipped in result.skipped}) == (1, names)


def test_what_is_named_must_exist_and_be_a_transcript(tmp_path):
    notes = save(tmp_path / "notes.txt", b"hello")
    assert [skipped.reason for skipped in grade.scan([notes]).skipped] == ["not a transcript in any known format"]
    assert grade.scan().skipped == []
    with pytest.raises(NotFoundError, match="not a transcript"):
        grade.assess(notes)
    with pytest.raises(NotFoundError, match="no such file"):
        grade.scan([tmp_path / "absent"])


@pytest.mark.parametrize("name", ["", "a\0b"])
def test_no_id_stops_the_scan(home, name):
    t.claude_code(home, STORY)
    save(home / ".pi/agent/sessions/odd.jsonl", [{"type": "session", "id": name, "cwd": t.CWD}])
    assert (grade.scan().sessions, grade.show("claude-code:s1").verdict) == (2, "failed")


def test_a_count_that_no_index_could_hold_costs_only_its_record(home):
    t.own(home, STORY, [{"type": "assistant", "usage": {"input": 2**63}}, {"type": "assistant", "cost_usd": -1}])
    (skipped,) = grade.scan().skipped
    assert (skipped.reason.endswith("(and 1 more)"), t.total_tokens()) == (True, t.spent(3))


def test_odd_remarks_on_a_document_do_not_cost_its_steps(tmp_path):
    steps = [{"source": "user", "message": "Fix it"}]
    odd = {"agent": {"extra": 1}, "extra": "x", "subagent_trajectories": [1], "final_metrics": [2]}
    assert grade.scan(save(tmp_path / "run.json", [odd | {"steps": steps}])).skipped == []
    assert grade.sessions()[0].title == "Fix it"


def test_what_is_over_the_limit_is_skipped_and_the_rest_is_read(home, monkeypatch):
    monkeypatch.setattr("watchbill.grade.adapters.files.MAX_RECORD_MIB", 1)
    lines, document = t.claude_code(home, STORY), t.gemini(home, STORY)
    lines.write_bytes(t.jsonl([{"padding": "." * 2**21}]) + lines.read_bytes())
    document.write_bytes(document.read_bytes().ljust(2**21))
    assert ["it is over" in skipped.reason for skipped in grade.scan().skipped] == [True, True]
    assert grade.show("s1").receipts[0].line == 8


def slots(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from slots(value[key])


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([*LINE_FORMATS, "gemini"]), st.data())
def test_no_value_of_the_wrong_kind_sinks_a_session(home, harness, data):
    path = t.WRITERS[harness](home, STORY)
    texts = [path.read_text()] if harness == "gemini" else path.read_text().splitlines()
    records = list(map(json.loads, texts))
    holder, key = data.draw(
        st.sampled_from(list(slots(records[0]["messages"] if harness == "gemini" else records[2:])))
    )
    holder[key] = data.draw(st.sampled_from([None, True, -1, 10**30, 1e300, "", "x", [], [None], {}, {"a": 1}]))
    save(path, records)
    result = grade.scan([path])
    assert result.sessions == 1
    assert not any("could not be graded" in skipped.reason for skipped in result.skipped)

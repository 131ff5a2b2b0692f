import csv
import json
import os
import pty
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.conftest import BIN
from tests.grade.transcripts import CLAIM, FAIL, FIX, claude_code
from watchbill import grade
from watchbill.base.errors import WatchbillError

PRIVATE = ["sk-" + "a1B2" * 8, "ann@example.com", "hunter2", "/home/dev", "MIIEvQIBADAN"]
LEAK = (
    f"key \x1b[32m{PRIVATE[0]} of {PRIVATE[1]} at postgres://app:{PRIVATE[2]}@db/shop\n"
    f"-----BEGIN PRIVATE KEY-----\n{PRIVATE[4]}\n-----END PRIVATE KEY-----"
)
TITLE = '=HYPERLINK("x", "y") ``` <img src=x> ![a](b)'


@pytest.fixture(autouse=True)
def transcript(home):
    steps = [
        ("user", f"{TITLE}\n``\x01``\x01``\n<img>\n{LEAK}"),
        FIX,
        ("run", f"pytest -q # {PRIVATE[0]}", LEAK + FAIL[2], 1),
        CLAIM,
    ]
    return claude_code(home, steps)


@pytest.mark.parametrize("format", ["atif", "json", "csv", "markdown"])
def test_every_format_is_redacted(watchbill, tmp_path, format):
    result = watchbill("grade", "export", "s1", "--format", format, "--out", "out", "--yes", "--json").json
    text = (tmp_path / "out").read_text()
    assert (result["sessions"], result["redacted"]) == (["s1"], True)
    assert "failed" in text and "HYPERLINK" in text
    assert [secret for secret in PRIVATE if secret in text] == []


@pytest.mark.parametrize(("answer", "status"), [("y\n", 0), ("n\n", 1), ("\n", 1), ("", 1)])
def test_nothing_is_written_until_the_preview_is_approved(watchbill, home, tmp_path, answer, status):
    result = watchbill("grade", "export", "s1", "--out", "out.json", input=answer, status=status)
    assert "api key (" in result.stderr and "Export it?" in result.stderr
    assert (tmp_path / "out.json").exists() == (status == 0)
    assert not list((home / "watchbill/grade").glob("export-*"))


def test_unredacted_needs_a_person_at_a_terminal(watchbill, tmp_path):
    arguments = ["grade", "export", "s1", "--format", "atif", "--out", "raw.json", "--unredacted"]
    assert "a person's approval" in watchbill(*arguments, "--yes", status=1).stderr
    assert "a person's approval" in watchbill(*arguments, input="y\n", status=1).stderr
    assert not (tmp_path / "raw.json").exists()

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    subprocess.run([BIN / "watchbill", *arguments], stdin=terminal, cwd=tmp_path, check=True, capture_output=True)
    os.close(keyboard)
    os.close(terminal)

    assert PRIVATE[0] in (tmp_path / "raw.json").read_text()
    assert (tmp_path / "raw.json").stat().st_mode & 0o077 == 0


def test_what_is_written_is_what_was_previewed(home, tmp_path):
    def approve(preview):
        claude_code(home, [("user", "Something else")])
        previews.append(preview)
        return True

    previews = []
    grade.scan()
    grade.export("s1", format="atif", out=tmp_path / "out", approve=approve)
    written = (tmp_path / "out").read_bytes()
    assert len(written) == previews[0].bytes and written.startswith(previews[0].sample.encode())


def test_text_stays_text_in_csv_and_markdown(watchbill, tmp_path):
    watchbill("grade", "export", "--all", "--out", "all.csv", "--yes")
    (row,) = csv.DictReader((tmp_path / "all.csv").read_text().splitlines())
    assert row["title"].startswith(f"'{TITLE}") and row["total_tokens"] == "3120"
    page = MarkdownIt().render(watchbill("grade", "export", "s1", "--format", "markdown", "--yes").stdout)
    assert "&lt;img" in page and "<img" not in page


def test_a_deleted_transcript_is_named(watchbill, home, transcript, tmp_path):
    claude_code(home, [("user", "Hello there")], "s2")
    grade.scan()
    transcript.unlink()
    assert "is gone" in watchbill("grade", "export", "s1", "--format", "atif", "--yes", status=1).stderr
    result = watchbill("grade", "export", "--all", "--format", "atif", "--out", "all", "--yes", "--json").json
    assert (result["sessions"], result["transcripts_gone"]) == (["s2"], ["s1"])
    assert [path.name for path in (tmp_path / "all").iterdir()] == ["claude-code-s2.json"]
    assert json.loads(watchbill("grade", "export", "s1", "--yes").stdout)["sessions"][0]["verdict"] == "failed"


def test_a_selection_is_needed_and_no_transcript_is_overwritten(watchbill, transcript, home):
    assert "No session is selected" in watchbill("grade", "export", "--yes", status=2).stderr
    assert "nothing to export" in watchbill("grade", "export", "--verdict", "passed", "--yes", status=1).stderr
    other = claude_code(home, [("user", "Hello there")], "s2")
    grade.scan()
    for path in transcript, other:
        with pytest.raises(WatchbillError, match="is a transcript"):
            grade.export("s1", format="json", out=path, approve=lambda preview: True)


def test_the_draft_of_a_killed_export_is_removed_by_the_next_but_not_one_that_waits(home, tmp_path):
    grade.scan()
    command = [BIN / "watchbill", "grade", "export", "s1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as waiting:
        draft = next(line for line in waiting.stderr if line.startswith("Read it all in")).partition(":")[2].strip()
        grade.export("s1", format="csv", out=tmp_path / "a.csv", approve=lambda preview: True)
        assert os.listdir(draft) == ["sessions.json"]
        waiting.kill()
    grade.export("s1", format="csv", out=tmp_path / "a.csv", approve=lambda preview: True)
    assert not os.path.exists(draft)

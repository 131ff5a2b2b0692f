import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.grade.transcripts import ASK, CLAIM, CWD, FAIL, FIX, WRITERS, claude_code, codex
from watchbill import grade
from watchbill.base.errors import UsageError, WatchbillError

SECRET = "hunter2hunter2"


def found(query, **options):
    return [(hit.kind, hit.origin.session_id) for hit in grade.search(query, **options)]


@pytest.mark.parametrize("harness", WRITERS)
def test_every_kind_of_text_is_found(home, harness):
    WRITERS[harness](home, [ASK, ("edit", f"{CWD}/cart.py", "a", "rounded(a)"), FAIL, ("say", "Floats are to blame.")])
    grade.scan()
    assert not (home / "watchbill/grade/text.db").exists()
    queries = {"DISCOUNTS": "prompt", "round": "edit", "pytest": "command", "test_cart.py::test_total": "output"}
    for query, kind in (queries | {"what about the float?": "reply", "disc*": "prompt"}).items():
        assert found(query) == [(kind, "s1")]


def test_phrases_filters_and_near_misses(home, watchbill):
    claude_code(home, [("user", "The connection was refused by 数据库连接池 at the café")], "one")
    codex(home, [("user", "We got connection refused")], "two")
    grade.scan()

    assert found('"connection refused"') == [("prompt", "two")]
    assert found("connection", harness="claude-code") == found("连接") == found("cafe") == [("prompt", "one")]
    assert found("connection", session_id="two") == [("prompt", "two")]
    assert found("connection", kind="reply") == found("zebra") == []
    assert [hit.all_words for hit in grade.search("cafe zebra")] == [False]
    assert "数据库连接池" in watchbill("grade", "search", "cafe").stdout


def test_one_session_does_not_crowd_out_the_others(home):
    claude_code(home, [("user", f"cache cache {number}") for number in range(20)], "loud")
    claude_code(home, [("user", "A long sentence that has the word cache only once in it")], "quiet")
    grade.scan()
    assert ("prompt", "quiet") in found("cache", limit=4)


def test_secrets_are_neither_stored_nor_found(home):
    claude_code(home, [ASK, ("run", "cat .env", f"DB_PASSWORD={SECRET}\n", 0)])
    grade.scan()
    assert found(SECRET) == found("redacted") == []
    assert grade.search("DB_PASSWORD")[0].excerpt == "DB_PASSWORD=[REDACTED]"
    assert not any(SECRET.encode() in file.read_bytes() for file in (home / "watchbill/grade").glob("text.db*"))


def test_the_text_follows_a_transcript_and_stays_when_it_is_deleted(home):
    for said in "apples", "pears":
        path = claude_code(home, [ASK, ("say", said), FIX, FAIL, CLAIM])
        grade.scan()
        assert found("apples pears") == [("reply", "s1")]
        assert grade.search("apples pears")[0].excerpt == said
    unsearched = claude_code(home, [("user", "Plant the plums"), CLAIM], "s2")
    grade.scan()
    path.unlink()
    unsearched.unlink()
    grade.scan()
    assert found("test_total") == [("output", "s1")]
    assert found("plums") == [("prompt", "s2")]


def test_first_searches_at_once_index_each_passage_once(home):
    claude_code(home, [ASK, CLAIM])
    grade.scan()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(found, ["discount"] * 4)) == [[("prompt", "s1")]] * 4


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*"\"'*^:()-+`?#\0\udc80 ", "NEAR", "AND", "is ", "cart.py", "not", "1", "é"])))
def test_no_query_is_taken_for_syntax(home, parts):
    claude_code(home, [ASK, FIX, CLAIM])
    grade.scan()
    text = "".join(parts)
    with suppress(UsageError):
        assert all(hit.origin.session_id == "s1" for hit in grade.search(text))
    with suppress(UsageError):
        assert grade.beliefs(text).sessions_searched == 1
    with suppress(UsageError):
        assert grade.ask(text).answer


def test_a_text_index_that_is_damaged_or_newer_is_named_and_left_alone(home):
    claude_code(home, [ASK])
    grade.scan()
    path = home / "watchbill/grade/text.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("pragma user_version = 2")
    for content, cause in (path.read_bytes(), "later watchbill"), (b"rubbish" * 1000, "not a database"):
        path.write_bytes(content)
        with pytest.raises(WatchbillError, match=rf"text\.db.*{cause}"):
            grade.search("discount")
        assert path.read_bytes() == content
    path.unlink()
    assert found("discount") == [("prompt", "s1")]

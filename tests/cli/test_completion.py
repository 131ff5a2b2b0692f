import pytest


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("gr", ["grade"]), ("view task de", ["decline"]), ("grade usage --by m", ["model"]), ("run --ver", ["--verify"])],
)
def test_the_shell_completes(watchbill, monkeypatch, typed, offered):
    monkeypatch.setenv("_WATCHBILL_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"watchbill {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert watchbill().stdout.split() == [f"plain,{word}" for word in offered]

import pytest


@pytest.mark.parametrize(
    ("words", "cause", "command"),
    [
        ("veiw", "No such command", ""),
        ("--jsno", "No such option", ""),
        ("view claim", "Missing TARGET", " view claim"),
        ("view claim a b --ttl soon", "not a valid integer", " view claim"),
        ("grade usage --by colour", "is not one of", " grade usage"),
    ],
)
def test_a_wrong_call_is_two_lines(watchbill, words, cause, command):
    result = watchbill(*words.split(), status=2)
    first, second = result.stderr.splitlines()
    assert (cause in first, second, result.stdout) == (True, f"See `watchbill{command} --help`.", "")

"""`watchbill hook HARNESS`. It runs before each edit, so it loads no click, and it always exits 0."""

import sys

from watchbill.base.errors import WatchbillError

SUMMARY = "Answer one hook event of a harness. `setup` has the harnesses call this."
_HELP = f"""Usage: watchbill hook claude-code|codex|gemini|opencode < EVENT

  {SUMMARY}
  Whatever goes wrong, the exit status is 0, so that the agent goes on."""


def answer(arguments: list[str]) -> None:
    if len(arguments) != 1 or arguments[0].startswith("-"):
        print(_HELP, file=sys.stdout if {"-h", "--help"} & set(arguments) else sys.stderr)
        return
    try:
        from watchbill.loop import answer_hook

        sys.stdout.buffer.write(answer_hook(arguments[0], sys.stdin.buffer.read()))
    except Exception as error:
        print(f"error: {error if isinstance(error, WatchbillError) else repr(error)}", file=sys.stderr)
